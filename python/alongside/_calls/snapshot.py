"""Taking snapshots, and keeping them in files."""

from __future__ import annotations

import os
from typing import TypeAlias

from alongside import _native
from alongside._calls.future import Future
from alongside._cluster.context import Context
from alongside._errors import InvalidArgumentError

Saved: TypeAlias = "bytes | bytearray | memoryview | str | os.PathLike[str]"


class Snapshotter:
    """An object's `snapshot`. Call it for every device's state as bytes, or `submit` it.

    It takes one place in the object's order, and fails whole if any instance is poisoned or lost.
    It covers the devices of its view, or else those that the object was first placed on.

    If those are in several processes, each must ask for the result, and each gets all of it.
    """

    def __init__(self, native: _native.Object, context: Context) -> None:
        self._native, self._context = native, context

    def __call__(self) -> bytes:
        saved: bytes = self.submit().result()
        return saved

    def submit(self) -> Future:
        """Gives the snapshot its place in the object's order, and returns without waiting."""
        context = self._context
        native = self._native.snapshot(context.events.native)
        if context.foreign and not context.foreign.isdisjoint(native.devices()):
            from alongside._jax.joint_snapshot import JointSnapshot

            return JointSnapshot(native, context)
        return Future(native, context)


def save_snapshot(saved: bytes | bytearray | memoryview, path: str | os.PathLike[str]) -> None:
    """Checks a snapshot, and writes it to a file atomically: whatever happens, `path` holds either
    all of it or what it held before."""
    if not isinstance(saved, bytes | bytearray | memoryview):
        raise InvalidArgumentError(f"`saved` must be bytes, not {type(saved).__name__}")
    _native.save_snapshot(bytes(saved), os.fspath(path))


def source(saved: Saved) -> bytes | str:
    """A snapshot's bytes, or the path of its file."""
    if isinstance(saved, bytes | bytearray | memoryview):
        return bytes(saved)
    if isinstance(saved, str | os.PathLike):
        return os.fsdecode(saved)
    raise InvalidArgumentError(f"a snapshot must be bytes or a path, not {type(saved).__name__}")
