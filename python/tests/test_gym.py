import json
import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

import alongside
from alongside.gym import VectorEnv

MODES = list(AutoresetMode)


@pytest.fixture
def make(cluster, guest):
    def make(name, count, devices=1, **more):
        return VectorEnv(guest(name), count, cluster.devices[:devices], **more)

    return make


def original(name, count, mode=AutoresetMode.NEXT_STEP, **params):
    name = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1"}[name]
    return gymnasium.make_vec(name, count, "sync", {"autoreset_mode": mode}, **params)


def play(envs, steps, seed=0):
    """The timesteps of random actions, with resets by hand where autoreset is disabled."""
    envs.action_space.seed(seed)
    for _ in range(steps):
        yield (timestep := envs.step(envs.action_space.sample()))
        ended = timestep[2] | timestep[3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and ended.any():
            yield envs.reset(options={"reset_mask": ended})


def run(envs, steps=30, seed=7):
    return [envs.reset(seed=seed), *play(envs, steps)]


def assert_same(ours, theirs):
    def plain(value):
        if isinstance(value, dict):
            return {name: plain(it) for name, it in value.items()}
        if isinstance(value, np.ndarray) and value.dtype != object:
            return value.tolist()
        return value if value is None else [plain(it) for it in value]

    assert plain(ours) == plain(theirs)


def assert_as_gymnasiums(ours, theirs):
    for (*arrays, info), (*expected, their_info) in zip(ours, theirs, strict=True):
        for array, other in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(array, other, rtol=1e-6, atol=1e-6)
        assert set(info) >= set(their_info)
        assert ("final_obs" in info) == ("final_obs" in their_info)
        if "final_obs" in info:
            assert np.array_equal(info["_final_obs"], their_info["_final_obs"])
            for final, other in zip(info["final_obs"], their_info["final_obs"], strict=True):
                assert final is other is None or np.allclose(final, other, rtol=1e-6, atol=1e-6)


def test_cartpole_repeats_gymnasiums_recorded_episodes(make, root):
    lines = (root / "python/tests/data/gymnasium-cartpole.jsonl").read_text().splitlines()
    envs = make("cartpole", 1)
    assert len(lines) == 16
    for episode in map(json.loads, lines):
        envs.reset(options={"state": episode["start"]})
        observations, _, terminated, *_ = zip(
            *(envs.step([action]) for action in episode["actions"]), strict=True
        )
        assert np.array_equal(np.concatenate(observations), np.float32(episode["observations"]))
        assert np.concatenate(terminated).tolist()[::-1] == [episode["terminated"]] + [False] * (
            len(terminated) - 1
        )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("cartpole", {}),
        ("cartpole", {"sutton_barto_reward": True, "max_episode_steps": 15}),
        ("pendulum", {}),
        ("pendulum", {"g": 1.62, "max_episode_steps": 15}),
    ],
)
def test_a_seed_gives_the_same_run_as_in_gymnasium(make, name, params, mode):
    ours = make(name, 5, devices=2, autoreset_mode=mode, **params)
    theirs = original(name, 5, mode, **params)
    for space in ("observation", "action", "single_observation", "single_action"):
        assert getattr(ours, f"{space}_space") == getattr(theirs, f"{space}_space")
    assert_as_gymnasiums(run(ours, 210), run(theirs, 210))


@pytest.mark.parametrize(
    ("name", "options"),
    [("cartpole", {"low": -0.3, "high": 0.1}), ("pendulum", {"x_init": 0.5, "y_init": 2})],
)
def test_seeds_and_options_for_each_environment_are_as_in_gymnasium(make, name, options):
    ours, theirs = make(name, 3, devices=2), original(name, 3)
    mask = np.array([True, False, True])
    for seed, more in [
        ([2**64 - 1, 0, 2**40], {}),
        ([None, 5, None], {}),
        (9, {"reset_mask": mask}),
    ]:
        results = [[envs.reset(seed=seed, options=options | more)] for envs in (ours, theirs)]
        assert_as_gymnasiums(*results)


def test_pendulum_clips_a_torque_beyond_its_bounds_as_gymnasium_does(make):
    torques = np.array([[-9.0], [2.5]])
    runs = [
        [envs.reset(seed=1), envs.step(torques)]
        for envs in (make("pendulum", 2), original("pendulum", 2))
    ]
    assert_as_gymnasiums(*runs)


def test_cartpole_is_truncated_after_500_steps_which_info_counts(make):
    envs = make("cartpole", 3, devices=2)
    observations, info = envs.reset(seed=0)
    for step in range(500):
        assert info["elapsed_step"].tolist() == [step] * 3
        observations, _, terminated, truncated, info = envs.step(observations @ [1, 2, 20, 3] > 0)
        assert not terminated.any()
        assert truncated.tolist() == [step == 499] * 3
    assert info["env_id"].tolist() == [0, 1, 2]
    assert envs.step([0, 0, 0])[4]["elapsed_step"].tolist() == [0, 0, 0]


