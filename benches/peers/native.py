"""The guests as benches/native compiles them for this machine."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_double, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

_SIGNATURES: dict[str, tuple[list[Any], Any]] = {
    "cartpole_new": ([c_uint32], c_void_p),
    "cartpole_step": ([c_void_p, c_char_p, c_size_t], None),
    "cartpole_observe": ([c_void_p, c_char_p, c_size_t], None),
    "kernels_new": ([c_char_p, c_size_t], c_void_p),
    "kernels_hashing": ([c_void_p], c_double),
    "kernels_parsing": ([c_void_p], c_double),
    "kernels_matmul": ([c_void_p], c_double),
    "table_new": ([c_void_p, c_size_t, c_size_t], c_void_p),
    "moments_new": ([], c_void_p),
    "moments_update": ([c_void_p, c_void_p], None),
    "moments_count": ([c_void_p], c_uint64),
    "moments_variance": ([c_void_p, c_size_t], c_double),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Its functions release the GIL while they run."""
    loaded = ctypes.CDLL(os.environ["BENCH_NATIVE"])
    for name, signature in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.argtypes, function.restype = signature
    return loaded
