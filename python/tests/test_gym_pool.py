"""The asynchronous mode and `on_failure`, where each environment has a sandbox of its own."""

import collections
import re

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gym_kit import MODES, Counting, Harbour, assert_alike, play, run, sampled, synchronous

import alongside
from alongside.gym import VectorEnv


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=2) as made:
        yield made


def push(observations):
    return (observations[..., 2] > 0).astype(int)


def assert_are_cartpoles_own(ids, observations, seed):
    """Whatever the order, each environment has the episodes that it would have alone."""
    seen = collections.defaultdict(list)
    for number, observation in zip(np.ravel(ids), np.reshape(observations, (-1, 4)), strict=True):
        seen[int(number)].append(observation)
    assert max(map(len, seen.values())) > 20
    for number, own in seen.items():
        alone = gymnasium.make_vec("CartPole-v1", 1, "sync", max_episode_steps=15)
        expected = [alone.reset(seed=seed + number)[0]]
        for _ in own[1:]:
            expected.append(alone.step(push(expected[-1]))[0])
        np.testing.assert_allclose(own, np.concatenate(expected), atol=1e-5)


@pytest.mark.parametrize("language", ["python", "rust"])
def test_asynchronous_steps_are_each_environments_own_eager_and_jitted(cluster, guest, language):
    source = "CartPole-v1" if language == "python" else guest("cartpole")
    with VectorEnv(source, 5, cluster, batch_size=2, seed=3, max_episode_steps=15) as envs:
        assert envs.action_space.shape == (2,)
        envs.async_reset()
        ids, seen = [], []
        for _ in range(60):
            observations, *_, info = envs.recv()
            envs.send(push(observations), info["env_id"])
            ids.append(info["env_id"]), seen.append(observations)
        assert_are_cartpoles_own(ids, seen, seed=3)

        functions = envs.xla()

        def act(handle, _):
            handle, (observations, *_, info) = functions.recv(handle)
            handle = functions.send(handle, push(observations), info["env_id"])
            return handle, (info["env_id"], observations)

        def roll_out(handle, seed):
            return jax.lax.scan(act, functions.async_reset(handle, seed=seed), length=60)[1]

        assert_are_cartpoles_own(*jax.device_get(jax.jit(roll_out)(functions.handle, 9)), seed=9)


def test_a_slow_environment_does_not_hold_up_the_rest_of_its_device(cluster, tmp_path):
    sandbox = {"read_dirs": {"/signals": tmp_path}}
    with VectorEnv(Counting, 3, cluster.devices[0], batch_size=1, sandbox=sandbox) as envs:
        envs.async_reset()
        assert {envs.recv()[4]["env_id"][0] for _ in range(3)} == {0, 1, 2}
        envs.send([Counting.WAIT, 0, 0])
        ids = envs.recv()[4]["env_id"]
        for _ in range(20):
            ids = envs.step([0], ids)[4]["env_id"]
            assert ids != [0]
        envs.recv()
        (tmp_path / "go").touch()
        assert envs.recv()[4]["env_id"] == [0]


def test_a_wrong_asynchronous_call_is_refused_and_nothing_is_lost(cluster, guest):
    with VectorEnv(guest("cartpole"), 3, cluster, batch_size=2) as envs:
        ids = envs.reset(seed=0)[1]["env_id"]
        for call, cause in [
            (envs.recv, "gives 2 environments, but only 1 are due"),
            (lambda: envs.send([0] * 3), "`recv` what is due from the environments"),
            (lambda: envs.send([0, 0], [ids[0]] * 2), "some of the 3 environments once"),
            (lambda: envs.send([0], [3]), "some of the 3 environments once"),
            (lambda: envs.send([0], ids), "must have the shape (2,)"),
            (lambda: envs.send([0, 2], ids), f"the action of environment {ids[1]} is 2"),
            (lambda: envs.reset(options={"reset_mask": np.arange(3) == 0}), "`async_reset`"),
        ]:
            with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
                call()
        assert not envs.observe()[4]["elapsed_step"].any()
        assert sorted(envs.step([0], ids[:1])[4]["elapsed_step"]) == [0, 1]


def test_an_exception_leaves_the_other_environments_results_due(cluster):
    with VectorEnv(Counting, 3, cluster, batch_size=1) as envs:
        envs.reset(), envs.recv(), envs.recv()
        envs.send([0, Counting.RAISE, 0])
        outcomes = set()
        for _ in range(3):
            try:
                outcomes.add(int(envs.recv()[4]["env_id"][0]))
            except KeyError as error:
                outcomes.add(re.search("in environment .", str(error))[0])
        assert outcomes == {0, 2, "in environment 1"}


