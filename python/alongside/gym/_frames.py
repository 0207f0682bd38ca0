"""Where each column lies in the frames of wit/1.1.0/environments.wit, and reading them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from alongside._errors import InvalidResultError


class Frames:
    """The frames of one batch. Their columns are rewards, steps, observations, final observations,
    the flags `terminated` and `truncated`, and perhaps the bytes of infos and of final infos."""

    def __init__(
        self, count: int, devices: int, observation: Any, has_finals: bool, info_bytes: int
    ) -> None:
        self.count, self.devices = count, devices
        rows = math.ceil(count / devices)
        dtype, shape = np.dtype(observation.dtype), tuple(observation.shape)
        names = ["infos", *["final_infos"] * has_finals] if info_bytes else []
        infos = [(name, np.uint8, (rows, info_bytes)) for name in names]
        # Each field is a whole column, as NumPy makes a view of a field faster than any other.
        self.layout = np.dtype(
            [
                ("rewards", np.float32, (rows,)),
                ("steps", np.int32, (rows,)),
                ("observations", dtype, (rows, *shape)),
                ("finals", dtype, (rows if has_finals else 0, *shape)),
                ("terminated", np.bool_, (rows,)),
                ("truncated", np.bool_, (rows,)),
                *infos,
            ]
        )
        self.names: tuple[str, ...] = self.layout.names or ()
        self._size = self.layout.itemsize

    def read(self, frames: bytes | Sequence[bytes]) -> Any:
        """The whole batch's columns by name, in memory of their own."""
        if isinstance(frames, bytes):
            if len(frames) != self._size:
                raise self._misfit(frames)
            return np.ndarray((), self.layout, bytearray(frames))
        for frame in frames:
            if len(frame) != self._size:
                raise self._misfit(frame)
        each = np.frombuffer(b"".join(frames), self.layout)
        # Left to `reshape`, a column with one row for each device would stay a misaligned view.
        return {name: self.join(each[name].copy()) for name in self.names}

    def join(self, each: Any) -> Any:
        """A column of the whole batch, from one with a leading axis for the devices."""
        devices, rows, *shape = each.shape
        return each.reshape(devices * rows, *shape)[: self.count]

    def _misfit(self, frame: bytes) -> InvalidResultError:
        return InvalidResultError(
            f"the batch gave a frame of {len(frame)} bytes, where its spaces make {self._size}"
        )
