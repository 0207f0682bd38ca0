"""Results and exceptions that have no WIT type, as plain data that the controller can check.

A value becomes a *node*, which is written by `marshal`. None, a bool, an int, a float, a str and
bytes are their own nodes, and a list is a list of nodes. Anything else is a tuple of a tag, the
details that go with that tag, and a list of nodes. `alongside._guests.results` reads them.
"""

from __future__ import annotations

import base64
import collections
import contextlib
import dataclasses
import enum
import errno
import marshal
import operator
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from alongside._inside import bindings, ndarrays, tensor
from alongside._inside.interface import ERRNO_NAME, EXCEPTION_MARK, MARSHAL_VERSION, MAX_DEPTH
from alongside._inside.placement import Mesh, Sharding

ATOMS = frozenset([type(None), bool, int, float, str, bytes])
FACTORIES = (list, set, dict, int, float, str)
"""The factories of a `defaultdict` that cross with it."""

_MAX_EXCEPTION_BYTES = 1 << 20
_NARROWER = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}


def _are_atoms(values: list[Any]) -> bool:
    if bindings.IN_SANDBOX and type(values) is list:
        return bool(bindings.runtime.are_atoms(values))
    return ATOMS.issuperset(map(type, values))


def _fixed_offset(value: Any) -> tuple[str]:
    if type(value.tzinfo) not in (type(None), sys.modules["datetime"].timezone):
        raise RefusedError(f"is in the zone {value.tzinfo}; return that beside the time in UTC")
    return (value.isoformat(),)


# Values of the standard library, and the atoms that each is made from again.
_VALUES: dict[str, Callable[[Any], tuple[Any, ...]]] = {
    "builtins.bytearray": lambda value: (bytes(value),),
    "builtins.complex": operator.attrgetter("real", "imag"),
    "builtins.range": operator.attrgetter("start", "stop", "step"),
    "datetime.date": operator.attrgetter("year", "month", "day"),
    "datetime.datetime": _fixed_offset,
    "datetime.time": _fixed_offset,
    "datetime.timedelta": operator.attrgetter("days", "seconds", "microseconds"),
    "fractions.Fraction": operator.attrgetter("numerator", "denominator"),
    **dict.fromkeys(
        ["decimal.Decimal", "pathlib.PosixPath", "pathlib.PurePosixPath", "uuid.UUID"],
        lambda value: (str(value),),
    ),
}


class Conventions(NamedTuple):
    """JAX's rules for a result: NumPy's scalars are arrays, and so is each of these."""

    models: list[Any]
    """The arrays among the arguments, which results are made like."""
    any_shape: bool
    """Whether a result of any shape is made like the first."""
    narrow: bool
    """Whether 64-bit types become 32-bit ones."""


class RefusedError(Exception):
    """A part of a value cannot cross. `place` is the way to it, from the inside outwards."""

    def __init__(self, why: str) -> None:
        self.why = why
        self.place: list[str] = []


def encode(value: Any, conventions: Conventions | None = None) -> tuple[bytes, list[Any]]:
    """A result, and the handles of its tensors."""
    handles: list[Any] = []
    try:
        return bindings.dumps(_Encoder(handles, conventions).node(value, 0)), handles
    except RefusedError as error:
        place = "".join(reversed(error.place[-12:])) + "..." * (len(error.place) > 12)
        raise TypeError(f"`result{place}` {error.why}") from None


def signal(tag: str, details: Any = None) -> tuple[bytes, list[Any]]:
    """A result that is no value. Its tag is "stream", "end" or "self"."""
    return marshal.dumps((tag, details, []), MARSHAL_VERSION), []


def exception(error: BaseException) -> str:
    """The classes, arguments and plain fields of an exception, to follow its traceback."""
    encoder, mro = _Encoder(None, None), type(error).__mro__
    slots = (name for cls in mro for name, member in vars(cls).items() if _is_slot(member))
    fields = {}
    for name in (*slots, *vars(error)):
        with contextlib.suppress(Exception):
            if not name.startswith("__") or name == "__notes__":
                fields[name] = encoder.node(getattr(error, name), 0)
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        fields[ERRNO_NAME] = errno.errorcode[error.errno]  # WASI has other numbers.
    args = []
    for argument in error.args:
        try:
            args.append(encoder.node(argument, 0))
        except RefusedError:
            args.append(repr(argument))
    names = list(filter(None, map(_name_of, mro)))
    data = marshal.dumps((names, args, list(fields.items())), MARSHAL_VERSION)
    if len(data) > _MAX_EXCEPTION_BYTES:
        data = marshal.dumps((names, [], []), MARSHAL_VERSION)
    return EXCEPTION_MARK + base64.b64encode(data).decode()