@pytest.mark.filterwarnings("ignore:.*not within the observation space")
def test_a_pole_that_starts_fallen_moves_as_in_gymnasium(make):
    runs = [
        [envs.reset(seed=0, options={"low": -3, "high": 3}), *play(envs, 3)]
        for envs in (make("cartpole", 8), original("cartpole", 8))
    ]
    assert_as_gymnasiums(*runs)


def test_a_same_step_reset_reports_the_ended_episodes_length(make):
    envs = make("pendulum", 1, autoreset_mode="SameStep", max_episode_steps=2)
    infos = [it[-1] for it in run(envs, 3)]
    assert [it["elapsed_step"][0] for it in infos] == [0, 1, 0, 1]
    assert infos[2]["final_info"]["elapsed_step"].tolist() == [2]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "count"), [("cartpole", 8), ("pendulum", 2), ("grid", 5)])
def test_a_seed_gives_the_same_run_on_any_number_of_devices(make, name, count, mode):
    alone = run(make(name, count, autoreset_mode=mode))
    for devices in (2, 3, 4):
        assert_same(run(make(name, count, devices, autoreset_mode=mode)), alone)


def test_a_seed_also_renews_what_an_environment_keeps_between_episodes(make):
    envs = make("grid", 3)
    first, second, again = (run(envs, 1, seed)[1][1].tolist() for seed in (1, 2, 1))
    assert first == again != second
    assert run(envs, 1, None)[1][1].tolist() == first


def test_remote_hosts_give_the_same_run(make, guest, start_host):
    addresses = [start_host("--devices", count).address for count in (1, 2)]
    with alongside.Cluster.connect(addresses) as remote:
        envs = VectorEnv(guest("cartpole"), 7, remote.devices)
        assert_same(run(envs), run(make("cartpole", 7)))
        assert len(remote.instances()) == 3


def test_unseeded_environments_all_differ(make):
    starts = np.concatenate([make("cartpole", 4, devices=2).reset()[0] for _ in range(2)])
    assert len(np.unique(starts, axis=0)) == 8


def test_spaces_can_be_pictures_and_several_choices_and_follow_the_parameters(make):
    envs = make("grid", 2, width=7)
    assert envs.single_observation_space == gymnasium.spaces.Box(0, 255, (3, 7), np.uint8)
    assert envs.single_action_space == gymnasium.spaces.MultiDiscrete([7, 3])
    envs.reset()
    pictures = envs.step([[6, 0], [1, 2]])[0]
    assert pictures in envs.observation_space
    assert np.argwhere(pictures).tolist() == [[0, 0, 6], [1, 2, 1]]
    assert envs.step([[6, 0], [0, 0]])[3].tolist() == [True, False]


def test_actions_may_be_of_any_integer_dtype_strides_or_order(make):
    envs, actions = make("cartpole", 3), np.array([1, 0, 0])
    forms = [actions.astype(it) for it in ("int32", "uint8", "uint64", ">i8", "bool")]
    forms += [actions.tolist(), np.repeat(actions, 2)[::2]]
    envs.reset(seed=0)
    expected, ids = envs.step(actions), np.int32([0, 1, 2])
    for arguments in [*zip(forms), ([0, 1, 0], np.int32([2, 0, 1])), (actions, ids)]:
        envs.reset(seed=0)
        assert_same(envs.step(*arguments), expected)


def test_continuous_actions_may_be_of_any_real_dtype(make):
    envs, results = make("pendulum", 2), []
    for dtype in ("float32", "float16", "float64", ">f4", "int8", "int64", "bool"):
        envs.reset(seed=0)
        results.append(envs.step(np.array([[1], [0]], dtype)))
    assert_same(results, results[:1] * 7)


