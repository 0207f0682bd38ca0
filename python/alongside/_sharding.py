"""Pickles of shardings name `alongside._sharding._unpickle`, so that name must stay."""

from alongside._arrays.sharding import _unpickle

__all__ = ["_unpickle"]