class _Encoder:
    def __init__(self, handles: list[Any] | None, conventions: Conventions | None) -> None:
        self._handles, self._conventions = handles, conventions

    def node(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in ATOMS:
            return value
        if depth >= MAX_DEPTH:
            raise RefusedError(f"contains itself, or is nested more than {MAX_DEPTH} deep")
        if cls is list:
            return self._nodes(value, depth)
        if cls in (tuple, set, frozenset):
            return cls.__name__, None, self._nodes(list(value), depth)
        if cls in (dict, collections.OrderedDict, collections.Counter, collections.defaultdict):
            return self._mapping(value, depth)
        if cls is collections.deque:
            return "deque", value.maxlen, self._nodes(list(value), depth)
        if cls is tensor.Tensor or ndarrays.is_array(value):
            return self._array(value)
        if cls is Mesh or cls is Sharding:
            return cls.__name__.lower(), value._description, []
        if (name := f"{cls.__module__}.{cls.__name__}") in _VALUES:
            return "value", (name, *_VALUES[name](value)), []
        return self._instance(value, depth)

    def _nodes(
        self,
        values: list[Any],
        depth: int,
        step: Callable[[int], str] = "[{}]".format,
        order: Iterable[int] | None = None,
    ) -> list[Any]:
        if _are_atoms(values):
            return values
        nodes = values.copy()
        for nth in order or range(len(nodes)):
            try:
                nodes[nth] = self.node(nodes[nth], depth + 1)
            except RefusedError as error:
                error.place.append(step(nth))
                raise
        return nodes

    def _mapping(self, value: Any, depth: int) -> Any:
        keys, order = list(value), None
        if type(value) is not collections.OrderedDict:
            # Tensors are numbered as JAX orders a tree's leaves, which `out_specs_fn` relies on.
            with contextlib.suppress(TypeError):
                order = sorted(range(len(keys)), key=keys.__getitem__)
        items = self._nodes(list(value.values()), depth, lambda nth: f"[{keys[nth]!r}]", order)
        factory = getattr(value, "default_factory", None)
        named = factory.__name__ if factory and factory in FACTORIES else None
        key_nodes = _Encoder(None, None)._nodes(keys, depth, ".keys()[{}]".format)
        return type(value).__name__, (key_nodes, named), items

    def _array(self, value: Any) -> Any:
        is_scalar = type(value) is not tensor.Tensor and not hasattr(value, "__len__")
        is_scalar |= isinstance(value, str | bytes)
        if is_scalar and self._conventions is None:
            if value.dtype.kind not in "biufcMmUS" or value.dtype.char in "gG":
                raise RefusedError(f"is a scalar of {value.dtype}, which cannot leave a sandbox")
            return "scalar", (value.dtype.str, value.tobytes()), []
        if self._handles is None:
            raise RefusedError("is an array, which cannot stand there")
        try:
            self._handles.append(self._handle(value))
        except TypeError as error:
            raise RefusedError(f"cannot leave a sandbox: {error}") from None
        return "tensor", len(self._handles) - 1, []

    def _handle(self, value: Any) -> Any:
        if type(value) is tensor.Tensor:
            return tensor.to_host(value)
        if self._conventions is None:
            return ndarrays.to_host(value)
        models, any_shape, narrow = self._conventions
        fitting = [
            *(model for model in models if model is value),
            *(model for model in models[:1] if any_shape or model.shape == value.shape),
            *(model for model in models if model.shape == value.shape != ()),
        ]
        dtype, like = ndarrays.dtype_of(value), ndarrays.source_of(fitting[0]) if fitting else None
        if narrow and dtype in _NARROWER:
            dtype, wide = _NARROWER[dtype], value
            value = wide.astype(dtype)
            if wide.dtype.kind in "iu" and (value != wide).any():
                raise TypeError(f"its values do not fit {dtype}; turn on `jax_enable_x64`")
        return bindings.new_handle(dtype, value.shape, ndarrays.contents(value, dtype), like)

    def _instance(self, value: Any, depth: int) -> Any:
        cls = type(value)
        name, fields = _name_of(cls), _fields(value)
        if name and isinstance(value, enum.Enum):
            return "enum", (*name, value.value if isinstance(value, enum.Flag) else value.name), []
        if not name or fields is None:
            raise RefusedError(
                f"is a `{cls.__qualname__}`, which cannot leave a sandbox\n  help: return numbers, "
                "text, bytes, arrays and built-in collections, or a dataclass, a named tuple or an "
                "enum that is defined at the top of its module"
            )
        names = list(fields)
        nodes = self._nodes(list(fields.values()), depth, lambda nth: f".{names[nth]}")
        return "record", (*name, names), nodes


def _fields(value: Any) -> dict[str, Any] | None:
    """All that a dataclass, a named tuple or a namespace holds."""
    names: Sequence[str]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(type(value)) and not isinstance(value, list | dict | set):
        names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
    elif type(value) is types.SimpleNamespace:
        names = []
    else:
        return None
    others = getattr(value, "__dict__", {}).items()
    # What a `cached_property` or `Generic` has kept is the class's own business.
    kept = {key: item for key, item in others if key[:2] != "__" and not hasattr(type(value), key)}
    return {name: getattr(value, name) for name in names} | kept


def _name_of(cls: type) -> tuple[str, str] | None:
    """Its module and qualified name, if they lead to it."""
    found: Any = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return (cls.__module__, cls.__qualname__) if found is cls else None


def _is_slot(member: object) -> bool:
    return type(member) is types.MemberDescriptorType
