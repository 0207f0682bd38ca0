"""An eager step's actions, for any space, checked before any environment moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from alongside._arrays import tensors
from alongside._errors import InvalidArgumentError
from alongside.gym._inside import actions as checks
from alongside.gym._inside import trees


@contextmanager
def refusing() -> Iterator[None]:
    """Turns the `ValueError` of a check in `_inside.actions` into an `InvalidArgumentError`."""
    try:
        yield
    except ValueError as error:
        raise InvalidArgumentError(str(error)) from None


class Actions:
    def __init__(self, space: Any) -> None:
        self.space = space
        self.checks = list(map(checks.Check, trees.leaves(space)))
        self.is_one_array = self.checks[0].leaf == ((), space, True) if self.checks else False

    def parts(self, actions: Any) -> list[Any]:
        """What `actions` has for each leaf."""
        found = []
        for check in self.checks:
            try:
                found.append(check.leaf.of(actions))
            except (LookupError, TypeError):
                raise InvalidArgumentError(
                    f"the actions have no `{check.leaf.name('actions')}`, which their space has"
                ) from None
        return found

    def columns(self, actions: Any, ids: Sequence[int]) -> list[Any]:
        """Each leaf's values for the environments `ids`, in the types in which they were given."""
        pairs = zip(self.checks, self.parts(actions), strict=True)
        with refusing():
            return [_column(check, part, ids) for check, part in pairs]

    def in_order(self, actions: Any, env_id: Any, count: int) -> list[Any]:
        """The columns by environment, where `env_id` says whose each action is."""
        if env_id is None:
            return self.columns(actions, range(count))
        ids = tensors.as_numpy(env_id)
        with refusing():
            order = checks.order(ids, count)
        return [taken(column, order) for column in self.columns(actions, ids.tolist())]

    def build(self, columns: Sequence[Any]) -> Any:
        return trees.build(self.space, iter(columns))


def taken(column: Any, rows: Any) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]


def _column(check: checks.Check, given: Any, ids: Sequence[int]) -> Any:
    if not check.leaf.is_array:
        if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != len(ids):
            raise ValueError(
                f"`{check.leaf.name('actions')}` must have a value for each of {len(ids)} "
                f"environments, but is {given!r:.100}"
            )
        return list(given)
    array = given if type(given) is np.ndarray else tensors.as_numpy(given)
    check.form(array, len(ids))
    if array.dtype.kind not in "biuf":  # It is bfloat16.
        array = array.astype(np.float32)
    checked = check.values(array, ids)
    # NumPy promotes Python's numbers in another way than its own, so a list must stay one.
    is_list = isinstance(given, list | tuple) and checked is array
    return list(given) if is_list and all(map(_is_plain, given)) else checked


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | np.generic | np.ndarray)
