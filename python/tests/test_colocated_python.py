"""`alongside.colocated_python`, beside JAX's own."""

import dataclasses
import gc

import jax
import numpy as np
import pytest
from jax.experimental import colocated_python as theirs

import alongside
from alongside import colocated_python as ours

CALLS = []


def devices(count, order=1):
    return ours.colocated_cpu_devices(jax.devices()[:count])[::order]


def put(values, count, *spec, order=1):
    shape = (count // 2, 2) if count > 2 else (count, 1)
    mesh = jax.sharding.Mesh(np.array(devices(count, order)).reshape(shape), ("x", "y"))
    return jax.device_put(np.asarray(values), jax.NamedSharding(mesh, jax.P(*spec)))


def assert_same(mine, expected):
    assert jax.tree.structure(mine) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(mine), jax.tree.leaves(expected), strict=True):
        assert isinstance(a, jax.Array)
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert a.sharding.is_equivalent_to(b.sharding, a.ndim)
        if jax.dtypes.issubdtype(a.dtype, jax.dtypes.prng_key):
            a, b = jax.random.key_data(a), jax.random.key_data(b)
        assert np.asarray(a).tolist() == np.asarray(b).tolist()


def compare(function, *args, **kwargs):
    mine, expected = (each.colocated_python(function)(*args, **kwargs) for each in (ours, theirs))
    assert_same(mine, expected)


def add_one(x):
    return x + 1


def test_the_devices_and_meshes_are_jaxs():
    mesh = put(0, 4).sharding.mesh
    assert ours.colocated_cpu_devices(mesh) == theirs.colocated_cpu_devices(mesh)


def test_one_function_takes_changing_shapes_and_shardings():
    function, grid = ours.colocated_python(add_one), np.arange(16, dtype="f4").reshape(4, 4)
    for x in [
        jax.device_put(np.int32(1), devices(2)[1]),
        put(np.int32(3), 4),
        put(grid, 2, "x"),
        put(grid, 4, None, "y"),
        put(grid, 4, "y", "x", order=-1),
        put(grid[:, :0], 1),
    ]:
        assert_same(function(x), theirs.colocated_python(add_one)(x))


def test_trees_go_in_and_come_out():
    def mix(tree, *, scale):
        return {"sum": (tree[0] + tree[1]["k"]) * scale, "kept": [tree[0], None]}

    x = put(np.arange(8, dtype="i4"), 4, "x")
    compare(mix, (x, {"k": x + 2}), scale=put(np.int32(3), 4))


def test_results_have_jaxs_types_and_shapes():
    compare(lambda x: (x * 0.5, x.sum(), x[:1]), put(np.arange(4, dtype="i4"), 1))
    compare(lambda x: (x.sum(), x[:1]), put(np.arange(4, dtype="i4"), 4))


def test_a_reduction_sees_one_shard():
    sums = ours.colocated_python(lambda x: x.sum())(put(np.arange(4, dtype="i4"), 2, "x"))
    assert sums.tolist() == [1, 5]


def test_arrays_in_other_device_orders_meet_on_each_device():
    a, b = put(np.int32([0, 2]), 2, "x"), put(np.int32([4, 8]), 2, "x", order=-1)
    with pytest.warns(UserWarning, match="split in different ways"):
        total = ours.colocated_python(lambda a, b: a + b)(a, b)
    assert_same(total, put(np.int32([8, 6]), 2, "x"))


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    step: jax.Array
    weights: jax.Array


def test_state_that_is_returned_beside_a_batch_keeps_its_sharding():
    state = State(put(np.int32(7), 4), put(np.ones(3, "f4"), 4))
    x = put(np.arange(8, dtype="f4"), 4, "x")
    compare(lambda x, state: (x + 1, State(state.step, state.weights * 2)), x, state)


