"""The format in which files reach a sandbox: an index, and then each file's contents.

A zip file would need its directory parsed by each instance, and `zipfile` in its memory.
"""

from __future__ import annotations

import marshal
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

_HEADER_BYTES = 4

Read = Callable[[int, int], bytes]
"""Gives an archive's bytes by their offset and length."""


class Member(NamedTuple):
    """A file. It is compressed if it is stored in fewer bytes than it has."""

    offset: int
    stored: int
    size: int

    def read(self, read: Read) -> bytes:
        data = read(self.offset, self.stored)
        return zlib.decompress(data, bufsize=self.size) if self.stored < self.size else data


def write(files: Iterable[tuple[str, bytes]], *, compress: bool) -> bytes:
    """An archive of these files, by their paths in the sandbox."""
    index, parts, offset = {}, [], 0
    for path, content in files:
        stored = min(content, zlib.compress(content), key=len) if compress else content
        index[path] = (offset, len(stored), len(content))
        parts.append(stored)
        offset += len(stored)
    listing = marshal.dumps(index, 2)
    return b"".join([len(listing).to_bytes(_HEADER_BYTES, "little"), listing, *parts])


def members(read: Read, start: int = 0) -> dict[str, Member]:
    """The files of the archive that begins at `start`."""
    length = int.from_bytes(read(start, _HEADER_BYTES), "little")
    index = marshal.loads(read(start + _HEADER_BYTES, length))
    first = start + _HEADER_BYTES + length
    return {path: Member(first + at, stored, size) for path, (at, stored, size) in index.items()}
