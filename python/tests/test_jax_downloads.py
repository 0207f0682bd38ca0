"""What reading JAX's arrays leaves behind. `scripts/check-gpu` runs these on a GPU."""

import gc
import weakref

import jax
import numpy as np
import pytest

from alongside._jax import arrays

VALUES = np.arange(840 * 3, dtype=np.float32).reshape(840, 3)


@pytest.fixture
def downloads(monkeypatch):
    """Has the CPU's arrays treated as a GPU's are, and lists the steps that reading them takes."""
    steps, aliases, downloading, copy = [], [], arrays.downloading, arrays.tensors.from_numpy

    def begin(array):
        alias = downloading(array)
        assert alias is not array
        assert addresses(alias) == addresses(array)
        steps.append("begin")
        aliases.append(weakref.ref(alias))
        return alias

    monkeypatch.setattr(arrays, "is_host_memory", lambda _: False)
    monkeypatch.setattr(arrays, "downloading", begin)
    monkeypatch.setattr(arrays.tensors, "from_numpy", lambda *x: steps.append("copy") or copy(*x))
    gc.disable()
    yield steps
    alive = [alias for alias in aliases if alias() is not None]
    gc.enable()
    assert not alive


def addresses(array):
    return [shard.data.unsafe_buffer_pointer() for shard in array.addressable_shards]


def sharded():
    mesh = jax.make_mesh((jax.device_count(),), ("x",))
    return jax.device_put(VALUES, jax.NamedSharding(mesh, jax.P("x"))) + 1


def is_cached(array):
    parts = [array, *(shard.data for shard in array.addressable_shards)]
    return any(part._npy_value is not None for part in parts)


def test_all_shards_start_their_transfers_before_any_is_awaited(beside, downloads):
    array = sharded()
    assert np.array_equal(beside.load("example:copy").copy(array), VALUES + 1)
    assert downloads == ["begin"] * jax.device_count() + ["copy"] * jax.device_count()
    assert not is_cached(array)


def test_a_gathered_argument_leaves_no_copy_on_the_array(cluster, downloads):
    array = sharded()
    assert np.array_equal(cluster.load("example:copy").copy.on(cluster.devices)(array), VALUES + 1)
    assert not is_cached(array)
    assert np.array_equal(array, VALUES + 1)
