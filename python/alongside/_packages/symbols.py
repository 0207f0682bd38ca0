"""Checks that a package's native modules can be linked into a guest."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from alongside._packages import libraries
from alongside._packages.errors import RefusedError

_SUFFIXES = (".cpython-314-wasm32-wasi.so", ".abi3.so")
_FROM_LINKER = {
    *("memory", "__indirect_function_table", "__memory_base", "__table_base"),
    *("__stack_pointer", "__stack_low", "__stack_high", "__heap_base", "__heap_end"),
    *("cabi_realloc", "dlopen", "dlsym", "dlclose", "dlerror"),
}
_SHOWN = 12


def native_modules(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*.so") if path.is_file())


def check(name: str, folder: Path, guest_libraries: Path) -> None:
    """Refuses the package in `folder` unless a guest has all that its modules need."""
    guest = {path.name: libraries.read(path.read_bytes()) for path in guest_libraries.glob("*.so")}
    own = {path: _read(name, path, folder) for path in native_modules(folder)}
    offered: dict[str, str | None] = {}
    for library in [*own.values(), *guest.values()]:
        offered.update(library.exports)
    for path, library in own.items():
        missing = [needed for needed in library.needed if needed not in guest]
        missing += _missing(library, offered)
        if missing:
            more = f" and {len(missing) - _SHOWN} more" if len(missing) > _SHOWN else ""
            raise RefusedError(
                f"{path.relative_to(folder)} needs what a guest lacks: "
                f"{', '.join(missing[:_SHOWN])}{more}",
                f"a guest has only CPython, libc and libc++ for WASI, so this build of {name} "
                "cannot run in one",
            )


def _read(name: str, path: Path, folder: Path) -> libraries.Library:
    content, shown = path.read_bytes(), path.relative_to(folder)
    try:
        library = libraries.read(content)
        if not library.is_shared:
            raise ValueError("it was not linked as a shared library")
        if not path.name.endswith(_SUFFIXES):
            raise ValueError(f"its name does not end in {' or '.join(_SUFFIXES)}")
    except ValueError as error:
        raise RefusedError(
            f"a guest cannot load {shown}: {error}",
            f"{name} must be built for CPython 3.14 on wasm32-wasip2",
        ) from None
    if name != "numpy" and b"_ARRAY_API" in content:
        raise RefusedError(
            f"{shown} uses NumPy's C API, which a guest does not offer",
            "a guest's NumPy has 64-bit indices beside 32-bit pointers, which other packages' "
            "code would silently misread; use NumPy from Python",
        )
    return library


def _missing(library: libraries.Library, offered: dict[str, str | None]) -> Iterator[str]:
    for (module, symbol), signature in sorted(library.imports.items()):
        if module not in ("env", "GOT.mem", "GOT.func"):
            if not module.startswith(("wasi:", "wasi_snapshot_preview1")):
                yield f"{module}.{symbol}"
        elif symbol not in offered:
            if symbol not in _FROM_LINKER and symbol not in library.weak:
                yield symbol
        elif signature and signature != offered[symbol] and symbol not in library.exports:
            yield f"{symbol} as {signature}"
