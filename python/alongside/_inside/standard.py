"""Finds the sandbox's own object for a public name of the standard library. Pickles name this."""

from __future__ import annotations

import importlib
import operator
from typing import Any, NoReturn


def find(module: str, name: str, *fallback: Any) -> Any:
    """As with `os.fork` written in full, a missing name is an error only where it is used."""
    try:
        return operator.attrgetter(name)(importlib.import_module(module))
    except ImportError:
        if not fallback:
            raise
        return fallback[0]
    except AttributeError as error:
        return fallback[0] if fallback else _Missing(module, name, str(error))


class _Missing:
    def __init__(self, module: str, name: str, message: str) -> None:
        self._name, self._message = (module, name), message

    def __reduce__(self) -> Any:
        return find, self._name

    def __repr__(self) -> str:
        return f"<missing {'.'.join(self._name)}>"

    def _fail(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise AttributeError(self._message)

    __call__ = __getattr__ = __getitem__ = __iter__ = __bool__ = _fail
    __instancecheck__ = __subclasscheck__ = __mro_entries__ = _fail
