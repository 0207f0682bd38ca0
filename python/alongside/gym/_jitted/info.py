"""Which keys of the environments' own `info` a jitted program has."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from alongside import _errors
from alongside._errors import InvalidArgumentError
from alongside.gym._batch import Batch
from alongside.gym._inside.frames import Field
from alongside.gym._inside.trees import Path, place

# The first three are refusals of the fork, as when an environment holds an open file.
_TRIAL_FAILURES = (
    InvalidArgumentError,
    _errors.DeniedError,
    _errors.LimitError,
    _errors.TrapError,
    _errors.GuestTimeoutError,
    _errors.OutOfMemoryError,
)


FINAL_KEYS = ("final_obs", "_final_obs", "final_info", "_final_info")
"""The keys that describe the episodes which a step has ended and reset."""


def fields(batch: Batch, specs: Mapping[str, Any] | None, truncates: bool) -> tuple[Field, ...]:
    if not isinstance(specs, Mapping | None):
        raise InvalidArgumentError(f"`info` must be a dict of specs, not {specs!r}")
    found: list[Field] = [(("failed",), "bool", ())] if truncates else []
    if specs is not None:
        return _merged([*found, *_of_specs(specs, ())])
    try:
        found += batch.info_fields()
    except _TRIAL_FAILURES as error:
        warnings.warn(
            f"under `jit`, `info` lacks the environment's keys, as a trial step failed: {error}"
            "\n  help: name them with `xla(info=...)`",
            stacklevel=4,
        )
    return _merged(found)


def nested(paths: Sequence[Path], columns: Iterator[Any]) -> dict[str, Any]:
    """As Gymnasium batches them, from a column of values and one of masks for each path."""
    info: dict[str, Any] = {}
    for *outer, name in paths:
        values, mask, branch = next(columns), next(columns), info
        for key in outer:
            branch[f"_{key}"] = branch.get(f"_{key}", False) | mask
            branch = branch.setdefault(key, {})
        branch[name], branch[f"_{name}"] = values, mask
    return info


def without_finals(info: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in info.items() if key not in FINAL_KEYS}


def _of_specs(specs: Mapping[str, Any], path: Path) -> Iterator[Field]:
    for key, spec in specs.items():
        if isinstance(spec, Mapping):
            yield from _of_specs(spec, (*path, key))
            continue
        dtype = np.dtype(object)
        shape: tuple[int, ...] = ()
        with contextlib.suppress(TypeError):
            if isinstance(spec, type | str | np.dtype):
                dtype = np.dtype(spec)
            elif hasattr(spec, "shape") and hasattr(spec, "dtype"):
                dtype, shape = np.dtype(spec.dtype), tuple(map(int, spec.shape))
        if dtype.kind not in "biuf" or not isinstance(key, str):
            raise InvalidArgumentError(
                f"`{place('info', (*path, key))}` needs a dtype of numbers, or something with that "
                f"and a shape, but is {spec!r}"
            )
        yield (*path, key), dtype.name, shape


def _merged(found: list[Field]) -> tuple[Field, ...]:
    """One field for each key, which holds all its dtypes. One that changes its form is left out."""
    forms: dict[Path, list[Any]] = {}
    for path, dtype, shape in found:
        forms.setdefault(path, []).append((dtype, shape))
    dicts = {path[:length] for path in forms for length in range(len(path))}
    return tuple(
        (path, np.result_type(*(dtype for dtype, _ in seen)).name, seen[0][1])
        for path, seen in sorted(forms.items())
        if path not in dicts and len({shape for _, shape in seen}) == 1
    )
