"""The public names of the standard library's objects, by which a sandbox finds its own.

`pickle` goes by `__module__`, which may be private: `hashlib.sha256` is `_hashlib.openssl_sha256`.
A sandbox may lack that module, or have put something else under the public name. It also has other
values for constants such as `errno.ENOENT`, which only a script's imports tell from plain numbers.
"""

from __future__ import annotations

import functools
import linecache
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from alongside._inside import standard
from alongside._inside.functions import Deferred

# Any other is found by its name: `_struct` is behind `struct`, `pathlib._local` behind `pathlib`.
_PUBLIC_MODULES = {
    **dict.fromkeys(["_blake2", "_md5", "_sha1", "_sha2", "_sha3"], ("hashlib",)),
    **dict.fromkeys(["_sha256", "_sha512"], ("hashlib",)),
    "_hashlib": ("hashlib", "hmac"),
    "_thread": ("threading",),
    "_weakrefset": ("weakref",),
    **dict.fromkeys(["asyncio.events", "asyncio.tasks"], ("asyncio",)),
    **dict.fromkeys(["importlib._common", "importlib.abc"], ("importlib.resources",)),
    "ntpath": ("ntpath",),
    "posix": ("os", "os.path"),
    "selectors": ("selectors",),
}

# Of a class's two public names, the one that every system has.
_PORTABLE_NAMES = {"EpollSelector": "DefaultSelector", "KqueueSelector": "DefaultSelector"}

# Classes that a guest names as no older Python does.
_OLDER_NAMES = {("re", "PatternError"): "error"}

_CODE = (type, types.FunctionType, types.BuiltinFunctionType)
_ABSENT = object()
_LIBRARY = os.path.dirname(os.__file__)
_FROM_IMPORT = re.compile(
    r"(?m)^[ \t]*from[ \t]+(\w[\w.]*)[ \t]+import\b[ \t]*(\([^)]*\)|(?:.*\\\n)*[^;\n]*)"
)


def reduce(value: Any) -> Any:
    """The `__reduce__` value of a class or a function that has a private home, or else None."""
    if not issubclass(type(value), _CODE):
        return None
    home = getattr(value, "__module__", None)
    if not isinstance(home, str) or home.partition(".")[0] not in sys.stdlib_module_names:
        return None
    modules = _public_modules(home)
    if "<" in value.__qualname__:  # Another function has made it, as for `os.fsencode`.
        modules += (home,)
    name = _public_name(value, modules) if modules else None
    return name and (standard.find, name)


def imported(names: Iterable[str], scope: dict[str, Any]) -> dict[str, tuple[str, Deferred]]:
    """The module of each global that `from ... import` took from the library, and its stand-in."""
    found = {}
    wanted = {name for name in names if name in scope}
    for module, original, alias in _imports(scope) if wanted else ():
        for name in sorted(wanted if original == "*" else {alias} & wanted):
            key, value = name if original == "*" else original, scope[name]
            if f"{module}.{key}" in sys.modules and isinstance(value, types.ModuleType):
                continue  # It has to be imported by its full name.
            if type(value) in (dict, list, set) and module not in ("errno", "sys"):
                continue  # The script may have changed it, so it is copied.
            if _namespace(module).get(key, _ABSENT) is value and not _is_the_scripts(value, scope):
                found[name] = module, Deferred(standard.find, module, key, *_constant(value))
    return found


def other_names(module: str, qualname: str) -> Iterator[tuple[str, str]]:
    """What this Python may call a class that has this name in a sandbox."""
    if older := _OLDER_NAMES.get((module, qualname)):
        yield module, older
    if module.partition(".")[0] in sys.stdlib_module_names:
        yield from ((public, qualname) for public in _public_modules(module))


@functools.lru_cache(maxsize=1024)
def _public_modules(home: str) -> tuple[str, ...]:
    public = home.lstrip("_").partition("._")[0]
    return _PUBLIC_MODULES.get(home, (public,) * (public != home))


@functools.lru_cache(maxsize=1024)
def _public_name(value: Any, modules: tuple[str, ...]) -> tuple[str, str] | None:
    members = [
        (module, name, namespace[name])
        for module, namespace in zip(modules, map(_namespace, modules), strict=True)
        for name in list(namespace.get("__all__", namespace))
        if name in namespace and not name.startswith("_")
    ]
    names = [(module, name) for module, name, member in members if member is value]
    if not names and "." in value.__qualname__:  # A method, perhaps of a private base class.
        owner, method = value.__qualname__.partition(".")[0], value.__name__
        names = [
            (module, f"{name}.{method}")
            for module, name, member in sorted(members, key=lambda each: each[1] != owner)
            if isinstance(member, type) and getattr(member, method, None) is value
        ]
    preferred = _PORTABLE_NAMES.get(value.__name__, value.__name__)
    return min(names, key=lambda each: each[1] != preferred, default=None)


def _namespace(module: str) -> dict[str, Any]:
    """That of a module which has been imported, unless it only has a standard module's name."""
    if module.partition(".")[0] not in sys.stdlib_module_names:
        return {}
    namespace: dict[str, Any] = getattr(sys.modules.get(module), "__dict__", {})
    file = namespace.get("__file__") or _LIBRARY
    is_standard = file.startswith(_LIBRARY) or f"{os.sep}lib-dynload{os.sep}" in file
    return namespace if is_standard and "-packages" not in file else {}


def _is_the_scripts(value: Any, scope: dict[str, Any]) -> bool:
    """Whether it is the script's arguments, or code that the script has put in a module."""
    return value is sys.argv or (
        issubclass(type(value), _CODE) and value.__module__ == scope.get("__name__")
    )


def _constant(value: Any) -> list[Any]:
    """What a sandbox that lacks the name takes in its place, if anything."""
    if type(value) in (bool, float, str, bytes):
        return [value]
    return [int(value)] if isinstance(value, int) else []


def _imports(scope: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    whole = "".join(linecache.getlines(scope.get("__file__") or "", scope))
    for text in [whole, *scope.get("_ih", [])]:  # IPython keeps its cells in `_ih`.
        yield from _imports_in(text)


@functools.lru_cache(maxsize=1024)
def _imports_in(text: str) -> list[tuple[str, str, str]]:
    """The module, the name there and the name here. Parsing the text would take much longer."""
    return [
        (module, name, alias or name)
        for module, listed in _FROM_IMPORT.findall(re.sub(r"#.*", "", text))
        if module.partition(".")[0] in sys.stdlib_module_names
        for name, alias in re.findall(r"(\w+|\*)(?:\s+as\s+(\w+))?", listed)
    ]
