"""`_zstd`."""

from __future__ import annotations

import operator
import struct
from typing import Any

from alongside._inside.stdlib.compression import streams
from alongside._inside.stdlib.compression.streams import native
from alongside._inside.stdlib.replacing import refusal

zstd_version, zstd_version_number = "1.5.8", 10508
ZSTD_CLEVEL_DEFAULT, ZSTD_DStreamOutSize = 3, 128 << 10
ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_c_hashLog, ZSTD_c_chainLog = range(100, 104)
ZSTD_c_searchLog, ZSTD_c_minMatch, ZSTD_c_targetLength, ZSTD_c_strategy = range(104, 108)
ZSTD_c_enableLongDistanceMatching, ZSTD_c_ldmHashLog, ZSTD_c_ldmMinMatch = range(160, 163)
ZSTD_c_ldmBucketSizeLog, ZSTD_c_ldmHashRateLog = range(163, 165)
ZSTD_c_contentSizeFlag, ZSTD_c_checksumFlag, ZSTD_c_dictIDFlag = range(200, 203)
ZSTD_c_nbWorkers, ZSTD_c_jobSize, ZSTD_c_overlapLog = range(400, 403)
ZSTD_d_windowLogMax = 100
ZSTD_fast, ZSTD_dfast, ZSTD_greedy, ZSTD_lazy, ZSTD_lazy2 = range(1, 6)
ZSTD_btlazy2, ZSTD_btopt, ZSTD_btultra, ZSTD_btultra2 = range(6, 10)

_DIGESTED, _UNDIGESTED, _PREFIX = range(3)
_DICTIONARY_MAGIC = b"\x37\xa4\x30\xec"
_SIZE_UNKNOWN, _SIZE_ERROR = -1, -2
# The enums of `compression.zstd`, by whether they are for compressing.
_parameter_types: dict[bool, Any] = {}


class ZstdError(Exception):
    """An error occurred in the zstd library."""


class ZstdDict(streams.Unpicklable):
    dict_content = property(operator.attrgetter("_content"))
    dict_id = property(operator.attrgetter("_id"))
    as_digested_dict = property(lambda self: (self, _DIGESTED))
    as_undigested_dict = property(lambda self: (self, _UNDIGESTED))
    as_prefix = property(lambda self: (self, _PREFIX))

    def __init__(self, dict_content: Any, /, *, is_raw: bool = False) -> None:
        self._content = content = bytes(streams.bytes_of(dict_content))
        if len(content) < 8:
            raise ValueError(
                "Zstandard dictionary content too short (must have at least eight bytes)"
            )
        self._id = int.from_bytes(content[4:8], "little") if content[:4] == _DICTIONARY_MAGIC else 0
        if not (is_raw or self._id):
            raise ValueError("invalid Zstandard dictionary")

    def __len__(self) -> int:
        return len(self._content)

    def __repr__(self) -> str:
        return f"<ZstdDict dict_id={self._id} dict_size={len(self)}>"


class ZstdCompressor(streams.Unpicklable):
    CONTINUE, FLUSH_BLOCK, FLUSH_FRAME = range(3)
    last_mode = property(operator.attrgetter("_last_mode"))

    def __init__(self, level: Any = None, options: Any = None, zstd_dict: Any = None) -> None:
        if level is not None and options is not None:
            raise TypeError("Only one of level or options should be used.")
        if level is not None:
            if not isinstance(level, int):
                raise TypeError("invalid type for level, expected int")
            options = {ZSTD_c_compressionLevel: level}
        self._stream, self._last_mode = _open(True, options, zstd_dict), self.FLUSH_FRAME

    def compress(self, data: Any, mode: int = CONTINUE) -> bytes:
        view = streams.bytes_of(data)
        if operator.index(mode) not in range(3):
            raise ValueError(
                "mode argument wrong value, it should be one of ZstdCompressor.CONTINUE, "
                "ZstdCompressor.FLUSH_BLOCK, ZstdCompressor.FLUSH_FRAME."
            )

        def is_done(status: int, has_read_all: bool, has_room: bool) -> bool:
            left = _checked(status, "Unable to compress Zstandard data")
            return has_read_all and has_room if mode == self.CONTINUE else not left

        try:
            # With room for all of it, the library compresses in place, and cuts other blocks.
            room = len(view) + (len(view) >> 8) + 64
            output = streams.pump(self._stream, mode, view, is_done, size=room)[0]
        except ZstdError:
            native.zstd_reset(self._stream)
            self._last_mode = self.FLUSH_FRAME
            raise
        self._last_mode = mode
        return output

    def flush(self, mode: int = FLUSH_FRAME) -> bytes:
        if operator.index(mode) not in (self.FLUSH_BLOCK, self.FLUSH_FRAME):
            raise ValueError(
                "mode argument wrong value, it should be ZstdCompressor.FLUSH_FRAME or "
                "ZstdCompressor.FLUSH_BLOCK."
            )
        return self.compress(b"", mode)

    def set_pledged_input_size(self, size: int | None, /) -> None:
        if size is not None and not 0 <= operator.index(size) < 2**64 + _SIZE_ERROR:
            raise ValueError(f"size argument should be a positive int less than {2**64 - 2}")
        if self._last_mode != self.FLUSH_FRAME:
            raise ValueError(
                "set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME"
            )
        status = native.zstd_pledge(self._stream, _SIZE_UNKNOWN if size is None else size)
        _checked(status, "Unable to set pledged uncompressed content size")


