"""A file or folder in memory, and a descriptor of one."""

from __future__ import annotations

import errno
import functools
import itertools
import os
import stat
import time
from typing import Any

_inodes = itertools.count(1)


def failure(number: int, *path: Any) -> OSError:
    return OSError(number, os.strerror(number), *path)


class Node:
    def __init__(self, mode: int) -> None:
        self.mode, self.inode, self._changed = mode, next(_inodes), time.monotonic_ns()
        self.content = bytearray()
        self.children: dict[str, Node] = {}

    @functools.cached_property
    def modified(self) -> int:
        """Worked out late: a guest whose imports read the time of day cannot be reset."""
        return time.time_ns() - (time.monotonic_ns() - self._changed)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def resize(self, size: int) -> None:
        self.content[size:] = b""
        self.content += bytes(size - len(self.content))
        vars(self).pop("modified", None)
        self._changed = time.monotonic_ns()

    def status(self) -> os.stat_result:
        times = {f"st_{kind}time": self.modified / 1e9 for kind in "amc"}
        times |= {f"st_{kind}time_ns": self.modified for kind in "amc"}
        times |= {"st_blksize": 4096, "st_blocks": -(-len(self.content) // 512)}
        fields = (self.mode, self.inode, 0, 1, 0, 0, len(self.content))
        return os.stat_result((*fields, *[self.modified // 10**9] * 3), times)


class Descriptor:
    """What `os.open` makes."""

    def __init__(self, node: Node, flags: int, path: str = "") -> None:
        self.node, self.flags, self.path, self.position = node, flags, path, 0

    def read(self, size: int) -> bytes:
        if self.flags & os.O_ACCMODE == os.O_WRONLY:
            raise failure(errno.EBADF)
        if self.node.is_folder or size < 0:
            raise failure(errno.EINVAL if size < 0 else errno.EISDIR)
        data = memoryview(self.node.content)[self.position : self.position + size].tobytes()
        self.position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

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
