"""Reentrant locks that a forked child finds free."""

import os
import threading
import weakref

_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()


def new_lock() -> "threading.RLock":
    """Return a lock that no thread of a parent process can keep from its child."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


def _free_locks() -> None:
    """In a forked child, no thread is left to release what others held."""
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # type: ignore[attr-defined]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_locks)
