"""The functions of `os`, and `open`, for the files in memory."""

from __future__ import annotations

import errno
import io
import itertools
import os
import stat
import time
import weakref
from typing import Any, NoReturn

from alongside._inside.directory_entries import Entries, Entry
from alongside._inside.stdlib.replacing import refusal
from alongside._inside.stdlib.temporary import raw
from alongside._inside.stdlib.temporary.opened import Descriptor, Node, failure

_ROOT = "/tmp"
# Far above those of libc.
_FIRST_DESCRIPTOR = 1 << 20
_FLAGS = {
    "r": 0,
    "w": os.O_CREAT | os.O_TRUNC,
    "x": os.O_CREAT | os.O_EXCL,
    "a": os.O_CREAT | os.O_APPEND,
}
_STANDARD = {
    path: number
    for number, name in enumerate(("stdin", "stdout", "stderr"))
    for path in (f"/dev/{name}", f"/dev/fd/{number}", f"/proc/self/fd/{number}")
}


class Disk:
    def __init__(self) -> None:
        self._top = Node(stat.S_IFDIR)
        self._top.children["dev"] = Node(stat.S_IFDIR)
        self._top.children["dev"].children["null"] = Node(stat.S_IFCHR | 0o666)
        self._descriptors: dict[int, Descriptor] = {}
        self._numbers = itertools.count(_FIRST_DESCRIPTOR)
        self._redirected: set[int] = set()
        self._root = self._folder = ""
        self.writers: weakref.WeakSet[Any] = weakref.WeakSet()
        """What `open` has made that may hold unwritten data."""
        raw.install(self)

    def make_root(self) -> str:
        if not self._root:
            # The object may have a `/tmp` that it can only read.
            self._root = _ROOT + "-in-memory" * os.path.exists(_ROOT)
            self._top.children[self._root[1:]] = Node(stat.S_IFDIR | 0o777)
        return self._root

    def redirect(self, number: int, descriptor: Descriptor) -> None:
        """Puts a file in memory in the place of standard input, output or error."""
        self._redirected.add(number)
        self._descriptors[number] = descriptor

    def holds(self, subject: Any) -> bool:
        if isinstance(subject, int):
            return subject >= _FIRST_DESCRIPTOR or subject in self._redirected
        if not isinstance(subject, str | bytes | os.PathLike | None):
            return False
        path = self._absolute(subject)
        if path == os.devnull or _STANDARD.get(path) in self._redirected:
            return True
        return bool(self._root and f"{path}/".startswith(f"{self._root}/"))

    def below(self, folder: int | None, path: Any) -> Any:
        """A path that is relative to an open folder, made whole. None if the folder is real."""
        if folder is None:
            return path
        if not self.holds(folder):
            return None
        return os.path.join(self._opened(folder).path, os.fsdecode(path))

    def leave(self) -> None:
        """The working directory is a real one again."""
        self._folder = ""

    def _absolute(self, path: Any) -> str:
        return os.path.normpath(os.path.join(self._folder, os.fsdecode(path or ".")))

    def _standard(self, path: Any) -> Descriptor | None:
        """The redirected stream that a path such as `/dev/stdin` names."""
        number = _STANDARD.get(self._absolute(path)) if self._redirected else None
        return None if number is None else self._opened(number)

    def _place(self, path: Any) -> tuple[dict[str, Node], str]:
        """The folder that has the path, and its name there."""
        if path in ("", b""):
            raise failure(errno.ENOENT, path)
        node, (*folders, name) = self._top, self._absolute(path).split("/")[1:]
        for folder in folders:
            if folder not in node.children:
                raise failure(errno.ENOENT, os.fspath(path))
            if not (node := node.children[folder]).is_folder:
                raise failure(errno.ENOTDIR, os.fspath(path))
        return node.children, name

    def _find(self, subject: Any, folder: bool | None = None) -> Node:
        if isinstance(subject, int):
            return self._opened(subject).node
        subject = "." if subject is None else subject
        if standard := self._standard(subject):
            return standard.node
        children, name = self._place(subject)
        if name not in children:
            raise failure(errno.ENOENT, os.fspath(subject))
        if folder is not None and children[name].is_folder != folder:
            raise failure(errno.ENOTDIR if folder else errno.EISDIR, os.fspath(subject))
        return children[name]

    def _opened(self, number: int) -> Descriptor:
        if number not in self._descriptors:
            raise failure(errno.EBADF)
        return self._descriptors[number]

    def _create(self, path: Any, mode: int) -> None:
        children, name = self._place(path)
        if name in children:
            raise failure(errno.EEXIST, os.fspath(path))
        children[name] = Node(mode & ~0o022)
        self.utime(os.path.dirname(self._absolute(path)))

    def open_file(
        self,
        file: Any,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        closefd: bool = True,
        opener: Any = None,
    ) -> Any:
        if not buffering and "b" not in mode:
            raise ValueError("can't have unbuffered text I/O")
        opened: Any = self.open_raw(file, mode, closefd, opener)
        if not buffering:
            return opened
        reads, writes = opened.readable(), opened.writable()
        kind = (
            io.BufferedWriter if not reads else io.BufferedRandom if writes else io.BufferedReader
        )
        binary = kind(opened, buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE)
        made: Any = binary
        if "b" not in mode:
            made = io.TextIOWrapper(binary, encoding, errors, newline, buffering == 1)
            vars(made)["mode"] = mode
        if writes:
            self.writers.add(made)
        return made

    def open(self, path: Any, flags: int, mode: int = 0o777, **_: Any) -> int:
        if not (descriptor := self._standard(path)):
            if flags & os.O_CREAT and (flags & os.O_EXCL or not self.access(path, os.F_OK)):
                self._create(path, stat.S_IFREG | mode)
            only_reads = flags & os.O_ACCMODE == os.O_RDONLY
            node = self._find(
                path, True if flags & os.O_DIRECTORY else None if only_reads else False
            )
            if flags & os.O_TRUNC:
                node.resize(0)
            descriptor = Descriptor(node, flags, self._absolute(path))
        self._descriptors[number := next(self._numbers)] = descriptor
        return number

    def open_raw(self, file: Any, mode: str, closefd: bool, opener: Any) -> raw.File:
        """What `io.FileIO` would make."""
        kind, name = mode.strip("bt+"), file if isinstance(file, int) else os.fspath(file)
        if kind not in _FLAGS:
            raise ValueError(f"invalid mode: {mode!r}")
        flags = os.O_RDWR if "+" in mode else os.O_RDONLY if kind == "r" else os.O_WRONLY
        flags |= _FLAGS[kind]
        if not isinstance(file, int):
            file = opener(name, flags) if opener else self.open(name, flags, 0o666)
        descriptor = self._opened(file)
        if descriptor.node.is_folder:
            raise failure(errno.EISDIR, name)
        if kind == "a":
            descriptor.seek(0, os.SEEK_END)
        close: Any = lambda: closefd and self._descriptors.pop(file, False)  # noqa: E731
        return raw.File(descriptor, file, name, kind + "b" + "+" * ("+" in mode), close)

    def close(self, fd: int) -> None:
        self._opened(fd)
        del self._descriptors[fd]

    def read(self, fd: int, size: int) -> bytes:
        return self._opened(fd).read(size)

    def pread(self, fd: int, size: int, offset: int) -> bytes:
        return bytes(self._find(fd).content[offset : offset + size])

    def write(self, fd: int, data: Any) -> int:
        return self._opened(fd).write(data)

    def pwrite(self, fd: int, data: Any, offset: int) -> int:
        opened = self._opened(fd)
        other = Descriptor(opened.node, opened.flags)
        other.seek(offset, os.SEEK_SET)
        return other.write(data)

    def readinto(self, fd: int, buffer: Any) -> int:
        return self._opened(fd).readinto(buffer)

    def isatty(self, fd: int) -> bool:
        return False

    def lseek(self, fd: int, offset: int, whence: int) -> int:
        return self._opened(fd).seek(offset, whence)

    def fsync(self, fd: int) -> None:
        self._opened(fd)

    def truncate(self, path: Any, length: int) -> None:
        self._find(path, folder=False).resize(length)

    def stat(self, path: Any, **_: Any) -> os.stat_result:
        return self._find(path).status()

    def access(self, path: Any, mode: int, **_: Any) -> bool:
        try:
            return bool(self._find(path).mode & 0o111 or not mode & os.X_OK)
        except OSError:
            return False

    def chmod(self, path: Any, mode: int, **_: Any) -> None:
        node = self._find(path)
        node.mode = stat.S_IFMT(node.mode) | mode

    def utime(self, path: Any, times: Any = None, *, ns: Any = None, **_: Any) -> None:
        self._find(path).modified = (
            ns[1] if ns else int(times[1] * 1e9) if times else time.time_ns()
        )

    def mkdir(self, path: Any, mode: int = 0o777, **_: Any) -> None:
        self._create(path, stat.S_IFDIR | mode)

    def listdir(self, path: Any = None) -> list[Any]:
        names = self._find(path, folder=True).children
        return list(map(os.fsencode, names) if isinstance(path, bytes) else names)

    def scandir(self, path: Any = ".") -> Entries:
        shown = "" if isinstance(path, int) else "." if path is None else path
        nodes = self._find(path, folder=True).children.values()
        names = self.listdir(path)
        pairs = zip(names, nodes, strict=True)
        return Entries([Entry(shown, name, node.status()) for name, node in pairs])

    def chdir(self, path: Any) -> None:
        self._find(path, folder=True)
        self._folder = self._opened(path).path if isinstance(path, int) else self._absolute(path)

    def getcwd(self) -> str:
        return self._folder

    def unlink(self, path: Any, *, folder: bool = False, **_: Any) -> None:
        if self._find(path, folder).children:
            raise failure(errno.ENOTEMPTY, os.fspath(path))
        children, name = self._place(path)
        del children[name]

    def rmdir(self, path: Any, **_: Any) -> None:
        self.unlink(path, folder=True)

    def rename(self, src: Any, dst: Any, **_: Any) -> None:
        if not (self.holds(src) and self.holds(dst)):
            raise failure(errno.EXDEV, os.fspath(src))
        node, (old, old_name), (new, new_name) = self._find(src), self._place(src), self._place(dst)
        if self._absolute(dst).startswith(self._absolute(src) + "/"):
            raise failure(errno.EINVAL, os.fspath(src))
        if new.get(new_name, node) is not node:
            self.unlink(dst, folder=node.is_folder)
        new[new_name] = old.pop(old_name)
        self.utime(os.path.dirname(self._absolute(dst)))

    def readlink(self, path: Any, **_: Any) -> NoReturn:
        self._find(path)
        raise failure(errno.EINVAL, os.fspath(path))

    link = symlink = refusal("a link in /tmp", "keeps that folder in memory")

    fdatasync, ftruncate, fstat, lstat, remove, replace = (
        fsync,
        truncate,
        stat,
        stat,
        unlink,
        rename,
    )
