"""`_ctypes`: numbers, arrays, structures and pointers to them, as Python over a buffer.

It has no addresses, so C functions, and strings or pointers stored inside other data, are refused.
"""

from __future__ import annotations

import functools
import math
import operator
import struct
import sys
from typing import Any

from alongside._inside.stdlib.replacing import refusal

__version__ = "1.1.0"
RTLD_LOCAL, RTLD_GLOBAL, SIZEOF_TIME_T = 0, 256, 8
FUNCFLAG_CDECL, FUNCFLAG_PYTHONAPI, FUNCFLAG_USE_ERRNO, FUNCFLAG_USE_LASTERROR = 1, 4, 8, 16
_memmove_addr = _memset_addr = _string_at_addr = _wstring_at_addr = _memoryview_at_addr = 0
_cast_addr = 1

# Each type's code in `struct`, with the sizes of 64-bit Linux. Those of `z`, `Z` and `O` point.
_CODES = dict(zip("cbBhHiIlLqQfd?uPzZO", "cbBhHiIqQqQfd?IIIII", strict=True)) | {"g": "16s"}
_NO_C = "cannot call C, or reach memory by its address"
_no_address = refusal("this use of ctypes", _NO_C)
addressof = resize = get_errno = set_errno = _no_address


class ArgumentError(Exception):
    pass


class _Type(type):
    _size: int
    _alignment: int

    @functools.cache  # noqa: B019
    def __mul__(cls, length: int) -> Any:
        return _Type(
            f"{cls.__name__}_Array_{length}", (Array,), {"_type_": cls, "_length_": length}
        )

    __rmul__ = __mul__

    @property
    def __pointer_type__(cls) -> Any:
        if "_pointer_type" not in vars(cls):
            raise AttributeError("__pointer_type__")
        return vars(cls)["_pointer_type"]

    def from_buffer(cls, source: Any, offset: int = 0) -> Any:
        view = memoryview(source).cast("B")
        if view.readonly:
            raise TypeError("underlying buffer is not writable")
        if not 0 <= offset <= len(view) - cls._size:
            raise ValueError(
                f"Buffer size too small ({len(view)} instead of at least {offset + cls._size})"
            )
        return _over(cls, view[offset:])

    def from_buffer_copy(cls, source: Any, offset: int = 0) -> Any:
        return cls.from_buffer(bytearray(memoryview(source)), offset)

    from_address = in_dll = from_param = _no_address


class _CData(metaclass=_Type):
    # From this object's first byte to the end of what holds it, where a pointer may go on.
    _memory: memoryview
    _size, _alignment = 0, 1

    def __new__(cls, *values: Any, **fields: Any) -> Any:
        return _over(cls, memoryview(bytearray(cls._size)))

    def __buffer__(self, flags: int) -> memoryview:
        return self._memory[: self._size]

    def __reduce__(self) -> Any:
        return type(self).from_buffer_copy, (bytes(self._memory[: self._size]),)

    __hash__ = None  # type: ignore[assignment]


def _over(cls: Any, memory: memoryview) -> Any:
    if len(memory) < cls._size:
        raise IndexError("the pointer is outside the object that it was made from")
    made = object.__new__(cls)
    vars(made)["_memory"] = memory
    return made


def _load(cls: Any, memory: memoryview) -> Any:
    if issubclass(cls, _Pointer):
        _no_address()
    item = _over(cls, memory)
    return item.value if _SimpleCData in cls.__bases__ else item


def _store(cls: Any, memory: memoryview, value: Any) -> None:
    if issubclass(cls, _Pointer):
        _no_address()
    if isinstance(value, tuple):
        value = cls(*value)
    if isinstance(value, cls):
        memory[: cls._size] = value._memory[: cls._size]
    elif issubclass(cls, _SimpleCData):
        _over(cls, memory).value = value
    else:
        raise TypeError(f"expected {cls.__name__} instance, got {type(value).__name__}")


