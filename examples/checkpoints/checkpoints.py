"""A folder of checkpoints that the devices write and read themselves."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from loading import load_tree
from manifest import CheckpointError, Manifest
from saving import Plan

import alongside

__all__ = ["CheckpointError", "Checkpoints"]

_LEAST_MEMORY_MIB = 8
_LEAST_MEMORY_MIB_FOR_A_URL = 64  # The parts of an upload count too.


class Checkpoints:
    """Saves and loads trees of arrays in `folder`, which must be the same one on every host.

    It may be a URL, such as `s3://bucket/run`.

    Args:
        memory_limit: The bytes that a guest may hold. Shards can be larger.
    """

    def __init__(
        self,
        cluster: alongside.Cluster,
        folder: str | os.PathLike[str],
        *,
        memory_limit: int = 1 << 30,
    ) -> None:
        self._in_store = isinstance(folder, str) and "://" in folder
        least = _LEAST_MEMORY_MIB_FOR_A_URL if self._in_store else _LEAST_MEMORY_MIB
        if memory_limit < least << 20:
            raise ValueError(
                f"`memory_limit` is {memory_limit} bytes, but must be at least {least} MiB"
            )
        if cluster.addressable_devices != cluster.devices:
            raise CheckpointError(
                "one process must run or reach every device, but this cluster spans several\n"
                "  help: connect one controller to a host on each machine"
            )
        self._cluster, self._guest = cluster, cluster.load(_built_guest())
        self._folder = str(folder).rstrip("/") if self._in_store else str(Path(folder).absolute())
        self._memory_limit = memory_limit
        self._reading = {"read_dirs": {"/": self._folder}, "memory_limit": memory_limit}
        self._writing = {"write_dirs": {"/": self._folder}, "memory_limit": memory_limit}
        self._committer = ThreadPoolExecutor(1, "checkpoints")
        self._pending: Future[None] | None = None
        self._closed = False
        # Only the hosts need the folder, and they will say so if they lack it.
        if not self._in_store:
            with contextlib.suppress(OSError):
                _make_durably(Path(self._folder))

    def save(self, name: str, tree: Any) -> None:
        """Starts to save `tree`, whose arrays may be donated or deleted once this returns.

        It first waits for the save before, and raises that one's error if it failed.
        """
        self.wait()
        with self._explained("save", name):
            if self._closed:
                raise CheckpointError("these checkpoints have been closed")
            plan, save_id = Plan(self._cluster, tree), secrets.token_hex(8)
            if self._in_store:
                self._first("begin_in_store", self._writing)(name)
                write, place = self._guest.write_in_store, [name, save_id]
            else:
                self._first("begin", self._writing)(name, save_id)
                write, place = self._guest.write, [save_id]
            write = write.options(**self._writing)
            writes = [
                write.on(list(it.files)).submit(
                    *place, it.arrays, alongside.per_device(list(it.files.values()))
                )
                for it in plan.calls.values()
            ]
        manifest = Manifest(save_id, plan.entries)
        self._pending = self._committer.submit(
            self._commit, name, manifest, list(plan.file_bytes), writes
        )

    def wait(self) -> None:
        """Returns once the last save is on the disk, or raises its error."""
        if pending := self._pending:
            pending.exception()  # Ctrl-C here leaves the save to be waited for again.
            self._pending = None
            pending.result()

    def load(self, name: str, like: Any) -> Any:
        """The checkpoint, or a part of it, as a tree of arrays such as those of `like`.

        A leaf of `like` is an array or a `ShapeDtypeStruct`, and gives the sharding to load into.
        """
        self.wait()
        with self._explained("load", name):
            manifest = Manifest.decode(self._first("manifest", self._reading)(name))
            with self._guest.Reader.options(**self._reading)(name, manifest.id) as reader:
                # The guest holds a chunk twice for a moment, beside its code and the headers.
                return load_tree(self._cluster, reader, manifest, like, self._memory_limit // 4)

    def names(self) -> list[str]:
        """The checkpoints that are whole by now, in order: `step-90` comes before `step-100`."""
        with self._explained("list"):
            return sorted(self._first("names", self._reading)(), key=_by_number)

    def close(self) -> None:
        """Waits for the last save."""
        self._closed = True
        self._committer.shutdown()
        self.wait()

    def __enter__(self) -> Checkpoints:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _commit(
        self, name: str, manifest: Manifest, files: list[str], writes: list[alongside.Future]
    ) -> None:
        try:
            with self._explained("save", name):
                # Every write must have ended before a failure's files are swept away.
                if failures := [error for it in writes if (error := it.exception())]:
                    if self._in_store:
                        with contextlib.suppress(alongside.Error):
                            self._first("discard_in_store", self._writing)(name, manifest.id)
                    raise failures[0]
                commit = "commit_in_store" if self._in_store else "commit"
                self._first(commit, self._writing)(name, manifest.id, files, manifest.encode())
        except CheckpointError as error:
            # Now, since the program may go on for hours, or end, before it next waits.
            logging.getLogger(__name__).error("%s", error)
            raise
        finally:
            if not self._in_store:
                with contextlib.suppress(alongside.Error):  # The next save sweeps too, and reports.
                    self._first("sweep", self._writing)()

    def _first(self, function: str, options: dict[str, Any]) -> Any:
        return self._guest[function].options(**options).on(self._cluster.devices[0])

    @contextlib.contextmanager
    def _explained(self, verb: str, name: str | None = None) -> Iterator[None]:
        if name is not None and (not name or name[0] == "." or "/" in name or "\0" in name):
            raise ValueError(f"{name!r} is not a folder's name without `/` or a leading dot")
        try:
            yield
        except (CheckpointError, alongside.Error) as error:
            cause = error.value if isinstance(error, alongside.GuestError) else error
            place = os.path.join(self._folder, name) if name else self._folder
            raise CheckpointError(f"cannot {verb} {place}: {cause}") from error


@functools.cache
def _built_guest() -> str:
    command = [sys.executable, "-m", "alongside", "build", str(Path(__file__).parent / "guest")]
    built = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if built.returncode:
        raise CheckpointError(f"cannot build {command[-1]}; the cause is printed above")
    return built.stdout.strip()


def _by_number(name: str) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", name)
    return [int(it) if nth % 2 else it for nth, it in enumerate(parts)], name


def _make_durably(folder: Path) -> None:
    if not folder.exists():
        _make_durably(folder.parent)
        folder.mkdir(exist_ok=True)
        parent = os.open(folder.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)
