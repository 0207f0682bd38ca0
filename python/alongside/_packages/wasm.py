"""As much of WebAssembly's binary format as it takes to check libraries and finish an image."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

CUSTOM, CORE_MODULE = 0, 1
"""Ids of a component's sections."""

TYPE, IMPORT, FUNCTION, GLOBAL, EXPORT, ELEMENT, TAG = 1, 2, 3, 6, 7, 9, 13
"""Ids of a core module's sections."""

_CODE, _DATA, _DATA_COUNT = 10, 11, 12
_HEADER_BYTES = 8
_FUNCTION_NAMES = 1

_Item = TypeVar("_Item")


class Sort(enum.IntEnum):
    """What is imported or exported."""

    FUNCTION = 0
    TABLE = 1
    MEMORY = 2
    GLOBAL = 3


class Import(NamedTuple):
    module: str
    name: str
    sort: int
    type: int | None
    """The index of a function's type."""


def unsigned(number: int) -> bytes:
    """A number in LEB128."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def signed(number: int) -> bytes:
    """A number in signed LEB128, where the highest bit is a sign."""
    encoded = bytearray()
    while not -0x40 <= number < 0x40:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number & 0x7F])


def sized(content: bytes | memoryview) -> bytes:
    return unsigned(len(content)) + content


def custom_section(name: str, content: bytes) -> bytes:
    return bytes([CUSTOM]) + sized(sized(name.encode()) + content)


def sections(binary: bytes | memoryview) -> Iterator[tuple[int, memoryview]]:
    """The id and the contents of each section of a module or a component."""
    return Reader(memoryview(binary)[_HEADER_BYTES:]).sections()


def assemble(like: bytes | memoryview, parts: list[tuple[int, bytes | memoryview]]) -> bytes:
    """These sections, after the header of `like`."""
    encoded = (piece for kind, part in parts for piece in (bytes([kind]), sized(part)))
    return b"".join([like[:_HEADER_BYTES], *encoded])


def find_custom(binary: bytes | memoryview, name: str) -> memoryview | None:
    for kind, content in sections(binary):
        if kind == CUSTOM and (reader := Reader(content)).sized() == name.encode():
            return reader.rest
    return None


def module_name(module: memoryview) -> str | None:
    names = Reader(find_custom(module, "name") or memoryview(b""))
    return Reader(names.sized()).text() if names.rest and not names.byte() else None


class Module:
    """A core module whose functions can be replaced and added to."""

    def __init__(self, binary: memoryview) -> None:
        self._binary, self._sections = binary, dict(sections(binary))
        imports = Reader(self._sections[IMPORT]).vector(Reader.imported)
        self._functions_imported = sum(each.sort == Sort.FUNCTION for each in imports)
        self._globals = [each.name for each in imports if each.sort == Sort.GLOBAL]
        self._types = Reader(self._sections[FUNCTION]).vector(Reader.number)
        self._bodies: list[bytes | memoryview] = Reader(self._sections[_CODE]).vector(Reader.sized)
        self.indices = self._read_names()
        """Those of the functions that it defines, by their names."""
        self.types = Reader(self._sections[TYPE]).vector(Reader.function_type)
        self._passive: bytes | None = None

    def imported_global(self, name: str) -> int:
        return self._globals.index(name)

    def type_of(self, function: str) -> int:
        return self.type_at(self.indices[function])

    def type_at(self, index: int) -> int:
        return self._types[index - self._functions_imported]

    def body(self, index: int) -> bytes | memoryview:
        return self._bodies[index - self._functions_imported]

    def set_body(self, index: int, body: bytes) -> None:
        self._bodies[index - self._functions_imported] = body

    def elements(self) -> list[int]:
        """The functions in a library's part of the table, which starts at its `__table_base`."""
        reader = Reader(self._sections[ELEMENT])
        reader.take(3), reader.number(), reader.byte()
        return reader.vector(Reader.number)

    def parameter_count(self, function: str) -> int:
        parameters, _ = self.types[self.type_of(function)]
        return len(parameters)

    def copy(self, function: str) -> int:
        """Adds a copy of a function, as `NAME.body`, and gives its index."""
        self._types.append(self.type_of(function))
        self._bodies.append(self.body(self.indices[function]))
        index = self.indices[f"{function}.body"] = self._functions_imported + len(self._bodies) - 1
        return index

    def replace(self, function: str, body: bytes) -> None:
        self.set_body(self.indices[function], body)

    def add_passive_data(self, content: bytes) -> None:
        """Adds segment 0, to a module that has none."""
        assert _DATA not in self._sections
        self._passive = content

    def encode(self) -> bytes:
        count = unsigned(len(self._types))
        parts: list[tuple[int, bytes | memoryview]] = []
        for kind, content in sections(self._binary):
            if kind == FUNCTION:
                parts.append((kind, count + b"".join(map(unsigned, self._types))))
            elif kind == _CODE:
                code = (kind, count + b"".join(map(sized, self._bodies)))
                if self._passive is None:
                    parts.append(code)
                else:
                    parts += [(_DATA_COUNT, b"\1"), code, (_DATA, b"\1\1" + sized(self._passive))]
            else:
                parts.append((kind, content))
        return assemble(self._binary, parts)

    def _read_names(self) -> dict[str, int]:
        for kind, names in Reader(find_custom(self._binary, "name") or memoryview(b"")).sections():
            if kind == _FUNCTION_NAMES:
                pairs = Reader(names).vector(lambda pair: (pair.number(), pair.text()))
                return {name: index for index, name in pairs if index >= self._functions_imported}
        return {}


class Reader:
    """Raises IndexError at the end of its bytes."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, length: int) -> memoryview:
        if length > len(self.rest):
            raise IndexError
        taken, self.rest = self.rest[:length], self.rest[length:]
        return taken

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return number
        raise IndexError

    def signed(self) -> int:
        length = len(self.rest)
        number = self.number()
        bits = 7 * (length - len(self.rest))
        return number - (number >> bits - 1 << bits)

    def sized(self) -> memoryview:
        return self.take(self.number())

    def text(self) -> str:
        return str(self.sized(), "utf-8")

    def vector(self, item: Callable[[Reader], _Item]) -> list[_Item]:
        return [item(self) for _ in range(self.number())]

    def sections(self) -> Iterator[tuple[int, memoryview]]:
        while self.rest:
            yield self.byte(), self.sized()

    def function_type(self) -> tuple[bytes, bytes]:
        """Its parameters and its results. Each of the types that clang uses is one byte."""
        self.byte()
        return bytes(self.sized()), bytes(self.sized())

    def imported(self) -> Import:
        module, name, sort = self.text(), self.text(), self.byte()
        if sort == Sort.FUNCTION:
            return Import(module, name, sort, self.number())
        if sort in (Sort.TABLE, Sort.MEMORY):  # A table has its type before its limits.
            self.take(int(sort == Sort.TABLE))
            for _ in range(1 + self.byte() % 2):
                self.number()
        else:
            self.byte(), self.number()
        return Import(module, name, sort, None)
