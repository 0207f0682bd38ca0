"""Reading the nodes that `alongside._inside.results` writes. Nothing in them is trusted.

Only the classes in the tables here, and those that `Code` knows, are ever made, and of the latter
no constructor runs.
"""

from __future__ import annotations

import collections
import enum
import importlib
import operator
import re
import types
from collections.abc import Callable, Sequence
from typing import Any

from alongside import _native
from alongside._arrays.mesh import Mesh
from alongside._arrays.sharding import Sharding
from alongside._errors import InvalidResultError
from alongside._guests.code import Code
from alongside._inside.interface import MAX_DEPTH
from alongside._inside.results import ATOMS, FACTORIES, RefusedError

_FACTORIES = {cls.__name__: cls for cls in FACTORIES}
_SEQUENCES = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "OrderedDict": collections.OrderedDict,
    "Counter": lambda pairs: collections.Counter(dict(pairs)),
}

# What makes each value of the standard library, and from which atoms.
_VALUES: dict[str, tuple[str, tuple[type, ...]]] = {
    "builtins.bytearray": ("bytearray", (bytes,)),
    "builtins.complex": ("complex", (float, float)),
    "builtins.range": ("range", (int, int, int)),
    "datetime.date": ("date", (int, int, int)),
    "datetime.datetime": ("datetime.fromisoformat", (str,)),
    "datetime.time": ("time.fromisoformat", (str,)),
    "datetime.timedelta": ("timedelta", (int, int, int)),
    "decimal.Decimal": ("Decimal", (str,)),
    "fractions.Fraction": ("Fraction", (int, int)),
    "pathlib.PosixPath": ("PosixPath", (str,)),
    "pathlib.PurePosixPath": ("PurePosixPath", (str,)),
    "uuid.UUID": ("UUID", (str,)),
}

# Reducing a fraction, or comparing an integer with a decimal, takes quadratic time too.
_MAX_BITS = 1 << 16

_SCALAR_DTYPE = re.compile(r"[<|][biufcMmUS]\d{1,9}(\[([1-9]\d{0,5})?([YMWDhms]|[munpfa]s)\])?")

# Building a set takes time that grows with the square of how many of its keys have one hash.
_MAX_EQUAL_HASHES = 256


class Reader:
    """Makes one value of the nodes of a call's devices.

    Args:
        arrays: What the tensors beside the nodes have become.
        collapses: Whether equal values on all devices become one value, and not a list.
    """

    def __init__(self, code: Code, arrays: Sequence[Any], collapses: bool = False) -> None:
        self._code, self._arrays, self._collapses = code, arrays, collapses

    def read(self, nodes: list[Any], single: bool, name: str) -> Any:
        """`name` is the method's, for errors."""
        try:
            return self.value(nodes[0], 0) if single else self._merge(nodes, 0)
        except RefusedError as error:
            place = "".join(reversed(error.place[-12:]))
            raise InvalidResultError(f"{name}: `result{place}` {error.why}") from None
        except Exception as error:
            raise malformed(name, error) from None

    def value(self, node: Any, depth: int) -> Any:
        if type(node) in ATOMS:
            return node
        children = _children(node, depth)
        if not ATOMS.issuperset(map(type, children)):
            children = self._each(node, children, depth, self.value)
        return self._make(node, children, depth)

    def _merge(self, nodes: list[Any], depth: int) -> Any:
        """A list where there is no tensor, an array where there is one, and else part by part."""
        first = nodes[0]
        if not self._arrays or not any(_holds_tensor(node, depth) for node in nodes):
            if self._collapses and all(node == first for node in nodes):
                return self.value(first, depth)
            return [self.value(node, depth) for node in nodes]
        if any(_outline(node) != _outline(first) for node in nodes):
            raise RefusedError(
                "holds arrays, but its kind, keys or length differ from one device to another\n"
                "  help: `submit` the call, and read each result with `per_device()`"
            )
        columns = list(map(list, zip(*(_children(node, depth) for node in nodes), strict=True)))
        return self._make(first, self._each(first, columns, depth, self._merge), depth)

    def _each(
        self, node: Any, children: list[Any], depth: int, read: Callable[[Any, int], Any]
    ) -> list[Any]:
        made: list[Any] = []
        try:
            for child in children:
                made.append(read(child, depth + 1))
        except RefusedError as error:
            error.place.append(_step(node, len(made)))
            raise
        return made

    def _make(self, node: Any, items: list[Any], depth: int) -> Any:
        if type(node) is list:
            return items
        match node[:2]:
            case tag, None if tag in _SEQUENCES:
                return _SEQUENCES[tag](items if tag == "tuple" else _keys(items))
            case "defaultdict", (list(keys), factory):
                pairs = zip(_keys(self.value(keys, depth)), items, strict=True)
                return collections.defaultdict(factory and _FACTORIES[factory], pairs)
            case tag, (list(keys), None) if tag in _MAPPINGS:
                return _MAPPINGS[tag](zip(_keys(self.value(keys, depth)), items, strict=True))
            case "deque", length:
                return collections.deque(items, length)
            case "tensor", int(position) if position >= 0:
                return self._arrays[position]
            case "scalar", (str(dtype), bytes(data)) if _SCALAR_DTYPE.fullmatch(dtype):
                return _scalar(dtype, data)
            case "value", (str(name), *atoms):
                return _standard_value(name, atoms)
            case "mesh", (devices, names, sizes, kinds):
                return Mesh._wrap(
                    _native.Mesh(devices, list(zip(names, sizes, kinds, strict=True)))
                )
            case "sharding", str(text):
                return Sharding._wrap(_native.Sharding.from_json(text))
            case "enum", (str(module), str(qualname), str() | int() as member):
                cls = self._known(module, qualname, enum.Enum)
                return cls(member) if issubclass(cls, enum.Flag) else cls.__members__[member]
            case "record", (str(module), str(qualname), list(names)):
                return _record(self._known(module, qualname), dict(zip(names, items, strict=True)))
        raise ValueError("it has an unknown kind of node")

    def _known(self, module: str, qualname: str, base: type = object) -> Any:
        cls = self._code.known_class(module, qualname)
        if cls is None or not issubclass(cls, base):
            raise RefusedError(
                f"is a {qualname[:100]!r}, a class that this program has not defined or imported\n"
                "  help: define it in the script, or import its module before the call"
            )
        return cls


