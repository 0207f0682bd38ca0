import contextlib
import gc

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import alongside
from alongside.gym import VectorEnv


def random_actions(envs, steps=30):
    envs.action_space.seed(0)
    return np.stack([envs.action_space.sample() for _ in range(steps)])


def assert_scans_as_it_steps(envs, step, handle, actions, place=jnp.asarray):
    envs.reset(seed=5)
    expected = [envs.step(it) for it in actions]
    envs.reset(seed=5)
    scanned = jax.jit(lambda *args: jax.lax.scan(step, *args))(handle, place(actions))[1]
    *arrays, info = jax.device_get(scanned)
    for nth, (*eager, eager_info) in enumerate(expected):
        for array, other in zip(arrays, eager, strict=True):
            np.testing.assert_array_equal(array[nth], other, strict=True)
        for name in ("env_id", "elapsed_step"):
            np.testing.assert_array_equal(info[name][nth], eager_info[name], strict=True)
        for env, final in enumerate(eager_info.get("final_obs", ())):
            assert info["_final_obs"][nth, env] == (final is not None)
            assert final is None or np.array_equal(info["final_obs"][nth, env], final)
    return scanned


@pytest.mark.parametrize(
    ("name", "count", "devices", "mode"),
    [
        ("cartpole", 4, 1, "NextStep"),
        ("cartpole", 5, 4, "SameStep"),
        ("pendulum", 4, 2, "NextStep"),
        ("grid", 3, 1, "SameStep"),
    ],
)
def test_steps_in_a_scan_are_the_eager_ones(guest, name, count, devices, mode):
    with VectorEnv(guest(name), count, devices, mode) as envs:
        handle, _, _, step = envs.xla()
        assert_scans_as_it_steps(envs, step, handle, random_actions(envs))


def test_remote_environments_step_in_a_scan(guest, start_host):
    with alongside.Cluster.connect(start_host("--devices", 2).address) as remote:
        envs = VectorEnv(guest("cartpole"), 3, remote.devices)
        handle, _, _, step = envs.xla()
        assert_scans_as_it_steps(envs, step, handle, random_actions(envs))


@pytest.mark.parametrize("count", [8, 6])
@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_beside_jax_each_devices_observations_stay_on_it(guest, axis_type, count):
    mesh = jax.make_mesh((4,), ("envs",), (axis_type,), devices=jax.devices()[:4])
    is_even = count % mesh.size == 0
    by_env = jax.NamedSharding(mesh, jax.P(None, "envs") if is_even else jax.P())
    with VectorEnv(guest("cartpole"), count, mesh, "SameStep") as envs, jax.set_mesh(mesh):
        handle, _, _, step = envs.xla()
        observations, *_ = assert_scans_as_it_steps(
            envs, step, handle, random_actions(envs), lambda it: jax.device_put(it, by_env)
        )
        assert not is_even or observations.sharding.is_equivalent_to(by_env, 3)


def test_send_and_recv_work_as_in_envpool(guest):
    with VectorEnv(guest("cartpole"), 3) as envs:
        handle, recv, send, _ = envs.xla()
        envs.async_reset(seed=1)

        def act(_, carry):
            handle, (observations, *_, info) = carry
            actions = (observations[:, 2] > 0).astype(int)
            return recv(send(handle, actions[::-1], info["env_id"][::-1]))

        _, (jitted, *_) = jax.jit(lambda it: jax.lax.fori_loop(0, 9, act, recv(it)))(handle)
        assert np.array_equal(jitted.block_until_ready(), envs.observe()[0])

        observations, _ = envs.reset(seed=1)
        for _ in range(9):
            observations, *_ = envs.step(observations[:, 2] > 0)
        assert np.array_equal(jitted, observations)


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "uint32", "bool", "constant"])
def test_jitted_actions_may_be_of_any_integer_dtype(guest, dtype):
    wide = jax.enable_x64() if dtype == "int64" else contextlib.nullcontext()
    with VectorEnv(guest("cartpole"), 2) as envs, wide:
        handle, _, _, step = envs.xla()
        if dtype == "constant":
            _, (observations, *_) = jax.jit(lambda it: step(it, np.array([1, 0])))(handle)
        else:
            _, (observations, *_) = jax.jit(step)(handle, jnp.array([1, 0], dtype))
        assert np.sign(observations[:, 1]).tolist() == [1, -1]


def test_the_jitted_functions_outlive_their_environments_last_name(guest):
    handle, _, _, step = VectorEnv(guest("cartpole"), 2).xla()
    gc.collect()
    _, (_, rewards, *_) = jax.jit(step)(handle, jnp.ones(2, int))
    assert rewards.tolist() == [1, 1]


@pytest.mark.parametrize("limit", [3, 500])
def test_with_autoreset_disabled_an_ended_episode_stands_still(guest, limit):
    with VectorEnv(guest("cartpole"), 2, 1, "Disabled", max_episode_steps=limit) as envs:
        handle, _, _, step = envs.xla()
        envs.reset(seed=0)
        _, (observations, rewards, terminated, truncated, info) = jax.lax.scan(
            step, handle, jnp.ones((20, 2), int)
        )
        assert (terminated[-2:] == (limit == 500)).all()
        assert (truncated[-2:] == (limit == 3)).all()
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step([0, 0])
        assert np.array_equal(observations[-1], observations[-2])
        assert np.array_equal(rewards.sum(0), info["elapsed_step"][-1])


def test_bad_jitted_actions_are_refused_and_no_environment_moves(python):
    # In a process of its own, as JAX reports a failed program again at exit.
    script = """
        import alongside, jax, jax.numpy as jnp, pytest

        envs = alongside.gym.VectorEnv(f"{FIXTURES}/cartpole.wasm", 3, devices=2)
        handle, _, _, step = envs.xla()
        before, zeros = envs.snapshot(), jnp.zeros(3, int)
        for arguments, error, cause in [
            ([jnp.zeros(3)], alongside.InvalidArgumentError, "must be integers"),
            ([zeros[:2]], alongside.InvalidArgumentError, "must have the shape"),
            ([zeros, zeros[:2]], alongside.InvalidArgumentError, "each of the 3"),
            ([jnp.array([0, 0, 2])], jax.errors.JaxRuntimeError, "environment 2 is 2"),
            ([zeros, jnp.array([0, 0, 2])], jax.errors.JaxRuntimeError, "of environment 1"),
        ]:
            with pytest.raises(error, match=cause):
                jax.block_until_ready(jax.jit(step)(handle, *arguments))
        print(envs.snapshot() == before)
    """
    output, errors = python(script).communicate()
    assert output == "True\n", errors
