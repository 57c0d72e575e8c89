"""The commands that show what a question or a prompt would get from memory."""

from typing import Annotated

from typer import Argument, Option

from memory_plugins._cli import output
from memory_plugins._cli.options import Json, StoreAndEmbedder
from memory_plugins._cli.selecting import AlsoShared, Filters, Timezone, User, open_existing
from memory_plugins._types.records import Context


def recall(
    query: Annotated[str, Argument(metavar="QUERY", help="A question, a message or a few words.")],
    user: User = None,
    shared: AlsoShared = None,
    top_k: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 5,
    why: Annotated[bool, Option("--why", help="Show the parts of each score.")] = False,
    *,
    filters: Filters,
    timezone: Timezone = None,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Show the records that best answer a query, with their importance after decay."""
    with store.open() as memory:
        handle = open_existing(memory, user, shared or (), timezone)
        hits = handle.recall(query, top_k=top_k, **vars(filters))
    if json:
        return output.print_json(hits)
    rows = []
    for hit in hits:
        parts = ["  ".join(f"{name} {part:.2f}" for name, part in hit.why.items())] if why else []
        cells = output.record_cells(hit.record, hit.importance, hit.passage, *parts)
        rows.append([f"{hit.score:.2f}", *cells])
    return output.table(("Score", *output.RECORD_COLUMNS), rows, "Nothing matches.")


def context(
    message: Annotated[str, Argument(metavar="MESSAGE", help="The message to be answered.")],
    user: User = None,
    shared: AlsoShared = None,
    max_tokens: Annotated[int, Option(metavar="N", min=1, help="The budget.")] = 1000,
    profile: Annotated[bool, Option(help="Start with the profile.")] = True,
    *,
    filters: Filters,
    timezone: Timezone = None,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Print the memory that a model would be given with a message."""
    with store.open() as memory:
        handle = open_existing(memory, user, shared or (), timezone)
        written = handle.context(message, max_tokens=max_tokens, profile=profile, **vars(filters))
    _show(written, json)


def profile(
    user: User = None,
    shared: AlsoShared = None,
    max_tokens: Annotated[int, Option(metavar="N", min=1, help="The budget.")] = 300,
    *,
    filters: Filters,
    timezone: Timezone = None,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Print what a model is always told: pinned records, standing requests and facts."""
    with store.open() as memory:
        handle = open_existing(memory, user, shared or (), timezone)
        written = handle.profile(max_tokens, **vars(filters))
    _show(written, json)


def _show(written: Context, json: bool) -> None:
    if json:
        return output.print_json(written)
    return output.say(written.text or "Nothing is remembered for this.")
