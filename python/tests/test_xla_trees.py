"""Jitted calls with lists, dicts, dataclasses and defaults."""

import dataclasses
import enum
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct
from jax.sharding import PartitionSpec as P

import alongside

TREE = {"w": jnp.arange(16.0).reshape(8, 2), "b": jnp.arange(8.0), "v": jnp.ones((8, 2))}


@pytest.fixture
def trees(cluster, guest):
    yield cluster.load(guest("trees")).Trees().on(cluster.devices[0])
    jax._src.dispatch.runtime_tokens.clear()  # JAX would raise a failed call's error again.


def assert_same(got, wanted):
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    jax.tree.map(np.testing.assert_array_equal, got, wanted)


def times(factor, tree):
    return jax.tree.map(lambda x: x * factor, tree)


def refused(text):
    return pytest.raises(alongside.InvalidArgumentError, match=re.escape(text))


@pytest.mark.parametrize(
    "specs",
    [TREE, lambda tree: tree, lambda *specs: dict(zip(sorted(TREE), specs, strict=True))],
    ids=["fixed", "of the tree", "of each tensor"],
)
def test_a_dict_comes_back_by_its_keys_in_whatever_order_the_guest_gives_them(trees, specs):
    fns = trees.xla(scale=specs)
    assert_same(jax.jit(fns.scale)(fns.handle, TREE, 3.0)[1], times(3, TREE))


def test_an_option_can_be_given_none_or_left_out(trees):
    fns = trees.xla(scale=lambda tree: tree)
    scale = jax.jit(fns.scale)
    assert_same(scale(fns.handle, TREE)[1], times(2, TREE))
    assert_same(scale(fns.handle, tree=TREE, by=None)[1], times(2, TREE))
    assert_same(scale(fns.handle, by=5.0, tree=TREE)[1], times(5, TREE))
    assert scale(fns.handle, {})[1] == {}


def test_a_dict_can_be_the_carry_of_a_scan(trees):
    fns = trees.xla(scale=lambda tree: tree)
    (_, tree), _ = jax.lax.scan(lambda c, _: (fns.scale(*c), None), (fns.handle, TREE), length=3)
    assert_same(tree, times(8, TREE))


def test_a_list_of_records_takes_dataclasses_and_any_length(trees):
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Layer:
        weights: object
        step_count: object

    for length in (0, 1, 3):
        layers = [Layer(jnp.full((nth + 1,), 0.5), jnp.uint32(nth)) for nth in range(length)]
        for specs in (layers, lambda layers: layers):
            fns = trees.xla(layers=specs)
            got = jax.jit(fns.layers)(fns.handle, layers)[1]
            assert_same([Layer(*layer) for layer in got], layers)


@pytest.mark.parametrize("paired", [True, False])
def test_each_array_of_a_dict_keeps_its_own_sharding(cluster, beside, guest, paired):
    each = beside if paired else cluster
    mesh = jax.make_mesh((2, 2), ("x", "y"), devices=jax.devices()[:4])
    splits = {"w": P("x", "y"), "b": P(), "v": P("y")}
    tree = {
        name: jax.device_put(TREE[name], jax.NamedSharding(mesh, splits[name])) for name in TREE
    }
    obj = each.load(guest("trees")).Trees().on(each.devices[:4])
    fns = obj.xla(scale=lambda tree: tree, sums=TREE)
    got = jax.jit(fns.scale)(fns.handle, tree)[1]
    assert_same(got, times(2, TREE))
    if paired:
        assert all(
            got[name].sharding.is_equivalent_to(x.sharding, x.ndim) for name, x in tree.items()
        )
    sums = {
        name: np.array([shard.data.sum() for shard in x.addressable_shards])
        for name, x in tree.items()
    }
    assert_same(jax.jit(fns.sums)(fns.handle, tree)[1], sums)


def test_a_dict_can_differ_by_device_only_in_its_numbers(cluster, trees):
    fns = trees.on(cluster.devices[:2]).xla(sums={"x": None})
    own = alongside.per_device([{"x": jnp.ones(2)}, {"x": jnp.full(2, 4.0)}])
    assert_same(jax.jit(fns.sums)(fns.handle, own)[1], {"x": np.array([2, 8])})
    with refused("`tree`: in a jitted call, the values of a `per_device` can differ only in"):
        fns.sums(fns.handle, alongside.per_device([{"x": jnp.ones(2)}, {"y": jnp.ones(2)}]))