def test_a_function_with_no_arguments_needs_its_devices_named():
    def zero():
        return np.int32(0)

    def jax_zero():
        return jax.device_put(np.int32(0), jax.devices()[1])

    for module, function in ((ours, zero), (theirs, jax_zero)):
        with pytest.raises(ValueError, match="No devices found"):
            module.colocated_python(function)()
    assert_same(
        ours.colocated_python(zero).specialize(devices=devices(2)[1:])(),
        theirs.colocated_python(jax_zero).specialize(devices=devices(2)[1:])(),
    )


def test_specs_follow_jaxs_conventions():
    def pair(x, *, y):
        return {"b": x > y["k"], "a": x}

    def specs(x, *, y):
        return {"a": x, "b": jax.ShapeDtypeStruct(x.shape, bool, sharding=y["k"].sharding)}

    x = put(np.arange(8, dtype="i4").reshape(2, 4), 4, None, "x")
    spec = jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding)
    made = []
    for module in (ours, theirs):
        function = module.colocated_python(pair).specialize(out_specs_fn=specs)
        function = function.specialize(in_specs=((spec,), {"y": {"k": spec}}))
        made.append(function(x, y={"k": x % 3}))
        with pytest.raises(ValueError, match="already specified"):
            function.specialize(out_specs_fn=specs)
    assert_same(*made)
    with pytest.raises(ValueError, match="`in_specs` expects"):
        ours.colocated_python(add_one).specialize(in_specs=((spec,), {}))(x * 1.0)


def note(x):
    CALLS.append(int(x))
    return x


def total(x):
    return x * 0 + int("".join(map(str, CALLS)))


def test_calls_run_in_sequence_and_share_the_scripts_globals():
    made = []
    for module in (ours, theirs):
        noting = module.colocated_python(note).specialize(out_specs_fn=lambda x: x)
        jax.block_until_ready([noting(put(np.int32(n), 1)) for n in (1, 2, 3)])
        made.append(module.colocated_python(total)(put(np.int32(0), 1)))
    assert made[0] == 123
    assert_same(*made)


def test_strings_bytes_and_keys_cross():
    device = devices(1)[0]
    words = jax.device_put(np.array(["a", "bc"], np.dtypes.StringDType()), device)
    compare(lambda x: x, words)
    assert ours.colocated_python(lambda x: np.char.upper(x))(words).tolist() == ["A", "BC"]
    compare(lambda x: x[::-1], jax.device_put(np.frombuffer(b"\0\xffab", "u1"), device))
    key = jax.device_put(jax.random.key(3), device)
    compare(lambda x: x, key)
    assert_same(ours.colocated_python(lambda x: x).specialize(out_specs_fn=lambda x: x)(key), key)


class Total:
    def __init__(self, start, step=1):
        self.total, self.step = start, step

    def add(self, x):
        self.total = self.total + x * self.step
        return self.total


def test_an_object_keeps_its_state_and_its_methods_can_be_specialized():
    x, made = put(np.arange(4, dtype="i4"), 2, "x"), []
    for module in (ours, theirs):
        total = module.colocated_python_class(Total)(5, step=2)
        made.append([total.add(x)])
        total.add = total.add.specialize(out_specs_fn=lambda x: x)
        made[-1].append(total.add(x))
        jax.block_until_ready(made)
    assert_same(*made)


def test_an_object_is_destroyed_on_each_device_when_it_is_dropped(caplog, eventually):
    @ours.colocated_python_class
    class Noisy:
        def touch(self, x):
            return x

        def __del__(self):
            print("destroyed")

    caplog.set_level("INFO", "alongside.guest")
    noisy, unused = Noisy(), Noisy()
    noisy.touch(put(np.int32(0), 2))
    del noisy, unused
    gc.collect()
    eventually(lambda: [record.text for record in caplog.records] == ["destroyed"] * 2)


@pytest.mark.parametrize(
    "function", [lambda x: jax.numpy.sin(x), lambda x: [s.data for s in x.addressable_shards]]
)
def test_a_body_that_needs_jax_is_shown_what_to_write(function):
    with pytest.raises(alongside.InvalidComponentError, match=r"jnp.sin\(x\) +-> +np.sin\(x\)"):
        ours.colocated_python(function)(put(np.int32(0), 1))
