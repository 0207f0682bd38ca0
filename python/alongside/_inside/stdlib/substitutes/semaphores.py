"""`_multiprocessing`, whose locks and events serve the threads of the one process."""

from __future__ import annotations

from alongside._inside.stdlib.threads import scheduler

_RECURSIVE_MUTEX = 0
flags: dict[str, int] = {}


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1
    # Without a name, `multiprocessing` starts no process to clean up after it.
    name, handle = None, 0

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind, self.maxvalue, self._value = kind, maxvalue, value
        self._holder: scheduler.Runner | None = None
        self._taken = 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        if not (self.kind == _RECURSIVE_MUTEX and self._is_mine()):
            if not (self._value or (block and scheduler.wait(self._get_value, timeout))):
                return False
            self._value -= 1
            self._holder = scheduler.current
        self._taken += 1
        return True

    def release(self) -> None:
        if self.kind == _RECURSIVE_MUTEX:
            if not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
        elif self._value >= self.maxvalue:
            raise ValueError("semaphore or lock released too many times")
        self._taken -= 1
        if not (self.kind == _RECURSIVE_MUTEX and self._taken):
            self._value += 1

    __enter__ = acquire

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _count(self) -> int:
        return self._taken

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return not self._value

    def _is_mine(self) -> bool:
        return self._taken > 0 and self._holder is scheduler.current


def sem_unlink(name: str, /) -> None:
    raise FileNotFoundError(name)
