"""The names of the formats, and what an import did."""

from typing import Literal

from memory_plugins._types.records import Failure, Frozen

ImportFormat = Literal[
    "memory-plugins",
    "chatgpt",
    "claude",
    "llamaindex",
    "sharegpt",
    "langchain",
    "kura",
    "mem0",
    "openai",
]
ExportFormat = Literal["memory-plugins", "kura", "kura-summaries"]


class ImportReport(Frozen):
    """What `import_history` did or, in a dry run, would do.

    Attributes:
        formats: The formats that were found.
        conversations: Conversations read, new or not.
        imported: New records.
        already_stored: Records that an earlier import had stored.
        skipped: How many things were left out, for each reason. The wording may change.
        warnings: The first 20 faults and the last, with file and line, and other things to check.
        llm_calls: Calls that learning took. In a dry run, an estimate for a store with an LLM.
        failed: Learning that failed. It stays pending.
    """

    formats: list[str]
    conversations: int
    imported: int
    already_stored: int
    skipped: dict[str, int]
    warnings: list[str]
    llm_calls: int
    failed: list[Failure]
