"""Locks whose waits let other threads run. Conditions, semaphores and barriers stand on them."""

from __future__ import annotations

import _thread
from typing import Any, NoReturn

from alongside._inside.stdlib.threads import scheduler


class Signal:
    """A lock that a condition uses to wake a waiter, so nobody counts as holding it."""

    __slots__ = ("__weakref__", "_holder")

    def __init__(self) -> None:
        self._holder: scheduler.Runner | None = None

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1:
            _check(blocking, timeout)
        if self._holder is not None:
            if blocking and timeout:
                scheduler.wait(self._is_free, None if timeout == -1 else timeout)
            elif blocking is False and scheduler.is_polling():
                scheduler.wait(self._is_free, 0, is_sleep=True)
            if self._holder is not None:
                return False
        self._holder = scheduler.current
        return True

    def release(self) -> None:
        if self._holder is None:
            raise RuntimeError("release unlocked lock")
        self._holder = None

    def locked(self) -> bool:
        return self._holder is not None

    def _is_free(self) -> bool:
        return self._holder is None

    def _at_fork_reinit(self) -> None:
        self._holder = None

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle '_thread.{type(self).__name__}' object")

    def __repr__(self) -> str:
        state = "locked" if self.locked() else "unlocked"
        return f"<{state} _thread.{type(self).__name__} object at {id(self):#x}>"


class Lock(Signal):
    __slots__ = ()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._holder is None and timeout == -1:
            self._holder = scheduler.current
        elif not super().acquire(blocking, timeout):
            return False
        scheduler.current.locks_held += 1
        return True

    def release(self) -> None:
        if self._holder is None:
            raise RuntimeError("release unlocked lock")
        self._holder.locks_held -= 1
        self._holder = None

    def _is_owned(self) -> bool:
        """Without this, a condition would try to take the lock, which looks like polling."""
        return self._holder is not None

    __enter__ = acquire

    def __exit__(self, *exception: Any) -> None:
        self.release()


class RLock(Lock):
    __slots__ = ("_count",)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._holder is scheduler.current:
            self._count: int = self._count + 1
            return True
        if acquired := super().acquire(blocking, timeout):
            self._count = 1
        return acquired

    def release(self) -> None:
        if self._holder is not scheduler.current:
            raise RuntimeError("cannot release un-acquired lock")
        self._count -= 1
        if not self._count:
            super().release()

    __enter__ = acquire

    def _is_owned(self) -> bool:
        return self._holder is scheduler.current

    def _recursion_count(self) -> int:
        return self._count if self._is_owned() else 0

    def _release_save(self) -> int:
        count, self._count = self._count, 1
        self.release()
        return count

    def _acquire_restore(self, count: int) -> None:
        self.acquire()
        self._count = count


Lock.__name__ = "lock"


def _check(blocking: bool, timeout: float) -> None:
    if not blocking:
        raise ValueError("can't specify a timeout for a non-blocking call")
    if timeout < 0:
        raise ValueError("timeout value must be a non-negative number")
    if timeout > _thread.TIMEOUT_MAX:
        raise OverflowError("timeout value is too large")
