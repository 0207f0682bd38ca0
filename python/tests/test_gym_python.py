"""Gymnasium's own environments in sandboxes, against `SyncVectorEnv`."""

import enum
import functools
import re
import string
import textwrap

import gymnasium
import numpy as np
import pytest
from gym_kit import MODES, Counting, Harbour, assert_alike, play, run, sampled, synchronous
from gymnasium import spaces, wrappers
from gymnasium.vector import SyncVectorEnv

import alongside
from alongside.gym import VectorEnv

CLASSIC = ["Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"]
TOY_TEXT = ["Blackjack-v1", "CliffWalking-v1", "FrozenLake-v1", "Taxi-v4"]


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=3) as made:
        yield made


@pytest.fixture
def register():
    before = set(gymnasium.registry)
    yield gymnasium.register
    for name in set(gymnasium.registry) - before:
        del gymnasium.registry[name]


def assert_runs_as(ours, theirs, steps=20):
    actions = sampled(theirs, steps)
    with ours:
        for name in ("action", "observation", "single_action", "single_observation"):
            assert getattr(ours, f"{name}_space") == getattr(theirs, f"{name}_space")
        assert ours.metadata == theirs.metadata
        assert_alike(run(ours, actions), run(theirs, actions))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CLASSIC + TOY_TEXT)
def test_gymnasiums_environments_have_the_episodes_of_syncvectorenv(cluster, name, mode):
    # Each environment and each mode meets both numbers of devices.
    devices = (1, 3)[((CLASSIC + TOY_TEXT).index(name) + MODES.index(mode)) % 2]
    ours = VectorEnv(name, 5, cluster.devices[:devices], mode, max_episode_steps=17)
    theirs = gymnasium.make_vec(name, 5, "sync", {"autoreset_mode": mode}, max_episode_steps=17)
    assert_runs_as(ours, theirs, steps=40)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("count", "devices"), [(5, 1), (5, 3), (2, 3)])
def test_nested_spaces_and_a_changing_info_are_as_in_syncvectorenv(cluster, count, devices, mode):
    ours = VectorEnv(Harbour, count, cluster.devices[:devices], mode, tide=0.25)
    assert_runs_as(ours, synchronous(functools.partial(Harbour, 0.25), count, mode))


def test_a_functions_wrappers_run_in_the_sandbox(cluster):
    scale = 3

    def make():
        env = wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda it: scale * it)
        env = wrappers.NormalizeObservation(wrappers.ClipAction(wrappers.TimeLimit(env, 6)))
        return wrappers.FrameStackObservation(env, 2)

    assert_runs_as(VectorEnv(make, 3, cluster), synchronous(make, 3))


def test_a_list_gives_each_environment_its_own_function(cluster):
    makers = [lambda g=g: gymnasium.make("Pendulum-v1", g=g) for g in (9.8, 1.6, 24.8, 3.7)]
    assert_runs_as(VectorEnv(makers, devices=cluster), SyncVectorEnv(makers))


@pytest.mark.parametrize("entry_point", [Counting, "gym_kit:Counting"])
def test_an_id_that_this_program_has_registered_works_also_in_a_function(
    cluster, register, entry_point
):
    register("Counting-v0", entry_point, max_episode_steps=4, kwargs={"length": 6})

    def make():
        return wrappers.TimeAwareObservation(gymnasium.make("Counting-v0"))

    for given in ("Counting-v0", make):
        with VectorEnv(given, 2, cluster) as envs:
            assert_alike(run(envs, [[0, 0]] * 6), run(synchronous(given, 2), [[0, 0]] * 6))


def test_a_module_that_registers_an_environment_brings_its_data(
    cluster, register, tmp_path, monkeypatch
):
    (package := tmp_path / "mazes").mkdir()
    (package / "size.txt").write_text("7")
    (package / "__init__.py").write_text(
        "import gymnasium\ngymnasium.register('Maze-v0', 'mazes.maze:Maze')"
    )
    maze = """
        import pathlib
        import gymnasium

        class Maze(gymnasium.Env):
            def __init__(self):
                size = int(pathlib.Path(__file__).with_name("size.txt").read_text())
                self.action_space = self.observation_space = gymnasium.spaces.Discrete(size)
    """
    (package / "maze.py").write_text(textwrap.dedent(maze))
    monkeypatch.syspath_prepend(tmp_path)
    with VectorEnv("mazes:Maze-v0", 1, cluster) as envs:
        assert envs.single_action_space == spaces.Discrete(7)


