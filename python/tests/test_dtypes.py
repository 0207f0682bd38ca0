"""The float8 and 4-bit dtypes, and values on their way to JAX and by DLPack."""

import ctypes

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import alongside

FLOAT8 = [
    f"float8_{kind}"
    for kind in ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
]
NARROW = [*FLOAT8, "float4_e2m1fn", "int4", "uint4"]


def every_value(name):
    return np.arange(256 if name in FLOAT8 else 16, dtype=np.uint8).view(getattr(ml_dtypes, name))


def same(got, wanted):
    got = np.asarray(got)
    return (got.dtype, got.shape, got.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


@pytest.fixture
def trees(cluster, guest):
    return cluster.load(guest("trees")).Trees().on(cluster.devices[0])


def test_every_value_passes_through_a_guest_unchanged(cluster, start_host):
    with alongside.Cluster.connect([start_host("--devices", 2).address]) as remote:
        for each in (cluster, remote):
            copy = each.load("example:copy").copy
            for values in map(every_value, NARROW):
                assert same(copy(each.put(values, each.devices)), values)


def test_a_rust_guest_reads_every_value_as_ml_dtypes_does(trees):
    for name in NARROW:
        dtype, got = trees.values(every_value(name))
        wanted = every_value(name).astype(np.float64)
        assert dtype == name
        np.testing.assert_array_equal(got, wanted, err_msg=name)
        assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


def test_a_guest_makes_a_float8_tensor(trees):
    assert same(trees.quantized(bytes(range(256))), every_value("float8_e4m3fn"))


def test_the_high_bits_of_a_4_bit_integer_are_ignored(trees):
    values = np.array([-1, -8, 7], np.int8).view(ml_dtypes.int4)
    assert trees.values(values)[1] == [-1, -8, 7]


def test_a_guest_of_version_1_0_0_is_refused_one_before_it_runs(cluster, root):
    old = cluster.load(root / "tests/release/guests/moments.wasm").Moments().on(cluster.devices)
    rows = np.ones((4, 2), ml_dtypes.float8_e5m2)
    for given in (rows, cluster.put(rows, cluster.devices), alongside.per_device([rows] * 4)):
        with pytest.raises(alongside.InvalidArgumentError, match=r"`rows`: .* of float8_e5m2"):
            old.update(given)
    assert cluster.instances() == []
    old.update(rows.astype(np.float32))
    assert old.count() == [4] * 4


def test_they_come_from_jax_and_go_back_eagerly_and_under_jit(beside, guest):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    mirror = beside.load(guest("mirror")).Mirror().on(beside.devices)
    fns = mirror.xla(tensor=lambda x: x)
    for values in map(every_value, NARROW):
        x = jax.device_put(values, sharding)
        for back in (mirror.tensor(x).to_jax(), jax.jit(fns.tensor)(fns.handle, x)[1]):
            assert same(back, values)
            assert back.sharding.is_equivalent_to(sharding, 1)


def test_a_jitted_call_gives_the_guest_one_element_in_each_byte(trees):
    fns = trees.xla(sums={"x": None})
    for name, values in [("int4", [-8, 7, -1]), ("float4_e2m1fn", [-6, 0.5, 3])]:
        x = jnp.array(values, getattr(ml_dtypes, name))
        assert jax.jit(fns.sums)(fns.handle, {"x": x})[1] == {"x": sum(values)}


def test_strings_go_back_to_jax_as_they_came(beside):
    words = np.array([f"größe {nth}" * nth for nth in range(8)], np.dtypes.StringDType())
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    for where in (jax.devices()[1], jax.NamedSharding(mesh, jax.P("x"))):
        x = jax.device_put(words, where)
        copied = beside.load("example:copy").copy(x)
        assert (copied.to_jax().dtype, copied.to_jax().sharding) == (x.dtype, x.sharding)
        for back in (copied.to_jax(), copied.to_jax(jax.devices()[0])):
            assert np.asarray(back).tolist() == words.tolist()


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_keys_that_were_put_or_specified_go_back_to_jax_as_keys(beside, generator):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    keys = jax.device_put(jax.random.split(jax.random.key(7, impl=generator), 8), sharding)
    copy = beside.load("example:copy").copy
    as_given = copy.specialize(out_specs_fn=lambda spec: spec)
    for array in (
        beside.put(keys),
        beside.put(beside.put(keys), beside.devices[0]),
        beside.put(keys, beside.devices[:2]),
        copy.specialize(out_specs_fn=lambda _: keys)(keys),
        as_given(as_given(keys)),
    ):
        back = array.to_jax(sharding)
        assert (back.dtype, back.shape) == (keys.dtype, keys.shape)
        assert (back == keys).all()
    assert as_given(keys).to_jax().sharding.is_equivalent_to(sharding, 1)
    assert as_given(jax.random.key_data(keys)).to_jax().dtype == np.uint32


def test_blocking_until_ready_waits_for_the_call_and_fetches_nothing(cluster):
    copy = cluster.load("example:copy").copy
    x = cluster.put(np.ones((4, 1 << 14)), cluster.devices)
    future = copy.specialize(out_specs_fn=lambda spec: spec).submit(x)
    (promised,) = future.arrays()
    assert jax.block_until_ready({"y": promised})["y"] is promised
    assert promised.block_until_ready() is promised
    assert cluster.traffic().array_bytes_received == 0

    wrong = copy.specialize(out_specs_fn=lambda _: alongside.ShapeDtypeStruct((4,), np.int8))
    with pytest.raises(alongside.InvalidResultError):
        wrong.submit(x).arrays()[0].block_until_ready()
    x.delete()
    with pytest.raises(alongside.DeletedError):
        x.block_until_ready()


def test_a_dlpack_consumer_that_writes_does_not_change_the_array(cluster):
    values = np.arange(6.0)
    array = cluster.put(values, cluster.devices[0])
    taken = np.from_dlpack(array)
    ctypes.memset(taken.ctypes.data, 0, taken.nbytes)
    assert not taken.any()
    assert same(array, values)
    assert same(cluster.load("example:copy").copy(array), values)
    with pytest.raises(BufferError, match="gets a copy"):
        np.from_dlpack(array, copy=False)


@pytest.mark.parametrize("name", ["bfloat16", *FLOAT8])
def test_dlpack_carries_the_dtypes_that_numpy_cannot_export(cluster, name):
    values = np.array([[0.5, 1], [2, 4]], getattr(ml_dtypes, name))
    assert same(jax.dlpack.from_dlpack(cluster.put(values, cluster.devices[:2])), values)


def test_records_with_the_same_fields_keep_their_own_types(cluster, guest):
    component = cluster.load(guest("trees"))
    point, size = component.Point(1, 2), component.Size(3, 4)
    assert (type(point).__name__, type(size).__name__) == ("Point", "Size")
    everywhere = component.Trees().on(cluster.devices)
    alone = everywhere.on(cluster.devices[0])
    fns = alone.xla()
    for swapped in (
        alone.swap(point, size),
        everywhere.swap(point, size)[3],
        everywhere.swap.submit(point, size).per_device()[1],
        jax.jit(fns.swap)(fns.handle, point, size)[1],
    ):
        assert swapped == (size, point)
        assert [*map(type, swapped)] == [type(size), type(point)]
    shapes = alone.shapes(point, size)
    assert (type(shapes.corner), type(shapes.sizes[1])) == (type(point), type(size))
    with pytest.raises(alongside.GuestError) as raised:
        alone.shapes(point, component.Size(-1, 0))
    assert type(raised.value.value) is type(size)
