"""Everything that commands print goes through here, so that stored text stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from memory_plugins import Failure, Record

# Control codes but for tab and newline, and the marks that reorder a line's text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
RECORD_COLUMNS = ("Importance", "From", "Content")
_PIPE_WIDTH = 200
_CELL_CHARS = 1000


def text(value: object, style: str = "") -> Text:
    """Return a value with no markup, and with its control codes spelled out."""
    plain = str(value).replace("\r\n", "\n")
    return Text(_UNSAFE.sub(lambda code: ascii(code[0])[1:-1], plain), style)


def console() -> Console:
    sized = sys.stdout.isatty() or "COLUMNS" in os.environ
    return Console(width=None if sized else _PIPE_WIDTH)


def say(message: str, style: str = "") -> None:
    console().print(text(message, style), soft_wrap=True)


def warn(message: str, label: str = "Warning") -> None:
    lead = text(f"{label}: ", "bold red" if label == "Error" else "yellow")
    Console(stderr=True).print(Text.assemble(lead, text(message)), soft_wrap=True)


def waiting(message: str) -> AbstractContextManager[object]:
    """Show a spinner meanwhile, if someone is watching."""
    errors = Console(stderr=True)
    return errors.status(text(message, "dim")) if errors.is_terminal else nullcontext()


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    columns = (Column(header, overflow="fold") for header in headers)
    drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        drawn.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    console().print(drawn if drawn.rows else text(empty))


def fields(values: Mapping[str, object]) -> None:
    drawn = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
    for name, value in values.items():
        drawn.add_row(text(name), text(value))
    console().print(drawn)


def record_cells(record: "Record", importance: float, shown: str, *notes: str) -> list[object]:
    """Importance, who and when, and the `shown` part of the content above its id and notes."""
    shown = shown[:_CELL_CHARS].strip()
    is_part = shown != record.content.strip()
    details = [
        f"id {record.id}",
        f"part of {len(record.content):,} characters" if is_part else "",
        f"session {record.session_id}" if record.session_id else "",
        f"tags {', '.join(record.tags)}" if record.tags else "",
        "pinned" if record.pinned else "",
        f"superseded by {record.superseded_by}" if record.superseded_by else "",
    ]
    below = "\n".join(["  ".join(filter(None, details)), *notes])
    content = Text.assemble(text(shown), "\n", text(below, "dim"))
    origin = Text.assemble(text(record.role or record.kind), "\n", text(record.at.date(), "dim"))
    return [f"{importance:.2f}", origin, content]


def fail_on(failures: Sequence["Failure"]) -> None:
    """Say what learning failed, once for each reason, and exit with status 1 if any did."""
    for reason in dict.fromkeys(failure.reason for failure in failures):
        warn(reason, label="Error")
    if failures:
        warn(f"{count(len(failures), 'task')} failed. Run the command again to retry.", "Error")
        sys.exit(1)