class ZstdDecompressor(streams.Decompressor):
    _AT_END = "Already at the end of a Zstandard frame."

    def __init__(self, zstd_dict: Any = None, options: Any = None) -> None:
        self._stream = _open(False, options, zstd_dict)

    def _is_end(self, status: int) -> bool:
        if status < 0:
            native.zstd_reset(self._stream)
        return not _checked(status, "Unable to decompress Zstandard data")


# Their pickles and errors name the public module.
for _class in (ZstdError, ZstdDict, ZstdCompressor, ZstdDecompressor):
    _class.__module__ = "compression.zstd"

finalize_dict = refusal("zstd.finalize_dict", "can only train a dictionary, with `train_dict`")


def set_parameter_types(c_parameter_type: type, d_parameter_type: type) -> None:
    _parameter_types.update({True: c_parameter_type, False: d_parameter_type})


def get_param_bounds(parameter: int, is_compress: bool) -> tuple[int, int]:
    status, lowest, highest = native.zstd_bounds(bool(is_compress), parameter)
    _checked(status, "Unable to get zstd parameter bounds")
    return lowest, highest


def get_frame_size(frame_buffer: Any) -> int:
    size = native.zstd_frame(streams.bytes_of(frame_buffer))[0]
    return _checked(size, "Error when finding the compressed size of a Zstandard frame")


def get_frame_info(frame_buffer: Any) -> tuple[int | None, int]:
    _, size, dictionary = native.zstd_frame(streams.bytes_of(frame_buffer))
    if size == _SIZE_ERROR:
        raise ZstdError("Error when getting information from the header of a Zstandard frame.")
    return None if size == _SIZE_UNKNOWN else size % 2**64, dictionary


def train_dict(samples_bytes: bytes, samples_sizes: tuple[int, ...], dict_size: int, /) -> bytes:
    if dict_size <= 0:
        raise ValueError("dict_size argument should be positive number.")
    output, sizes = bytearray(dict_size), struct.pack(f"<{len(samples_sizes)}I", *samples_sizes)
    status = native.zstd_train(output, samples_bytes, sizes)
    return bytes(output[: _checked(status, "Unable to train the Zstandard dictionary")])


def _checked(status: int, what_failed: str) -> int:
    if status < 0:
        raise ZstdError(f"{what_failed}: {native.zstd_error(status)}")
    return status


def _open(compresses: bool, options: Any, dictionary: Any) -> object:
    stream = native.zstd(compresses)
    if not isinstance(options, dict | None):
        raise TypeError(f"ZstdCompressor() argument 'options' must be dict, not {options!r}")
    for parameter, value in (options or {}).items():
        _set(stream, compresses, parameter, operator.index(value))
    if isinstance(dictionary, ZstdDict):
        dictionary = dictionary.as_undigested_dict
    match dictionary:
        case None:
            pass
        case tuple((ZstdDict() as content, int(use))) if use in (_DIGESTED, _UNDIGESTED, _PREFIX):
            level = (options or {}).get(ZSTD_c_compressionLevel, ZSTD_CLEVEL_DEFAULT)
            status = native.zstd_load(stream, content.dict_content, use, level)
            _checked(status, "Unable to load Zstandard dictionary or prefix")
        case _:
            raise TypeError("zstd_dict argument should be a ZstdDict object.")
    return stream


def _set(stream: object, compresses: bool, parameter: Any, value: int) -> None:
    direction = "compression" if compresses else "decompression"
    if type(parameter) is _parameter_types.get(not compresses):
        raise TypeError(
            f"{direction} options dictionary key must not be a {type(parameter).__name__} attribute"
        )
    status, lowest, highest = native.zstd_bounds(compresses, parameter)
    name = getattr(parameter, "name", parameter)
    if status < 0:
        raise ValueError(f"invalid {direction} parameter 'unknown parameter (key {parameter})'")
    # The library would move a level into its range, in silence.
    is_level = compresses and parameter == ZSTD_c_compressionLevel
    fits = lowest <= value <= highest if is_level else -(2**31) <= value < 2**31
    if fits and compresses and parameter == ZSTD_c_nbWorkers:
        value = 0  # The library would trap as it started them.
    if not fits or native.zstd_set(stream, parameter, value) < 0:
        raise ValueError(
            f"{direction} parameter {'compression_level' if is_level else name!r} received an "
            f"illegal value {value}; the valid range is [{lowest}, {highest}]"
        )
