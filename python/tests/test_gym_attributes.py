"""A Rust environment's parameters, attributes, named fields, info and jitted resets."""

import re

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gym_kit import MODES, assert_alike, play, run, sampled
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import alongside
from alongside.gym import VectorEnv


def pendulums(*each):
    makers = [lambda own=own: gymnasium.make("Pendulum-v1", **own) for own in each]
    return SyncVectorEnv(makers)


def assert_moves_as(ours, theirs, actions):
    for (*arrays, _), (*expected, _) in zip(
        play(ours, actions), play(theirs, actions), strict=True
    ):
        for array, other in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(array, other, atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize("more", [{"devices": 1}, {"devices": 2}, {"on_failure": "truncate"}])
def test_a_list_and_set_attr_give_each_environment_its_own_number(guest, more):
    gravities, limits = [9.8, 1.6, 3.7], [4, 9, 6]
    ours = VectorEnv(guest("pendulum"), 3, g=gravities, max_episode_steps=limits, **more)
    theirs = pendulums(
        *({"g": g, "max_episode_steps": n} for g, n in zip(gravities, limits, strict=True))
    )
    actions = sampled(theirs, 10)
    assert (ours.get_attr("g"), ours.get_attr("max_episode_steps")) == ((9.8, 1.6, 3.7), (4, 9, 6))
    for values, seed in [(None, 0), ([1.0, 2.0, 3.0], None), (5.0, 1)]:
        for envs in (ours, theirs):
            if values:
                envs.set_attr("g", values)
            if seed is not None:
                envs.reset(seed=seed)
        assert ours.get_attr("g") == theirs.get_attr("g")
        assert_moves_as(ours, theirs, actions)
    with VectorEnv.restore(guest("pendulum"), ours.snapshot(), devices=3) as restored:
        assert_moves_as(restored, theirs, actions)
    ours.close()


def test_a_parameter_that_is_a_list_stays_one_and_set_attr_keeps_the_others(cluster, guest):
    envs = VectorEnv(guest("rover"), 2, cluster, home=[3, 4], speed=[1, 2])
    assert envs.reset()[0]["position"].tolist() == [[3, 4], [3, 4]]
    envs.set_attr("home", [[1, 2], [5, 6]])
    assert envs.reset(seed=0)[0]["position"].tolist() == [[1, 2], [5, 6]]
    assert (envs.get_attr("speed"), envs.call("position")) == ((1, 2), ([1, 2], [5, 6]))


def test_a_bad_parameter_is_refused_and_nothing_changes(cluster, guest, root):
    with pytest.raises(alongside.InvalidArgumentError, match="3 values, but there are 2"):
        VectorEnv(guest("cartpole"), 2, cluster, gravity=[1, 2, 3])
    with pytest.raises(alongside.InvalidArgumentError, match="0 and 1 other spaces"):
        VectorEnv(guest("grid"), 2, cluster, width=[3, 4])
    older = root / "tests/release/guests/cartpole.wasm"
    stored = root / "tests/release/stored/cartpole.snapshot"
    for envs, name, values, cause in [
        (VectorEnv(guest("cartpole"), 2, cluster), "length", [1, 0], "must be above 0"),
        (VectorEnv(guest("cartpole"), 2, cluster), "gravty", 1, "no parameter `gravty`"),
        (VectorEnv(guest("grid"), 2, cluster), "width", 9, "would change the spaces"),
        (VectorEnv(older, 2, cluster), "gravity", 1, "build it again"),
        (VectorEnv.restore(guest("cartpole"), stored, cluster), "gravity", 1, "from a snapshot"),
    ]:
        before = envs.snapshot()
        with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
            envs.set_attr(name, values)
        assert envs.snapshot() == before
    with pytest.raises(AttributeError, match="no attribute `gravty`; it has force_mag, gravity"):
        envs.get_attr("gravty")


def test_seed_and_batch_size_reach_an_environment_that_has_them_and_else_are_ours(cluster, guest):
    envs = VectorEnv(guest("rover"), 3, cluster, seed=5, batch_size=2)
    assert (envs.get_attr("seed"), envs.get_attr("batch_size")) == ((5,) * 3, (2,) * 3)
    assert len(envs.reset()[0]["gear"]) == 3

    seeded, plain = (VectorEnv(guest("cartpole"), 3, cluster, **more) for more in ({"seed": 5}, {}))
    assert_alike([seeded.reset(), seeded.reset()], [plain.reset(seed=5), plain.reset()])


COMMAND = {"drive": np.float32([[1, 0], [0, -1], [0.5, 0.5]]), "gear": np.array([2, 0, 1])}


@pytest.mark.parametrize("more", [{"devices": 1}, {"devices": 2}, {"on_failure": "truncate"}])
def test_named_fields_are_dicts_and_info_is_batched(guest, more):
    with VectorEnv(guest("rover"), 3, autoreset_mode="SameStep", speed=2, **more) as envs:
        assert envs.single_action_space == spaces.Dict(
            [("drive", spaces.Box(-1, 1, (2,))), ("gear", spaces.Discrete(3))]
        )
        batteries = envs.reset(seed=0)[1]["battery"]
        observations, *_, info = envs.step(COMMAND)
        assert observations in envs.observation_space
        assert np.array_equal(observations["position"], 2 * COMMAND["drive"])
        assert np.array_equal(observations["camera"]["pixels"][:, 2], batteries - [2, 0, 1])
        assert np.array_equal(info["battery"], batteries - [2, 0, 1])
        assert np.array_equal(info["position"], observations["position"])

        while "final_obs" not in info:
            observations, *_, info = envs.step(COMMAND)
        assert info["final_info"]["_is_low"][0] == info["final_info"]["is_low"][0] == np.True_
        assert np.array_equal(info["final_obs"][0]["position"], info["final_info"]["position"][0])
        assert info["final_obs"][1] is None
        assert info["battery"][0] >= 3
        with VectorEnv.restore(guest("rover"), envs.snapshot(), devices=3) as restored:
            assert_alike(restored.observe(), envs.observe())
        with pytest.raises(alongside.InvalidArgumentError, match="environment 1 is 3"):
            envs.step(COMMAND | {"gear": [0, 3, 0]})


@pytest.mark.parametrize("mode", MODES[:2])
def test_named_fields_and_info_are_the_same_under_jit(guest, mode):
    with VectorEnv(guest("rover"), 3, 2, mode) as envs:
        actions = sampled(envs, 8)
        expected = run(envs, actions)[1:]
        envs.reset(seed=7)
        handle, _, _, step = envs.xla()
        stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *actions)
        scanned = jax.device_get(jax.lax.scan(step, handle, stacked)[1])
    for nth, (*arrays, info) in enumerate(expected):
        *ours, own = jax.tree.map(lambda it, nth=nth: it[nth], scanned)
        np.testing.assert_equal(ours, arrays)
        for key in ("battery", "is_low", "position"):
            np.testing.assert_array_equal(own[key], info[key], strict=True)
            if "final_info" in info:
                np.testing.assert_array_equal(own["final_info"][key], info["final_info"][key])


@pytest.mark.parametrize("devices", [1, 3])
def test_a_masked_reset_under_jit_is_the_eager_one(guest, devices):
    masks = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]], bool)
    with VectorEnv(guest("cartpole"), 4, devices) as envs:
        functions = envs.xla()
        reset = jax.jit(functions.reset)
        seeds = [3, None, 5, np.array([9, 8, 7, 6])]
        pairs = list(zip(masks, seeds, strict=True))
        jitted = [jax.device_get(reset(functions.handle, *pair))[1][0] for pair in pairs]
        eager = [envs.reset(seed=seed, options={"reset_mask": mask})[0] for mask, seed in pairs]
        np.testing.assert_array_equal(jitted, eager)
        with pytest.raises(alongside.InvalidArgumentError, match=re.escape("must be bool[4]")):
            reset(functions.handle, masks)
