"""Edits to an unpacked sdist, each of which must find the text that it changes."""

from __future__ import annotations

import re
from pathlib import Path


class MismatchError(Exception):
    """The sources are not those that an edit was written for."""


class Sources:
    """Files are named by glob patterns, relative to `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def under(self, folder: str) -> Sources:
        return Sources(self.folder / folder)

    def replace(self, files: str, old: str, new: str) -> None:
        """Replaces every `old`."""
        self.rewrite(files, re.escape(old), new.replace("\\", "\\\\"))

    def rewrite(self, files: str, pattern: str, template: str) -> None:
        """Replaces every match of a regular expression. Each glob in `files` must have one."""
        for glob in files.split():
            matches = 0
            for path in sorted(self.folder.glob(glob)):
                text, count = re.subn(pattern, template, path.read_text("utf-8"), flags=re.M)
                if count:
                    path.write_text(text, "utf-8")
                matches += count
            if not matches:
                raise MismatchError(f"nothing in {self.folder.name}/{glob} matches `{pattern}`")

    def include(self, file: str, header: str) -> None:
        """Includes `header` after the last of NumPy's public headers that `file` includes."""
        last = r'^#include ["<]numpy/.*\n(?![\s\S]*^#include ["<]numpy/)'
        self.rewrite(file, last, rf'\g<0>#include "{header}"\n')

    def add(self, name: str, folder: str) -> None:
        """Copies a file from beside this module."""
        (self.folder / folder / name).write_bytes(Path(__file__).with_name(name).read_bytes())