@pytest.mark.parametrize("devices", [1, 3])
@pytest.mark.parametrize(
    ("name", "actions", "cause"),
    [
        ("cartpole", [0, 1, 2], "the action of environment 2 is 2, not from 0 to 1"),
        ("cartpole", np.int32([-1, 0, 0]), "environment 0 is -1"),
        ("cartpole", [0, 1 << 32, 0], "environment 1 is 4294967296"),
        ("cartpole", [0, -(1 << 63), 0], "environment 1 is -9223372036854775808"),
        ("cartpole", np.uint64([0, 0, 2**64 - 1]), "18446744073709551615 is out of range"),
        ("cartpole", [0.0, 1.0, 0.0], "must be integers, but are float64"),
        ("cartpole", np.int32([0] * 6), "the shape (3,), but have (6,)"),
        ("cartpole", None, "must be integers, but are object"),
        ("pendulum", [[0], [0], [np.nan]], "environment 2 is NaN"),
        ("pendulum", [[0], [1e300], [0]], "environment 1 is inf"),
        ("pendulum", [0.0, 0.0, 0.0], "the shape (3, 1), but have (3,)"),
        ("pendulum", [[1j], [0], [0]], "must be real numbers, but are complex128"),
        ("grid", [[4, 2], [4, 3], [0, 0]], "element 1 of the action of environment 1 is 3"),
    ],
)
def test_a_bad_action_is_refused_and_no_environment_moves(make, name, actions, cause, devices):
    envs = make(name, 3, devices)
    run(envs, 2)
    before = envs.snapshot()
    with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
        envs.step(actions)
    assert envs.snapshot() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": -1}, "from 0 to 2**64 - 1, not -1"),
        ({"seed": 1.5}, "not 1.5"),
        ({"seed": [1, 2]}, "need 3 seeds, not 2"),
        ({"options": {"reset_mask": [0, 1, 1]}}, "must be bool[3], but is int64[3]"),
        ({"seed": 1, "options": {"lwo": 0}}, "no reset option `lwo`; it has high, low, state"),
        ({"seed": 1, "options": {"low": 1}}, "above `high`"),
        ({"options": {"state": [1, 2]}}, "must have 4 numbers"),
        ({"options": {"state": [0, 0, np.nan, 0]}}, "`state` cannot be NaN"),
        ({"options": ["low"]}, "`options` must be a dict, not ['low']"),
    ],
)
def test_a_bad_reset_is_refused_and_no_environment_moves(make, arguments, cause):
    envs = make("cartpole", 3, devices=4)
    before = envs.snapshot()
    with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
        envs.reset(**arguments)
    assert envs.snapshot() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_envs": 0}, "`num_envs` must be a positive integer"),
        ({"autoreset_mode": "never"}, "one of 'NextStep', 'SameStep', 'Disabled'"),
        ({"gravty": 1}, "no parameter `gravty`; it has force_mag, gravity,"),
        ({"gravity": "high"}, '`gravity` cannot be "high"'),
        ({"gravity": {}}, "`gravity` must be a number"),
        ({"gravity": np.nan}, "`gravity` cannot be NaN"),
        ({"length": 0}, "`length` and `masscart` must be above 0"),
        ({"max_episode_steps": 0.0}, "at least 1"),
        ({"max_episode_steps": 2.5}, '`max_episode_steps` cannot be "2.5"'),
        ({"devices": []}, "`devices` must be"),
        ({"devices": [alongside.Device(0)]}, "do not say which cluster"),
    ],
)
def test_a_bad_argument_is_refused_at_once(guest, arguments, cause):
    with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
        VectorEnv(guest("cartpole"), **arguments)


def test_another_kind_of_component_is_refused(guest):
    with pytest.raises(alongside.InvalidComponentError, match="not a batch of environments"):
        VectorEnv(guest("counter"))


def test_a_step_outside_an_episode_is_refused(make):
    envs = make("pendulum", 2, devices=2, autoreset_mode="disabled", max_episode_steps=1)
    with pytest.raises(gymnasium.error.ResetNeeded, match="before the first step"):
        envs.step([[0], [0]])
    envs.reset()
    envs.step([[0], [0]])[3][:] = False
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"environments \[0 1\] have ended"):
        envs.step([[0], [0]])
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"environments \[1\] have ended"):
        envs.step([[0], [0]])
    assert envs.observe()[4]["elapsed_step"].tolist() == [0, 1]


@pytest.mark.parametrize("devices", [1, 2, 3])
def test_results_are_plain_writable_arrays_and_later_steps_leave_them_alone(make, devices):
    envs = make("cartpole", 3, devices)
    kept = run(envs, 1)[-1]
    assert all(it.flags.carray for it in (*kept[:4], kept[4]["elapsed_step"]))
    kept[0][:], kept[1][:] = 7, 7
    assert (envs.observe()[1] == 1).all()
    envs.step([0, 0, 0])
    assert (kept[0] == 7).all()


def test_send_and_recv_make_a_step(make):
    envs, twin = make("cartpole", 3, devices=2), make("cartpole", 3)
    envs.async_reset(seed=3)
    observations, *_, info = envs.recv()
    assert_same((observations, info), twin.reset(seed=3))
    with pytest.raises(alongside.InvalidArgumentError, match="nothing to `recv`"):
        envs.recv()

    envs.send([0, 5, 0])
    with pytest.raises(alongside.InvalidArgumentError, match="environment 1 is 5"):
        envs.recv()
    envs.send([1, 0, 1], info["env_id"])
    for deed in (envs.reset, lambda: envs.step([0] * 3), lambda: envs.send([0] * 3)):
        with pytest.raises(alongside.InvalidArgumentError, match="`recv` the step that was sent"):
            deed()
    assert_same(envs.recv(), twin.step([1, 0, 1]))
    for env_id in ([0, 1, 1], [0, 1], [0.0, 1.0, 2.0], [0, None, 2], np.int32([[0, 1, 2]]), 0):
        with pytest.raises(alongside.InvalidArgumentError, match="each of the 3 environments once"):
            envs.send([0, 0, 0], env_id)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["cartpole", "grid"])
