"""What a WebAssembly shared library needs and offers, read from its sections."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

MAGIC = b"\0asm\1\0\0\0"

_CUSTOM, _TYPES, _IMPORTS, _FUNCTIONS, _EXPORTS = 0, 1, 2, 3, 7
_FUNCTION, _TABLE, _MEMORY, _GLOBAL, _TAG = range(5)
_NEEDED, _IMPORT_INFO, _WEAK = 2, 4, 1
_VALUES = {0x7F: "i32", 0x7E: "i64", 0x7D: "f32", 0x7C: "f64", 0x7B: "v128"}

_Item = TypeVar("_Item")


@dataclass
class Library:
    """A symbol's signature is None if it is data, or if only its address is taken."""

    name: str = ""
    is_shared: bool = False
    needed: list[str] = field(default_factory=list)
    imports: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """By module and name."""
    weak: set[str] = field(default_factory=set)
    exports: dict[str, str | None] = field(default_factory=dict)


def read(content: bytes) -> Library:
    """Raises ValueError for what is not a whole core module."""
    if not content.startswith(MAGIC):
        raise ValueError("it is not a WebAssembly module")
    library = Library()
    types: list[str] = []
    functions: list[str] = []
    try:
        for kind, section in _Reader(content[len(MAGIC) :]).sections():
            if kind == _CUSTOM:
                _read_custom(section, library)
            elif kind == _TYPES:
                types = section.vector(_Reader.signature)
            elif kind == _IMPORTS:
                for _ in range(section.number()):
                    symbol = section.text(), section.text()
                    index = section.imported_function()
                    library.imports[symbol] = None if index is None else types[index]
                    functions += [] if index is None else [types[index]]
            elif kind == _FUNCTIONS:
                functions += [types[index] for index in section.vector(_Reader.number)]
            elif kind == _EXPORTS:
                for _ in range(section.number()):
                    name, sort, index = section.text(), section.number(), section.number()
                    library.exports[name] = functions[index] if sort == _FUNCTION else None
    except (IndexError, UnicodeDecodeError):
        raise ValueError("it is a damaged WebAssembly module") from None
    return library


def _read_custom(section: _Reader, library: Library) -> None:
    name = section.text()
    if name == "name":
        library.name = next((part.text() for kind, part in section.sections() if kind == 0), "")
    elif name == "dylink.0":
        library.is_shared = True
        for kind, part in section.sections():
            if kind == _NEEDED:
                library.needed = part.vector(_Reader.text)
            elif kind == _IMPORT_INFO:
                for _ in range(part.number()):
                    _module, symbol, flags = part.text(), part.text(), part.number()
                    if flags & _WEAK:
                        library.weak.add(symbol)


class _Reader:
    """Raises IndexError at the end of its bytes."""

    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.content):
            raise IndexError
        return self.content[start : self.position]

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            [byte] = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise IndexError

    def text(self) -> str:
        return self.take(self.number()).decode()

    def vector(self, item: Callable[[_Reader], _Item]) -> list[_Item]:
        return [item(self) for _ in range(self.number())]

    def sections(self) -> Iterator[tuple[int, _Reader]]:
        while self.position < len(self.content):
            yield self.number(), _Reader(self.take(self.number()))

    def signature(self) -> str:
        self.take(1)
        parameters, results = (
            ", ".join(_VALUES.get(value, "ref") for value in self.take(self.number()))
            for _ in range(2)
        )
        return f"({parameters}) -> ({results})"

    def imported_function(self) -> int | None:
        """Reads the description of an import, and gives its type's index if it is a function."""
        sort = self.number()
        if sort == _FUNCTION:
            return self.number()
        if sort == _TABLE:
            self.take(1)
        if sort in (_TABLE, _MEMORY):
            has_maximum = self.number() & 1
            for _ in range(1 + has_maximum):
                self.number()
        elif sort in (_GLOBAL, _TAG):
            self.number(), self.number()
        return None
