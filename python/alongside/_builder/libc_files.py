"""Makes the files of an image's libc keep one position, and read and write all that is asked.

wasi-libc gives a file a stream for reading and another for writing, and each has its own position.
It reopens them only for some seeks. So a read after a write, or either after a seek to the end, can
land in the wrong place. It also stops at the end of each piece that a stream takes or gives.
"""

from __future__ import annotations

from alongside._builder import instructions as op
from alongside._builder.instructions import arguments, body, call, const, get, set_, tee
from alongside._packages.wasm import Module, unsigned

# Of `file_t`, which is the first parameter of each `file_` function.
_POSITION, _FLAGS, _READ_STREAM, _WRITE_STREAM = map(unsigned, (8, 16, 20, 24))
_FILE = get(0)
_APPEND, _SEEK_END = 1, 2


def mend(libc: Module) -> None:
    close_streams = _FILE + call(libc.indices["file_close_streams"]) + op.END
    go_to_end = _FILE + call(libc.indices["file_seek_end"])

    def prepend(name: str, *steps: bytes) -> None:
        libc.replace(name, body(b"", *steps, arguments(2), call(libc.copy(name))))

    prepend("file_get_read_stream", _FILE + op.LOAD + _WRITE_STREAM + op.IF + close_streams)
    prepend(
        "file_get_write_stream",
        _FILE + op.LOAD + _READ_STREAM + op.IF + close_streams,
        _FILE + op.LOAD + _FLAGS + const(_APPEND) + op.AND + op.IF,
        go_to_end + op.IF + const(-1) + op.RETURN + op.END + op.END,
    )
    _mend_seek(libc, close_streams)
    for name in ("__wasilibc_read", "__wasilibc_write", "pread"):
        _repeat(libc, name)


def _mend_seek(libc: Module, close_streams: bytes) -> None:
    """libc would go to the end of a file that appends, and would move though it fails."""
    whence, flags, before, after = 2, 3, 4, 5
    steps = [
        get(whence) + const(_SEEK_END) + op.EQUAL + op.IF + close_streams,
        _FILE + op.LOAD_64 + _POSITION + set_(before),
        _FILE
        + _FILE
        + op.LOAD
        + _FLAGS
        + tee(flags)
        + const(~_APPEND)
        + op.AND
        + op.STORE
        + _FLAGS,
        arguments(3) + call(libc.copy("file_seek")) + tee(after) + op.ZERO_64 + op.LESS_64 + op.IF,
        _FILE + get(before) + op.STORE_64 + _POSITION + op.END,
        _FILE + get(flags) + op.STORE + _FLAGS + get(after),
    ]
    libc.replace("file_seek", body(op.I32 + 2 * op.I64, *steps))


def _repeat(libc: Module, name: str) -> None:
    """Its parameters are a file, a buffer, a length, and perhaps a position."""
    count = libc.parameter_count(name)
    buffer, length, position, done, latest = 1, 2, 3, count, count + 1
    steps = [
        op.LOOP + _FILE + get(buffer) + get(done) + op.ADD + get(length) + get(done) + op.SUB,
        get(position) + get(done) + op.WIDEN + op.ADD_64 if count > position else b"",
        call(libc.copy(name)) + tee(latest) + const(0) + op.LESS,
        op.IF + get(latest) + op.RETURN + op.END,
        get(done) + get(latest) + op.ADD + set_(done),
        get(latest) + op.IF + get(done) + get(length) + op.LESS_UNSIGNED + op.BR_IF + b"\1",
        op.END + op.END + get(done),
    ]
    libc.replace(name, body(2 * op.I32, *steps))
