"""A snapshot of an object whose devices are in several processes."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from alongside import _native
from alongside._calls.future import Future
from alongside._errors import Error
from alongside._jax.sharing import out_of_step, share

if TYPE_CHECKING:
    from alongside._cluster.context import Context


class JointSnapshot(Future):
    """Each process saves its own devices. Their parts are exchanged when the result is first asked
    for, so that all get the whole snapshot, or all fail."""

    def __init__(self, native: _native.Future, context: Context) -> None:
        super().__init__(native, context)
        self._joining = threading.Lock()
        self._outcome: bytes | Error | None = None

    def result(self, timeout: float | None = None) -> bytes:
        if self._outcome is None:
            # The wait is outside the lock, so that each thread keeps its own timeout.
            try:
                own = self._native.result(self._context, timeout)
            except Error as error:
                own = error
            with self._joining:
                if self._outcome is None:
                    self._outcome = self._join(own)
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome

    def _join(self, own: bytes | Error) -> bytes | Error:
        try:
            parts, part_indices = share(own, self._context, self._native.devices())
            if not all(isinstance(part, bytes) for part in parts):
                raise out_of_step()
            return _native.join_snapshots(parts, part_indices)
        except Error as error:
            return error
