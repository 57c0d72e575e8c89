"""A lock that is never inherited in the locked state."""

import os
import threading


def fork_safe_lock() -> threading.Lock:
    """Return a lock for a module. A fork waits for it, as the child could never get it back."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
