"""What a WebAssembly shared library needs and offers, read from its sections."""

from __future__ import annotations

from dataclasses import dataclass, field

from alongside._packages import wasm
from alongside._packages.wasm import Reader

_MAGIC = b"\0asm\1\0\0\0"
_NEEDED, _IMPORT_INFO, _WEAK = 2, 4, 1
_VALUES = {0x7F: "i32", 0x7E: "i64", 0x7D: "f32", 0x7C: "f64", 0x7B: "v128"}


@dataclass
class Library:
    """A symbol's signature is None if it is data, or if only its address is taken."""

    is_shared: bool = False
    needed: list[str] = field(default_factory=list)
    imports: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """By module and name."""
    weak: set[str] = field(default_factory=set)
    exports: dict[str, str | None] = field(default_factory=dict)


def read(content: bytes) -> Library:
    """Raises ValueError for what is not a whole core module."""
    if not content.startswith(_MAGIC):
        raise ValueError("it is not a WebAssembly module")
    library = Library()
    types: list[str] = []
    functions: list[str] = []
    try:
        for kind, rest in wasm.sections(content):
            section = Reader(rest)
            if kind == wasm.CUSTOM and section.text() == "dylink.0":
                _read_linking(section, library)
            elif kind == wasm.TYPE:
                types = section.vector(_signature)
            elif kind == wasm.IMPORT:
                for module, name, _, index in section.vector(Reader.imported):
                    library.imports[module, name] = None if index is None else types[index]
                    functions += [] if index is None else [types[index]]
            elif kind == wasm.FUNCTION:
                functions += [types[index] for index in section.vector(Reader.number)]
            elif kind == wasm.EXPORT:
                for _ in range(section.number()):
                    name, sort, index = section.text(), section.byte(), section.number()
                    library.exports[name] = functions[index] if sort == wasm.Sort.FUNCTION else None
    except (IndexError, UnicodeDecodeError):
        raise ValueError("it is a damaged WebAssembly module") from None
    return library


def _read_linking(section: Reader, library: Library) -> None:
    library.is_shared = True
    for kind, rest in section.sections():
        part = Reader(rest)
        if kind == _NEEDED:
            library.needed = part.vector(Reader.text)
        elif kind == _IMPORT_INFO:
            for _ in range(part.number()):
                _module, symbol, flags = part.text(), part.text(), part.number()
                if flags & _WEAK:
                    library.weak.add(symbol)


def _signature(types: Reader) -> str:
    parameters, results = (
        ", ".join(_VALUES.get(value, "ref") for value in values) for values in types.function_type()
    )
    return f"({parameters}) -> ({results})"