def test_a_file_that_exists_wins_over_an_id(cluster, guest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Taxi-v4").write_bytes(guest("pendulum").read_bytes())
    assert VectorEnv("Taxi-v4", 1, cluster).single_observation_space.shape == (3,)


def test_make_vec_takes_an_id_a_loaded_component_and_devices(cluster, guest, register):
    for name, component in [
        ("Lake-v0", "FrozenLake-v1"),
        ("Pole-v0", cluster.load(guest("cartpole"))),
    ]:
        keywords = {"component": component, "devices": cluster.devices[1:]}
        register(name, vector_entry_point="alongside.gym:VectorEnv", kwargs=keywords)
        with gymnasium.make_vec(name, 4, max_episode_steps=1) as envs:
            envs.reset(seed=0)
            assert envs.step([0] * 4)[3].all()
            assert {1, 2} <= {it.device for it in cluster.instances()}


class Colour(spaces.Space):
    def __init__(self, names):
        super().__init__()
        self.names = names

    def sample(self):
        return self.names[self.np_random.integers(len(self.names))]

    def contains(self, x):
        return x in self.names

    def __eq__(self, other):
        return self.names == other.names


class Echo(gymnasium.Env):
    """It observes its latest action."""

    def __init__(self, space):
        self.action_space = self.observation_space = space

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.action_space.seed(seed)
        return self.action_space.sample(), {}

    def step(self, action):
        return action, 1, False, False, {}


def unsized():
    return spaces.Dict(
        words=spaces.Text(6, charset=string.ascii_lowercase),
        path=spaces.Sequence(spaces.Discrete(4)),
        stack=spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
        graph=spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
        either=spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (3,))]),
        level=spaces.Discrete(3),
    )


@pytest.mark.parametrize("space", [unsized, lambda: Colour(["red", "tan"])], ids=["all", "own"])
def test_spaces_of_no_fixed_size_work_in_eager_calls_alone(cluster, space):
    def make():
        return wrappers.TimeLimit(Echo(space()), 2)

    envs = VectorEnv(make, 4, cluster, "SameStep")
    with pytest.raises(alongside.InvalidArgumentError, match="cannot be jitted"):
        envs.xla()
    theirs = synchronous(make, 4, MODES[1])
    assert_alike(sampled(envs, 2), sampled(theirs, 2))
    assert_runs_as(envs, theirs, steps=3)


class Typing(Counting):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return np.float32([0, 0]), action[0], False, False, {"type": type(action[0]).__name__}


def test_an_environment_gets_its_action_in_the_type_that_it_was_given(cluster):
    actions = [np.float64([[0.1], [0.2]]), np.float32([[0.1], [7]]), [[0.1], [1]]]
    with VectorEnv(Typing, 2, cluster) as envs:
        ours, theirs = run(envs, actions), run(synchronous(Typing, 2), actions)
    assert_alike(ours, theirs)
    assert ours[1][1].tolist() == [0.1, 0.2]


class Reusing(Counting):
    """All of its kind write to one info, and each to one observation."""

    info = {}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        if not hasattr(self, "seen"):
            self.seen = np.zeros(2, np.float32)
        self.seen[:] = super().reset(seed=seed)[0]
        return self.seen, {}

    def step(self, action):
        self.seen[:], *rest, _ = super().step(action)
        self.info["mark"] = self.mark
        return self.seen, *rest, self.info


def test_results_are_copied_before_an_environment_writes_to_them_again(cluster):
    with VectorEnv(Reusing, 2, cluster.devices[0], "SameStep", length=1) as envs:
        marks = envs.reset(seed=0)[0][:, 1]
        info = envs.step([0, 0])[4]
    assert np.stack(info["final_obs"]).tolist() == [[1, mark] for mark in marks]
    np.testing.assert_allclose(info["final_info"]["mark"], marks)


def test_an_object_in_info_that_cannot_leave_is_its_repr_with_a_warning(cluster):
    class Telling(Counting):
        def reset(self, *, seed=None, options=None):
            return super().reset()[0], {"slice": slice(2), "level": 3}

    with VectorEnv(Telling, 1, cluster) as envs, pytest.warns(match="'slice' cannot leave"):
        info = envs.reset()[1]
    assert (info["slice"][0], info["level"][0]) == ("slice(None, 2, None)", 3)


def test_attributes_methods_options_and_pictures_are_as_in_syncvectorenv(cluster):
    def use(envs):
        yield envs.reset(seed=[3, 1, 4, 1], options={"start": np.array([5.0, 6.0])})
        envs.set_attr("tide", [1, 2, 3, 4])
        yield envs.get_attr("tide"), envs.step(sampled(envs, 1)[0]), envs.render()
        envs.set_attr("tide", np.array([0.5, 2]))
        yield envs.step(sampled(envs, 1)[0]), envs.call("distance", np.ones(2), scale=2)
        yield [it.random() for it in envs.get_attr("np_random")], envs.render_mode

    with VectorEnv(Harbour, 4, cluster, render_mode="rgb_array") as envs:
        theirs = synchronous(lambda: Harbour(render_mode="rgb_array"), 4)
        assert_alike(list(use(envs)), list(use(theirs)))
        assert envs.get_attr("action_space") == theirs.get_attr("action_space")
        with pytest.raises(AttributeError, match="anchor"):
            envs.get_attr("anchor")
        with pytest.raises(ValueError, match="need 4 values of `tide`, not 2"):
            envs.set_attr("tide", [1, 2])


