"""A file or folder in memory, and an open file."""

from __future__ import annotations

import errno
import io
import itertools
import os
import stat
import time
from collections.abc import Callable
from typing import Any

_inodes = itertools.count(1)


def failure(number: int, *path: Any) -> OSError:
    return OSError(number, os.strerror(number), *path)


class Node:
    def __init__(self, mode: int) -> None:
        self.mode, self.inode, self.modified = mode, next(_inodes), time.time_ns()
        self.content = bytearray()
        self.children: dict[str, Node] = {}

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def resize(self, size: int) -> None:
        self.content[size:] = b""
        self.content += bytes(size - len(self.content))
        self.modified = time.time_ns()

    def status(self) -> os.stat_result:
        times = {f"st_{kind}time": self.modified / 1e9 for kind in "amc"}
        times |= {f"st_{kind}time_ns": self.modified for kind in "amc"}
        fields = (self.mode, self.inode, 0, 1, 0, 0, len(self.content))
        return os.stat_result((*fields, *[self.modified // 10**9] * 3), times)


class Descriptor:
    """What `os.open` makes."""

    def __init__(self, node: Node, flags: int) -> None:
        self.node, self.flags, self.position = node, flags, 0

    def read(self, size: int) -> bytes:
        if self.flags & os.O_ACCMODE == os.O_WRONLY:
            raise failure(errno.EBADF)
        data = bytes(self.node.content[self.position : self.position + size])
        self.position += len(data)
        return data

    def write(self, data: Any) -> int:
        if self.flags & os.O_ACCMODE == os.O_RDONLY:
            raise failure(errno.EBADF)
        view, node = memoryview(data), self.node
        if view.nbytes and not stat.S_ISCHR(node.mode):
            start = len(node.content) if self.flags & os.O_APPEND else self.position
            node.resize(max(start, len(node.content)))
            self.position = start + view.nbytes
            node.content[start : self.position] = view
        return view.nbytes

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (0, self.position, len(self.node.content))[whence]
        if position < 0:
            raise failure(errno.EINVAL)
        self.position = position
        return position


class File(io.BufferedIOBase):
    """What `open` makes in a binary mode. Memory needs no buffer."""

    def __init__(
        self, descriptor: Descriptor, number: int, name: Any, mode: str, close: Callable[[], None]
    ) -> None:
        self._descriptor, self._number, self._close = descriptor, number, close
        self.name, self.mode = name, mode

    @property
    def _open(self) -> Descriptor:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        return self._descriptor

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()

    def fileno(self) -> int:
        return self._number

    def readable(self) -> bool:
        return "r" in self.mode or "+" in self.mode

    def writable(self) -> bool:
        return "r" not in self.mode or "+" in self.mode

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._open.seek(offset, whence)

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.readable():
            raise io.UnsupportedOperation("read")
        return self._open.read(len(self._open.node.content) if size is None or size < 0 else size)

    read1 = read

    def peek(self, size: int = 0, /) -> bytes:
        data = self.read(max(size, 256))
        self._open.position -= len(data)
        return data

    def write(self, data: Any, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("write")
        return self._open.write(data)

    def truncate(self, size: int | None = None, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("truncate")
        size = self.tell() if size is None else size
        self._open.node.resize(size)
        return size
