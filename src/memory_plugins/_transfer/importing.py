"""Reading chat histories, and exports of our own, into a store."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import get_args

from memory_plugins._learning.engine import Engine
from memory_plugins._transfer import detecting, files
from memory_plugins._transfer.chats import Conversation, Notice, Skipped, Unreadable
from memory_plugins._transfer.formats import mem0, native
from memory_plugins._transfer.loading import Storer
from memory_plugins._transfer.report import ImportFormat, ImportReport
from memory_plugins._transfer.restoring import Restorer
from memory_plugins._transfer.run import UNREADABLE, ImportRun, progress_bar
from memory_plugins._types.errors import InvalidInputError, LLMError
from memory_plugins._types.limits import check_choice, check_tags
from memory_plugins._types.owners import chosen_owner, name_of

_Path = str | os.PathLike[str]
_NO_USER = "it names no user. Say whose history it is with --user (in Python, user_id=)."


def import_files(
    engine: Engine,
    path: _Path | Iterable[_Path],
    *,
    user_id: str | None,
    shared: str | None,
    format: ImportFormat | None,
    tags: Sequence[str] | None,
    learn: bool,
    dry_run: bool,
    progress: bool,
) -> ImportReport:
    """Do the work of `import_history`, which describes the arguments."""
    user_id = chosen_owner(user_id, shared)
    if learn and shared is not None:
        raise InvalidInputError("Nothing is learned in a shared memory. Import without learning.")
    if format is not None:
        format = check_choice(format, "format", get_args(ImportFormat))
    paths = path if isinstance(path, Iterable) and not isinstance(path, str | bytes) else [path]
    sources = [file for each in paths for file in files.find(files.as_path(each))]
    named = cache(partial(_users_named, sources, format))
    with progress_bar(progress) as bar:
        run = ImportRun(engine.core, check_tags(tags), learn, dry_run, bar)
        task = bar.add_task("Importing", total=sum(file.size for file in sources))
        for file in sources:
            found = detecting.read(file, format, partial(bar.wrap_file, task_id=task))
            _import_file(run, _owned(found, user_id, named), file.path.name)
        bar.remove_task(task)
        only_faults = run.skipped.keys() == {UNREADABLE} and not run.imported + run.already_stored
        if only_faults or not run.formats:
            reasons = "\n".join(run.warnings[:3]) or "There is no conversation in it."
            raise InvalidInputError(f"Nothing could be imported. {reasons}")
        if learn and not dry_run:
            _learn(engine, run)
    return run.report()


def _import_file(run: ImportRun, found: Iterable[tuple[str, detecting.Found]], name: str) -> None:
    storer, restorer = Storer(run), Restorer(run, name)
    for user_id, (thing, where, format) in found:
        if isinstance(thing, Unreadable):
            run.fault(where, thing.reason)
            continue
        run.formats[format] = None
        match thing:
            case Conversation():
                storer.add_conversation(user_id, thing, where)
            case mem0.Memory():
                storer.add_memory(user_id, thing)
            case native.Line() | native.Deleted():
                restorer.add(user_id, thing)
            case native.Header():
                restorer.begin(thing)
            case native.End():
                restorer.end()
            case Skipped(reason):
                run.skipped[reason] += 1
            case Notice(text):
                run.warn(f"{name}: {text}")
    storer.flush()
    restorer.finish()


def _owned(
    things: Iterable[detecting.Found], user_id: str | None, named: Callable[[], set[str]]
) -> Iterator[tuple[str, detecting.Found]]:
    """Yield each thing with the user whom it goes to. Two users are never merged into one."""
    any_named = False
    for found in things:
        if not hasattr(found.thing, "user_id"):
            yield "", found
        elif user_id is None:
            any_named = any_named or found.user_id is not None
            if not any_named:
                raise InvalidInputError(f"{found.where}: {_NO_USER}")
            unowned = found._replace(thing=Unreadable(_NO_USER))
            yield (found.user_id, found) if found.user_id else ("", unowned)
        elif found.user_id in (None, user_id) or len(named()) == 1:
            yield user_id, found
        elif user_id in named():
            yield "", found._replace(thing=Skipped("belongs to another user"))
        else:
            some = ", ".join(repr(name_of(owner)) for owner in sorted(named())[:3])
            raise InvalidInputError(
                f"This is the history of {len(named()):,} users, such as {some}, and "
                f"{name_of(user_id)!r} is not among them. Name one of them, or no user to import "
                "them all."
            )


def _users_named(sources: Sequence[files.File], format: str | None) -> set[str]:
    things = (found for file in sources for found in detecting.read(file, format))
    return {found.user_id for found in things if found.user_id}


def _learn(engine: Engine, run: ImportRun) -> None:
    """An imported conversation is over, so its tail is summarised without waiting for quiet."""
    before = engine.worker.status(None).llm_calls
    sessions = run.sessions if engine.core.read_policy().summarize_every else {}
    # After a failure, `flush` tries the rest and gives the reasons.
    with suppress(LLMError):
        for user_id, session_id in run.bar.track(sessions, description="Learning"):
            engine.learner.end_session(user_id, session_id)
    run.bar.add_task("Finishing", total=None)
    engine.worker.flush(None)
    status = engine.worker.status(None)
    run.llm_calls, run.failed = status.llm_calls - before, status.failed
    if status.pending and not status.failed and engine.learner.has_llm:
        run.warn("Some learning is over the policy's llm_calls_per_day, and waits for another day.")
    elif status.pending and not status.failed:
        run.warn("Some learning waits for an LLM. Import again with one.")
