"""`threading` and `queue`, on the scheduler."""

from __future__ import annotations

import contextvars
import sys
from time import monotonic
from typing import Any

from alongside._inside.stdlib.replacing import builtins_of, replaces
from alongside._inside.stdlib.threads import locks, primitives, scheduler


class _Thread(scheduler.Runner):
    def __init__(self, thread: Any) -> None:
        super().__init__(thread.name, thread.run, thread.daemon)
        self._thread = thread

    def enter(self) -> None:
        from alongside._inside.stdlib.threads.frames import Unwinding

        thread, threading = self._thread, sys.modules["threading"]
        if threading.gettrace() or threading.getprofile():
            sys.settrace(threading.gettrace())
            sys.setprofile(threading.getprofile())
        try:
            thread._context.run(scheduler.call_body, self)
        except Unwinding:
            raise
        except BaseException:
            thread._invoke_excepthook(thread)
        thread._delete()
        del self._thread


def patch_threading(threading: Any) -> None:
    import _threading_local

    builtins_of(threading, get_ident=primitives.get_ident, get_native_id=primitives.get_ident)
    threading.Lock, threading._CRLock = locks.Lock, locks.RLock
    threading._allocate_lock = locks.Signal
    # While `_threading_local` is itself importing `threading`, its class is already there.
    threading.local = _threading_local.local
    threading.Thread.native_id = threading.Thread.ident
    _patch_thread(threading)
    _patch_event(threading.Event)
    _patch_semaphore(threading.Semaphore)


def _patch_thread(threading: Any) -> None:
    @replaces(threading.Thread)
    def start(self: Any) -> None:
        if not self._initialized:
            raise RuntimeError("thread.__init__() not called")
        if self._started._flag:
            raise RuntimeError("threads can only be started once")
        if self._context is None:
            self._context = contextvars.Context()
        runner = self._os_thread_handle = _Thread(self)
        if type(self).run is threading.Timer.run:  # It counts from now, not from its first turn.
            runner.earlier_deadline = monotonic() + self.interval
        self._ident = runner.ident
        threading._active[runner.ident] = self
        self._started.set()
        scheduler.start(runner)

    gives_way(threading.Thread, "is_alive", while_it_is=True)


def _patch_event(event: Any) -> None:
    @replaces(event)
    def wait(self: Any, timeout: float | None = None) -> bool:
        # A `set` wakes a waiter even if `clear` follows at once, so this looks at a count.
        waiters = vars(self).setdefault("_waiters", {})
        seen = waiters.setdefault(scheduler.current, self._sets)
        # With a timeout it is a monitor's sleep. Without, it is one half of a handshake.
        is_set = scheduler.wait(
            lambda: self._flag or self._sets != seen, timeout, may_leave=timeout is not None
        )
        del waiters[scheduler.current]
        return is_set

    @replaces(event, "set")
    def set_flag(self: Any) -> None:
        self._flag = True
        self._sets += 1

    @replaces(event)
    def is_set(self: Any) -> bool:
        if scheduler.current.earlier_deadline is not None or (
            not self._flag and scheduler.is_polling()
        ):
            scheduler.wait(scheduler.never, 0, is_sleep=True, may_leave=True)
        return bool(self._flag)

    event._sets = 0


def _patch_semaphore(semaphore: Any) -> None:
    """A `with` block on a semaphore counts as holding a lock."""
    leave = semaphore.__exit__

    @replaces(semaphore)
    def __enter__(self: Any) -> bool:
        self.acquire()
        scheduler.current.locks_held += 1
        return True

    @replaces(semaphore)
    def __exit__(self: Any, *exception: Any) -> None:
        scheduler.current.locks_held -= 1
        leave(self, *exception)


def patch_queue(queue: Any) -> None:
    get_now, put_now = queue.Queue.get, queue.Queue.put

    @replaces(queue.Queue)
    def get(self: Any, block: bool = True, timeout: float | None = None) -> Any:
        _check(block, timeout)
        if block or (not self._qsize() and scheduler.is_polling()):
            scheduler.wait(
                lambda: self._qsize() or self.is_shutdown, timeout if block else 0, may_leave=block
            )
        return get_now(self, False)

    @replaces(queue.Queue)
    def put(self: Any, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if block and self.maxsize > 0:
            _check(block, timeout)
            scheduler.wait(
                lambda: self._qsize() < self.maxsize or self.is_shutdown, timeout, may_leave=True
            )
        put_now(self, item, False)

    class SimpleQueue(queue.SimpleQueue):  # type: ignore[misc]
        __slots__ = ()

        def get(self, block: bool = True, timeout: float | None = None) -> Any:
            _check(block, timeout)
            if block or (not self.qsize() and scheduler.is_polling()):
                scheduler.wait(self.qsize, timeout if block else 0, may_leave=block)
            return self.get_nowait()

    SimpleQueue.__module__, SimpleQueue.__qualname__ = "queue", "SimpleQueue"
    queue.SimpleQueue = SimpleQueue
    for owner in (queue.Queue, SimpleQueue):
        gives_way(owner, "empty", while_it_is=True)


def gives_way(owner: Any, name: str, while_it_is: bool) -> None:
    """Lets other threads run when a loop keeps getting this answer from the method."""
    ask = getattr(owner, name)

    @replaces(owner, name)
    def poll(self: Any) -> bool:
        if ask(self) is while_it_is and scheduler.is_polling():
            scheduler.wait(scheduler.never, 0, is_sleep=True)
        return bool(ask(self))


def _check(block: bool, timeout: float | None) -> None:
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")
