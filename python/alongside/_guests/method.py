"""A Python guest's method or function."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from alongside._calls.converting import ConvertingMethod
from alongside._calls.method import Method
from alongside._calls.stream import AHEAD, END, Stream, UnevenError
from alongside._errors import Error, GuestError, InvalidResultError
from alongside._guests import arguments, checking, exceptions, results, typed
from alongside._guests.arrays import make_computing
from alongside._guests.declared import Declared
from alongside._inside import interface
from alongside._inside.interface import DATA, PACKED


class PythonMethod(ConvertingMethod):
    _declared: Declared
    _view: Callable[[], Any] | None = None
    """Gives the object, for a method that returns `self`."""
    _sent: tuple[Any, ...] = ()
    """A function that runs in another's instances, through `interface.RUN`."""
    _conventions: Any = None
    """For `alongside.colocated_python`."""
    _promised: list[Any] | None = None
    """What `out_specs_fn` last gave, if there is one."""

    @classmethod
    def _wrapping(cls, plain: Method, declared: Declared, owner: Any, single: bool) -> PythonMethod:
        self = cls._of(plain._callable, plain._origin, owner, single)
        self._declared, self.__doc__ = declared, declared.function.docs
        return self

    @property
    def __signature__(self) -> inspect.Signature:
        is_typed = self._declared.function.parameters != PACKED
        return (None if is_typed else self._declared.signature) or super().__signature__

    def specialize(
        self,
        *,
        in_specs: Any = None,
        out_specs_fn: Callable[..., Any] | None = None,
        devices: Any = None,
    ) -> Method:
        function, promise, promised = self._declared.function, out_specs_fn, self._promised
        if in_specs is not None and function.parameters == PACKED:
            in_specs = list(_leaves(in_specs, list))
        if callable(out_specs_fn):
            latest = promised = [None]

            def promise(*specs: Any) -> Any:
                latest[0] = given = out_specs_fn(*specs)
                return list(_leaves(given, sorted)) if function.result == DATA else given

        made: Any = super().specialize(in_specs=in_specs, out_specs_fn=promise, devices=devices)
        made._promised = promised or ([] if in_specs is not None else None)
        return made  # type: ignore[no-any-return]

    def _promises_one_array(self) -> bool:
        is_data = self._declared.function.result == DATA
        return not is_data or bool(self._promised and hasattr(self._promised[0], "shape"))

    def _to_wit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        declared = self._declared
        if declared.function.parameters != PACKED:
            return args, typed.with_defaults(declared.function, args, kwargs)
        if self._promised is not None and self._conventions is None:
            args = _mark_repeats(args)
        extra = self._sent, self._conventions
        return (declared.pack(args, kwargs, self._origin.context, extra),), {}

    def _from_wit(self, result: Any, single: bool) -> Any:
        ty = self._declared.function.result
        if ty != DATA:
            if self._declared.computes:
                make_computing(result)
            return typed.convert(ty, result, single)
        nodes = self._nodes(result, single)
        signals = set(map(results.signal, nodes))
        if signals == {"stream"}:
            return self._stream(nodes, single)
        if signals == {"end"} and self._declared.function.name == "__next__":
            return END
        if signals == {"self"} and self._view is not None:
            return self._view()
        if signals != {None}:
            raise InvalidResultError(f"{self._declared.name}: the devices' results differ in kind")
        return self._value(nodes, result[1], single, self._declared.hints.get("return", Any))

    def _explain(self, error: Error) -> Error:
        if error.method in (interface.RUN, interface.NEXT, interface.ATTRIBUTE):
            error.args = (str(error).replace(error.method, self.__name__, 1),)
            error.method = self.__name__
        if type(error) is GuestError and error._raised:
            return exceptions.as_raised(error, self._declared.code)
        return error

    def _nodes(self, result: Any, single: bool) -> list[Any]:
        encoded = [result[0]] if single else result[0]
        return [results.parse(data, self._declared.name) for data in encoded]

    def _value(self, nodes: list[Any], arrays: list[Any], single: bool, annotation: Any) -> Any:
        declared = self._declared
        make_computing(arrays)
        reader = results.Reader(declared.code, arrays, collapses=self._conventions is not None)
        value = reader.read(nodes, single, declared.name)
        if (
            annotation is not Any
            and all(array is not None for array in arrays)
            and self._conventions is None
        ):
            each = [value] if single else [reader.read([n], True, declared.name) for n in nodes]
            for own in each:
                if found := checking.mismatch(annotation, own):
                    raise InvalidResultError(f"{declared.name}: {found.describe('result')}")
        return value

    def _stream(self, nodes: list[Any], single: bool) -> Stream:
        annotation = checking.item_of(self._declared.hints.get("return"))

        def read(step: Any, is_single: bool) -> Any:
            made = self._nodes(step, is_single)
            ended = [results.signal(node) == "end" for node in made]
            if any(ended) and not all(ended):
                raise UnevenError
            return END if all(ended) else self._value(made, step[1], is_single, annotation)

        ids, ahead = {}, AHEAD
        with contextlib.suppress(TypeError, ValueError):
            ids = {device: number for _, (device, number, _), _ in nodes}
            # An iterator that the guest keeps would lose what was made ahead and never read.
            ahead *= not any(is_kept for _, (_, _, is_kept), _ in nodes)
        named = self._origin.devices
        is_sound = all(type(n) is int and 0 <= n < 1 << 63 for pair in ids.items() for n in pair)
        if not is_sound or len(ids) != len(nodes) or (named and not ids.keys() <= set(named)):
            raise results.malformed(self._declared.name, ValueError("its stream has no id"))
        return Stream(self, interface.NEXT, ids, single, read, ahead)


def _mark_repeats(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Makes an array that is given twice two tensors, so that each has its spec."""
    repeated = [any(arg is other for other in args[:nth]) for nth, arg in enumerate(args)]
    return tuple(
        arguments.RepeatedArray(arg) if again and arguments.is_array(arg) else arg
        for arg, again in zip(args, repeated, strict=True)
    )


def _leaves(tree: Any, order: Callable[[Any], list[Any]]) -> Iterator[Any]:
    """The specs in a tree, where `order` arranges a dict's keys."""
    if hasattr(tree, "shape") and hasattr(tree, "dtype"):
        yield tree
        return
    if isinstance(tree, Mapping):
        tree = [tree[key] for key in (list(tree) if hasattr(tree, "move_to_end") else order(tree))]
    elif dataclasses.is_dataclass(tree):
        tree = [getattr(tree, field.name) for field in dataclasses.fields(tree)]
    for part in tree if isinstance(tree, list | tuple) else ():
        yield from _leaves(part, order)
