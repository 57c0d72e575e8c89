"""Maintenance: overdue learning, consolidation and expiry for each user, and then erasure."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import filterfalse

from memory_plugins._learning.learner import Learner
from memory_plugins._memory import forgetting
from memory_plugins._memory.core import Core
from memory_plugins._types.entry import to_micros
from memory_plugins._types.errors import LLMError, StorageError
from memory_plugins._types.owners import is_user
from memory_plugins._types.records import Failure, Maintenance

log = logging.getLogger("memory_plugins")


def claim(core: Core) -> bool:
    """Whether maintenance is due. If so it is noted as done, so that no other process starts."""

    def overdue() -> bool:
        every = core.settings.policy.maintain_every
        waited = core.hooks.now() - core.settings.maintained_at
        return every is not None and waited >= to_micros(every)

    if not overdue():
        return False
    core.read_policy()  # This reads all the settings, since another process may have been first.
    if claimed := overdue():
        core.change_settings(maintained_at=core.hooks.now())
    return claimed


def maintain(
    core: Core, learner: Learner, catch_up: Callable[[str], int], dry_run: bool
) -> Maintenance:
    owners = core.owners()
    users = list(filter(is_user, owners))
    learned = merged = expired = pruned = 0
    failed: list[Failure] = []
    if not dry_run:
        core.check_index()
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
        unlearned |= {turn.id for turn in learner.waiting(user_id)}
        gone, faded = core.users.write(
            user_id, partial(forgetting.expire, unlearned=unlearned, dry_run=dry_run)
        )
        expired, pruned = expired + gone, pruned + faded
    for owner in filterfalse(is_user, owners):
        step = partial(forgetting.expire, unlearned=set(), dry_run=dry_run)
        gone, faded = core.users.write(owner, step)
        expired, pruned = expired + gone, pruned + faded
    if not dry_run:
        core.change_settings(maintained_at=core.hooks.now())
        try:
            core.repository.erase()
        except StorageError as error:
            core.users.check_open()
            reason = f"Forgotten text is still in the folder's files. {error}"
            log.warning("%s", reason)
            failed.append(Failure(user_id="", task="erasure", reason=reason, attempts=1))
    return Maintenance(
        users=len(users),
        learned=learned,
        merged=merged,
        expired=expired,
        pruned=pruned,
        failed=failed,
    )
