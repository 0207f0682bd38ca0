"""The pure-Python modules that a guest imports, directly or through one another."""

from __future__ import annotations

import ast
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from alongside._builder.errors import BuildError

# Standard modules that need a library or a system call which WASI lacks.
_NOT_IN_WASI = {
    *("bz2", "ctypes", "curses", "fcntl", "grp", "lzma", "mmap", "multiprocessing", "pty", "pwd"),
    *("readline", "resource", "ssl", "syslog", "termios", "tkinter", "tty", "turtle"),
}
_ADVICE = (
    "a sandbox has only the standard library and pure-Python modules; do that work in the "
    "controller, and pass bulk data as an `alongside.Tensor`"
)


class Modules:
    def __init__(self) -> None:
        # Whole packages, so that their dynamic imports work, by their paths on `sys.path`.
        self.files: dict[str, Path] = {}
        # What the guest's own code imports, which is loaded at build time.
        self.required: list[str] = []
        self._obstacles: dict[str, str | None] = {}
        self._read: set[tuple[str, bool]] = set()

    def require(self, name: str, user: str) -> None:
        self._add(name, f"`{user}`", needed=True)
        if name not in self.required:
            self.required.append(name)

    def require_along(self, path: str, user: str) -> None:
        """Requires the modules on the way to an attribute, such as `xml.dom.Node`."""
        for name in _prefixes(path):
            if name in sys.modules:
                self.require(name, user)

    def add_imports_of(self, source: str, user: str) -> None:
        """Adds what the `import` statements in one of the guest's definitions name."""
        for name, members, needed in _imports(ast.parse(source), into_functions=True):
            if name.startswith("."):
                raise BuildError(f"`{user}` has a relative import", "use the module's full name")
            if needed:
                self.require(name, user)
            for it in (name, *(f"{name}.{member}" for member in members)):
                self._add(it, f"`{user}`", needed)

    def _add(self, name: str, chain: str, needed: bool) -> None:
        top = name.partition(".")[0]
        if top not in self._obstacles:
            self._obstacles[top] = self._collect(top)
        if obstacle := self._obstacles[top]:
            if needed:
                raise BuildError(f"{chain} uses `{top}`, which {obstacle}", _ADVICE)
            return
        for module in _prefixes(name):
            stem = module.replace(".", "/")
            path = self.files.get(f"{stem}/__init__.py") or self.files.get(f"{stem}.py")
            if path and (module, needed) not in self._read:
                self._read.add((module, needed))
                self._follow(module, path, f"{chain.rstrip(',')}, through `{module}`,", needed)

    def _follow(self, module: str, path: Path, chain: str, needed: bool) -> None:
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        try:
            tree = ast.parse(path.read_bytes(), path)
        except SyntaxError as error:
            if needed:
                raise BuildError(f"{path} is not valid Python: {error}", "mend it") from None
            return
        for name, members, certain in _imports(tree, into_functions=False):
            if package or not name.startswith("."):
                name = importlib.util.resolve_name(name, package)
                for it in (name, *(f"{name}.{member}" for member in members)):
                    self._add(it, chain, needed and certain)

    def _collect(self, top: str) -> str | None:
        """Notes the files of a top-level module, or says why a sandbox cannot have it."""
        if top in _NOT_IN_WASI:
            return "does not work under WASI"
        if top in sys.stdlib_module_names or top == "alongside":
            return None
        spec = None if top == "__main__" else importlib.util.find_spec(top)
        if spec is None:
            return "is not installed"
        if spec.submodule_search_locations is None:
            if not (spec.origin or "").endswith(".py"):
                return "is native code"
            self.files[f"{top}.py"] = Path(spec.origin or "")
            return None
        found = {}
        for folder in map(Path, spec.submodule_search_locations):
            for path in folder.rglob("*"):
                if path.suffix == ".py":
                    found[f"{top}/{path.relative_to(folder).as_posix()}"] = path
                elif _is_only_native(path):
                    return f"has native code ({path.name})"
        self.files |= found
        return None


def _is_only_native(path: Path) -> bool:
    """Whether it is an extension module, and not just a compiled copy of a source beside it."""
    if not path.name.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)):
        return False
    return not path.with_name(f"{path.name.partition('.')[0]}.py").exists()


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: nth + 1]) for nth in range(len(parts))]


def _imports(
    node: ast.AST, *, into_functions: bool, certain: bool = True
) -> Iterator[tuple[str, list[str], bool]]:
    """Each import's module and members, and whether the code cannot do without it."""
    match node:
        case ast.Import():
            yield from ((it.name, [], certain) for it in node.names)
        case ast.ImportFrom():
            yield "." * node.level + (node.module or ""), [it.name for it in node.names], certain
        case ast.If(test=ast.Constant(value=True)):
            pass
        case ast.Try() | ast.If() | ast.With():
            certain = False
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            certain = certain and into_functions
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, into_functions=into_functions, certain=certain)
