"""Arrays from a checkpoint's pieces, each device reading those that overlap its own shard."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from blocks import Block
from manifest import CheckpointError, Entry, Manifest, named_leaves
from numpy.typing import NDArray
from saving import prng_of

import alongside

_DTYPES_OF = {
    int: [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)],
    float: ["float16", "bfloat16", "float32", "float64"],
}


def load_tree(
    cluster: alongside.Cluster, reader: Any, manifest: Manifest, like: Any, chunk_bytes: int
) -> Any:
    """A tree such as `like`. No call of `reader` makes a guest hold more than `chunk_bytes`."""
    leaves = named_leaves(like)
    entries = [_matching(manifest, name, leaf) for name, leaf in leaves.items()]
    loader = _Loader(cluster, reader, chunk_bytes)
    # All are started before any is waited for, so that no device waits for the controller.
    started = list(map(loader.start, leaves, entries, leaves.values()))
    loaded = [_as(leaf, finish()) for leaf, finish in zip(leaves.values(), started, strict=True)]
    return jax.tree.unflatten(jax.tree.structure(like), loaded)


class _Loader:
    def __init__(self, cluster: alongside.Cluster, reader: Any, chunk_bytes: int) -> None:
        self._cluster, self._reader, self._chunk_bytes = cluster, reader, chunk_bytes

    def start(self, name: str, entry: Entry, like: Any) -> Callable[[], alongside.Array]:
        sharding = self._sharding(like)
        try:
            indices = sharding.devices_indices_map(entry.shape)
        except alongside.InvalidArgumentError as error:
            raise CheckpointError(f"{name!r}: {error}") from None
        shards = {device: Block.of(index, entry.shape) for device, index in indices.items()}
        weak_type = getattr(like, "weak_type", False)
        spec = alongside.ShapeDtypeStruct(entry.shape, entry.dtype, sharding, weak_type)
        most = self._chunk_bytes // spec.dtype.itemsize
        if all(it.size <= most for it in shards.values()):
            read = self._reader.read.specialize(devices=list(shards), out_specs_fn=lambda: spec)
            blocks = list(shards.values())
            pieces = [_overlapping(entry, it) for it in blocks]
            call = read.submit(
                entry.dtype, alongside.per_device(blocks), alongside.per_device(pieces)
            )
            return call.result  # type: ignore[no-any-return]
        return lambda: self._in_chunks(entry, spec, shards, most)

    def _in_chunks(
        self, entry: Entry, spec: alongside.ShapeDtypeStruct, shards: dict[Any, Block], most: int
    ) -> alongside.Array:
        """A result counts as its guest's memory, so a large shard is put together out here."""
        readers = {shard: self._reader.on(device).read for device, shard in shards.items()}
        chunks = [
            (shard, first, read.submit(entry.dtype, block, _overlapping(entry, block)))
            for shard, read in readers.items()
            for first, block in shard.split(most)
        ]
        flat: dict[Block, NDArray[Any]] = {it: np.empty(it.size, spec.dtype) for it in readers}
        while chunks:
            shard, first, call = chunks.pop(0)
            chunk = np.asarray(call.result())
            flat[shard][first : first + chunk.size] = chunk.reshape(-1)
        buffers = [flat[it].reshape(it.shape) for it in shards.values()]
        return self._cluster.put_shards(spec.shape, spec.sharding, buffers)

    def _sharding(self, like: Any) -> alongside.Sharding:
        match sharding := getattr(like, "sharding", None):
            case None:
                return alongside.SingleDeviceSharding(self._cluster.devices[0])
            case alongside.Sharding():
                return sharding
            case jax.sharding.NamedSharding():
                return alongside.NamedSharding(sharding.mesh, sharding.spec, sharding.memory_kind)
            case jax.sharding.Sharding() if len(sharding.device_set) == 1:
                (device,) = sharding.device_set
                return alongside.SingleDeviceSharding(device, sharding.memory_kind)
            case list():
                return alongside.SplitSharding(sharding)
        return alongside.SingleDeviceSharding(sharding)


def _overlapping(entry: Entry, block: Block) -> list[Any]:
    return [it for it in entry.pieces if it.block.overlaps(block)]


def _matching(manifest: Manifest, name: str, like: Any) -> Entry:
    if name not in manifest.arrays:
        nearest = difflib.get_close_matches(name, manifest.arrays, n=1, cutoff=0)
        raise CheckpointError(
            f"it has no array {name!r}" + "".join(f"; the nearest is {it!r}" for it in nearest)
        )
    entry, prng = manifest.arrays[name], prng_of(like)
    if prng:
        like = jax.eval_shape(jax.random.key_data, like)
    elif not hasattr(like, "dtype"):
        # A Python number has no width: a step that starts as 0 is an int32 once it has met `jit`.
        fits = entry.dtype in _DTYPES_OF.get(type(like), ())
        like = np.zeros((), entry.dtype) if fits else np.asarray(like)
    saved = f"{entry.prng or entry.dtype}{list(entry.shape)}"
    wanted = f"{prng or np.dtype(like.dtype).name}{list(like.shape)}"
    if saved != wanted:
        raise CheckpointError(f"{name!r} was saved as {saved}, but is asked for as {wanted}")
    return entry


def _as(like: Any, array: alongside.Array) -> Any:
    """The array as the kind of value that `like` is, or describes."""
    if isinstance(like, alongside.Array | alongside.ShapeDtypeStruct):
        return array
    if isinstance(like, jax.Array | jax.ShapeDtypeStruct):
        return _to_jax(like, array)
    value = np.array(array)
    if isinstance(like, np.ndarray | np.generic):
        return value if isinstance(like, np.ndarray) else value[()]
    return value.item()


def _to_jax(like: Any, array: alongside.Array) -> Any:
    if like.committed if isinstance(like, jax.Array) else like.sharding is not None:
        made = array.to_jax()
    else:  # A leaf that was never placed must stay free to join the others wherever they are.
        value = np.asarray(array.to_jax())
        made = jax.numpy.asarray(value.item() if array.weak_type and not array.ndim else value)
    return jax.random.wrap_key_data(made, dtype=like.dtype) if prng_of(like) else made