def test_a_bad_action_is_refused_and_no_environment_moves(cluster):
    with VectorEnv(Harbour, 3, cluster) as envs:
        envs.reset(seed=0)
        (good,) = sampled(envs, 1)
        for change, cause in [
            (
                {"crane": ([0, 0, 2], good["crane"][1])},
                "`action['crane'][0]` of environment 2 is 2",
            ),
            ({"crane": ([0.0] * 3, good["crane"][1])}, "must be integers, but are float64"),
            ({"crane": ([0] * 3,)}, "have no `actions['crane'][1]`"),
            ({"move": [[0, 0], [0, np.nan], [0, 0]]}, "[1]` of environment 1 is nan, not finite"),
            ({"move": np.zeros((2, 2))}, "must have the shape (3, 2), but have (2, 2)"),
            ({"berths": np.full((3, 2, 2), 2)}, "[0, 0]` of environment 0 is 2, not from 0 to 1"),
        ]:
            with pytest.raises(alongside.InvalidArgumentError, match=re.escape(cause)):
                envs.step(good | change)
        assert envs.get_attr("steps") == (0, 0, 0)


def test_an_exception_is_raised_as_its_class_and_the_environments_live(cluster):
    with VectorEnv(Counting, 4, cluster) as envs:
        envs.reset()
        with pytest.raises(KeyError, match="in environment 3") as caught:
            envs.step([0, 0, 0, Counting.RAISE])
        assert "gym_kit.py" in caught.value.value
        assert envs.step([0] * 4)[0][:, 0].tolist() == [2, 2, 2, 1]


@pytest.mark.parametrize(
    ("observation", "cause"),
    [([1, 2, 3], "has the shape (3,), but its space has (2,)"), ([0.5, 1], "is of float64")],
)
def test_an_observation_that_does_not_fit_its_space_is_named(cluster, observation, cause):
    space = spaces.Box(0, 9, (2,), np.int32)
    envs = VectorEnv(
        lambda: wrappers.TransformObservation(Counting(), lambda _: observation, space), 1, cluster
    )
    with envs, pytest.raises(alongside.GuestError, match=re.escape(cause)):
        envs.reset()


@pytest.mark.parametrize(
    ("given", "more", "cause"),
    [
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        (Counting(), {}, "pass its id, its class, or a function"),
        (Counting, {"lenght": 3}, "lenght"),
        (lambda: 3, {}, "gave 3, which is not a `gymnasium.Env`"),
        ([Counting, Harbour], {}, "same spaces"),
        ([Counting] * 2, {"num_envs": 3}, "the list has 2"),
        (Counting, {"batch_size": 2}, "`batch_size` must be from 1 to 1, not 2"),
        (Counting, {"on_failure": "ignore"}, "'raise' or 'truncate'"),
        (Counting, {"sandbox": {"restart": True}}, "lose their episodes in silence"),
    ],
)
def test_a_bad_argument_is_refused_at_once(cluster, given, more, cause):
    with pytest.raises(alongside.Error, match=re.escape(cause)):
        VectorEnv(given, devices=cluster, **more)


def test_a_timeout_is_given_by_keyword_or_by_a_loaded_class(cluster):
    with pytest.warns(match="`Counting.close` is `close_`|`with` closes"):
        loaded = cluster.load(Counting).options(timeout=0.5)
    for envs in (VectorEnv(loaded), VectorEnv(Counting, 1, cluster, sandbox={"timeout": 0.5})):
        with envs:
            envs.reset()
            with pytest.raises(alongside.GuestTimeoutError):
                envs.step([Counting.HANG])


def test_the_keyword_seed_is_the_first_resets(cluster):
    theirs = synchronous(Harbour, 4)
    with VectorEnv(Harbour, 4, cluster, seed=5) as envs:
        assert_alike([envs.reset(), envs.reset()], [theirs.reset(seed=5), theirs.reset()])


def test_an_environment_with_a_parameter_named_as_a_keyword_receives_it(cluster):
    class Base(Counting):
        def __init__(self, seed, batch_size):
            super().__init__()
            self.given = seed, batch_size

    class Derived(Base):
        def __init__(self, **keywords):
            super().__init__(**keywords)

    with VectorEnv(Derived, 3, cluster, seed=None, batch_size=2) as envs:
        assert envs.get_attr("given") == ((None, 2),) * 3
        assert len(envs.reset()[0]) == 3