def test_a_snapshot_goes_on_alike_on_any_number_of_devices(make, cluster, guest, name, mode):
    envs = make(name, 5, devices=3, autoreset_mode=mode, max_episode_steps=9)
    run(envs, 9)
    saved, expected = envs.snapshot(), [envs.observe(), *play(envs, 25)]
    for devices in (1, 2, 3, 4):
        restored = VectorEnv.restore(guest(name), saved, cluster.devices[:devices])
        assert_same([restored.observe(), *play(restored, 25)], expected)


def test_another_environments_snapshot_is_refused(make, guest):
    with pytest.raises(alongside.InvalidArgumentError, match="does not fit"):
        VectorEnv.restore(guest("pendulum"), make("cartpole", 2).snapshot())


@pytest.mark.parametrize(
    ("wrap", "mode"),
    [
        *((wrappers.RecordEpisodeStatistics, mode) for mode in MODES[:2]),
        *((wrappers.NormalizeReward, mode) for mode in MODES),
        *((wrappers.FlattenObservation, mode) for mode in MODES[::2]),
        (wrappers.NormalizeObservation, AutoresetMode.NEXT_STEP),
        (wrappers.ClipAction, AutoresetMode.NEXT_STEP),
        (lambda envs: wrappers.RescaleAction(envs, 0, 1), AutoresetMode.NEXT_STEP),
        (lambda envs: wrappers.RescaleObservation(envs, 0, 1), AutoresetMode.NEXT_STEP),
    ],
)
def test_gymnasiums_wrappers_do_as_on_its_own_environments(make, wrap, mode):
    ours = wrap(make("pendulum", 3, autoreset_mode=mode, max_episode_steps=8))
    theirs = wrap(original("pendulum", 3, mode, max_episode_steps=8))
    assert_as_gymnasiums(run(ours, 20), run(theirs, 20))
    if wrap is wrappers.RecordEpisodeStatistics:
        assert list(ours.length_queue) == [8] * 6
        np.testing.assert_allclose(ours.return_queue, theirs.return_queue, rtol=1e-6)


def test_gymnasium_can_split_info_by_environment(make):
    envs = make("pendulum", 2, autoreset_mode="SameStep", max_episode_steps=1)
    infos = run(wrappers.DictInfoToList(envs), 1)[-1][-1]
    assert [(it["env_id"], it["final_info"]) for it in infos] == [
        (0, {"elapsed_step": 1}),
        (1, {"elapsed_step": 1}),
    ]


def test_a_component_and_devices_can_be_given_in_any_form(cluster, guest):
    path, component = guest("cartpole"), cluster.load(guest("cartpole"))
    mesh = alongside.Mesh(np.array(cluster.devices).reshape(2, 2), ("x", "y"))
    for given, devices, used in [
        (path, cluster, [0, 1, 2, 3]),
        (path.read_bytes(), cluster.devices[2], [2]),
        (path, mesh, [0, 1, 2, 3]),
        (component, None, [0, 1, 2, 3]),
        (component, 2, [0, 1]),
        (component.Batch.options(timeout=30), pickle.loads(pickle.dumps(cluster.devices[3:])), [3]),
        (path, 2, []),
    ]:
        with VectorEnv(given, 4, devices) as envs:
            assert [it.device for it in cluster.instances()] == used
        with pytest.raises(alongside.DeletedError):
            envs.reset()
    with pytest.raises(alongside.InvalidArgumentError, match="of one cluster"):
        VectorEnv(component, 4, alongside.Cluster.local(1).devices)


def test_a_plain_import_is_enough_and_loads_gymnasium_only_when_it_is_used(python):
    script = """
        import sys
        import alongside

        assert "gymnasium" not in sys.modules
        sys.modules["gymnasium"] = None
        try:
            alongside.gym
        except ModuleNotFoundError as error:
            print(error)
        del sys.modules["gymnasium"]
        envs = alongside.gym.VectorEnv("example:cartpole", num_envs=1024, devices=None)
        print(envs.reset(seed=0)[0].shape, "jax" in sys.modules)
    """
    output, errors = python(script).communicate()
    assert "alongside[gymnasium]" in output, errors
    assert output.endswith("(1024, 4) False\n"), errors
