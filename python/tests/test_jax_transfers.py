"""An array that follows an earlier one's plan, to or from JAX, is as if it had been the first."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

VALUES = np.arange(64, dtype=np.float32).reshape(8, 8)


def shardings():
    shuffled = np.array(jax.devices())[[5, 2, 7, 0, 3, 6, 1, 4]].reshape(4, 2)
    yield jax.sharding.make_single_device_sharding(jax.devices()[3])
    for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
        for devices in (shuffled, shuffled[::-1]):
            mesh = jax.sharding.Mesh(devices, ("x", "y"), (kind, kind))
            for spec in (jax.P(), jax.P("x"), jax.P(None, "y"), jax.P("y", "x")):
                yield jax.NamedSharding(mesh, spec)
    yield jax.NamedSharding(mesh, jax.P("x"), memory_kind="pinned_host")


def by_device(array):
    return {shard.device: np.asarray(shard.data).tolist() for shard in array.addressable_shards}


def test_each_of_many_trips_gives_the_same_type_and_shards(beside):
    copy = beside.load("example:copy").copy
    for offset in range(3):
        for sharding in shardings():
            given = jax.device_put(VALUES + offset, sharding)
            back = copy(given).to_jax()
            assert back.sharding.is_equivalent_to(sharding, 2)
            assert (jax.typeof(back), back.committed) == (jax.typeof(given), True)
            assert by_device(back) == by_device(given)


def test_shards_that_were_given_in_another_order_reach_their_own_devices(beside):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    given = jax.device_put(VALUES, sharding)
    shards = [shard.data for shard in given.addressable_shards][::-1]
    for array in (given, jax.make_array_from_single_device_arrays((8, 8), sharding, shards)):
        assert np.array_equal(beside.put(array), VALUES)


def test_weak_types_and_keys_are_told_from_the_plain_arrays_that_they_resemble(beside):
    key = jax.random.key(7)
    for given in 2 * [jnp.asarray(1.0), jnp.float32(2), key, jax.random.key_data(key)]:
        back = beside.put(given).to_jax()
        assert jax.typeof(back) == jax.typeof(given)
        assert (back == given).all()


def test_each_transfer_follows_the_setting_of_x64_at_its_own_time(beside):
    array = beside.put(np.array([1, 2], np.int64), beside.devices[0])
    for x64 in (True, True, False, False, True):
        with jax.enable_x64(x64):
            assert array.to_jax().dtype == (np.int64 if x64 else np.int32)
    with pytest.raises(Exception, match="changes its values"):
        beside.put(np.array([1, 2**40], np.int64), beside.devices[0]).to_jax()


def test_a_transfer_guard_takes_every_transfer_for_an_explicit_one(beside):
    array = beside.put(VALUES, beside.devices[0])
    array.to_jax()
    with jax.transfer_guard("disallow"):
        back = array.to_jax()
    assert np.array_equal(back, VALUES)


def test_an_array_becomes_a_constant_under_jit_the_first_time_too(beside):
    array = beside.put(jnp.arange(11.0))
    for _ in range(2):
        assert np.array_equal(jax.jit(lambda: array.to_jax() + 1)(), np.arange(1.0, 12.0))
