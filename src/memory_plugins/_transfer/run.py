"""An import under way: what was asked for, and the count so far."""

from collections import Counter
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from memory_plugins._memory.core import Core
from memory_plugins._transfer.report import ImportReport
from memory_plugins._types.records import Failure

BATCH = 256
FORGOTTEN = "forgotten or expired in this store"
UNREADABLE = "unreadable"
_MAX_FAULTS_SHOWN = 20


def progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    shown = wanted and console.is_terminal
    return Progress(*columns, console=console, transient=True, disable=not shown)


@dataclass
class ImportRun:
    core: Core
    tags: tuple[str, ...]
    learn: bool
    dry_run: bool
    bar: Progress
    sessions: dict[tuple[str, str], None] = field(default_factory=dict)  # To learn from.

    formats: dict[str, None] = field(default_factory=dict)
    conversations: int = 0
    imported: int = 0
    already_stored: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    llm_calls: int = 0
    failed: list[Failure] = field(default_factory=list)
    _written: int = 0
    _last_fault: list[str] = field(default_factory=list)

    def wrote(self, number: int) -> None:
        """Keep the bar alive where a file is read long before it is stored."""
        self._written += number
        for task in self.bar.task_ids:
            self.bar.update(task, description=f"Importing ({self._written:,} stored)")

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def fault(self, where: str, reason: str) -> None:
        self.skipped[UNREADABLE] += 1
        fault = f"{where}: {reason}"
        if self.skipped[UNREADABLE] <= _MAX_FAULTS_SHOWN:
            self.warn(fault)
        else:  # The last one may say that the rest of a file was given up.
            self._last_fault = [fault]

    def report(self) -> ImportReport:
        fields = {name: getattr(self, name) for name in ImportReport.model_fields}
        fields["warnings"] = self.warnings + self._last_fault
        ordered = {"formats": list(self.formats), "skipped": dict(self.skipped.most_common())}
        return ImportReport.model_validate(fields | ordered)
