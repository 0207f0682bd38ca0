"""The bytes of a jitted call's argument and result. Both sizes are fixed while JAX traces."""

from __future__ import annotations

import functools
import marshal
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import rows, values
from .rows import FINAL, INFO, OBSERVATION, Row
from .trees import Leaf, Path, place

Spec = tuple[str, tuple[int, ...]]
"""A dtype's name, and a shape."""

Field = tuple[Path, str, tuple[int, ...]]
"""The keys that lead to a number or an array in `info`, with its dtype and shape."""

_NARROWER = {"int64": "int32", "uint64": "uint32", "float64": "float32"}
_SPEC_HELP = "\n  help: give `xla(info=...)` a dict with a spec for each key that the program needs"


class Plan(NamedTuple):
    """What is fixed about one call."""

    operation: str
    operands: tuple[Spec, ...]
    """The arrays that lie end to end in the call's argument."""
    rows: int
    """How many values each column of its frame has."""
    has_finals: bool
    is_wide: bool
    """Whether JAX has 64-bit types."""
    fields: tuple[Field, ...]
    is_guessed: bool
    """Whether `fields` come from a trial, and not from the user."""
    size: int = 0
    """The bytes of a frame, which `sized` works out."""

    def encode(self) -> bytes:
        return values.write(tuple(self))

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def decode(data: bytes) -> Plan:
        return Plan(*marshal.loads(data))

    def unpack(self, data: bytes) -> list[NDArray[Any]]:
        arrays, start = [], 0
        for dtype, shape in self.operands:
            arrays.append(np.ndarray(shape, dtype, data, start).copy())
            start += arrays[-1].nbytes
        return arrays

    def held(self, dtype: Any) -> str:
        """The dtype in which JAX holds such values."""
        name: str = np.dtype(dtype).name
        return name if self.is_wide else _NARROWER.get(name, name)

    def columns(self, leaves: Sequence[Leaf]) -> list[Spec]:
        """The rewards, the steps and the two flags. Then each leaf of the observation, and each
        field with its mask. With `has_finals`, those follow again for the ends of episodes."""
        own = [(self.held(leaf.space.dtype), leaf.space.shape) for leaf in leaves]
        for _, dtype, shape in self.fields:
            own += [(self.held(dtype), shape), ("bool", ())]
        numbers: list[Spec] = [(self.held(float), ()), ("int32", ()), ("bool", ()), ("bool", ())]
        return numbers + own * (1 + self.has_finals)

    def sized(self, leaves: Sequence[Leaf]) -> Plan:
        sizes = (
            np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in self.columns(leaves)
        )
        return self._replace(size=self.rows * sum(sizes))


class Writer:
    """Makes the frames of one plan."""

    def __init__(self, plan: Plan, leaves: Sequence[Leaf]) -> None:
        self.plan, self._leaves = plan, leaves
        self._dtypes = [np.dtype(dtype) for dtype, _ in plan.columns(leaves)]
        self._names = ["reward", "", "", "", *(leaf.name("observation") for leaf in leaves)]
        self._names += [name for path, *_ in plan.fields for name in (place("info", path), "")]
        self._names += self._names[4:] * plan.has_finals
        self._known = {path for path, *_ in plan.fields}
        self._plain_keys = {path[0] for path in self._known if len(path) == 1}
        """Those that need no look at their values."""

    def write(self, own: Sequence[Row]) -> bytes:
        taken, count = rows.columns(own), len(own)
        numbers = rows.numbers(taken)
        arrays = [
            np.frombuffer(numbers, dtype, count, start * count)
            for dtype, start in ((np.float64, 0), (np.int32, 8), (np.bool_, 12), (np.bool_, 13))
        ]
        arrays += self._own(taken[OBSERVATION], taken[INFO])
        if self.plan.has_finals:
            finals = [row[FINAL] or (row[OBSERVATION], {}) for row in own]
            arrays += self._own([each[0] for each in finals], [each[1] for each in finals])
        parts = []
        for array, dtype, name in zip(arrays, self._dtypes, self._names, strict=True):
            parts.append((array if array.dtype == dtype else _fitted(array, dtype, name)).tobytes())
            if count < self.plan.rows:
                parts.append(
                    bytes((self.plan.rows - count) * dtype.itemsize * math.prod(array.shape[1:]))
                )
        return b"".join(parts)

    def _own(self, observations: Sequence[Any], infos: Sequence[Any]) -> list[NDArray[Any]]:
        arrays = [leaf.column(observations) for leaf in self._leaves]
        for field in self.plan.fields:
            arrays += _field(field, infos)
        if (
            self.plan.is_guessed
            and any(infos)
            and not self._plain_keys.issuperset(set().union(*infos))
        ):
            self._warn_of_new_keys(infos)
        return arrays

    def _warn_of_new_keys(self, infos: Sequence[Any]) -> None:
        for info in infos:
            self._plain_keys.update(
                key for key, value in info.items() if isinstance(value, str | list)
            )
            for path, _ in numbers_in(info):
                if path not in self._known:
                    self._known.add(path)
                    warnings.warn(
                        f"`{place('info', path)}` is left out under `jit`, as the trial step "
                        f"did not have it{_SPEC_HELP}",
                        stacklevel=1,
                    )


