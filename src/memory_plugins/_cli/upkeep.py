"""The commands that look after a store."""

from typing import Annotated

from typer import Argument, Option

import memory_plugins as mp
from memory_plugins._cli import output, values
from memory_plugins._cli.options import (
    DEFAULT_STORE,
    BaseUrl,
    DryRun,
    Json,
    Model,
    Store,
    StoreAndEmbedder,
    StoreOptions,
    chat_model,
    embedding_model,
)
from memory_plugins._cli.records import tally


def policy(
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as lifetime.episodic=90d. Repeatable."),
    ] = None,
    *,
    store: StoreOptions,
    json: Json = False,
) -> None:
    """Show or change what the agent learns, and how its memories fade."""
    with store.open() as memory:
        if settings:
            memory.set_policy(mp.Policy(**values.changes(memory.policy.model_dump(), settings)))
        current = memory.policy
    if json:
        return output.print_json(current)
    return output.fields(values.settings(current.model_dump()))


def status(store: StoreOptions, json: Json = False) -> None:
    """Show what the store holds, how much learning is due, and what it has cost."""
    with store.open() as memory:
        rows = [tally(memory.user(user_id)) for user_id in memory.users()]
        state = {
            "agent_id": memory.agent_id,
            "embedder": memory._core.repository.agent.current.source,
            "users": len(rows),
            **{kind: sum(row[kind] for row in rows) for kind in ("turns", "summaries", "facts")},
            "pending": memory.maintain(dry_run=True).learned,
            **memory.status().model_dump(exclude={"pending", "failed", "warnings", "usage"}),
        }
    return output.print_json(state) if json else output.fields(state)


def maintain(
    dry_run: DryRun = False,
    model: Model = None,
    base_url: BaseUrl = None,
    *,
    store: StoreAndEmbedder,
    json: Json = False,
) -> None:
    """Finish overdue learning, merge duplicates, and delete what has expired."""
    llm = chat_model(model, base_url)
    memory = store.open(embeds=not dry_run, llm=llm)
    with memory, output.waiting("Maintaining"):
        done = memory.maintain(dry_run)
    if json:
        output.print_json(done)
    else:
        output.fields(done.model_dump(exclude={"failed"}))
        if dry_run:
            output.say("This was a dry run: nothing changed.")
    output.fail_on(done.failed)


def reembed(store: StoreAndEmbedder) -> None:
    """Move the agent to the embedder that --embedder names, or else to the default one."""
    target = embedding_model(store.embedder, store.embedder_url)
    with StoreOptions(store.store, store.agent).open() as memory:
        memory.reembed(target)
        source = memory._core.embedder.source
    output.say(f"The agent {store.agent!r} now uses {source}.")


def backup(
    folder: Annotated[str, Argument(help="A new or empty folder.", show_default=False)],
    *,
    store: StoreOptions,
) -> None:
    """Copy every agent in the store to a new folder, even while the store is in use."""
    with store.open() as memory, output.waiting("Backing up"):
        memory.backup(folder)
    output.say(f"Backed up to {folder}.")


def compact(store: Store = DEFAULT_STORE) -> None:
    """Rewrite a folder, so that forgotten text is gone from the disk."""
    with output.waiting("Compacting"):
        mp.compact(store)
    output.say(f"Compacted {store}.")
