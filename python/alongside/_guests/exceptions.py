"""A guest's exception as an error that is both a `GuestError` and of the class that was raised."""

from __future__ import annotations

import base64
import contextlib
import errno
import functools
import sys
import types
from typing import Any

from alongside import _native
from alongside._errors import Error, GuestError
from alongside._guests.code import Code
from alongside._guests.results import Reader
from alongside._inside.interface import ERRNO_NAME

# Raised by a call, the first two would end the caller's own loop in silence.
_NEVER = (StopIteration, StopAsyncIteration, Error)

_OF_EVERY_ERROR = ("device", "class_name", "method", "guest_backtrace", "value", "progress")


def as_raised(error: GuestError, code: Code) -> GuestError:
    """`error`, of the nearest class to the guest's that this program knows."""
    try:
        names, args, fields = _native.read_nodes(base64.b64decode(error._raised))
        classes = [code.known_class(module, qualname) for module, qualname in names[:100]]
    except Exception:
        return error
    known = [cls for cls in classes if cls and issubclass(cls, Exception) and cls is not Exception]
    if any(issubclass(cls, _NEVER) for cls in known):
        return error
    reader, plain = Reader(code, ()), {}
    with contextlib.suppress(Exception):
        for name, node in fields:
            with contextlib.suppress(Exception):  # It is of a class that is not known here.
                plain[name] = reader.value(node, 0)
    try:
        given = tuple(reader.value(args, 0))
    except Exception:
        given = ()
    if isinstance(number := vars(errno).get(str(plain.pop(ERRNO_NAME, ""))), int):
        given = (number, *given[1:]) if len(given) > 1 else given
        plain["errno"] = number
    for cls in known:
        with contextlib.suppress(Exception):  # Not every class can be combined with another.
            made = _combined(cls, str(error), given, plain)
            vars(made).update({name: getattr(error, name) for name in _OF_EVERY_ERROR})
            # Where one of its fields has the name of an attribute of every error, it is found here.
            vars(made).setdefault("original", _new(cls, given, plain))
            return made
    return error


def _combined(cls: type, message: str, args: tuple[Any, ...], fields: dict[str, Any]) -> GuestError:
    made: GuestError = _new(_subclass(cls), args, fields)
    vars(made).update(_message=message, _fields=fields)
    return made


@functools.lru_cache(maxsize=1024)
def _subclass(cls: type) -> type:
    def reduce(self: Any) -> Any:
        state = {name: getattr(self, name) for name in _OF_EVERY_ERROR}
        if getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is not cls:
            return GuestError, (self._message,), state
        return _combined, (cls, self._message, self.args, self._fields), state

    namespace = {
        "__module__": "alongside",
        "__qualname__": f"GuestError[{cls.__name__}]",
        "__str__": lambda self: self._message,
        "__repr__": lambda self: f"{type(self).__qualname__}({self._message!r})",
        "__reduce__": reduce,
        "__setattr__": object.__setattr__,  # It may be a frozen dataclass.
    }
    return type(GuestError.__name__, (GuestError, cls), namespace)


def _is_ours(cls: type, name: str) -> bool:
    return issubclass(cls, GuestError) and hasattr(GuestError, name)


def _new(cls: type, args: tuple[Any, ...], fields: dict[str, Any]) -> Any:
    """An exception with these fields, for which none of the class's own code runs."""
    built_in: Any = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    made = built_in.__new__(cls)
    object.__setattr__(made, "args", args)
    for name, value in fields.items():
        member = getattr(cls, name, None)
        if type(member) is types.MemberDescriptorType and not name.startswith("__"):
            if value is not None:
                with contextlib.suppress(TypeError, AttributeError):
                    member.__set__(made, value)
        elif name == "__notes__" and type(value) is list:
            vars(made)[name] = list(map(str, value))
        elif not (name.startswith("__") or callable(member) or _is_ours(cls, name)):
            vars(made)[name] = value
    return made
