"""What the three formats share: feeding a native stream, and the state of a decompressor."""

from __future__ import annotations

import importlib.machinery
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

_FIRST_BLOCK, _LARGEST_BLOCK = 8 << 10, 1 << 20


def _load(name: str) -> Any:
    """The module is linked into the image beside the runtime's, in a folder that instances lack."""
    path = str(sys.modules["_alongside_runtime"].__file__).replace("_alongside_runtime", name)
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    return loader.create_module(importlib.machinery.ModuleSpec(name, loader, origin=path))


native = _load("_alongside_compression")


def bytes_of(data: Any) -> memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__!r}") from None
    return view.cast("B") if view.nbytes and view.c_contiguous else memoryview(view.tobytes())


def pump(
    stream: object,
    action: int,
    data: memoryview,
    is_done: Callable[[int, bool, bool], bool],
    limit: int = -1,
    size: int = _FIRST_BLOCK,
) -> tuple[bytes, memoryview]:
    """Gives the output, of at most `limit` bytes, and the input that is left.

    `is_done` gets each status, whether all input is read, and whether the output had room to spare.
    """
    blocks = []
    while True:
        block = bytearray(size if limit < 0 else min(size, limit))
        status, read, written = native.step(stream, action, data, block)
        has_room, data = written < len(block), data[read:]
        del block[written:]
        blocks.append(block)
        if limit > 0:
            limit -= written
        if is_done(status, not data, has_room) or limit == 0:
            return b"".join(blocks), data
        size = size if has_room else min(max(4 * size, _FIRST_BLOCK), _LARGEST_BLOCK)


class Unpicklable:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle '{type(self).__module__}.{type(self).__name__}' object")


class Decompressor(Unpicklable):
    _stream: object
    _AT_END = "End of stream already reached"
    _pending = memoryview(b"")
    _eof, _needs_input, _unused_data = False, True, b""

    eof = property(operator.attrgetter("_eof"))
    needs_input = property(operator.attrgetter("_needs_input"))
    unused_data = property(operator.attrgetter("_unused_data"))

    def decompress(self, data: Any, max_length: int = -1) -> bytes:
        view, max_length = bytes_of(data), operator.index(max_length)
        if self._eof:
            raise EOFError(self._AT_END)
        if self._pending:
            view = memoryview(b"".join((self._pending, view))) if view else self._pending
        self._pending = memoryview(b"")
        output, rest = pump(self._stream, 0, view, self._is_done, max_length)
        if self._eof:
            self._unused_data, self._stream = bytes(rest), None
        elif rest:
            # The caller may change its buffer.
            self._pending = rest if type(rest.obj) is bytes else memoryview(bytes(rest))
        self._needs_input = not (self._eof or rest or self._may_hold_more(len(output), max_length))
        return output

    def _is_done(self, status: int, has_read_all: bool, has_room: bool) -> bool:
        self._eof = self._is_end(status)
        return self._eof or (has_read_all and has_room)

    def _is_end(self, status: int) -> bool:
        """Raises if the status is an error."""
        raise NotImplementedError

    def _may_hold_more(self, length: int, max_length: int) -> bool:
        return length == max_length
