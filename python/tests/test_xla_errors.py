"""What jitted calls refuse, and how they fail."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct

import alongside


@pytest.fixture(autouse=True)
def forget_failures():
    """JAX keeps each device's last program, and raises its error again at a barrier or at exit."""
    yield
    jax._src.dispatch.runtime_tokens.clear()


@pytest.fixture
def counter(cluster):
    return cluster.load("example:counter").Counter(5).on(cluster.devices[0])


@pytest.fixture
def mirror(cluster, guest):
    return cluster.load(guest("mirror")).Mirror().on(cluster.devices[0])


def failure(function, *args):
    # Where dispatch blocks, as on CUDA, JAX may raise the error from the call, as a `ValueError`.
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="ABORTED") as raised:
        jax.block_until_ready(jax.jit(function)(*args))
    return str(raised.value)


def refused(text):
    return pytest.raises(alongside.InvalidArgumentError, match=re.escape(text))


def test_a_trap_names_its_cause_and_other_objects_still_work(cluster, counter):
    fns = counter.xla()
    message = failure(fns.add, fns.handle, 2**31 - 1)
    assert "trap: counter.add on device 0" in message
    assert "the counter overflowed" in message
    assert "poisoned: " in failure(fns.add, fns.handle, 1)
    other = type(counter)(0).on(cluster.devices[0]).xla()
    assert jax.jit(fns.add)(other.handle, 1)[1] == 1


def test_a_guests_err_fails_the_program_and_its_ok_is_the_result(probe, cluster):
    fns = probe.Probe("check").on(cluster.devices[2]).xla()
    message = failure(fns.check, fns.handle, jnp.array([2]))
    assert "guest-error: probe.check on device 2" in message
    assert "device 2 refuses" in message
    assert jax.jit(fns.check)(fns.handle, jnp.array([1]))[1] == 2


def test_a_timeout_ends_a_jitted_call(probe, cluster):
    fns = probe.Probe.options(timeout=0.2)("slow").on(cluster.devices[0]).xla()
    assert "timeout: probe.spin" in failure(fns.spin, fns.handle, 10**9)


def test_a_closed_object_or_cluster_is_named(cluster, counter):
    fns = counter.xla()
    counter.close()
    assert "the object is closed" in failure(fns.add, fns.handle, 1)
    with pytest.raises(alongside.DeletedError):
        counter.xla()
    other = type(counter)(0).on(cluster.devices[0]).xla()
    assert "deleted: the object is closed" in failure(fns.add, fns.handle, 1)
    cluster.close()
    assert "the cluster is closed" in failure(fns.add, other.handle, 1)


def test_a_handle_of_another_class_or_placement_is_refused(cluster, counter, mirror):
    fns = counter.xla()
    message = failure(fns.add, mirror.xla().handle, 1)
    assert "belongs to the class `counter`, but the handle to `mirror`" in message
    message = failure(fns.add, counter.on(cluster.devices).xla().handle, 1)
    assert "a single one and a list of 4" in message
    assert "did not come from `xla()`" in failure(fns.add, fns.handle.at[2].set(9), 1)
    with refused("must be the handle"):
        fns.add(1, 1)
    assert counter.add(0) == 5


@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 2), "float32"), ((2, 3), "int32"), ((1,), "float32")]
)
def test_a_result_that_breaks_its_spec_is_an_error(mirror, shape, dtype):
    fns = mirror.xla(tensor=ShapeDtypeStruct(shape, dtype))
    message = failure(fns.tensor, fns.handle, jnp.ones((2, 3)))
    assert f"has float32[2, 3] where its spec says {dtype}{list(shape)}" in message
    assert jax.jit(fns.tensor)(fns.handle, jnp.ones(shape, dtype))[1].all()


def test_a_list_of_another_length_is_an_error(mirror):
    fns = mirror.xla(bytes=ShapeDtypeStruct((3,), np.uint8))
    assert "a list of 2 where its spec says 3" in failure(fns.bytes, fns.handle, jnp.array([1, 2]))


def test_no_number_is_narrowed_in_silence(mirror):
    fns = mirror.xla(tensor=lambda x: x)
    assert "4294967296, which uint32 cannot hold" in failure(fns.shifted, fns.handle, 1, 32)
    assert "which float32 cannot hold" in failure(fns.power, fns.handle, 10.0, 100)
    assert "`value`: expected u64" in failure(fns.shifted, fns.handle, -1, 0)
    with refused("`x`: its numbers do not fit int32"):
        fns.tensor(fns.handle, np.array([2**40]))
    with refused("a tensor of float64, which JAX would narrow"):
        mirror.xla(tensor=np.zeros(2)).tensor(fns.handle, jnp.zeros(2))


@pytest.mark.parametrize(
    ("args", "text"),
    [
        ((1.5,), "counter.add: `amount`: expected s32, but got"),
        ((True,), "expected s32"),
        (("one",), "expected s32, but got a `str`"),
        ((np.arange(2),), "of int64[2]"),
        ((), "missing a required argument: 'amount'"),
        ((alongside.per_device([1, 2]),), "`per_device` values"),
    ],
)
def test_a_wrong_argument_is_refused_while_tracing(counter, args, text):
    fns = counter.xla()
    with refused(text):
        jax.eval_shape(lambda: fns.add(fns.handle, *args))


