"""As much of WebAssembly's binary format as it takes to finish an image."""

from __future__ import annotations

from collections.abc import Iterator

CUSTOM, CORE_MODULE = 0, 1
"""Ids of a component's sections."""

_TYPE, _IMPORT, _FUNCTION, _CODE, _DATA, _DATA_COUNT = 1, 2, 3, 10, 11, 12
_HEADER_BYTES = 8
_FUNCTION_NAMES = 1


def unsigned(number: int) -> bytes:
    """A number in LEB128."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def signed(number: int) -> bytes:
    """A number that is not negative in signed LEB128, where the highest bit is a sign."""
    encoded = unsigned(number)
    return encoded if encoded[-1] < 0x40 else encoded[:-1] + bytes([encoded[-1] | 0x80, 0])


def sized(content: bytes | memoryview) -> bytes:
    return unsigned(len(content)) + content


def custom_section(name: str, content: bytes) -> bytes:
    return bytes([CUSTOM]) + sized(sized(name.encode()) + content)


def sections(binary: bytes | memoryview) -> Iterator[tuple[int, memoryview]]:
    """The id and the contents of each section of a module or a component."""
    reader = _Reader(memoryview(binary)[_HEADER_BYTES:])
    while reader.rest:
        yield reader.byte(), reader.sized()


def assemble(like: bytes | memoryview, parts: list[tuple[int, bytes | memoryview]]) -> bytes:
    """These sections, after the header of `like`."""
    encoded = (piece for kind, part in parts for piece in (bytes([kind]), sized(part)))
    return b"".join([like[:_HEADER_BYTES], *encoded])


def find_custom(binary: bytes | memoryview, name: str) -> memoryview | None:
    for kind, content in sections(binary):
        if kind == CUSTOM and (reader := _Reader(content)).sized() == name.encode():
            return reader.rest
    return None


def module_name(module: memoryview) -> str | None:
    names = _Reader(find_custom(module, "name") or memoryview(b""))
    return str(_Reader(names.sized()).sized(), "utf-8") if names.rest and not names.byte() else None


class Module:
    """A core module whose functions can be replaced and added to."""

    def __init__(self, binary: memoryview) -> None:
        self._binary, self._sections = binary, dict(sections(binary))
        self._functions_imported, self._globals = self._read_imports()
        types, code = _Reader(self._sections[_FUNCTION]), _Reader(self._sections[_CODE])
        self._types = [types.number() for _ in range(types.number())]
        self._bodies: list[bytes | memoryview] = [code.sized() for _ in range(code.number())]
        self._indices = self._read_names()
        self._passive: bytes | None = None

    def imported_global(self, name: str) -> int:
        return self._globals.index(name)

    def type_of(self, function: str) -> int:
        return self._types[self._indices[function] - self._functions_imported]

    def parameter_count(self, function: str) -> int:
        types = _Reader(self._sections[_TYPE])
        types.number()
        counts = []
        while types.rest:
            types.byte()
            counts.append(len(types.sized()))  # Each of the types that clang uses is one byte.
            types.sized()
        return counts[self.type_of(function)]

    def copy(self, function: str) -> int:
        """Adds a copy of a function, and gives its index."""
        self._types.append(self.type_of(function))
        self._bodies.append(self._bodies[self._indices[function] - self._functions_imported])
        return self._functions_imported + len(self._bodies) - 1

    def replace(self, function: str, body: bytes) -> None:
        self._bodies[self._indices[function] - self._functions_imported] = body

    def add_passive_data(self, content: bytes) -> None:
        """Adds segment 0, to a module that has none."""
        assert _DATA not in self._sections
        self._passive = content

    def encode(self) -> bytes:
        count = unsigned(len(self._types))
        parts: list[tuple[int, bytes | memoryview]] = []
        for kind, content in sections(self._binary):
            if kind == _FUNCTION:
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

    def _read_imports(self) -> tuple[int, list[str]]:
        """How many functions it imports, and the names of the globals."""
        reader, functions, names = _Reader(self._sections[_IMPORT]), 0, []
        for _ in range(reader.number()):
            _, name, kind = reader.sized(), reader.sized(), reader.byte()
            if kind == 0:
                functions += 1
                reader.number()
            elif kind == 3:
                names.append(str(name, "utf-8"))
                reader.take(2)
            else:  # A table has its type before its limits, and a memory only those.
                reader.take(int(kind == 1))
                for _ in range(1 + reader.byte() % 2):
                    reader.number()
        return functions, names

    def _read_names(self) -> dict[str, int]:
        reader = _Reader(find_custom(self._binary, "name") or memoryview(b""))
        while reader.rest:
            kind, names = reader.byte(), _Reader(reader.sized())
            if kind == _FUNCTION_NAMES:
                pairs = [(names.number(), names.sized()) for _ in range(names.number())]
                return {str(name, "utf-8"): index for index, name in pairs}
        return {}


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, length: int) -> memoryview:
        taken, self.rest = self.rest[:length], self.rest[length:]
        return taken

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self) -> int:
        number = shift = 0
        while (byte := self.byte()) >= 0x80:
            number |= (byte & 0x7F) << shift
            shift += 7
        return number | byte << shift

    def sized(self) -> memoryview:
        return self.take(self.number())
