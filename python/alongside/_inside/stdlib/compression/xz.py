"""`_lzma`."""

from __future__ import annotations

import operator as _operator
import struct as _struct
import typing as _typing

from alongside._inside.stdlib.compression import streams as _streams

FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW = range(4)
CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256 = 0, 1, 4, 10
CHECK_ID_MAX, CHECK_UNKNOWN = 15, 16
FILTER_LZMA1, FILTER_LZMA2 = 0x4000000000000001, 0x21
FILTER_DELTA, FILTER_X86, FILTER_POWERPC, FILTER_IA64 = range(3, 7)
FILTER_ARM, FILTER_ARMTHUMB, FILTER_SPARC = range(7, 10)
MF_HC3, MF_HC4, MF_BT2, MF_BT3, MF_BT4 = 0x03, 0x04, 0x12, 0x13, 0x14
MODE_FAST, MODE_NORMAL = 1, 2
PRESET_DEFAULT, PRESET_EXTREME = 6, 1 << 31

_Any = _typing.Any
_RUN, _FINISH = 0, 3
_STREAM_END, _NO_CHECK, _GET_CHECK, _OUT_OF_MEMORY, _BAD_OPTIONS, _NO_PROGRESS = 1, 2, 4, 5, 8, 10
_ERRORS = {
    3: "Unsupported integrity check",
    6: "Memory usage limit exceeded",
    7: "Input format not supported by decoder",
    _BAD_OPTIONS: "Invalid or unsupported options",
    9: "Corrupt input data",
    11: "Internal error",
}
# In the order of the native module.
_LZMA_OPTIONS = ("dict_size", "lc", "lp", "pb", "mode", "nice_len", "mf", "depth")
_MOST_FILTERS = 4


class LZMAError(Exception):
    """Call to liblzma failed."""


def is_check_supported(check_id: int, /) -> bool:
    return check_id in (CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256)


class LZMACompressor(_streams.Unpicklable):
    def __init__(
        self, format: int = FORMAT_XZ, check: int = -1, preset: _Any = None, filters: _Any = None
    ) -> None:
        format, check = _operator.index(format), _operator.index(check)
        if format != FORMAT_XZ and check not in (-1, CHECK_NONE):
            raise LZMAError("Integrity checks are only supported by FORMAT_XZ")
        if preset is not None and filters is not None:
            raise ValueError("Cannot specify both preset and filter chain")
        if format not in (FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW):
            raise ValueError(f"Invalid container format: {format}")
        if filters is None:
            if format == FORMAT_RAW:
                raise ValueError("Must specify filters for FORMAT_RAW")
            kind = FILTER_LZMA2 if format == FORMAT_XZ else FILTER_LZMA1
            filters = [{"id": kind, "preset": PRESET_DEFAULT if preset is None else preset}]
        chain = _chain(filters)
        if format == FORMAT_ALONE and [each["id"] for each in filters] != [FILTER_LZMA1]:
            raise ValueError(
                "Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter"
            )
        # With these two, xz-core writes streams that cannot be read.
        if any(each.get("mf") in (MF_BT2, MF_BT3) for each in filters):
            raise LZMAError("a sandbox cannot compress with MF_BT2 or MF_BT3; use MF_BT4")
        self._stream = _open(True, format, CHECK_CRC64 if check == -1 else check, 0, chain)

    def compress(self, data: _Any, /) -> bytes:
        view = _streams.bytes_of(data)
        if self._stream is None:
            raise ValueError("Compressor has been flushed")
        return _streams.pump(
            self._stream,
            _RUN,
            view,
            lambda status, has_read_all, _: _is_end(status) or has_read_all,
        )[0]

    def flush(self) -> bytes:
        if self._stream is None:
            raise ValueError("Repeated call to flush()")
        stream, self._stream = self._stream, None
        return _streams.pump(stream, _FINISH, memoryview(b""), lambda status, *_: _is_end(status))[
            0
        ]


