"""What the builder keeps in `python/` in the cache. Whatever goes wrong here costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from alongside._packages import wasm
from alongside._packages.cache import locked, make_private

_KEPT = {".wasm": 32, ".files": 256, ".json": 1024}
"""How many entries of each kind stay. Those that were used least recently go."""

# Each entry ends with its checksum, in a form that leaves a component valid.
_TRAILER = "alongside:checksum"
_TRAILER_BYTES = len(wasm.custom_section(_TRAILER, bytes(4)))


def key(*parts: object) -> str:
    """A name for what is made of these, each of which has a `repr` that says all about it."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:40]


def digest(contents: Iterable[bytes]) -> list[bytes]:
    """Stands for large contents in a `key`."""
    return [hashlib.sha256(each).digest() for each in contents]


def content(entry: bytes) -> bytes:
    """An entry without its checksum."""
    return entry[:-_TRAILER_BYTES]


class Cache:
    def __init__(self, root: Path | None) -> None:
        self._folder = root and root / "python"

    def get(self, name: str) -> bytes | None:
        """An entry, unless it is absent or damaged."""
        if self._folder is None:
            return None
        try:
            entry = (self._folder / name).read_bytes()
        except OSError:
            return None
        if entry[-_TRAILER_BYTES:] != _trailer(memoryview(entry)[:-_TRAILER_BYTES]):
            return None
        with contextlib.suppress(OSError):
            os.utime(self._folder / name)
        return entry

    def put(self, name: str, made: bytes) -> bytes:
        """Keeps `made`, and gives it as `get` will."""
        import tempfile

        entry = made + _trailer(made)
        if self._folder is not None:
            with contextlib.suppress(OSError):
                make_private(self._folder)
                with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                    Path(scratch, name).write_bytes(entry)
                    Path(scratch, name).replace(self._folder / name)
                suffix = Path(name).suffix
                by_use = sorted(self._folder.glob(f"*{suffix}"), key=os.path.getmtime)
                for stale in by_use[: -_KEPT[suffix]]:
                    stale.unlink()
        return entry

    @contextlib.contextmanager
    def building(self, on_wait: Callable[[], object]) -> Iterator[None]:
        """Lets one process build at a time, so that the others find what it has made."""
        with contextlib.ExitStack() as held:
            if self._folder is not None:
                with contextlib.suppress(OSError):
                    held.enter_context(locked(self._folder / "lock", on_wait))
            yield


def _trailer(made: bytes | memoryview) -> bytes:
    return wasm.custom_section(_TRAILER, zlib.crc32(made).to_bytes(4, "little"))
