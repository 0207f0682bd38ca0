"""The read-only files that come with an image or a class, which stay outside linear memory."""

from __future__ import annotations

from alongside._inside.archive import Member, Read

LIBRARY, PACKAGES = "/python", "/site-packages"

BYTECODE = "\0bytecode"
"""After a source's path, this names its marshalled code. No listing shows such a file."""
LEFT_OUT = "\0left out"
"""After a path, this names the reason why that file is not in the sandbox."""


class Tree:
    """The files of one or more archives, and the folders that they lie in."""

    def __init__(self, members: dict[str, Member], read: Read) -> None:
        self.members, self.read = members, read
        self.folders: dict[str, list[str]] = {}

    def list_below(self, roots: list[str]) -> None:
        """Works out the folders. Those above `roots` are not shown."""
        self.folders = {root: [] for root in roots}
        for path in self.members:
            path = path.removesuffix(LEFT_OUT)
            if "\0" not in path:
                self._list(path)

    def _list(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        folder = folder or "/"
        if folder not in self.folders:
            self.folders[folder] = []
            if folder != "/":
                self._list(folder)
        self.folders[folder].append(name)


trees: list[Tree] = []


def size(path: str) -> int | None:
    """The size of a file, if there is one."""
    for tree in trees:
        if path in tree.members:
            return tree.members[path].size
    return None


def read(path: str) -> bytes | None:
    """The contents of a file, if there is one."""
    for tree in trees:
        if path in tree.members:
            return tree.members[path].read(tree.read)
    return None


def listing(path: str) -> list[str] | None:
    """The names in a folder, if there is one."""
    for tree in trees:
        if path in tree.folders:
            return tree.folders[path]
    return None