def parse(data: bytes, name: str) -> Any:
    try:
        return _native.read_nodes(data)
    except ValueError as error:
        raise malformed(name, error) from None


def malformed(name: str, error: Exception) -> InvalidResultError:
    return InvalidResultError(f"{name}: the result cannot be read: {str(error)[:200]!r}")


def signal(node: Any) -> str | None:
    """The tag of a result that is no value."""
    is_node = type(node) is tuple and len(node) == 3
    return node[0] if is_node and node[0] in ("stream", "end", "self") else None


def _children(node: Any, depth: int) -> list[Any]:
    children = node if type(node) is list else node[2]
    if type(children) is not list or depth > MAX_DEPTH:
        raise ValueError(f"it is malformed, or nested more than {MAX_DEPTH} deep")
    return children


def _holds_tensor(node: Any, depth: int) -> bool:
    if type(node) in ATOMS:
        return False
    if type(node) is tuple and node[0] == "tensor":
        return True
    return any(_holds_tensor(child, depth + 1) for child in _children(node, depth))


def _outline(node: Any) -> Any:
    if type(node) in ATOMS:
        return None
    return len(node) if type(node) is list else (*node[:2], len(node[2]))


def _step(node: Any, nth: int) -> str:
    """How Python would write the way to one of a node's children."""
    match node:
        case "record", (_, _, list(names)), _ if type(node) is tuple:
            return f".{repr(names[nth])[1:-1]:.100}"
        case _, (list(keys), _), _ if type(node) is tuple:
            return f"[{keys[nth]!r:.100}]"
    return f"[{nth}]"


def _keys(keys: list[Any]) -> list[Any]:
    if set(map(type, keys)) <= {str}:
        return keys
    counts = collections.Counter(map(hash, keys))
    colliding = [key for key in keys if counts[hash(key)] > 1] if len(counts) < len(keys) else []
    if max(counts.values()) > _MAX_EQUAL_HASHES or any(map(_is_huge, colliding)):
        raise RefusedError("has too many keys with one hash, or too large ones; return a list")
    return keys


def _is_huge(key: Any) -> bool:
    if isinstance(key, tuple | frozenset):
        return any(map(_is_huge, key))
    return isinstance(key, int) and key.bit_length() > _MAX_BITS


def _scalar(dtype: str, data: bytes) -> Any:
    import numpy as np

    kind = np.dtype(dtype)
    if kind.kind in "US":  # NumPy would trust the characters, and drop the NULs at their end.
        text = data[: kind.itemsize]
        return kind.type(text.decode("utf-32-le", "surrogatepass") if kind.kind == "U" else text)
    (value,) = np.frombuffer(data, kind)
    return value


def _standard_value(name: str, atoms: list[Any]) -> Any:
    maker, kinds = _VALUES[name]
    if tuple(map(type, atoms)) != kinds:
        raise ValueError(f"a {name} is malformed")
    if maker == "Fraction" and max(atom.bit_length() for atom in atoms) > _MAX_BITS:
        raise RefusedError("is too long a fraction; return its numerator and denominator")
    return operator.attrgetter(maker)(importlib.import_module(name.partition(".")[0]))(*atoms)


def _record(cls: Any, fields: dict[str, Any]) -> Any:
    if issubclass(cls, tuple) and tuple(fields) == getattr(cls, "_fields", None):
        return tuple.__new__(cls, fields.values())
    declared = getattr(cls, "__dataclass_fields__", () if cls is types.SimpleNamespace else None)
    if declared is None:
        raise RefusedError(f"is a `{cls.__name__}`, which is no dataclass or named tuple here")
    built_in: Any = next(base for base in cls.__mro__ if base.__module__ in ("builtins", "types"))
    made = built_in.__new__(cls)
    for name, value in fields.items():
        if name not in declared and (name.startswith("__") or hasattr(cls, name)):
            raise RefusedError(f"has {name[:100]!r}, which is no field of `{cls.__name__}`")
        object.__setattr__(made, name, value)
    return made
