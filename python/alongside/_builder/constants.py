"""Makes constants of the addresses that an image's libraries import.

A shared library learns through imported globals where its data, and each symbol, have been put.
Each use of one costs two loads. In an image they never change again, and Cranelift folds a global
that a module defines as a constant.
"""

from __future__ import annotations

from typing import NamedTuple

from alongside._packages import wasm
from alongside._packages.wasm import Reader, Sort, signed, unsigned

Addresses = dict[tuple[str, str], int]
"""The values of a module's imported globals, by each import's module and name."""

_CORE_INSTANCE, _ALIAS = 2, 6
_I32, _CONST, _GLOBAL_GET, _ADD, _END = 0x7F, 0x41, 0x23, 0x6A, 0x0B


class _Global(NamedTuple):
    is_mutable: bool
    value: int


def of_modules(component: bytes) -> list[Addresses]:
    """For each core module, the addresses that it is given. The first module defines them all."""
    modules: list[Addresses] = []
    first: dict[str, int] = {}
    instances: list[dict[str, int]] = []
    aliased: list[int | None] = []

    def read_instance(reader: Reader) -> None:
        if reader.byte():
            exports = reader.vector(_export)
            values = ((name, aliased[at]) for name, sort, at in exports if sort == Sort.GLOBAL)
            instances.append({name: value for name, value in values if value is not None})
            return
        module = reader.number()
        for source, _, at in reader.vector(_export):
            modules[module] |= {(source, name): value for name, value in instances[at].items()}
        instances.append({} if module else first)

    def read_alias(reader: Reader) -> None:
        sort = reader.byte() or (reader.byte(),)
        target, source = reader.byte(), reader.number()
        name = reader.number() if target == 2 else reader.text()
        if sort == (Sort.GLOBAL,):
            aliased.append(instances[source].get(str(name)))

    for kind, content in wasm.sections(component):
        if kind == wasm.CORE_MODULE:
            first = first if modules else _exported(content)
            modules.append({})
        elif kind in (_CORE_INSTANCE, _ALIAS):
            Reader(content).vector(read_instance if kind == _CORE_INSTANCE else read_alias)
    return [{key: value for key, value in each.items() if _is_address(*key)} for each in modules]


def fold(module: bytes | memoryview, addresses: Addresses) -> bytes | memoryview:
    """The module with its last imported globals defined in it, so that no index changes."""
    parts: dict[int, bytes | memoryview] = dict(wasm.sections(module))
    if not addresses:
        return module
    imports = Reader(memoryview(parts[wasm.IMPORT])).vector(_encoded_import)
    keys = [(each.module, each.name) for each, _ in imports if each.sort == Sort.GLOBAL]
    kept = max((nth + 1 for nth, key in enumerate(keys) if key not in addresses), default=0)
    values, folded = [addresses.get(key) for key in keys], set(keys[kept:])
    try:
        defined = [_Global(False, addresses[key]) for key in keys[kept:]]
        defined += _globals(parts.get(wasm.GLOBAL), values)
        if wasm.ELEMENT in parts:
            parts[wasm.ELEMENT] = _placed(memoryview(parts[wasm.ELEMENT]), values)
    except ValueError:  # It is no library as the linker makes them.
        return module
    parts[wasm.IMPORT] = _vector(
        [encoded for each, encoded in imports if (each.module, each.name) not in folded]
    )
    parts[wasm.GLOBAL] = _vector(
        [bytes([_I32, each.is_mutable]) + _expression(each.value) for each in defined]
    )

    rewritten: list[tuple[int, bytes | memoryview]] = []
    for kind, content in wasm.sections(module):
        if kind >= wasm.GLOBAL and kind != wasm.TAG and wasm.GLOBAL in parts:
            rewritten.append((wasm.GLOBAL, parts.pop(wasm.GLOBAL)))
        if kind != wasm.GLOBAL:
            rewritten.append((kind, content if kind == wasm.CUSTOM else parts[kind]))
    return module if wasm.GLOBAL in parts else wasm.assemble(module, rewritten)


def _is_address(source: str, name: str) -> bool:
    return source in ("GOT.mem", "GOT.func") or name in ("__memory_base", "__table_base")


def _exported(module: memoryview) -> dict[str, int]:
    parts = dict(wasm.sections(module))
    defined, exports = _globals(parts[wasm.GLOBAL], []), Reader(parts[wasm.EXPORT]).vector(_export)
    return {name: defined[at].value for name, sort, at in exports if sort == Sort.GLOBAL}


def _globals(section: bytes | memoryview | None, imported: list[int | None]) -> list[_Global]:
    def read(reader: Reader) -> _Global:
        if reader.byte() != _I32:
            raise ValueError
        return _Global(bool(reader.byte()), _evaluate(reader, imported))

    return Reader(memoryview(section or b"\0")).vector(read)


def _placed(elements: memoryview, imported: list[int | None]) -> bytes:
    """A library's one segment of the table, at a constant offset."""
    reader = Reader(elements)
    if bytes(reader.take(2)) != b"\1\0":
        raise ValueError
    return b"\1\0" + _expression(_evaluate(reader, imported)) + reader.rest


def _evaluate(reader: Reader, imported: list[int | None]) -> int:
    """The value of a constant expression that is a sum."""
    total = 0
    while (operator := reader.byte()) != _END:
        if operator == _CONST:
            total += reader.signed()
        elif operator == _GLOBAL_GET and (value := imported[reader.number()]) is not None:
            total += value
        elif operator != _ADD:
            raise ValueError
    return (total + 2**31) % 2**32 - 2**31


def _expression(value: int) -> bytes:
    return bytes([_CONST]) + signed(value) + bytes([_END])


def _export(reader: Reader) -> tuple[str, int, int]:
    return reader.text(), reader.byte(), reader.number()


def _encoded_import(reader: Reader) -> tuple[wasm.Import, bytes]:
    before = reader.rest
    return reader.imported(), bytes(before[: len(before) - len(reader.rest)])


def _vector(items: list[bytes]) -> bytes:
    return unsigned(len(items)) + b"".join(items)
