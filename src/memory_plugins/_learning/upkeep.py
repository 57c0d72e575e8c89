"""Maintenance: overdue learning, consolidation and expiry, one user after another."""

from collections.abc import Callable

from memory_plugins._core import forgetting
from memory_plugins._core.runtime import Runtime
from memory_plugins._learning.learner import Learner
from memory_plugins._vocabulary.entry import to_micros
from memory_plugins._vocabulary.errors import LLMError
from memory_plugins._vocabulary.records import Failure, Maintenance


def claim(runtime: Runtime) -> bool:
    """Whether maintenance is due. Noting that first keeps other processes from it."""

    def overdue() -> bool:
        header = runtime.collection.header
        every = header.policy.maintain_every
        return every is not None and runtime.now() >= header.maintained_at + to_micros(every)

    if not overdue():
        return False
    runtime.read_policy()  # The header comes with it, and another process may have been first.
    if claimed := overdue():
        runtime.note_in_header(maintained_at=runtime.now())
    return claimed


def maintain(
    runtime: Runtime, learner: Learner, catch_up: Callable[[str], int], dry_run: bool
) -> Maintenance:
    users = runtime.users()
    learned = merged = expired = pruned = 0
    failed: list[Failure] = []
    if not dry_run:
        learner.retries.allow_all()
    for user_id in users:
        if not dry_run:
            learned += catch_up(user_id)
        due = learner.due(user_id)
        if dry_run:
            stuck = [job for job in due if job.needs_llm and not learner.has_llm]
            learned, due = learned + len(due) - len(stuck), stuck
        else:
            failed += learner.retries.failures(user_id, due)
        try:
            merged += learner.consolidate(user_id, dry_run=dry_run)
        except LLMError as error:
            failed.append(
                Failure(user_id=user_id, task="duplicates", reason=str(error), attempts=1)
            )
        unlearned = {entry.id for job in due for entry in job.entries}
        gone, faded = forgetting.expire(runtime, user_id, unlearned, dry_run)
        expired, pruned = expired + gone, pruned + faded
    if not dry_run:
        runtime.note_in_header(maintained_at=runtime.now())
    return Maintenance(
        users=len(users),
        learned=learned,
        merged=merged,
        expired=expired,
        pruned=pruned,
        failed=failed,
    )
