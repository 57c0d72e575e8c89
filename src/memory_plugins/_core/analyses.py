"""How a session's analysis is held in an entry's metadata."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from memory_plugins._analysis import ConversationSummary, GeneratedSummary
from memory_plugins._entry import Embedded


def to_metadata(generated: GeneratedSummary, shared: Mapping[str, Any]) -> dict[str, Any]:
    """The summary itself is the entry's content. A subclass's fields join the turns' metadata."""
    extra = generated.model_dump(mode="json", exclude={"summary"})
    fields = {name: extra.pop(name) for name in GeneratedSummary.model_fields if name in extra}
    return fields | {"metadata": {**shared, **extra}}


def to_summary(analysis: Embedded, user_id: str) -> ConversationSummary:
    entry = analysis.entry
    fields = deepcopy(dict(entry.metadata or {}))
    fields["metadata"] = fields.get("metadata", {}) | {"user_id": user_id}
    return ConversationSummary(
        summary=entry.content,
        chat_id=entry.session_id or "",
        embedding=analysis.vectors[0].tolist(),
        **fields,
    )
