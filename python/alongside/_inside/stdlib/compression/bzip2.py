"""`_bz2`."""

from __future__ import annotations

import operator
from typing import Any

from alongside._inside.stdlib.compression import streams

_RUN, _FINISH = 0, 2
_STREAM_END = 4
_ERRORS: dict[int, tuple[type[Exception], str]] = {
    -3: (MemoryError, ""),
    -4: (OSError, "Invalid data stream"),
    -5: (OSError, "Invalid data stream"),
}


def _is_end(status: int) -> bool:
    if status < 0:
        kind, message = _ERRORS.get(
            status, (OSError, f"Unrecognized error from libbzip2: {status}")
        )
        raise kind(message)
    return status == _STREAM_END


class BZ2Compressor(streams.Unpicklable):
    def __init__(self, compresslevel: int = 9, /) -> None:
        if not 1 <= operator.index(compresslevel) <= 9:
            raise ValueError("compresslevel must be between 1 and 9")
        self._stream = streams.native.bzip2(compresslevel)

    def compress(self, data: Any, /) -> bytes:
        view = streams.bytes_of(data)
        if self._stream is None:
            raise ValueError("Compressor has been flushed")
        if not view:  # The library takes a step with nothing to do for a mistake.
            return b""
        return streams.pump(
            self._stream,
            _RUN,
            view,
            lambda status, has_read_all, _: _is_end(status) or has_read_all,
        )[0]

    def flush(self) -> bytes:
        if self._stream is None:
            raise ValueError("Repeated call to flush()")
        stream, self._stream = self._stream, None
        return streams.pump(stream, _FINISH, memoryview(b""), lambda status, *_: _is_end(status))[0]


class BZ2Decompressor(streams.Decompressor):
    _is_end = staticmethod(_is_end)

    def __init__(self) -> None:
        self._stream = streams.native.bzip2(0)

    def _may_hold_more(self, length: int, max_length: int) -> bool:
        return False  # As CPython answers. A stream's last bytes are read after all its output.