class _SimpleCData(_CData):
    _type_: str
    _order = "<"

    def __init_subclass__(cls) -> None:
        if cls._type_ not in _CODES:
            raise AttributeError(f"unsupported type code {cls._type_!r}")
        cls._size = cls._alignment = struct.calcsize("<" + _CODES[cls._type_])
        if _SimpleCData in cls.__bases__ and cls._order == "<" and cls._type_ not in "uPzZOg":
            body = {"_type_": cls._type_, "_order": ">", "__module__": cls.__module__}
            swapped: Any = _Type(f"{cls.__name__}_be", (_SimpleCData,), body)
            each: Any
            for each in (cls, swapped):
                each.__ctype_le__, each.__ctype_be__ = cls, swapped if cls._size > 1 else cls

    def __init__(self, *value: Any) -> None:
        if value:
            (self.value,) = value

    @property
    def value(self) -> Any:
        if self._type_ in "zZOg":
            _no_address()
        (value,) = struct.unpack_from(self._order + _CODES[self._type_], self._memory)
        return chr(value) if self._type_ == "u" else value or None if self._type_ == "P" else value

    @value.setter
    def value(self, value: Any) -> None:
        kind, code = self._type_, _CODES[self._type_]
        if kind in "zZOg":
            _no_address()
        if kind == "c":
            value = bytes([value]) if isinstance(value, int) else bytes(memoryview(value))
            if len(value) != 1:
                raise TypeError("one character bytes, bytearray, or an integer expected")
        elif kind in "fd":
            value = math.ldexp(value, 0)
            # The largest float, and half a step more.
            if kind == "f" and abs(value) >= 2.0**128 - 2.0**103:
                value *= math.inf
        elif kind != "?":
            number = ord(value) if kind == "u" else 0 if (kind, value) == ("P", None) else value
            value, code = operator.index(number) % 256**self._size, code.upper()
        struct.pack_into(self._order + code, self._memory, 0, value)

    def __buffer__(self, flags: int) -> Any:
        return _typed(self._memory[: self._size], type(self), [])

    def __bool__(self) -> bool:
        return any(self._memory[: self._size])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value!r})"


def _typed(memory: Any, item: Any, shape: list[int]) -> Any:
    """A buffer with the elements' type, if `memoryview` knows it."""
    if issubclass(item, Array):
        return _typed(memory, item._type_, [*shape, item._length_])
    if memory and getattr(item, "_order", "") == "<" and item._type_ not in "ug":
        return memory.cast(_CODES[item._type_], shape)
    return memory