def test_a_method_that_cannot_be_jitted_is_refused_only_when_it_is_used(probe, cluster):
    fns = probe.Probe("mixed").on(cluster.devices[0]).xla()
    with refused("probe.label: this cannot be jitted: the result holds `string`"):
        fns.label(fns.handle)
    with refused("xla(log=jax.ShapeDtypeStruct"):
        fns.log(fns.handle)
    assert "version" not in fns._fields
    assert fns.push(fns.handle, 1)[1] == 1


def test_wrong_specs_and_missing_devices_are_refused_at_once(counter, mirror):
    with refused("did you mean `tensor`?"):
        mirror.xla(tensr=np.zeros(2))
    with refused("mirror.batch: the result needs a spec for each of its tensors and lists: 2"):
        mirror.xla(batch=np.zeros(2))
    with refused("the spec of a list<u8> must be uint8[length]"):
        mirror.xla(bytes=np.zeros(2))
    with refused("obj.on(devices).xla()"):
        type(counter)(0).xla()


def test_vmap_and_grad_are_refused_with_advice(mirror):
    fns = mirror.xla()

    def square(x):
        return fns.product(fns.handle, x, x)[1]

    with refused("mirror.product: `vmap` cannot batch"):
        jax.vmap(square)(jnp.ones(3))
    with refused("mirror.product: a guest's method cannot be differentiated"):
        jax.jit(jax.grad(square))(1.0)


@pytest.mark.parametrize("imports", ["alongside, jax", "jax, alongside"])
def test_exit_does_not_wait_for_a_jitted_call_that_never_ends(python, imports, monkeypatch):
    # Otherwise a program on CUDA blocks the thread that calls it.
    monkeypatch.setenv("PJRT_GPU_ENABLE_ASYNC_DISPATCH", "1")
    process = python(f"""
        import {imports}, logging
        logging.basicConfig()
        cluster = alongside.Cluster.local(devices=1)
        fns = cluster.load(FIXTURES + "/probe.wasm").Probe("x").on(cluster.devices[0]).xla()

        @jax.jit
        def program(handle, x):
            # Enough work that JAX does not run it on the calling thread.
            return fns.sleep(handle, (x @ x).sum().astype("int32"))

        program(fns.handle, jax.numpy.ones((500, 500)))
        while not cluster.instances():
            pass
        print("dispatched")
    """)
    try:
        output, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    assert (process.returncode, output) == (0, "dispatched\n")


@pytest.mark.parametrize("value", [1e300, 1e-300, 1 + 1e300j])
def test_a_float_constant_never_becomes_zero_or_infinite(mirror, value):
    fns = mirror.xla(tensor=lambda x: x)
    with refused("`x`: its numbers do not fit"):
        fns.tensor(fns.handle, np.array([value]))


def test_an_eager_call_on_a_traced_number_points_to_xla(counter):
    with refused("got a traced array of int32[]; inside `jax.jit`, use the functions from"):
        jax.jit(lambda amount: counter.add(amount))(1)


def test_a_forked_child_is_told_why_it_cannot_jit_its_parents_object(python):
    process = python("""
        import alongside, os
        cluster = alongside.Cluster.local()
        counter = cluster.load("example:counter").Counter(0).on(cluster.devices)
        if os.fork() == 0:
            try:
                counter.xla()
            except alongside.HostLostError as error:
                print(error)
            os._exit(0)
        os.wait()
    """)
    assert "this process is a fork" in process.communicate(timeout=120)[0]


def test_a_jax_that_is_too_old_is_named(python):
    process = python("""
        import alongside, jax
        jax.__version_info__ = (0, 6, 2)
        cluster = alongside.Cluster.local()
        cluster.load("example:counter").Counter(0).on(cluster.devices).xla()
    """)
    assert "Alongside needs JAX 0.10 or later" in process.communicate(timeout=120)[1]


SCALARS = {"flag": True, "unsigned": (0,) * 4, "signed": (0,) * 4, "single": 0.0, "double": 0.0}


@pytest.mark.parametrize(
    "value",
    [
        {**SCALARS, "sinlge": 0.0},
        {**SCALARS, "Flag": False},
        {name: SCALARS[name] for name in ("flag", "signed", "single", "double")},
        {**SCALARS, "signed": (0, 0, 0)},
        {**SCALARS, "signed": 0},
        {**SCALARS, "single": object()},
        {**SCALARS, "flag": alongside.per_device([alongside.per_device([True])])},
        7,
    ],
)
def test_a_traced_call_is_refused_in_the_words_of_an_eager_one(mirror, value):
    with pytest.raises(alongside.InvalidArgumentError) as eager:
        mirror.scalars(value)
    fns = mirror.xla()
    with pytest.raises(alongside.InvalidArgumentError) as traced:
        jax.eval_shape(lambda: fns.scalars(fns.handle, value))
    assert str(traced.value) == str(eager.value)
