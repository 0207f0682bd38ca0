"""What each environment last reported, and how an eager call sends that."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Container, Iterable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from . import values
from .trees import Leaf

OBSERVATION: Final = 0
REWARD: Final = 1
TERMINATED: Final = 2
TRUNCATED: Final = 3
STEPS: Final = 4
INFO: Final = 5
FINAL: Final = 6

Row: TypeAlias = tuple[Any, Any, Any, Any, int, dict[Any, Any], "tuple[Any, dict[Any, Any]] | None"]
"""A plain tuple, as one is made for each environment in each step.

`STEPS` counts those of the reward's episode. `FINAL` has the observation and the info with which an
episode ended, if this step has also begun the next.
"""


def columns(rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    return list(zip(*rows, strict=True)) or [()] * 7


def after_reset(rows: Sequence[Row], ids: Iterable[int], chosen: Container[int]) -> list[Row]:
    """As in Gymnasium, a reset gives the info of only those environments that it has reset."""
    return [
        row if number in chosen else (*row[:STEPS], 0 if row[FINAL] else row[STEPS], {}, None)
        for number, row in zip(ids, rows, strict=True)
    ]


def numbers(columns: Sequence[Sequence[Any]]) -> bytes:
    """The rewards as float64, the steps as int32, and the two flags as bools, column by column."""
    _, rewards, terminated, truncated, steps, _, _ = columns
    count = len(steps)
    layout = f"<{count}d{count}i{2 * count}?"
    try:
        return struct.pack(layout, *rewards, *steps, *terminated, *truncated)
    except (struct.error, TypeError):  # NumPy takes more as a number, and says more if it is none.
        converted = np.zeros(count)
        for nth, reward in enumerate(rewards):
            converted[nth] = reward
        return struct.pack(layout, *converted, *steps, *terminated, *truncated)


def write(rows: Sequence[Row], leaves: Sequence[Leaf]) -> bytes:
    """The numbers, each leaf's column, the keys of each info, all their values, and the finals."""
    taken = columns(rows)
    observations = [
        leaf.column(taken[OBSERVATION]).tobytes()
        if leaf.is_array
        else values.encode(list(leaf.column(taken[OBSERVATION])), leaf.name("observation"))
        for leaf in leaves
    ]
    lengths, keys, items, finals = [], [], [], []
    if any(infos := taken[INFO]):
        lengths = list(map(len, infos))
        keys = values.encode(list(itertools.chain.from_iterable(infos)), "info.keys()")
        items = list(itertools.chain.from_iterable(map(dict.values, infos)))
        items = values.encode_leniently(items)
    if any(taken[FINAL]):
        finals = [
            (nth, *values.encode([final[0]], "observation"), *values.encode_leniently([final[1]]))
            for nth, final in enumerate(taken[FINAL])
            if final
        ]
    return values.write((numbers(taken), observations, lengths, keys, items, finals))
