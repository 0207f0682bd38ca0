"""What a checkpoint holds, and where. The README describes the format, which only ever grows."""

from __future__ import annotations

import json
import operator
import re
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote

import jax
from blocks import Block

VERSION = 1


class CheckpointError(Exception):
    """A checkpoint cannot be saved or loaded."""


@dataclass(frozen=True)
class Piece:
    """One tensor of a file, and where it lies in its array."""

    file: str
    key: str
    block: Block


@dataclass(frozen=True)
class Entry:
    """One array. For random keys, `prng` is JAX's name of their dtype, and this is their data."""

    dtype: str
    shape: tuple[int, ...]
    prng: str | None
    pieces: list[Piece]


@dataclass(frozen=True)
class Manifest:
    id: str
    arrays: dict[str, Entry]

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes) -> Manifest:
        try:
            fields = json.loads(data)
            if fields["version"] != VERSION:
                raise CheckpointError(
                    f"its format has version {fields['version']!r}, and this release reads only "
                    f"{VERSION}; load it with a later one"
                )
            arrays = {name: _entry(name, it) for name, it in fields["arrays"].items()}
            return cls(fields["id"], arrays)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise CheckpointError(f"its manifest.json is truncated or damaged: {cause}") from None


def named_leaves(tree: Any) -> dict[str, Any]:
    """A tree's leaves in order, by their paths, such as `layers/0/kernel`."""
    leaves = {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        name = "/".join(_escaped(jax.tree_util.keystr((it,), simple=True)) for it in path)
        if name in leaves:
            raise CheckpointError(f"two leaves of the tree are both named {name!r}")
        leaves[name] = leaf
    return leaves


def _escaped(key: str) -> str:
    return re.sub("[%/\ud800-\udfff]", lambda it: quote(it[0], "", errors="surrogatepass"), key)


def _entry(name: str, fields: Any) -> Entry:
    shape = _integers(fields["shape"])
    pieces = []
    for it in fields["pieces"]:
        block = Block(_integers(it["block"]["start"]), _integers(it["block"]["stop"]))
        if it["key"] != f"{name}{block}" or len(block.shape) != len(shape):
            raise ValueError(f"{it['key']!r} is not the block {block} of {name!r}")
        pieces.append(Piece(it["file"], it["key"], block))
    if sum(it.size for it in {it.block for it in pieces}) != Block((0,) * len(shape), shape).size:
        raise ValueError(f"the pieces of {name!r} do not add up to its shape")
    return Entry(fields["dtype"], shape, fields["prng"], pieces)


def _integers(values: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, values))