def seeds(mask: NDArray[Any], given: NDArray[Any] | None = None) -> list[tuple[int, int | None]]:
    """The number and the seed of each environment that a reset's operands choose."""
    chosen = np.flatnonzero(mask).tolist()
    if given is None:
        return [(number, None) for number in chosen]
    if given.min() < 0:
        raise ValueError(f"a seed must not be negative, but is {given.min()}")
    listed = given.tolist() if given.ndim else range(int(given), int(given) + len(mask))
    return [(number, listed[number]) for number in chosen]


def numbers_in(info: dict[Any, Any], path: Path = ()) -> Iterator[tuple[Path, NDArray[Any]]]:
    """The parts of an info that a JAX program can hold."""
    for key, value in info.items():
        if not isinstance(key, str):
            continue
        if isinstance(value, dict):
            yield from numbers_in(value, (*path, key))
        elif isinstance(value, int | float | np.generic | np.ndarray):
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                yield (*path, key), array


def _field(field: Field, infos: Sequence[Any]) -> list[NDArray[Any]]:
    """Each environment's value or zeros, and whether it has one."""
    path, dtype, shape = field
    found = infos
    for key in path:
        found = [each.get(key) if isinstance(each, dict) else None for each in found]
    mask = np.array([value is not None for value in found], bool)
    if not mask.all():
        zeros = np.zeros(shape, dtype)
        found = [zeros if value is None else value for value in found]
    try:
        array = np.array(found) if found else np.zeros((0, *shape), dtype)
    except ValueError:
        array = np.array(None)
    if array.shape != (len(found), *shape) or array.dtype.kind not in "biuf":
        raise TypeError(
            f"`{place('info', path)}` is not {dtype}{list(shape)} in every environment{_SPEC_HELP}"
        )
    return [array, mask]


def _fitted(array: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    """Casts it, unless that would do more than round a float."""
    if dtype.kind == "f":
        # Most arrays are far from the limit, and this test is quicker than changing `np.errstate`.
        if dtype.itemsize >= 4 and np.abs(array).max(initial=0) < 1e38:
            return array.astype(dtype)
        with np.errstate(over="ignore"):
            cast = array.astype(dtype)
        is_changed = np.isinf(cast) != np.isinf(array)
    else:
        with np.errstate(invalid="ignore"):
            cast = array.astype(dtype)
        is_changed = cast != array
    if not is_changed.any():
        return cast
    value = array[is_changed][0]
    is_narrowed = _NARROWER.get(array.dtype.name) == dtype.name
    advice = "\n  help: set `jax_enable_x64`" * is_narrowed + _SPEC_HELP * name.startswith("info")
    raise OverflowError(f"`{name}` holds {value}, which does not fit {dtype}{advice}")
