"""`io.FileIO` for the files in memory."""

from __future__ import annotations

import abc
import io
import os
from collections.abc import Callable
from typing import Any

from alongside._inside.stdlib.temporary.opened import Descriptor

RealFile = io.FileIO


class File(io.RawIOBase):
    def __init__(
        self, descriptor: Descriptor, number: int, name: Any, mode: str, close: Callable[[], None]
    ) -> None:
        self._descriptor: Descriptor | None = descriptor
        self._close, self.name, self.mode = close, name, mode
        # `input` asks for this at every line, and a method written in Python would slow it.
        vars(self)["fileno"] = number.__index__

    @property
    def _open(self) -> Descriptor:
        if self._descriptor is None:
            raise ValueError("I/O operation on closed file")
        return self._descriptor

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._descriptor = None
            del vars(self)["fileno"]
            self._close()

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
            raise io.UnsupportedOperation("File not open for reading")
        return self._open.read(len(self._open.node.content) if size is None or size < 0 else size)

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any, /) -> int:
        if not self.readable():
            raise io.UnsupportedOperation("File not open for reading")
        return self._open.readinto(buffer)

    def write(self, data: Any, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        return self._open.write(data)

    def truncate(self, size: int | None = None, /) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("File not open for writing")
        size = self.tell() if size is None else size
        self._open.node.resize(size)
        return size


def install(disk: Any) -> None:
    """Lets `io.FileIO` open what `disk` holds, which the class written in C cannot see."""

    class EitherKind(abc.ABCMeta):
        def __instancecheck__(cls, instance: object) -> bool:
            if cls is FileIO:
                return isinstance(instance, RealFile | File)
            return super().__instancecheck__(instance)

    class FileIO(RealFile, metaclass=EitherKind):
        __doc__, __module__, __qualname__ = RealFile.__doc__, "_io", "FileIO"

        def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
            return make(*arguments, **keywords) if cls is FileIO else super().__new__(cls)

    def make(file: Any, mode: str = "r", closefd: bool = True, opener: Any = None) -> Any:
        kind = disk.open_raw if disk.holds(file) else RealFile
        return kind(file, mode, closefd, opener)

    vars(io)["FileIO"] = FileIO
