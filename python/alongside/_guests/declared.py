"""One of a guest's functions as it was written, and the checks of a call against that."""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
from typing import Any

from alongside._builder.derive import Reader
from alongside._builder.errors import BuildError
from alongside._cluster.context import Context
from alongside._colocated import is_colocated
from alongside._errors import Error, InvalidArgumentError
from alongside._guests import arguments, checking
from alongside._guests.code import Code
from alongside._inside.interface import Function


class Declared:
    """An export, with the signature and the annotations that its calls are checked against.

    Args:
        written: The Python function, or None for an export that the user did not write.
        owner: Its class, or else itself.
    """

    def __init__(self, function: Function, written: Any, owner: Any, code: Code) -> None:
        self.function, self.owner, self.code = function, owner, code
        self.name = getattr(owner, "__name__", function.name)
        if inspect.isclass(owner):
            self.name += f".{function.name}"
        self.computes = function.result.holds("ndarray") and not is_colocated(owner)
        """Whether the arrays in a typed result get NumPy's operators."""
        self._written, self._reader = written, Reader(owner, converts=False)

    @functools.cached_property
    def signature(self) -> inspect.Signature | None:
        """Without `self`. A decorator may have changed it, so that of a wrapper is its own."""
        try:
            signature = inspect.signature(self._written, follow_wrapped=False)
        except (TypeError, ValueError):
            return None
        parameters = list(signature.parameters.values())
        if self.function.role in ("constructor", "method"):
            if not inspect.isfunction(self._written) or not parameters:
                return None
            if parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
                del parameters[0]
        return signature.replace(parameters=parameters)

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        """The annotations that can be evaluated, by parameter, and the result's as "return"."""
        if self.signature is None or hasattr(self._written, "__wrapped__"):
            return {}
        parameters = self.signature.parameters
        written = {name: parameter.annotation for name, parameter in parameters.items()}
        hints = {}
        for name, annotation in (written | {"return": self.signature.return_annotation}).items():
            if annotation is not inspect.Parameter.empty:
                with contextlib.suppress(BuildError, AttributeError):
                    hints[name] = self._reader.resolve(annotation, self._written, name)
        return hints

    def pack(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], context: Context, extra: Any = None
    ) -> list[Any]:
        """A call's arguments as parts. `extra` is a function to send first, and conventions."""
        sent, conventions = extra or ((), None)
        args, kwargs = self._check(args, kwargs)
        try:
            return arguments.pack(((*sent, *args), kwargs, conventions), self.code, context)
        except Error:
            raise
        except Exception as error:
            names = [*self._names(len(args)), *kwargs]
            each = zip(names, [*args, *kwargs.values()], strict=True)
            culprit = next((name for name, value in each if not self._can_send(value, context)), "")
            raise InvalidArgumentError(
                f"{self.name}: `{culprit}` cannot be sent to a sandbox: {error}"
            ) from None

    def _check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if self.signature is None:
            return args, kwargs
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise InvalidArgumentError(f"{self.name}: {self._misfit(error, kwargs)}") from None
        for name, value in bound.arguments.items() if self.hints else ():
            parameter, hint = self.signature.parameters[name], self.hints.get(name, Any)
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if is_variadic:
                hint = dict[str, hint] if type(value) is dict else tuple[hint, ...]  # type: ignore[valid-type]
            if value is not parameter.default and (found := checking.mismatch(hint, value)):
                raise InvalidArgumentError(f"{self.name}: {found.describe(name)}")
            if checking.wants_tensors(hint):
                bound.arguments[name] = _as_tensors(value, is_variadic)
                args, kwargs = bound.args, bound.kwargs
        return args, kwargs

    def _misfit(self, error: TypeError, kwargs: dict[str, Any]) -> str:
        assert self.signature is not None
        parameters = self.signature.parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        for name in () if takes_any else kwargs.keys() - parameters.keys():
            nearest = difflib.get_close_matches(name, parameters, n=1)
            hint = f"did you mean `{nearest[0]}`?" if nearest else f"it takes {self.signature}"
            return f"there is no parameter `{name}`\n  help: {hint}"
        return f"{error}; it takes {self.signature}"

    def _names(self, count: int) -> list[str]:
        parameters = self.signature.parameters.values() if self.signature else ()
        names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL][:count]
        return names + [f"argument {nth}" for nth in range(len(names), count)]

    def _can_send(self, value: Any, context: Context) -> bool:
        try:
            arguments.pack((value,), self.code, context)
        except Exception:
            return False
        return True


def _as_tensors(value: Any, is_variadic: bool) -> Any:
    if not is_variadic:
        return arguments.AsTensors(value)
    if type(value) is dict:
        return {key: arguments.AsTensors(item) for key, item in value.items()}
    return tuple(map(arguments.AsTensors, value))
