"""What PyTorch's `DataLoader` must be told of our types. None of this imports PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from alongside._arrays.array import Array

_DATA = "torch.utils.data"


def register_array() -> None:
    """Lets a `DataLoader` batch `Array`s, if the program has imported it."""
    if data := sys.modules.get(_DATA):
        data._utils.collate.default_collate_fn_map.setdefault(Array, _collate)


def register_iterable(cls: type) -> None:
    """Makes `cls` an `IterableDataset` whose items may hold `Array`s."""
    if data := sys.modules.get(_DATA):
        data.IterableDataset.register(cls)
        register_array()


def _collate(batch: Sequence[Array], **options: Any) -> Any:
    import numpy as np

    return sys.modules[_DATA].default_collate([np.array(array) for array in batch])
