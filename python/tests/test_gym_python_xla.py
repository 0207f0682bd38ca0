"""Gymnasium's own environments inside `jax.jit`, against `SyncVectorEnv`."""

import subprocess
import sys
import textwrap

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gym_kit import MODES, Counting, Harbour, sampled, synchronous
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode

import alongside
from alongside.gym import VectorEnv


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=3) as made:
        yield made


def assert_close(ours, theirs):
    def check(own, other):
        assert own.dtype == jax.dtypes.canonicalize_dtype(other.dtype)
        np.testing.assert_allclose(own, other, rtol=0, atol=1e-5)

    jax.tree.map(check, ours, theirs)


def assert_has_the_numbers_of(ours, theirs):
    """Where Gymnasium has a key, we have its values. Elsewhere our mask is false."""
    for key, value in ours.items():
        if key.endswith("failed"):
            continue
        if isinstance(value, dict):
            assert_has_the_numbers_of(value, theirs.get(key, {}))
        elif key.startswith("_"):
            assert np.array_equal(value, theirs.get(key, np.zeros_like(value)))
        elif key in theirs:
            # Gymnasium gives a key the dtype of the first environment's value.
            np.testing.assert_allclose(value.astype(theirs[key].dtype), theirs[key], atol=1e-5)


def assert_scans_as(envs, theirs, steps=25, info=None, place=jnp.asarray):
    """Gives the infos."""
    actions, functions = sampled(theirs, steps), envs.xla(info)
    is_manual = theirs.autoreset_mode is AutoresetMode.DISABLED

    def act(handle, action):
        handle, timestep = functions.step(handle, action)
        if not is_manual:
            return handle, (timestep, None)
        handle, started = functions.reset(handle, timestep[2] | timestep[3])
        return handle, (timestep, started)

    assert_close(
        jax.jit(lambda it: functions.reset(it, seed=7))(functions.handle)[1][0],
        theirs.reset(seed=7)[0],
    )
    stacked = jax.tree.map(lambda *parts: place(np.stack(parts)), *actions)
    scanned = jax.device_get(
        jax.jit(lambda *it: jax.lax.scan(act, *it))(functions.handle, stacked)[1]
    )
    for nth, action in enumerate(actions):
        (*ours, own_info), started = jax.tree.map(lambda it, nth=nth: it[nth], scanned)
        *expected, their_info = theirs.step(action)
        assert_close(ours, expected)
        finals = own_info.pop("final_obs", None)
        assert_has_the_numbers_of(own_info, their_info)
        for env in np.flatnonzero(their_info.get("_final_obs", [])):
            final = jax.tree.map(np.asarray, their_info["final_obs"][env])
            own = jax.tree.map(lambda it, env=env: it[env], finals)
            jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), own, final)
        if is_manual and (ended := expected[2] | expected[3]).any():
            observations, their_info = theirs.reset(options={"reset_mask": ended})
            assert_close(started[0], observations)
            assert_has_the_numbers_of(started[1], their_info)
    return scanned[0][4]


@pytest.mark.parametrize(
    ("name", "keys", "devices", "mode"),
    [
        ("Acrobot-v1", [], 1, MODES[0]),
        ("CartPole-v1", [], 3, MODES[1]),
        ("MountainCar-v0", [], 1, MODES[2]),
        ("MountainCarContinuous-v0", [], 3, MODES[0]),
        ("Pendulum-v1", [], 1, MODES[1]),
        ("Blackjack-v1", [], 3, MODES[2]),
        ("CliffWalking-v1", ["prob"], 1, MODES[1]),
        ("FrozenLake-v1", ["prob"], 3, MODES[0]),
        ("Taxi-v4", ["prob", "action_mask"], 1, MODES[2]),
    ],
)
def test_a_scan_has_the_episodes_of_syncvectorenv(cluster, name, keys, devices, mode):
    theirs = gymnasium.make_vec(name, 4, "sync", {"autoreset_mode": mode}, max_episode_steps=11)
    with VectorEnv(name, 4, cluster.devices[:devices], mode, max_episode_steps=11) as envs:
        assert set(keys) <= set(assert_scans_as(envs, theirs))


SPECS = {"fuel": int, "wind": jax.ShapeDtypeStruct((2,), np.float32), "log": {"depth": "float64"}}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("count", "devices"), [(3, 1), (4, 3)])
def test_nested_spaces_are_trees(cluster, count, devices, mode):
    with VectorEnv(Harbour, count, cluster.devices[:devices], mode) as envs:
        info = assert_scans_as(envs, synchronous(Harbour, count, mode), info=SPECS)
    assert 0 < info["log"]["_depth"].mean() < 1


@pytest.mark.parametrize("mode", MODES)
def test_environments_in_sandboxes_of_their_own_scan_alike(cluster, mode):
    with VectorEnv(Harbour, 3, cluster, mode, on_failure="truncate") as envs:
        info = assert_scans_as(envs, synchronous(Harbour, 3, mode), info=SPECS)
    assert not info["failed"].any()


def test_with_x64_nothing_is_narrowed(cluster):
    with VectorEnv(Harbour, 2, cluster) as envs, jax.enable_x64():
        info = assert_scans_as(envs, synchronous(Harbour, 2), steps=4, info=SPECS)
    assert info["fuel"].dtype == np.int64