class LZMADecompressor(_streams.Decompressor):
    _AT_END = "Already at end of stream"
    check = property(_operator.attrgetter("_check"))

    def __init__(self, format: int = FORMAT_AUTO, memlimit: _Any = None, filters: _Any = None):
        if (format := _operator.index(format)) not in range(4):
            raise ValueError(f"Invalid container format: {format}")
        if memlimit is not None and format == FORMAT_RAW:
            raise ValueError("Cannot specify memory limit with FORMAT_RAW")
        if format == FORMAT_RAW and filters is None:
            raise ValueError("Must specify filters for FORMAT_RAW")
        if format != FORMAT_RAW and filters is not None:
            raise ValueError("Cannot specify filters except with FORMAT_RAW")
        limit = 2**64 - 1 if memlimit is None else _unsigned(memlimit, 64)
        self._check = CHECK_UNKNOWN if format in (FORMAT_AUTO, FORMAT_XZ) else CHECK_NONE
        self._stream = _open(False, format, 0, limit, b"" if filters is None else _chain(filters))

    def _is_done(self, status: int, has_read_all: bool, has_room: bool) -> bool:
        if status in (_NO_CHECK, _GET_CHECK):
            self._check = _streams.native.xz_check(self._stream)
        return super()._is_done(status, has_read_all, has_room)

    def _is_end(self, status: int) -> bool:
        return _is_end(status)


def _encode_filter_properties(filter: _Any, /) -> bytes:
    """The five bytes in which `zipfile` stores the options of LZMA1."""
    kind, size, context, position, positions, *_ = _filter(filter)
    if kind != FILTER_LZMA1 or context + position > 4 or positions > 4:
        raise LZMAError(_ERRORS[_BAD_OPTIONS])
    return _struct.pack("<BI", (positions * 5 + position) * 9 + context, size)


def _decode_filter_properties(filter_id: int, encoded_props: bytes, /) -> dict[str, int]:
    if len(_streams.bytes_of(encoded_props)) != 5 or filter_id != FILTER_LZMA1:
        raise LZMAError(_ERRORS[_BAD_OPTIONS])
    packed, size = _struct.unpack("<BI", encoded_props)
    context, position, positions = packed % 9, packed // 9 % 5, packed // 45
    if context + position > 4 or positions > 4:
        raise LZMAError(_ERRORS[_BAD_OPTIONS])
    return {"id": filter_id, "lc": context, "lp": position, "pb": positions, "dict_size": size}


def _is_end(status: int) -> bool:
    if status == _OUT_OF_MEMORY:
        raise MemoryError("lzma needs more memory; use a lower `preset`, or raise `memory_limit`")
    if status in _ERRORS:
        raise LZMAError(_ERRORS[status])
    return status == _STREAM_END


def _open(*arguments: _Any) -> object:
    stream = _streams.native.xz(*arguments)
    if isinstance(stream, int):
        _is_end(stream)
    return stream


def _chain(filters: _Any) -> bytes:
    if len(filters) > _MOST_FILTERS:
        raise ValueError(f"Too many filters - liblzma supports a maximum of {_MOST_FILTERS}")
    return b"".join(_struct.pack("<Q8I", *_filter(filters[nth])) for nth in range(len(filters)))


def _filter(given: _Any) -> list[int]:
    """The id, and eight words of options."""
    if not hasattr(given, "keys"):
        raise TypeError("Filter specifier must be a dict or dict-like object")
    options = dict(given)
    if "id" not in options:
        raise ValueError('Filter specifier must have an "id" entry')
    kind = _unsigned(options.pop("id"), 64)
    if kind in (FILTER_LZMA1, FILTER_LZMA2):
        preset = _unsigned(options.pop("preset", PRESET_DEFAULT), 32)
        if not (values := _streams.native.xz_preset(preset)):
            raise LZMAError(f"Invalid compression preset: {preset}")
        name, defaults = "LZMA", dict(zip(_LZMA_OPTIONS, values, strict=True))
    elif kind == FILTER_DELTA:
        name, defaults = "delta", {"dist": 1}
    elif FILTER_X86 <= kind <= FILTER_SPARC:
        name, defaults = "BCJ", {"start_offset": 0}
    else:
        raise ValueError(f"Invalid filter ID: {kind}")
    if options.keys() - defaults.keys():
        raise ValueError(f"Invalid filter specifier for {name} filter")
    words = [_unsigned(value, 32) for value in (defaults | options).values()]
    return [kind, *words, *[0] * (8 - len(words))]


def _unsigned(value: _Any, bits: int) -> int:
    if (number := _operator.index(value)) < 0:
        raise ValueError("Cannot convert negative int")
    if number >> bits:
        raise OverflowError(f"Python int too large for C uint{bits}_t")
    return number
