import json
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest

import alongside
from alongside import Mesh, NamedSharding, P, ShapeDtypeStruct

DTYPES = [*"?bhiqBHIQefdFD", ml_dtypes.bfloat16]


@pytest.fixture
def copy(cluster):
    return cluster.load("example:copy").copy


@pytest.fixture
def mesh(cluster):
    return Mesh(np.array(cluster.devices).reshape(2, 2), ("x", "y"))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __dlpack__(self): ...


def test_the_main_job_matches_numpy(cluster, root):
    wine = np.load(root / "examples/data/wine.npy")
    moments = cluster.load("example:moments").Moments().on(cluster.devices)
    moments.update(cluster.put(wine, cluster.devices))
    parts = np.array_split(wine, 4)
    np.testing.assert_allclose(moments.mean(), [it.mean(0) for it in parts], rtol=1e-12)
    np.testing.assert_allclose(moments.variance(), [it.var(0) for it in parts], rtol=1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_whatever_its_strides(cluster, copy, mesh, dtype):
    values = (np.arange(96).reshape(8, 12) % 7).astype(dtype)
    for given in (
        values,
        values.T,
        values[::-2, ::3],
        values[:0],
        np.broadcast_to(values[0], (2, 12)),
    ):
        back = np.asarray(copy(cluster.put(given, NamedSharding(mesh, P("x", "y")))))
        assert (back.dtype, back.shape) == (given.dtype, given.shape)
        assert np.array_equal(back, given)
    assert np.asarray(copy.on(cluster.devices)(values[0, 1])) == values[0, 1]


@pytest.mark.parametrize("dtype", [">i2", ">u8", ">f4", ">c16"])
def test_another_byte_order_keeps_its_values(cluster, dtype):
    assert np.asarray(cluster.put(np.arange(5).astype(dtype), cluster.devices)).tolist() == [
        *range(5)
    ]


@pytest.mark.parametrize(
    "values",
    [
        np.array([["a", "bc"], ["", "\N{SNOWMAN}"]]),
        np.array([b"a", b"\xffb"]),
        np.array(["a\0", "b"], dtype=object),
        np.array([b"a\0", b""], dtype=object),
        ["a\0", "b"],
    ],
)
def test_strings_and_bytes_come_back_whole(cluster, copy, values):
    back = np.asarray(copy(cluster.put(values, cluster.devices)))
    assert back.tolist() == (values if isinstance(values, list) else values.tolist())


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.zeros(2, "datetime64[s]"), "cannot have the dtype datetime64"),
        (np.zeros(2, "i4,f4"), "cannot have the dtype"),
        (np.zeros(2, np.longdouble), "cannot have the dtype"),
        ([1, "a"], "elements are int, str"),
        ([[1], [1, 2]], "cannot be read as an array"),
        (np.ma.array([1, 2], mask=[0, 1]), "lose its mask"),
        ("rows.npy", "a `str`"),
    ],
)
def test_what_is_no_tensor_is_refused_with_its_parameter(cluster, copy, value, cause):
    with pytest.raises(
        alongside.InvalidArgumentError, match=f"copy: `x`: expected tensor.*{cause}"
    ):
        copy.on(cluster.devices)(value)


def test_dlpack_works_both_ways(cluster):
    values = np.arange(12.0).reshape(3, 4).T
    array = cluster.put(OnlyDlpack(values), cluster.devices)
    assert np.array_equal(np.from_dlpack(array), values)


def test_reading_one_shard_makes_no_copy_and_the_value_is_read_only(cluster):
    source = np.arange(1000.0)
    array = cluster.put(source, cluster.devices[0])
    source[:] = 0
    first = np.asarray(array)
    assert np.shares_memory(first, np.asarray(array))
    assert np.shares_memory(first, np.asarray(cluster.put(array, cluster.devices[0])))
    with pytest.raises(ValueError, match="WRITEABLE"):
        first.flags.writeable = True
    assert np.array(array).flags.writeable
    array.delete()
    assert first[999] == 999
    assert (array.is_deleted(), array.shape) == (True, (1000,))
    with pytest.raises(alongside.DeletedError):
        np.asarray(array)


