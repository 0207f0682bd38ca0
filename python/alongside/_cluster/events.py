"""Logging what guests print, and waking those who await a call."""

from __future__ import annotations

import atexit
import itertools
import logging
import os
import threading
from collections.abc import Callable

from alongside import _native

_LIBRARY = logging.getLogger("alongside")
_GUESTS = logging.getLogger("alongside.guest")
_LOGGING_TIMEOUT_SECONDS = 1


class Dispatcher:
    """Picks up what the native threads leave for Python, on a thread of its own."""

    def __init__(self) -> None:
        self.native = _native.Events()
        self._process = os.getpid()
        # Reentrant, since a logging handler may make a call.
        self._logging = threading.RLock()
        self._tokens = itertools.count()
        self._callbacks: dict[int, tuple[_native.Future, Callable[[], None]]] = {}
        self._thread = threading.Thread(target=self._run, name="alongside-events", daemon=True)
        self._thread.start()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child's copy, whose thread and locks were the parent's."""
        return self._process != os.getpid()

    def log_output(self) -> None:
        """Logs all that has been printed so far, in order."""
        # The thread that is logging may be waiting for a handler that this one is inside. It is
        # then left to log the rest as well.
        if self.is_inherited or not self._logging.acquire(timeout=_LOGGING_TIMEOUT_SECONDS):
            return
        try:
            lines, warnings = self.native.take_text()
            for line in lines:
                _show(*line)
            for warning in warnings:
                _LIBRARY.warning("%s", warning)
        finally:
            self.native.logged()
            self._logging.release()

    def when_ended(self, future: _native.Future, callback: Callable[[], None]) -> int:
        """Runs `callback` on the dispatcher's thread once the call has ended. It gives a token for
        `forget`."""
        token = next(self._tokens)
        if self.is_inherited:
            callback()
        else:
            self._callbacks[token] = future, callback
            future.announce(token)
        return token

    def forget(self, token: int) -> None:
        """Lets go of a callback, which then runs only if it has been started."""
        if not self.is_inherited:
            self._take(token)

    def stop(self) -> None:
        """Logs what is left, and ends the thread before the interpreter would."""
        self.native.stop()
        self._thread.join(timeout=5)
        if not self._thread.is_alive():
            self.log_output()

    def _run(self) -> None:
        while self.native.wait():
            self._attempt(self.log_output)
            for token in self.native.take_ended():
                self._attempt(self._take(token))

    def _take(self, token: int) -> Callable[[], None]:
        waiting = self._callbacks.pop(token, None)
        if waiting is None:
            return lambda: None
        future, callback = waiting
        future.unwatch(token)
        return callback

    @staticmethod
    def _attempt(work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException:  # Even `SystemExit` must not end the thread that all futures share.
            _LIBRARY.exception("a callback or a logging filter failed")


def _show(device: int, uid: int, is_stderr: bool, text: str, note: str | None) -> None:
    """Logs a guest's line, or prints it if the program has not said where logs go. Only then are
    many devices' copies of a line left out, which have no `note`."""
    if not _GUESTS.hasHandlers() and not _GUESTS.level and not _LIBRARY.level:
        if not is_stderr:
            # In one piece, so that another thread's output cannot come before the line's end.
            print(f"[device {device}] {text}\n", end="", flush=True)
            return
        if note is None:
            return
        text = f"{text} {note}" if note else text
    level = logging.WARNING if is_stderr else logging.INFO
    extra = {"device": device, "uid": uid, "text": text}
    _GUESTS.log(level, "[device %d] %s", device, text, extra=extra)


_current: Dispatcher | None = None
_starting = threading.Lock()


def dispatcher() -> Dispatcher:
    """This process's dispatcher, started when it is first needed."""
    global _current
    with _starting:
        if _current is None:
            _current = Dispatcher()
        return _current


def _forget_parent() -> None:
    global _current, _starting
    _current, _starting = None, threading.Lock()


@atexit.register
def _finish() -> None:
    # Now, while destructors' output can still be logged.
    if _current is not None:
        _native.close_all()
        _current.stop()


os.register_at_fork(after_in_child=_forget_parent)
