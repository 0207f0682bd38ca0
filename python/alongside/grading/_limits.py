"""Whether the sandbox, and not the solution, is why a solution failed."""

from __future__ import annotations

import importlib.util
import os
import sys

from alongside.grading._replies import Note, Reply

_OF_THE_SYSTEM = ("/dev/", "/proc/", "/sys/", "/usr/", "/var/tmp/")
# The modules that lack functions in a sandbox.
_PARTIAL = {"os", "posix", "signal", "select", "socket", "time", "threading", "resource", "mmap"}
# Judges and data sets provide these, so a right solution may use one that is not installed here.
_WELL_KNOWN = """
    PIL atcoder bs4 cv2 matplotlib more_itertools mpmath networkx nltk numba pandas requests scipy
    seaborn sklearn sortedcontainers sympy torch yaml
"""


def cause(replies: list[Reply]) -> str | None:
    """The first of a sandbox's limits that the solution met, in words."""
    for note in (note for reply in replies for note in reply.notes):
        if why := _explain(note):
            return f"{why}: {note.error}"
    return None


def is_of_the_system(path: str) -> bool:
    """Whether a process would have this file, although its task does not provide it."""
    return path.startswith(_OF_THE_SYSTEM) or os.path.basename(path) == "solution.py"


def _explain(note: Note) -> str | None:
    match note.kind:
        case "stack":
            return "a sandbox's stack holds about 10,000 calls through C"
        case "word":
            return "a sandbox's lengths and indices have 32 bits"
        case "full":
            return "its scratch folder is full"
        case "refusal":
            return "a sandbox cannot do this"
        case "file" if is_of_the_system(note.subject):
            return "a sandbox has no files but its scratch folder"
        case "module" if _is_real(note.subject):
            top = note.subject.partition(".")[0]
            if top in sys.stdlib_module_names:
                return f"a sandbox's Python has no `{note.subject}`"
            how = "alongside packages add" if top == "numpy" else "--package"
            return f"the sandbox was not given the package `{top}` (see `{how}`)"
        case "attribute" if _exists(note.subject):
            return f"a sandbox's Python has no `{note.subject}`"
    return None


def _is_real(module: str) -> bool:
    """Whether the solution has not invented it. Nothing is imported, as the name is its own."""
    if module in sys.modules or module in _WELL_KNOWN.split():
        return True
    return module.isidentifier() and importlib.util.find_spec(module) is not None


def _exists(path: str) -> bool:
    module, _, name = path.rpartition(".")
    if module in _PARTIAL:
        importlib.import_module(module)
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return is_standard and name in getattr(sys.modules.get(module), "__dict__", ())
