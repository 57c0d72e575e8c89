"""The commands that show and change what is remembered about users."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, confirm

from memory_plugins._cli import output, values
from memory_plugins._cli.options import DryRun, Json, StoreAndEmbedder, StoreOptions
from memory_plugins._cli.selecting import (
    Filters,
    Session,
    Shared,
    Tags,
    Timezone,
    Until,
    User,
    in_place_of,
    open_existing,
    open_memory,
)
from memory_plugins._types.records import Forgotten, MemoryType

if TYPE_CHECKING:
    from memory_plugins import UserMemory

_TYPE = Option("--type", metavar="TYPE", help="working, episodic, semantic or procedural.")
_ValidUntil = Annotated[
    datetime | None, Option(parser=values.time, metavar="TIME", help="When it stops being true.")
]


def tally(user: "UserMemory") -> dict[str, Any]:
    records = user.records()
    kinds = Counter(record.kind for record in records)
    counts = {"turns": kinds["turn"], "summaries": kinds["summary"], "facts": kinds["fact"]}
    return {"user_id": user.user_id, **counts, "last_at": records[-1].at if records else None}


def users(
    shared: Annotated[bool, Option("--shared", help="List the shared memories instead.")] = False,
    *,
    store: StoreOptions,
    json: Json = False,
) -> None:
    """List the users, and how much is remembered of each."""
    with store.open() as memory:
        handles = (
            map(memory.shared, memory.shared_names())
            if shared
            else map(memory.user, memory.users())
        )
        rows = list(map(tally, handles))
    if json:
        return output.print_json(rows)
    cells = ([*rest, last.date() if last else ""] for *rest, last in map(dict.values, rows))
    return output.table(("User", "Turns", "Summaries", "Facts", "Latest"), cells, "No users yet.")


def list_(
    user: User = None,
    shared: Shared = None,
    last: Annotated[int | None, Option(metavar="N", min=1, help="Only the newest N.")] = None,
    superseded: Annotated[bool, Option("--superseded", help="Also replaced versions.")] = False,
    *,
    filters: Filters,
    timezone: Timezone = None,
    store: StoreOptions,
    json: Json = False,
) -> None:
    """List a user's records, oldest first, with the importance that each was given."""
    with store.open() as memory:
        handle = open_existing(memory, user, in_place_of(user, shared), timezone)
        records = handle.records(last=last, include_superseded=superseded, **vars(filters))
    if json:
        return output.print_json(records)
    rows = (output.record_cells(record, record.importance, record.content) for record in records)
    return output.table(output.RECORD_COLUMNS, rows, "No records match.")


def remember(
    fact: Annotated[str, Argument(metavar="FACT", help="What to remember, word for word.")],
    user: User = None,
    shared: Shared = None,
    importance: Annotated[
        float | None, Option(metavar="0..1", help="By default, the policy's for facts.")
    ] = None,
    memory_type: Annotated[MemoryType, _TYPE] = "semantic",
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="A label. Repeatable.")
    ] = None,
    ttl: Annotated[
        timedelta | None,
        Option(parser=values.span, metavar="SPAN", help="Expire after this long, such as 7d."),
    ] = None,
    valid_until: _ValidUntil = None,
    pinned: Annotated[bool, Option("--pin", help="Never let it fade.")] = False,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Store a fact about a user, or in a shared memory."""
    if not (names := in_place_of(user, shared)) and user is None:
        raise BadParameter("give --user or --shared.")
    with store.open(create=True) as memory:
        record = open_memory(memory, user, names).remember(
            fact,
            importance=importance,
            memory_type=memory_type,
            tags=tags,
            ttl=ttl,
            pinned=pinned,
            valid_until=valid_until,
        )
    return output.print_json(record) if json else output.say(f"Remembered as {record.id}.")


def update(
    id: Annotated[str, Argument(metavar="ID", help="An id from list or recall.")],
    content: Annotated[str | None, Argument(metavar="TEXT", help="The new wording.")] = None,
    user: User = None,
    shared: Shared = None,
    importance: Annotated[float | None, Option(metavar="0..1", help="Its importance.")] = None,
    memory_type: Annotated[MemoryType | None, _TYPE] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Replaces its tags. Repeatable.")
    ] = None,
    valid_until: _ValidUntil = None,
    pinned: Annotated[bool | None, Option("--pin/--unpin", help="Keep it from fading.")] = None,
    replies: Annotated[
        bool, Option("--replies", help="Delete the replies that repeat the removed words.")
    ] = False,
    dry_run: DryRun = False,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Correct a record. It keeps its id, and its old wording as an earlier version."""
    with store.open(embeds=False) as memory:
        edit: Callable[..., Any] = partial(
            open_existing(memory, user, in_place_of(user, shared)).update,
            id,
            content,
            importance=importance,
            memory_type=memory_type,
            tags=tags,
            pinned=pinned,
            valid_until=valid_until or ...,
            replies=replies,
        )
        plan: Forgotten = edit(dry_run=True)
        if not dry_run:
            edit()
    if json:
        return output.print_json({"dry_run": dry_run, **vars(plan)})
    _list_changes(plan)
    done = f"{'Would change' if dry_run else 'Changed'} {output.count(len(plan.changed), 'record')}"
    deleted = f", and {'delete' if dry_run else 'deleted'} {int(plan)}"
    return output.say(f"{done}{deleted if plan else ''}.")


def forget(
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="Ids from list or recall.")
    ] = None,
    user: User = None,
    shared: Shared = None,
    everything: Annotated[bool, Option("--all", help="All of the user's records.")] = False,
    tags: Tags = None,
    session: Session = None,
    until: Until = None,
    timezone: Timezone = None,
    replies: Annotated[
        bool, Option("--replies/--no-replies", help="Also from the replies that repeat it.")
    ] = True,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: DryRun = False,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Delete records, and everything that was derived from them."""
    if everything == any(selector is not None for selector in (ids, tags, session, until)):
        raise BadParameter("give ids, --tag, --session or --until; or else --all alone.")
    names = in_place_of(user, shared)
    with store.open(embeds=False) as memory:
        handle = open_memory(memory, user, names, timezone)
        some = partial(
            handle.forget, *ids or (), session_id=session, tags=tags, until=until, replies=replies
        )
        delete = handle.forget_all if everything else some
        gone = delete(dry_run=True)
        if not (gone or ids or gone.left):
            open_existing(memory, user, names)
        asks = bool(gone) and not (yes or dry_run)
        if (asks or dry_run) and not json:
            _list_changes(gone)
        if asks:
            question = f"Forget {output.count(gone, 'record')} of {handle.user_id!r} for good?"
            confirm(question, abort=True, err=True)
        if not dry_run:
            gone = delete()
    if json:
        return output.print_json({"forgotten": int(gone), "dry_run": dry_run, **vars(gone)})
    for namespace in gone.left:
        output.warn(f"The items in {namespace} stay, since they may be another user's.")
    done = f"{'Would forget' if dry_run else 'Forgot'} {output.count(gone, 'record')}"
    changed = f", and {'change' if dry_run else 'changed'} {len(gone.changed)}"
    return output.say(f"{done}{changed if gone.changed else ''}.")


def _list_changes(gone: Forgotten) -> None:
    for title, records in {"Deleted:": gone.records, "Kept, as:": gone.changed}.items():
        if records:
            output.say(title)
            rows = (output.record_cells(each, each.importance, each.content) for each in records)
            output.table(output.RECORD_COLUMNS, rows, "")