def test_an_environment_that_seeds_numpy_itself_is_alike_on_one_device_and_warns_on_more(
    cluster, caplog
):
    class Seeding(Counting):
        def reset(self, *, seed=None, options=None):
            np.random.seed(seed)
            return np.float32([0, 0]), {}

        def step(self, action):
            return np.float32([0, 0]), np.random.rand(), False, False, {}

    assert_runs_as(VectorEnv(Seeding, 3, cluster.devices[0]), synchronous(Seeding, 3), steps=3)
    assert_runs_as(VectorEnv(Harbour, 3, cluster), synchronous(Harbour, 3), steps=1)
    assert "each sandbox has its own" not in caplog.text
    with VectorEnv(Seeding, 3, cluster) as envs:
        envs.reset(seed=0)
    assert caplog.text.count("each sandbox has its own") == 1


class Forgetful(Harbour, gymnasium.utils.EzPickle):
    def __init__(self):
        Harbour.__init__(self)
        gymnasium.utils.EzPickle.__init__(self)


def hard_to_pickle():
    return wrappers.TransformReward(Forgetful(), lambda reward: reward + 1)


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_snapshot_goes_on_alike_on_any_number_of_devices(cluster, mode):
    with VectorEnv(hard_to_pickle, 5, cluster, mode) as envs:
        actions = sampled(envs, 12)
        run(envs, actions[:7])
        saved, expected = envs.snapshot(), [envs.observe(), *play(envs, actions)]
    for devices in (1, 3):
        with VectorEnv.restore(hard_to_pickle, saved, cluster.devices[:devices]) as restored:
            assert_alike([restored.observe(), *play(restored, actions)], expected)


def test_a_snapshot_keeps_numpys_global_generator_and_fits_only_its_own_kind(cluster):
    class Careless(Counting):
        def step(self, action):
            return np.float32([0, 0]), np.random.rand(), False, False, {}

    with VectorEnv(Careless, 3, cluster) as envs:
        envs.reset()
        saved = envs.snapshot()
        with VectorEnv.restore(Careless, saved, cluster) as restored:
            assert_alike(restored.step([0] * 3), envs.step([0] * 3))
    with pytest.raises(alongside.InvalidArgumentError, match="is of Careless, and does not fit"):
        VectorEnv.restore(Counting, saved, cluster)


def test_a_fork_goes_on_alike_and_apart_even_after_the_first_has_closed():
    class Streaming(Harbour):
        def reset(self, *, seed=None, options=None):
            self.waves = (height for height in range(99))  # No snapshot could hold this.
            return super().reset(seed=seed)

        def step(self, action):
            return *super().step(action)[:4], {"wave": next(self.waves)}

    with VectorEnv(Streaming, 3, devices=2) as envs:
        actions = sampled(envs, 9)
        run(envs, actions[:3])
        twin = alongside.fork(envs)
        expected = list(play(envs, actions))
    with twin:
        assert_alike(list(play(twin, actions)), expected)


def test_remote_hosts_give_the_same_run(start_host):
    with alongside.Cluster.connect(start_host("--devices", 2).address) as remote:
        assert_runs_as(VectorEnv(Harbour, 3, remote), synchronous(Harbour, 3))


def test_closing_closes_each_environment(cluster, tmp_path):
    class Noting(Counting):
        def close(self):
            with open("/notes/closed", "a") as file:
                file.write("x")

    VectorEnv(Noting, 3, cluster.devices[0], sandbox={"write_dirs": {"/notes": tmp_path}}).close()
    assert (tmp_path / "closed").read_text() == "xxx"


class Autoreset(enum.Enum):
    NEXT_STEP = 0


def test_a_python_class_with_the_four_methods_is_a_batch(cluster):
    class Tallies:
        def __init__(self, count: int, autoreset: Autoreset, parameters: list[tuple[str, str]]):
            self.autoreset, self.sums = autoreset, np.zeros(count, np.float32)

        def describe(self):
            space = {"dtype": "float32", "shape": [], "low": [0], "high": [99]}
            both = {"action_space": space, "observation_space": space}
            return {"count": len(self.sums), "autoreset": self.autoreset, **both}

        def reset(self, seeds, options):
            self.sums[[number for number, _ in seeds]] = 0

        def step(self, actions: bytes) -> bytes:
            self.sums += np.frombuffer(actions, np.float32)
            return self.observe()

        def observe(self) -> bytes:
            return bytes(8 * len(self.sums)) + self.sums.tobytes() + bytes(2 * len(self.sums))

    # With Gymnasium, it shares the interpreter of the other tests.
    alongside.colocated(Tallies, packages=["gymnasium"])
    with VectorEnv(Tallies, 2, cluster.devices[0]) as envs:
        assert run(envs, [[1, 2], [3, 4]])[-1][0].tolist() == [4, 6]