@pytest.mark.parametrize("mode", MODES)
def test_without_a_failure_the_run_is_syncvectorenvs(cluster, mode):
    theirs = synchronous(Harbour, 3, mode)
    with VectorEnv(Harbour, 3, cluster, mode, on_failure="truncate") as envs:
        ours = run(envs, actions := sampled(theirs, 20))
    for *_, info in ours:
        assert not info.pop("failed").any()
        assert np.array_equal(info.pop("_failed"), info["_fuel"])
    assert_alike(ours, run(theirs, actions))


@pytest.mark.parametrize("mode", MODES)
def test_an_environment_that_raises_hangs_or_crashes_is_truncated_alone(cluster, mode):
    faults = [0, Counting.RAISE, Counting.HANG, Counting.CRASH]
    sandbox = {"timeout": 1}
    with VectorEnv(
        Counting, 4, cluster.devices[0], mode, on_failure="truncate", sandbox=sandbox
    ) as envs:
        envs.set_attr("pay", [1, 2, 3, 4])
        envs.reset(seed=0)
        before = envs.step([0] * 4)[0]
        observations, rewards, terminated, truncated, info = envs.step(faults)
        assert truncated.tolist() == info["failed"].tolist() == [False, True, True, True]
        assert (rewards.tolist(), terminated.any()) == ([1, 0, 0, 0], False)
        for text, cause in zip(
            info["failure"][1:], ["KeyError: 'rudder'", "timeout", "trap"], strict=True
        ):
            assert cause in text
        last = np.stack(info["final_obs"][1:]) if "final_obs" in info else observations[1:]
        assert np.array_equal(last, before[1:])

        if mode is MODES[0]:
            envs.step([0] * 4)
        elif mode is MODES[2]:
            envs.reset(options={"reset_mask": truncated})
        observations, rewards, *_, info = envs.step([0] * 4)
        assert observations[:, 0].tolist() == [3 + (mode is MODES[0]), 1, 1, 1]
        assert (rewards.tolist(), info["failed"].any()) == ([1, 2, 3, 4], False)
        assert (observations[1:, 1] != before[1:, 1]).all()
        assert len(cluster.instances()) == 4


def test_a_jitted_run_goes_on_after_a_panic_and_repeats_from_its_seed(cluster, guest):
    with VectorEnv(guest("grid"), 2, cluster, on_failure="truncate", fault="panic") as envs:
        handle, _, _, step = envs.xla()
        actions = jnp.array([[[0, 0], [0, 2]], [[1, 0], [0, 0]], [[2, 0], [1, 1]]])
        runs = []
        for _ in range(2):
            envs.reset(seed=4)
            runs.append(jax.device_get(jax.lax.scan(step, handle, actions)[1]))
        np.testing.assert_equal(*runs)
        pictures, _, _, truncated, info = runs[0]
        assert truncated.tolist() == info["failed"].tolist() == [[0, 1], [0, 0], [0, 0]]
        assert np.count_nonzero(pictures[-1], axis=(1, 2)).tolist() == [3, 1]


def test_a_reset_that_fails_in_every_new_environment_is_raised(cluster):
    with VectorEnv(Counting, 1, cluster, on_failure="truncate") as envs:
        with pytest.raises(LookupError, match="no such level"):
            envs.reset(options={"refuse": True})
        assert envs.reset()[0][0, 0] == 0


def test_a_snapshot_and_a_fork_go_on_alike_just_after_a_failure(cluster, tmp_path):
    actions = [[0, 0], [Counting.RAISE, 0], [0, 0], [0, 0]]
    with VectorEnv(Counting, 2, cluster, on_failure="truncate", length=3) as envs:
        run(envs, [[0, 0], [0, Counting.RAISE]])
        (path := tmp_path / "saved").write_bytes(envs.snapshot())
        twins = [alongside.fork(envs), VectorEnv.restore(Counting, path, cluster.devices[1])]
        expected = [envs.observe()[:4], *(it[:4] for it in play(envs, actions))]
    for twin in twins:
        with twin:
            assert_alike([twin.observe()[:4], *(it[:4] for it in play(twin, actions))], expected)
    with pytest.raises(alongside.InvalidArgumentError, match="truncated or corrupted"):
        VectorEnv.restore(Counting, path.read_bytes()[:-9], cluster)


def test_a_snapshot_keeps_the_results_that_are_due(cluster, guest):
    with VectorEnv(guest("cartpole"), 4, cluster, batch_size=2) as envs:
        envs.send([1, 0], envs.reset(seed=0)[1]["env_id"])
        with VectorEnv.restore(guest("cartpole"), envs.snapshot(), cluster) as restored:
            ours, theirs = (
                {
                    number: observation.tolist()
                    for observations, *_, info in (each.recv(), each.recv())
                    for number, observation in zip(info["env_id"], observations, strict=True)
                }
                for each in (restored, envs)
            )
    assert len(ours) == 4
    assert ours == theirs
