"""Results as tables in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Protocol, TypeVar

_MAX_ROWS = 100
_MAX_CELL_CHARS = 600


class _HasCells(Protocol):
    def _cells(self) -> dict[str, str]: ...


Shown = TypeVar("Shown", bound=_HasCells)


class Listing(list[Shown]):
    """A plain list, which a notebook shows as a table."""

    def _repr_html_(self) -> str | None:
        return as_html(self)


def as_html(items: Sequence[_HasCells]) -> str | None:
    """Return `None` for no items, which makes a notebook fall back on `repr`."""
    rows = [item._cells() for item in items[:_MAX_ROWS]]
    if not rows:
        return None
    columns = [name for name in rows[0] if any(row.get(name) for row in rows)]
    head = "".join(_cell("th", name) for name in columns)
    body = "".join(
        f"<tr>{''.join(_cell('td', row.get(name, '')) for name in columns)}</tr>" for row in rows
    )
    caption = f"<caption>{len(rows)} of {len(items):,}</caption>" if len(items) > len(rows) else ""
    # Without these classes MathJax sets whatever stands between two dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{caption}'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(tag: str, text: str) -> str:
    if len(text) > _MAX_CELL_CHARS:
        text = f"{text[:_MAX_CELL_CHARS]}…"
    return f'<{tag} style="text-align:left;white-space:pre-wrap">{escape(text)}</{tag}>'