def test_strings_and_cases_are_fixed_when_a_call_is_traced(trees):
    fns = trees.xla()

    @jax.jit
    def both(handle, more):
        handle, kept = fns.apply(handle, "four", "keep")
        return kept, fns.apply(handle, "größe", alongside.Variant("add", more))[1]

    assert both(fns.handle, 0.5) == (
        trees.apply("four", "keep"),
        trees.apply("größe", ("add", 0.5)),
    )


def test_a_result_that_breaks_its_tree_of_specs_is_an_error(cluster, trees):
    def failure(obj, name, specs, *args):
        fns = obj.xla(**{name: specs})
        with pytest.raises(jax.errors.JaxRuntimeError) as raised:
            jax.block_until_ready(jax.jit(getattr(fns, name))(fns.handle, *args))
        return str(raised.value)

    x = jnp.ones(2)
    for specs in ({"a": x}, {"a": x, "c": x}, {"a": x, "b": x, "c": x}):
        assert 'has the keys ["b", "a"] where its spec says ["a"' in failure(
            trees, "scale", specs, {"a": x, "b": x}
        )
    assert "has float32[3] on device 0 where its spec says float32[2]" in failure(
        trees, "scale", {"a": x}, {"a": jnp.ones(3)}
    )
    assert "has a list of 0 where its spec says 1" in failure(trees, "layers", [x], [])
    assert "guest-error: trees.scale" in failure(trees, "scale", {"a": x}, {"a": jnp.arange(2)})
    mesh = jax.sharding.AbstractMesh((2,), ("x",))
    whole = ShapeDtypeStruct((2,), np.float32, sharding=jax.NamedSharding(mesh, P()))
    by = alongside.per_device([1.0, 2.0])
    assert "a replica on device 1 that differs" in failure(
        trees.on(cluster.devices[:2]), "scale", {"a": whole}, {"a": jnp.ones(4)}, by
    )


def test_specs_that_are_not_shaped_as_the_result_are_refused(trees):
    with refused("`result` is a `list<tuple<string, tensor>>`, which needs a dict of specs"):
        trees.xla(scale=[jnp.ones(2)])
    with refused("`result['a']` is a `tensor`, which needs a spec, but got None"):
        trees.xla(scale={"a": None})
    fns = trees.xla()
    with refused("in dicts and lists as the result has them"):
        fns.sums(fns.handle, TREE)


class Mode(enum.Enum):
    UP = 1
    DOWN = -1


@dataclasses.dataclass
class State:
    params: dict[str, alongside.Tensor]
    step: int


@dataclasses.dataclass
class Unregistered:
    low: float
    high: float


@alongside.colocated
class Stepper:
    def step(self, state: State, by: int = 1, mode: Mode = Mode.UP) -> State:
        return State(dict(reversed(state.params.items())), state.step + by * mode.value)

    def bounds(self, x: float, *, width: float = 2.0) -> Unregistered:
        return Unregistered(x - width, x + width)

    def metrics(self, x: float) -> dict[str, float]:
        return {"loss": x, "accuracy": 1 - x}

    def pair(self, x: int) -> tuple[int, ...]:
        return x, x + 1


def test_a_python_class_takes_and_gives_its_own_dataclasses_with_its_defaults(cluster):
    jax.tree_util.register_dataclass(State)
    state = State(TREE, jnp.int32(5))
    stepper = cluster.load(Stepper)()
    fns = stepper.on(cluster.devices[0]).xla(step=state, pair=np.zeros(2, np.int32))
    assert_same(jax.jit(fns.step)(fns.handle, state)[1], State(TREE, 6))
    down = jax.jit(fns.step, static_argnames="mode")(fns.handle, state, 3, mode=Mode.DOWN)[1]
    assert_same(down, State(TREE, 2))
    assert jax.jit(fns.bounds)(fns.handle, 1.0)[1] == (-1, 3)
    assert jax.jit(fns.bounds)(fns.handle, 1.0, width=0.5)[1].high == 1.5
    assert jax.jit(fns.pair)(fns.handle, 1)[1].tolist() == [1, 2]

    fns = stepper.on(cluster.devices[:2]).xla(metrics={"accuracy": None, "loss": None})
    got = jax.jit(fns.metrics)(fns.handle, alongside.per_device([0.25, 1.0]))[1]
    assert_same(got, {"loss": np.array([0.25, 1]), "accuracy": np.array([0.75, 0])})
    assert type(stepper)().on(cluster.devices[:2]).xla().bounds is fns.bounds
