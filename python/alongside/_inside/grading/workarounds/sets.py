"""Sets that iterate in a 64-bit CPython's order.

An item's place comes from the low bits of its hash, and only after several collisions from any
above the 32nd. So each set has a twin, of keys that have the low 32 bits of the 64-bit hashes.
Every operation is done to both, and the twin gives the order.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from alongside._inside.grading.workarounds import hashes

_OF_ITEMS = "add discard remove clear"
_CHANGING = """
    update difference_update intersection_update symmetric_difference_update
    __ior__ __isub__ __iand__ __ixor__
"""
_MAKING = """
    copy union difference intersection symmetric_difference
    __or__ __sub__ __and__ __xor__ __ror__ __rsub__ __rand__ __rxor__
"""


class _Key:
    __slots__ = ("_hash", "item")

    def __init__(self, item: Any) -> None:
        self.item = frozenset(item) if isinstance(item, set) else item
        # A text's hash differs from one process to the next, so no order is the right one.
        bits = (hashes.narrow if isinstance(item, str) else hashes.wide)(self.item)
        self._hash = (bits + 2**31) % 2**32 - 2**31

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: Any) -> Any:
        return self.item is other.item or self.item == other.item


def _keys(items: Any) -> Any:
    """The same kind of collection, as CPython sizes a set by the kind that fills it."""
    if hasattr(items, "_twin"):
        return items._twin
    kind: Any = set if isinstance(items, set | frozenset) else list
    return (dict.fromkeys if type(items) is dict else kind)(map(_Key, items))


def _reusable(items: Iterable[Any]) -> Any:
    return items if isinstance(items, set | frozenset | dict) else list(items)


def _ordered(plain: Any) -> Any:
    class EitherKind(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return type.__instancecheck__(plain if cls is Ordered else cls, instance)

    class Ordered(plain, metaclass=EitherKind):  # type: ignore[misc]
        _twin: Any

        def __new__(cls, items: Iterable[Any] = (), /) -> Any:
            self = plain.__new__(cls, items := _reusable(items))
            if plain is set:
                set.update(self, items)
            self._twin = set(_keys(items))
            return self

        def __init__(self, items: Iterable[Any] = (), /) -> None:
            pass

        def __iter__(self) -> Iterator[Any]:
            return (key.item for key in self._twin)

        def __reduce__(self) -> Any:
            return type(self), (list(self),)

        def __repr__(self) -> str:
            text = f"{{{repr(list(self))[1:-1]}}}" if self else ""
            return text if text and plain is set else f"{plain.__name__}({text})"

    def pop(self: Any) -> Any:
        set.remove(self, item := self._twin.pop().item)
        return item

    def twinned(name: str) -> Any:
        def method(self: Any, *others: Any) -> Any:
            is_of_items = name in _OF_ITEMS.split()
            if not is_of_items and not name.startswith("__"):
                others = tuple(map(_reusable, others))
            if (result := getattr(plain, name)(self, *others)) is NotImplemented:
                return result
            twin = getattr(set, name)(self._twin, *map(_Key if is_of_items else _keys, others))
            if name in _MAKING.split():
                result = Ordered(result)
                result._twin = twin
            return result

        return method

    names = f"{_MAKING} {_OF_ITEMS} {_CHANGING}" if plain is set else _MAKING
    for name in names.split():
        setattr(Ordered, name, twinned(name))
    if plain is set:
        Ordered.pop = pop
    Ordered.__name__ = Ordered.__qualname__ = plain.__name__
    return Ordered


_Set, _Frozen = _ordered(set), _ordered(frozenset)


def _of_constants(items: list[Any]) -> Any:
    """The compiler makes a frozen set of these, and then another from that."""
    return _Set(_Frozen(list(_Frozen(items))))


NAMES = {"set": _Set, "frozenset": _Frozen, "__set__": _Set, "__constant_set__": _of_constants}
"""The globals that a rewritten solution needs."""


class Displays(ast.NodeTransformer):
    """Rewrites `{a, b}` and `{x for ...}` as calls."""

    def visit_Set(self, node: ast.Set) -> ast.AST:
        is_constant = len(node.elts) > 2 and all(map(_is_constant, node.elts))
        self.generic_visit(node)
        maker = "__constant_set__" if is_constant else "__set__"
        return _call(maker, ast.List(node.elts, ast.Load()), node)

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        self.generic_visit(node)
        return _call("__set__", ast.ListComp(node.elt, node.generators), node)


def _call(name: str, argument: ast.expr, place: ast.AST) -> ast.AST:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [argument], []), place)


def _is_constant(node: ast.expr) -> bool:
    kinds = ast.Constant | ast.Tuple | ast.UnaryOp | ast.BinOp
    return all(isinstance(part, kinds) for part in ast.walk(node) if isinstance(part, ast.expr))
