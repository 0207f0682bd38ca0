import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType

import alongside


@pytest.fixture
def copy(beside):
    return beside.load("example:copy").copy


def jax_mesh(kind=AxisType.Auto):
    devices = np.array(jax.devices())[[5, 2, 7, 0, 1, 3, 4, 6]].reshape(4, 2)
    return jax.sharding.Mesh(devices, ("x", "y"), (kind, kind))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("spec", [jax.P("x", "y"), jax.P(None, ("y", "x")), jax.P("y"), jax.P()])
def test_an_array_comes_back_on_the_same_devices_and_mesh(copy, spec, kind):
    sharding = jax.NamedSharding(jax_mesh(kind), spec)
    x = jax.device_put(jnp.arange(64, dtype=jnp.bfloat16).reshape(8, 8), sharding)
    copied = copy(x)
    back = copied.to_jax()
    assert (back.sharding, back.dtype) == (sharding, x.dtype)
    assert np.array_equal(back, x)
    theirs = {it.device.id: (it.replica_id, it.data.tolist()) for it in x.addressable_shards}
    assert {it.device.id: (it.replica_id, it.data.tolist()) for it in copied.shards} == theirs


def test_nothing_is_gathered_on_the_way_there_or_back(beside, copy, monkeypatch):
    x = jax.device_put(jnp.zeros((1024, 256)), jax.NamedSharding(jax_mesh(), jax.P("x")))
    monkeypatch.setattr(alongside.Array, "__array__", None)
    copy(x).to_jax()
    assert x._npy_value is None
    traffic = beside.traffic()
    assert (traffic.array_bytes_sent, traffic.array_bytes_received) == (x.nbytes, x.nbytes)


def test_jaxs_devices_serve_wherever_ours_do_even_when_their_ids_differ(guest):
    theirs = jax.devices()[7:3:-1]
    with alongside.Cluster.beside(theirs) as cluster:
        probe = cluster.load(guest("probe"))
        obj = probe.Probe("x")
        assert [it.id for it in obj.on(theirs[1:]).facts()] == [1, 2, 3]
        assert obj.facts.specialize(devices=theirs[2])().id == 2
        grid = np.array(theirs).reshape(2, 2)
        mesh = jax.sharding.Mesh(grid, ("x", "y"))
        assert probe.describe_mesh.on(theirs[0])(mesh).devices == [0, 1, 2, 3]
        for sharding in (
            jax.NamedSharding(mesh, jax.P("y")),
            alongside.NamedSharding(mesh, jax.P("y")),
            alongside.NamedSharding(alongside.Mesh(grid, ("x", "y")), alongside.P("y")),
        ):
            back = cluster.put(np.arange(4, dtype="i4"), sharding).to_jax()
            assert back.sharding == jax.NamedSharding(mesh, jax.P("y"))
        assert cluster.put([1], theirs[3]).to_jax().devices() == {theirs[3]}
        with pytest.raises(alongside.InvalidArgumentError, match="no device of the cluster"):
            obj.on(jax.devices()[0])


def test_a_placed_array_must_cover_the_call_and_an_unplaced_one_goes_whole(beside, guest):
    total = beside.load(guest("probe")).total
    assert np.asarray(total.on(beside.devices[:2])(jnp.ones(3))).tolist() == [3, 3]
    assert total(jnp.ones(3)).sharding.devices == [beside.devices[0]]
    with pytest.raises(alongside.InvalidArgumentError, match=r"is on devices \[3\]"):
        total.on(beside.devices[:2])(jax.device_put(jnp.ones(3), jax.devices()[3]))


def test_on_any_other_cluster_a_jax_array_is_a_plain_value(cluster):
    x = jax.device_put(jnp.arange(8.0), jax.NamedSharding(jax_mesh(), jax.P("x")))
    assert np.array_equal(cluster.load("example:copy").copy.on(cluster.devices)(x).to_jax(), x)
    assert cluster.load("example:counter").Counter(jnp.int32(2)).on(cluster.devices[0]).add(1) == 3


def test_put_reshards_a_jax_array_or_leaves_it_where_it_is(beside):
    x = jax.device_put(jnp.arange(8), jax.NamedSharding(jax_mesh(), jax.P("x")))
    assert beside.put(x).to_jax().sharding == beside.put(x, x.sharding).to_jax().sharding
    assert [it.data.tolist() for it in beside.put(x, beside.devices[:2]).shards][1] == [4, 5, 6, 7]


def test_uneven_shards_are_refused_unless_a_sharding_is_given(beside):
    array = beside.put(np.arange(5, dtype="i4"), beside.devices[:2])
    with pytest.raises(alongside.InvalidArgumentError, match=r"\[3, 2\] rows"):
        array.to_jax()
    assert array.to_jax(jax.devices()[6]).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(alongside.InvalidArgumentError, match="does not fit"):
        array.to_jax(jax.NamedSharding(jax_mesh(), jax.P("x")))


@pytest.mark.parametrize("lossy", [[2**40], [0.1], [1e300], np.array([2**32], "u8"), [0.1j]])
def test_narrowing_is_refused_where_it_would_change_a_value(beside, lossy):
    array = beside.put(np.array(lossy), beside.devices[0])
    with pytest.raises(alongside.InvalidArgumentError, match="jax_enable_x64"):
        array.to_jax()
    with jax.enable_x64(True):
        assert array.to_jax().tolist() == list(lossy)


def test_narrowing_that_loses_nothing_is_done(beside):
    back = beside.put(np.array([0.5, np.nan, -np.inf]), beside.devices[0]).to_jax()
    np.testing.assert_array_equal(back, np.array([0.5, np.nan, -np.inf], "f4"), strict=True)


def test_a_weak_type_survives(beside, copy):
    sharded = jax.device_put(jnp.full((8,), 2.0), jax.NamedSharding(jax_mesh(), jax.P("x")))
    for weak in (jnp.asarray(2.0), jnp.asarray(2), sharded):
        back = copy(weak).to_jax()
        assert (weak.weak_type, back.weak_type, back.sharding) == (True, True, weak.sharding)
    assert not copy(jnp.float32(2)).to_jax().weak_type
    assert beside.put(2.0, beside.devices[0]).to_jax().weak_type


def test_random_keys_arrive_as_their_integers(copy):
    keys = jax.random.split(jax.random.key(7), 8)
    keys = jax.device_put(keys, jax.NamedSharding(jax_mesh(), jax.P(("x", "y"))))
    back = copy.specialize(in_specs=[keys])(keys).to_jax()
    assert (jax.random.wrap_key_data(back) == keys).all()
    assert np.array_equal(copy(jax.random.PRNGKey(7)), jax.random.PRNGKey(7))


def test_jaxs_specs_say_what_a_result_is(beside, guest):
    sharding = jax.NamedSharding(jax_mesh(), jax.P("x", "y"))
    spec = jax.ShapeDtypeStruct((4, 6), jnp.float32, sharding=sharding)
    fill = beside.load(guest("probe")).fill.specialize(
        out_specs_fn=lambda: spec, devices=jax_mesh()
    )
    assert fill([1, 3], 7).to_jax().sharding == sharding


def test_a_traced_or_deleted_array_says_what_to_do(copy):
    with pytest.raises(alongside.InvalidArgumentError, match=r"obj\.xla\(\)"):
        jax.jit(copy)(jnp.ones(2))
    x = jnp.ones(2)
    x.delete()
    with pytest.raises(alongside.InvalidArgumentError, match="deleted"):
        copy(x)
