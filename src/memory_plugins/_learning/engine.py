"""The parts of an open store, and their closing."""

import _thread
import atexit
import weakref
from contextlib import suppress

from memory_plugins._learning.learner import Learner
from memory_plugins._learning.worker import Worker
from memory_plugins._memory import editing
from memory_plugins._memory.core import Core
from memory_plugins._models.chat import Complete
from memory_plugins._types.errors import MemoryPluginsError

_SECONDS_AT_EXIT = 3


class Engine:
    """Closes when asked to, at exit, or once nothing refers to its `owner`."""

    def __init__(
        self, core: Core, llm: Complete | None, *, background: bool, owner: object
    ) -> None:
        self.core = core
        self.learner = Learner(core, llm)
        self.worker = Worker(core, self.learner, background=background)
        # Collection can happen in any thread, under any lock, so closing gets a thread of its own.
        self._when_dropped = weakref.finalize(
            owner, lambda: _thread.start_new_thread(self.close, ())
        )
        self._when_dropped.atexit = False
        atexit.register(self._at_exit)

    def close(self, timeout: float | None = None) -> None:
        self._when_dropped.detach()
        if not (self.core.users.closed or self.core.users.forked):
            self.worker.stop()
            with suppress(MemoryPluginsError):
                editing.reinforce(self.core.users)
                self.core.users.renew_snapshots()
        self.core.users.close(timeout)
        atexit.unregister(self._at_exit)

    def _at_exit(self) -> None:
        self.close(_SECONDS_AT_EXIT)
