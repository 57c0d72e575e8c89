"""Each user's LLM calls, counted in the store so that the daily cap holds across processes."""

from contextlib import suppress

from memory_plugins._learning.claims import Claims
from memory_plugins._memory.core import Core
from memory_plugins._models.chat import Reply
from memory_plugins._storage.heads import Spent
from memory_plugins._types.errors import LLMError, StorageError
from memory_plugins._types.policy import HOUR
from memory_plugins._types.records import Usage

_DAY = 24 * HOUR


class OverCapError(LLMError):
    """The user has had today's calls. Background work does not fail for this, but waits."""


class Meter:
    """Reads and raises the counts."""

    def __init__(self, core: Core, claims: Claims) -> None:
        self._core = core
        self._claims = claims

    @property
    def tomorrow(self) -> int:
        """The next midnight in UTC, when every user's cap begins again."""
        return (self._core.hooks.now() // _DAY + 1) * _DAY

    def usage(self, only: str | None) -> list[tuple[str | None, Usage]]:
        """Return one user's usage or everyone's. A user who was forgotten has no id."""
        with self._core.users.using():
            found = [(only, self._read(only))] if only else self._core.repository.all_spent()
        return [
            (user_id, Usage.model_validate(self._as_of_today(spent), from_attributes=True))
            for user_id, spent in found
            if spent.llm_calls
        ]

    def is_at_cap(self, user_id: str) -> bool:
        has_cap = self._core.settings.policy.llm_calls_per_day is not None
        return has_cap and self._is_at_cap(self._read(user_id))

    def count_call(self, user_id: str) -> None:
        """Count a call before it is made, so that two processes cannot both take the last one."""
        with self._claims.take(user_id, "meter", wait=True), self._core.users.using():
            if self._is_at_cap(spent := self._read(user_id)):
                raise OverCapError(
                    "This user has had all of today's LLM calls. Try again after midnight UTC, "
                    "or raise the policy's llm_calls_per_day."
                )
            spent = spent._replace(
                llm_calls=spent.llm_calls + 1, llm_calls_today=spent.llm_calls_today + 1
            )
            self._core.repository.write_spent(user_id, spent)

    def count_tokens(self, user_id: str, reply: Reply) -> None:
        """A reply has been paid for, so it is not given up just because it cannot be counted."""
        with (
            suppress(StorageError),
            self._claims.take(user_id, "meter", wait=True),
            self._core.users.using(),
        ):
            spent = self._read(user_id)
            spent = spent._replace(
                prompt_tokens=spent.prompt_tokens + reply.prompt_tokens,
                completion_tokens=spent.completion_tokens + reply.completion_tokens,
            )
            self._core.repository.write_spent(user_id, spent)

    def _read(self, user_id: str) -> Spent:
        with self._core.users.using():
            return self._as_of_today(self._core.repository.spent(user_id))

    def _as_of_today(self, spent: Spent) -> Spent:
        # Around midnight, another machine may already be a day ahead of this one.
        today = self._core.hooks.now() // _DAY
        is_current = spent.day in (today, today + 1)
        return spent if is_current else spent._replace(day=today, llm_calls_today=0)

    def _is_at_cap(self, spent: Spent) -> bool:
        cap = self._core.settings.policy.llm_calls_per_day
        return cap is not None and spent.llm_calls_today >= cap
