"""The commands that show and change what is remembered about users."""

from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, confirm

from memory_plugins._cli import output, values
from memory_plugins._cli.options import (
    DEFAULT_AGENT,
    DEFAULT_STORE,
    Agent,
    DryRun,
    EmbedderName,
    EmbedderUrl,
    Json,
    Store,
    open_store,
)
from memory_plugins._vocabulary.errors import NotFoundError
from memory_plugins._vocabulary.records import KINDS, MemoryType

if TYPE_CHECKING:
    from memory_plugins import MemoryStore, UserMemory

_filter = partial(Option, rich_help_panel="Filters")
User = Annotated[str, Option("--user", metavar="ID", help="Whose memory.")]
Session = Annotated[str | None, _filter("--session", metavar="ID", help="Only this session.")]
Tags = Annotated[
    list[str] | None, _filter("--tag", metavar="TAG", help="Only with this tag. Repeatable.")
]
Kinds = Annotated[
    list[str] | None, _filter("--kind", metavar="KIND", help="turn, summary or fact. Repeatable.")
]
Since = Annotated[
    datetime | None, _filter(parser=values.time, metavar="TIME", help="From this ISO time on.")
]
Until = Annotated[
    datetime | None, _filter(parser=values.time, metavar="TIME", help="Up to this ISO time.")
]
MinImportance = Annotated[
    float | None, _filter(metavar="0..1", help="The least importance, after decay.")
]

_COLUMNS = ("Importance", "From", "Content")


def _known(memory: "MemoryStore", user_id: str) -> "UserMemory":
    """A mistyped id must not read as a user of whom nothing is remembered."""
    user = memory.user(user_id)
    if not user.records(last=1) and user_id not in memory.users():
        raise NotFoundError(f"There is no user {user_id!r}. See them all: memory-plugins users")
    return user


def tally(memory: "MemoryStore", user_id: str) -> dict[str, Any]:
    records = memory.user(user_id).records()
    kinds = Counter(record.kind for record in records)
    counts = dict(zip(("turns", "summaries", "facts"), (kinds[k] for k in KINDS), strict=True))
    return {"user_id": user_id, **counts, "last_at": records[-1].at if records else None}


def users(store: Store = DEFAULT_STORE, agent: Agent = DEFAULT_AGENT, json: Json = False) -> None:
    """List the users, and how much is remembered of each."""
    with open_store(store, agent, embeds=False) as memory:
        rows = [tally(memory, user_id) for user_id in memory.users()]
    if json:
        return output.print_json(rows)
    cells = ([*rest, last.date() if last else ""] for *rest, last in map(dict.values, rows))
    return output.table(("User", "Turns", "Summaries", "Facts", "Latest"), cells, "No users yet.")


def list_(
    user: User,
    last: Annotated[int | None, Option(metavar="N", min=1, help="Only the newest N.")] = None,
    superseded: Annotated[bool, Option("--superseded", help="Also replaced versions.")] = False,
    kinds: Kinds = None,
    tags: Tags = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    min_importance: MinImportance = None,
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    json: Json = False,
) -> None:
    """List a user's records, oldest first, with the importance that each was given."""
    filters = _filters(kinds, tags, session, since, until, min_importance)
    with open_store(store, agent, embeds=False) as memory:
        records = _known(memory, user).records(last=last, include_superseded=superseded, **filters)
    if json:
        return output.print_json(records)
    rows = (output.record_cells(record, record.importance, record.content) for record in records)
    return output.table(_COLUMNS, rows, "No records match.")


def recall(
    query: Annotated[str, Argument(metavar="QUERY", help="A question, a message or a few words.")],
    user: User,
    top_k: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 5,
    why: Annotated[bool, Option("--why", help="Show the parts of each score.")] = False,
    kinds: Kinds = None,
    tags: Tags = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    min_importance: MinImportance = None,
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    embedder: EmbedderName = None,
    embedder_url: EmbedderUrl = None,
    json: Json = False,
) -> None:
    """Show the records that best answer a query, with their importance after decay."""
    filters = _filters(kinds, tags, session, since, until, min_importance)
    with open_store(store, agent, embedder, embedder_url) as memory:
        hits = _known(memory, user).recall(query, top_k=top_k, **filters)
    if json:
        return output.print_json(hits)
    rows = []
    for hit in hits:
        parts = ["  ".join(f"{name} {part:.2f}" for name, part in hit.why.items())] if why else []
        cells = output.record_cells(hit.record, hit.importance, hit.passage, *parts)
        rows.append([f"{hit.score:.2f}", *cells])
    return output.table(("Score", *_COLUMNS), rows, "Nothing matches.")


def _filters(*given: object) -> dict[str, Any]:
    names = ("kinds", "tags", "session_id", "since", "until", "min_importance")
    return dict(zip(names, given, strict=True))


def remember(
    fact: Annotated[str, Argument(metavar="FACT", help="What to remember, word for word.")],
    user: User,
    importance: Annotated[
        float | None, Option(metavar="0..1", help="By default, the policy's for facts.")
    ] = None,
    memory_type: Annotated[
        MemoryType,
        Option("--type", metavar="TYPE", help="working, episodic, semantic or procedural."),
    ] = "semantic",
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="A label. Repeatable.")
    ] = None,
    ttl: Annotated[
        timedelta | None,
        Option(parser=values.span, metavar="SPAN", help="Expire after this long, such as 7d."),
    ] = None,
    pinned: Annotated[bool, Option("--pin", help="Never let it fade.")] = False,
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    embedder: EmbedderName = None,
    embedder_url: EmbedderUrl = None,
    json: Json = False,
) -> None:
    """Store a fact about a user."""
    with open_store(store, agent, embedder, embedder_url, create=True) as memory:
        record = memory.user(user).remember(
            fact, importance=importance, memory_type=memory_type, tags=tags, ttl=ttl, pinned=pinned
        )
    return output.print_json(record) if json else output.say(f"Remembered as {record.id}.")


def forget(
    user: User,
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="Ids from list or recall.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="All of the user's records.")] = False,
    tags: Tags = None,
    session: Session = None,
    until: Until = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: DryRun = False,
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    json: Json = False,
) -> None:
    """Delete records, and everything that was derived from them."""
    if everything == any(selector is not None for selector in (ids, tags, session, until)):
        raise BadParameter("give ids, --tag, --session or --until; or else --all alone.")
    with open_store(store, agent, embeds=False) as memory:
        handle = _known(memory, user)
        for id in ids or ():
            if not handle.forget(id, dry_run=True):
                raise NotFoundError(f"{user!r} has no record {id!r}, so nothing was forgotten.")
        some = partial(handle.forget, *ids or (), session_id=session, tags=tags, until=until)
        delete = handle.forget_all if everything else some
        number = delete(dry_run=True)
        if not dry_run:
            if number and not yes:
                question = f"Forget {output.count(number, 'record')} of {user!r} for good?"
                confirm(question, abort=True, err=True)
            number = delete()
    if json:
        return output.print_json({"forgotten": number, "dry_run": dry_run})
    return output.say(
        f"{'Would forget' if dry_run else 'Forgot'} {output.count(number, 'record')}."
    )
