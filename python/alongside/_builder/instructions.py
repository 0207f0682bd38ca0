"""The WebAssembly instructions that the patches of an image are written in."""

from __future__ import annotations

from alongside._packages.wasm import signed, unsigned

I32, I64 = b"\x7f", b"\x7e"
LOOP, IF, END, BR_IF, RETURN = b"\x03\x40", b"\x04\x40", b"\x0b", b"\x0d", b"\x0f"
CALL_INDIRECT, GLOBAL_GET, GLOBAL_SET = b"\x11", b"\x23", b"\x24"
LOAD, LOAD_64, STORE, STORE_64 = b"\x28\x02", b"\x29\x03", b"\x36\x02", b"\x37\x03"
"""Each is followed by an offset."""
EQUAL, LESS, LESS_UNSIGNED, LESS_64 = b"\x46", b"\x48", b"\x49", b"\x53"
ADD, SUB, AND, ADD_64, WIDEN = b"\x6a", b"\x6b", b"\x71", b"\x7c", b"\xad"
ZERO_64, MEMORY_INIT = b"\x42\x00", b"\xfc\x08\x00\x00"


def body(local_types: bytes, *instructions: bytes) -> bytes:
    declared = (bytes([1, kind]) for kind in local_types)
    return b"".join([unsigned(len(local_types)), *declared, *instructions, END])


def get(local: int) -> bytes:
    return b"\x20" + unsigned(local)


def set_(local: int) -> bytes:
    return b"\x21" + unsigned(local)


def tee(local: int) -> bytes:
    return b"\x22" + unsigned(local)


def arguments(count: int) -> bytes:
    return b"".join(map(get, range(count)))


def const(number: int) -> bytes:
    return b"\x41" + signed(number)


def call(function: int) -> bytes:
    return b"\x10" + unsigned(function)