@pytest.mark.parametrize("axis_type", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_beside_jax_each_devices_observations_stay_on_it(axis_type):
    mesh = jax.make_mesh((2,), ("envs",), (axis_type,), devices=jax.devices()[:2])
    by_env = jax.NamedSharding(mesh, jax.P("envs"))
    with VectorEnv(Counting, 4, mesh, "SameStep", seed=0) as envs, jax.set_mesh(mesh):
        handle, _, _, step = envs.xla()
        _, (observations, *_) = jax.jit(step)(handle, jax.device_put(np.zeros(4, int), by_env))
        assert observations.sharding.is_equivalent_to(by_env, 2)
        theirs = synchronous(Counting, 4)
        theirs.reset(seed=0)
        assert_close(jax.device_get(observations), theirs.step([0] * 4)[0])


def test_the_trial_step_leaves_no_trace_and_a_key_that_it_missed_is_named(cluster, caplog):
    def make():
        return wrappers.RecordEpisodeStatistics(Counting(length=3))

    with VectorEnv(make, 2, cluster.devices[0]) as envs:
        envs.reset(seed=0)
        before = envs.get_attr("mark")
        handle, _, _, step = envs.xla()
        assert (envs.get_attr("steps"), envs.get_attr("mark")) == ((0, 0), before)
        zeros = jnp.zeros((3, 2), int)
        assert "episode" not in jax.block_until_ready(jax.lax.scan(step, handle, zeros))[1][4]

        envs.reset()
        step = envs.xla(info={"episode": {"l": int}}).step
        info = jax.lax.scan(step, handle, zeros)[1][4]
        assert info["episode"]["l"].tolist() == [[0, 0], [0, 0], [3, 3]]
        assert info["_episode"].tolist() == [[False, False], [False, False], [True, True]]
    assert "`info['episode']['l']` is left out under `jit`" in caplog.text


def test_send_and_recv_take_an_env_id_and_eager_calls_see_the_steps(cluster):
    with VectorEnv("Pendulum-v1", 3, cluster) as envs:
        handle, recv, send, _ = envs.xla()
        envs.async_reset(seed=1)
        torques = np.float32([[1], [-2], [0.5]])

        @jax.jit
        def act(handle, torques):
            handle, (*_, info) = recv(handle)
            return recv(send(handle, torques[::-1], info["env_id"][::-1]))[1][0]

        theirs = synchronous("Pendulum-v1", 3)
        theirs.reset(seed=1)
        expected = theirs.step(torques)[0]
        assert_close([act(handle, torques).block_until_ready(), envs.observe()[0]], [expected] * 2)


def test_a_forks_handle_fits_the_same_program(cluster):
    with VectorEnv(Counting, 2, cluster) as envs:
        handle, _, _, step = envs.xla()
        step = jax.jit(step)
        jax.block_until_ready(step(handle, jnp.zeros(2, int)))
        with alongside.fork(envs) as twin:
            jax.block_until_ready(step(twin.xla().handle, jnp.zeros(2, int)))
            assert (envs.get_attr("steps"), twin.get_attr("steps")) == ((1, 1), (2, 2))


def test_what_does_not_fit_fails_the_program_with_its_cause(tmp_path):
    # In a process of its own, as JAX reports a failed program again at exit.
    script = """
        import alongside, gymnasium, jax, jax.numpy as jnp, pytest, re

        class Given(gymnasium.Env):
            action_space = gymnasium.spaces.Discrete(2)
            observation_space = gymnasium.spaces.Discrete(1 << 40)
            result, steps = (0, 0, {"score": 0}), 0

            def reset(self, *, seed=None, options=None):
                return 0, {}

            def step(self, action):
                self.steps += 1
                return *self.result[:2], False, False, self.result[2]

        envs = alongside.gym.VectorEnv(Given, 3, devices=2)
        handle, _, _, step = envs.xla()
        zeros, step = jnp.zeros(3, int), jax.jit(step)

        def fails(cause, *arguments, error=jax.errors.JaxRuntimeError):
            with pytest.raises(error, match=re.escape(cause)):
                jax.block_until_ready(step(handle, *arguments))

        fails("must be integers", jnp.zeros(3), error=alongside.InvalidArgumentError)
        fails("must have the shape", zeros[:2], error=alongside.InvalidArgumentError)
        fails("the action of environment 2 is 2, not from 0 to 1", jnp.array([0, 0, 2]))
        fails("each of the 3 environments once", zeros, jnp.array([0, 0, 2]))
        print(envs.get_attr("steps"))
        for result, cause in [
            ((1 << 31, 0, {}), "`observation` holds 2147483648, which does not fit int32"),
            ((0, 1e39, {}), "`reward` holds 1e+39, which does not fit float32"),
            ((0, 0, {"score": 0.5}), "`info['score']` holds 0.5, which does not fit int32"),
            ((0, 0, {"score": "high"}), "`info['score']` is not int64[] in every environment"),
        ]:
            envs.set_attr("result", [result] * 3)
            fails(cause, zeros)
    """
    (path := tmp_path / "script.py").write_text(textwrap.dedent(script) + "print('done')")
    ran = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert ran.stdout == "(0, 0, 0)\ndone\n", ran.stderr
