"""`mmap`. WebAssembly cannot map a file, so a map that only reads is a copy."""

from __future__ import annotations

import io
import os
from typing import Any

from alongside._inside.stdlib.replacing import refusal

ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY = range(4)
PROT_READ, PROT_WRITE, PROT_EXEC = 1, 2, 4
MAP_SHARED, MAP_PRIVATE, MAP_ANON, MAP_ANONYMOUS = 1, 2, 32, 32
PAGESIZE = ALLOCATIONGRANULARITY = 4096
error = OSError


class mmap:
    def __new__(
        cls,
        fileno: int,
        length: int,
        flags: int = MAP_SHARED,
        prot: int = PROT_READ | PROT_WRITE,
        access: int = ACCESS_DEFAULT,
        offset: int = 0,
        *,
        trackfd: bool = True,
    ) -> Any:
        self: Any = super().__new__(cls)
        self._is_writable = access != ACCESS_READ and bool(prot & PROT_WRITE)
        self._position, self._size = 0, length
        if fileno == -1:
            self._content = bytearray(length)
            return self
        if self._is_writable and access != ACCESS_COPY and not flags & MAP_PRIVATE:
            refusal("a map that writes to its file", "has no virtual memory; use `write`")()
        self._size = os.fstat(fileno).st_size
        if not self._size:
            raise ValueError("cannot mmap an empty file")
        if offset + max(length, 1) > self._size:
            raise ValueError("mmap length is greater than file size")
        self._content, length = bytearray(), length or self._size - offset
        while missing := length - len(self._content):
            if not (part := os.pread(fileno, min(missing, 1 << 20), offset + length - missing)):
                raise ValueError("mmap length is greater than file size")
            self._content += part
        return self

    _content: bytearray | None
    _is_writable: bool
    _position: int
    _size: int

    @property
    def closed(self) -> bool:
        return self._content is None

    @property
    def _bytes(self) -> bytearray:
        if self._content is None:
            raise ValueError("mmap closed or invalid")
        return self._content

    def close(self) -> None:
        self._content = None

    def __enter__(self) -> mmap:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __buffer__(self, flags: int) -> memoryview:
        view = memoryview(self._bytes)
        return view if self._is_writable else view.toreadonly()

    def __len__(self) -> int:
        return len(self._bytes)

    def __iter__(self) -> Any:
        return (bytes([byte]) for byte in self._bytes)

    def __getitem__(self, index: Any) -> Any:
        return bytes(self._bytes[index]) if isinstance(index, slice) else self._bytes[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self._is_writable:
            raise TypeError("mmap can't modify a readonly memory map.")
        if isinstance(index, slice) and len(range(len(self))[index]) != memoryview(value).nbytes:
            raise IndexError("mmap slice assignment is wrong size")
        self._bytes[index] = value

    def size(self) -> int:
        return self._size

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, pos: int, whence: int = io.SEEK_SET, /) -> int:
        position = pos + (0, self._position, len(self))[whence]
        if not 0 <= position <= len(self):
            raise ValueError("seek out of range")
        self._position = position
        return position

    def read(self, n: int | None = None, /) -> bytes:
        data: bytes = self[self._position : None if n is None or n < 0 else self._position + n]
        self._position += len(data)
        return data

    def read_byte(self) -> int:
        if not (data := self.read(1)):
            raise ValueError("read byte out of range")
        return data[0]

    def readline(self) -> bytes:
        end = self.find(b"\n")
        return self.read(None if end < 0 else end + 1 - self._position)

    def write(self, data: Any, /) -> int:
        size = memoryview(data).nbytes
        if self._position + size > len(self):
            raise ValueError("data out of range")
        self[self._position : self._position + size] = data
        self._position += size
        return size

    def write_byte(self, byte: int, /) -> None:
        self.write(bytes([byte]))

    def find(self, sub: bytes, start: int | None = None, end: int | None = None, /) -> int:
        return self._bytes.find(sub, self._position if start is None else start, end)

    def rfind(self, sub: bytes, start: int | None = None, end: int | None = None, /) -> int:
        return self._bytes.rfind(sub, self._position if start is None else start, end)

    def flush(self, offset: int = 0, size: int = 0, /) -> None:
        """No map here writes to a file."""
