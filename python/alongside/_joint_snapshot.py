"""A snapshot of an object whose devices are in several processes."""

from __future__ import annotations

import json
import threading
from typing import TYPE_CHECKING, Any

from alongside import _errors, _native
from alongside._errors import Error
from alongside._future import Future

if TYPE_CHECKING:
    from alongside._context import Context

_SAVED, _FAILED = b"+", b"-"


class JointSnapshot(Future):
    """Each process saves its own devices. Their parts are exchanged when the result is first asked
    for, so that all get the whole snapshot, or all fail."""

    def __init__(self, native: _native.Future, context: Context, beside: list[Any]) -> None:
        super().__init__(native, context)
        self._beside = beside
        self._joining = threading.Lock()
        self._outcome: bytes | Error | None = None

    def result(self, timeout: float | None = None) -> bytes:
        self._wait(timeout)
        with self._joining:
            if self._outcome is None:
                self._outcome = self._join()
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome

    def _join(self) -> bytes | Error:
        from alongside._exchange import exchange

        speakers = {device.process_index: device for device in self._beside}
        try:
            own = _SAVED + self._native.result(self._context)
        except Error as error:
            exchange(_FAILED + _described(error), list(speakers.values()))
            return error
        parts = exchange(own, list(speakers.values()))
        for process, part in zip(speakers, parts, strict=True):
            if part.startswith(_FAILED):
                return _raised_in(process, part[1:])
        part_of = {process: nth for nth, process in enumerate(speakers)}
        takers = [part_of[device.process_index] for device in self._beside]
        try:
            return _native.join_snapshots([part[1:] for part in parts], takers)
        except Error as error:
            return error


def _described(error: Error) -> bytes:
    place = [None if error.device is None else error.device.id, error.class_name, error.method]
    return json.dumps([error.kind, str(error), place]).encode()


def _raised_in(process: int, described: bytes) -> Error:
    kind, message, place = json.loads(described)
    return _errors.make(kind, f"in process {process}: {message}", place, (None, None, []))