def test_an_array_knows_its_shards_and_frees_them_with_its_last_reference(cluster, mesh):
    values = np.arange(8).reshape(4, 2)
    sharding = NamedSharding(mesh, P("x", None))
    array = cluster.put(values, sharding)
    assert (array.shape, array.dtype, array.size, array.ndim) == ((4, 2), values.dtype, 8, 2)
    assert (array.sharding, array.weak_type) == (sharding, False)
    assert [(it.device.id, it.replica_id) for it in array.shards] == [
        (0, 0),
        (1, 1),
        (2, 0),
        (3, 1),
    ]
    assert all(np.array_equal(it.data, values[it.index]) for it in array.shards)
    assert "0,1" in str(array).replace(" ", "")
    alive = weakref.ref(array)
    del array
    assert (alive(), cluster.usage().shards) == (None, 0)


def test_shardings_agree_with_jaxs_recorded_answers(root):
    lines = (root / "arrays/tests/data/jax-shardings.jsonl").read_text().splitlines()
    with alongside.Cluster.local(8) as cluster:
        for case in map(json.loads, lines):

            def put(case=case):
                devices = np.array(cluster.devices)[case["device_ids"]].reshape(case["mesh_shape"])
                sharding = NamedSharding(Mesh(devices, case["axis_names"]), P(*case["spec"]))
                return cluster.put(np.zeros(case["shape"]), sharding)

            if "error" in case:
                with pytest.raises(alongside.InvalidArgumentError):
                    put()
                continue
            shards = [
                {
                    "device": it.device.id,
                    "slices": [[part.start, part.stop] for part in it.index],
                    "replica": it.replica_id,
                }
                for it in put().shards
            ]
            assert shards == case["shards"]


def test_an_array_can_be_made_from_one_buffer_for_each_device(cluster):
    array = cluster.put_shards((3,), cluster.devices[:2], [np.array([1, 2]), np.array([3])])
    assert np.asarray(array).tolist() == [1, 2, 3]
    with pytest.raises(alongside.InvalidArgumentError, match=r"device 1.*int64\[1\]"):
        cluster.put_shards((3,), cluster.devices[:2], [np.array([1, 2]), np.array([3, 4])])


def test_meshes_shardings_and_specs_pickle_and_reach_guests(cluster, probe, mesh):
    typed = Mesh(mesh.devices, ("x", "y"), ("explicit", "auto"))
    sharding = NamedSharding(typed, P(("y", "x")), memory_kind="pinned_host")
    uneven = probe.fill.on(cluster.devices[:2])(alongside.per_device([[1], [3]]), 0).sharding
    for value in (cluster.devices, typed, sharding, uneven, ShapeDtypeStruct((4,), "f4", sharding)):
        assert pickle.loads(pickle.dumps(value)) == value
    assert typed != mesh
    assert probe.describe_mesh.on(cluster.devices[2])(typed).coordinates == [1, 0]
    seen = probe.describe_sharding.on(cluster.devices)(sharding, (8,))
    assert [it.shard_number for it in seen] == [0, 2, 1, 3]
    assert probe.sharding_of(cluster.put(np.zeros(4), sharding)) == [sharding] * 4


def test_tensors_may_lie_anywhere_in_arguments_and_results(cluster, probe):
    array = cluster.put(np.arange(4.0), cluster.devices[:2])
    batch = {"name": "b", "parts": [array, np.ones(3), alongside.per_device([10, [20, 30]])]}
    assert probe.sum_all(batch) == [1 + 3 + 10, 5 + 3 + 50]
    summary = probe.summarize(array)
    assert (summary.rows, np.asarray(summary.copy).tolist()) == ([2, 2], [0, 1, 2, 3])


def test_specs_are_checked_and_an_out_specs_fn_may_raise(cluster, probe):
    x = cluster.put(np.zeros((4, 2), "f4"), cluster.devices)
    wanting = probe.scale.specialize(in_specs={"x": ShapeDtypeStruct((4, 3), "f4")})
    with pytest.raises(alongside.InvalidArgumentError, match=r"expects float32\[4, 3\]"):
        wanting(x, 2)
    with pytest.raises(alongside.InvalidArgumentError, match="already been specialized"):
        wanting.specialize(in_specs=[x])
    with pytest.raises(alongside.InvalidResultError):
        probe.row_sums.specialize(out_specs_fn=lambda x: x)(x)
    with pytest.raises(ZeroDivisionError):
        probe.scale.specialize(out_specs_fn=lambda x: 1 / 0)(x, 2)
    assert probe.scale.specialize(in_specs=(x, None), out_specs_fn=lambda x: x)(x, 2).shape == (
        4,
        2,
    )