class Array(_CData):
    _type_: Any
    _length_: int

    def __init_subclass__(cls) -> None:
        if cls._length_ < 0:
            raise ValueError("The '_length_' attribute must not be negative")
        cls._size, cls._alignment = cls._type_._size * cls._length_, cls._type_._alignment
        cls._joiner = {"c": b"", "u": ""}.get(getattr(cls._type_, "_type_", ""))  # type: ignore[attr-defined]

    def __class_getitem__(cls, item: Any) -> Any:
        return cls

    def __init__(self, *values: Any) -> None:
        for index, value in enumerate(values):
            self[index] = value

    def __len__(self) -> int:
        return self._length_

    def __buffer__(self, flags: int) -> Any:
        return _typed(self._memory[: self._size], type(self), [])

    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            items = [self[each] for each in range(len(self))[index]]
            return items if self._joiner is None else self._joiner.join(items)
        return _load(self._type_, self._at(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            return _store(self._type_, self._at(index), value)
        if len(indices := range(len(self))[index]) != len(value):
            raise ValueError("Can only assign sequence of same size")
        for each, item in zip(indices, value, strict=True):
            self[each] = item

    def _at(self, index: int) -> memoryview:
        if not -len(self) <= index < len(self):
            raise IndexError("invalid index")
        return self._memory[index % len(self) * self._type_._size :]

    @property
    def raw(self) -> bytes:
        return bytes(self._memory[: self._size])

    @raw.setter
    def raw(self, data: bytes) -> None:
        self[: len(data)] = data

    @property
    def value(self: Any) -> Any:
        if self._joiner is None:
            raise AttributeError("only an array of characters has a value")
        return self[:].partition(b"\0" if self._joiner == b"" else "\0")[0]

    @value.setter
    def value(self, text: Any) -> None:
        if len(text) > len(self):
            raise ValueError("string too long")
        ended = (text + ("\0" if isinstance(text, str) else b"\0"))[: len(self)]
        self[: len(ended)] = ended


class CField:
    """`ctypes._layout` makes one for each field."""

    def __init__(self, *, name: str, type: Any, byte_offset: int, **layout: Any) -> None:
        self.name, self.type, self.byte_size = name, type, type._size
        self.offset = self.byte_offset = byte_offset
        self.size, self.is_bitfield = type._size, layout.get("bit_size") is not None
        self.bit_size = layout["bit_size"] if self.is_bitfield else 8 * type._size
        self.bit_offset = layout["bit_offset"] if self.is_bitfield else 0

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = _load(self.type, instance._memory[self.offset :])
        if self.is_bitfield:
            bits = value >> self.bit_offset & (1 << self.bit_size) - 1
            is_negative = self.type._type_.islower() and bits >> self.bit_size - 1
            return bits - (1 << self.bit_size) if is_negative else type(value)(bits)
        return value if getattr(self.type, "_joiner", None) is None else value.value

    def __set__(self, instance: Any, value: Any) -> None:
        memory = instance._memory[self.offset :]
        if self.is_bitfield:
            mask = (1 << self.bit_size) - 1 << self.bit_offset
            value = _load(self.type, memory) & ~mask | value << self.bit_offset & mask
        if getattr(self.type, "_joiner", None) is not None and isinstance(value, str | bytes):
            _over(self.type, memory).value = value
        else:
            _store(self.type, memory, value)


class _RecordType(_Type):
    def __init__(cls, name: str, bases: Any, body: dict[str, Any]) -> None:
        if "_fields_" in body:
            cls._fields_ = body["_fields_"]

    def __setattr__(cls: Any, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name != "_fields_":
            return
        if getattr(cls, "_anonymous_", None):
            refusal("`_anonymous_`", "has only a part of ctypes")()
        __import__("ctypes._layout")
        layout: Any = sys.modules["ctypes._layout"]
        base = cls.__base__ if cls.__base__._names else None
        found = layout.get_layout(cls, value, issubclass(cls, Structure), base)
        cls._size, cls._alignment = found.size, found.align
        cls._names = (*cls.__base__._names, *(field.name for field in found.fields))
        for field in found.fields:
            setattr(cls, field.name, field)


def _set_fields(self: Any, *values: Any, **fields: Any) -> None:
    if len(values) > len(self._names):
        raise TypeError("too many initializers")
    for name, value in (*zip(self._names, values, strict=False), *fields.items()):
        setattr(self, name, value)


class Structure(_CData, metaclass=_RecordType):
    _names, __init__ = (), _set_fields


class Union(_CData, metaclass=_RecordType):
    _names, __init__ = (), _set_fields


class _Pointer(_CData):
    _type_: Any
    _size = _alignment = struct.calcsize("P")
    _target: memoryview | None = None

    def __init_subclass__(cls) -> None:
        if "_type_" in vars(cls) and "_pointer_type" not in vars(cls._type_):
            cls._type_._pointer_type = cls

    def __class_getitem__(cls, item: Any) -> Any:
        return cls

    def __init__(self, *target: Any) -> None:
        if target:
            (self.contents,) = target

    @property
    def contents(self) -> Any:
        return _over(self._type_, self._at(0))

    @contents.setter
    def contents(self, target: Any) -> None:
        if not isinstance(target, self._type_):
            raise TypeError(f"expected {self._type_.__name__} instead of {type(target).__name__}")
        self._target = target._memory

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _over(self._type_ * index.stop, self._at(0))[index]
        return _load(self._type_, self._at(index))

    def __setitem__(self, index: int, value: Any) -> None:
        _store(self._type_, self._at(index), value)

    def __bool__(self) -> bool:
        return self._target is not None

    def _at(self, index: int) -> memoryview:
        if self._target is None:
            raise ValueError("NULL pointer access")
        if index < 0:
            _no_address()
        return self._target[index * self._type_._size :]

    __buffer__ = __reduce__ = _no_address


class CFuncPtr(_CData):
    _size = _alignment = struct.calcsize("P")

    def __init__(self, function: Any = None) -> None:
        if isinstance(function, tuple):  # Programs expect this error for a missing symbol.
            raise AttributeError(f"undefined symbol {function[0]}: a sandbox {_NO_C}")
        self._is_cast = function == _cast_addr

    def __call__(self, *arguments: Any) -> Any:
        if not self._is_cast:
            _no_address()
        source, _, cls = arguments
        if not (isinstance(source, Array | _Pointer) and issubclass(cls, _Pointer)):
            _no_address()
        pointer = cls()
        pointer._target = source._target if isinstance(source, _Pointer) else source._memory
        return pointer


def dlopen(name: str | None, mode: int = RTLD_LOCAL) -> int:
    if name is not None:  # `ctypes` itself opens the program as it is imported.
        refusal(f"loading {name}", _NO_C)()
    return 0


def byref(target: Any, offset: int = 0, /) -> Any:
    pointer = _Pointer()
    pointer._target = target._memory[offset:]
    return pointer


def sizeof(value: Any, /) -> int:
    if not isinstance(value, _CData | _Type):
        raise TypeError("this type has no size")
    return value._size


def alignment(value: Any, /) -> int:
    return int(value._alignment)


def buffer_info(cls: Any, /) -> tuple[str, int, tuple[int, ...]]:
    """`ctypes._layout` makes a structure's buffer format from these, which nothing here reads."""
    return "B", 0, ()
