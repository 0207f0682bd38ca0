"""Environments for the tests of `alongside.gym`, and comparing runs with `SyncVectorEnv`'s."""

import enum
import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

MODES = list(AutoresetMode)
OURS = {"env_id", "_env_id", "elapsed_step", "_elapsed_step"}


class Weather(enum.Enum):
    DRY = 1
    WET = 2


class Harbour(gymnasium.Env):
    """It has every space of fixed size, and an info whose keys and types change."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, tide=0.5, render_mode=None):
        self.tide, self.render_mode = tide, render_mode
        self.action_space = spaces.Dict(
            move=spaces.Box(-1, 1, (2,)),
            crane=spaces.Tuple((spaces.Discrete(3, start=-1), spaces.MultiBinary(2))),
            berths=spaces.MultiDiscrete([[2, 3], [4, 5]]),
        )
        self.observation_space = spaces.Dict(
            [
                ("ship", spaces.Box(-np.inf, np.inf, (2,), np.float64)),
                ("chart", spaces.Box(0, 255, (2, 3), np.uint8)),
                ("dock", spaces.Tuple((spaces.Discrete(9, start=-4), spaces.MultiBinary(2)))),
                ("load", spaces.Dict(berths=spaces.MultiDiscrete([[2, 3], [4, 5]]))),
            ]
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ship = self.np_random.normal(size=2) + (options or {}).get("start", 0)
        self.steps = 0
        return self._observe(0, np.zeros(2, np.int8), np.zeros((2, 2), int)), {"fuel": 9}

    def step(self, action):
        self.steps += 1
        self.ship = self.ship + self.tide * action["move"]
        crane, lamps = action["crane"]
        info = {"fuel": 9 - self.steps, "wind": self.np_random.random(2, np.float32)}
        if crane == 1:
            info["log"] = {"depth": float(self.ship[0]), "note": "raised", "sky": Weather.WET}
        observation = self._observe(crane * 4, lamps, action["berths"])
        has_sunk = self.np_random.random() < 0.15
        return observation, self.ship.sum(), has_sunk, self.steps == 7, info

    def render(self):
        return np.full((2, 2, 3), self.steps, np.uint8)

    def distance(self, to, *, scale=1):
        return scale * np.abs(self.ship - to)

    def _observe(self, dock, lamps, berths):
        chart = self.np_random.integers(256, size=(2, 3), dtype=np.uint8)
        load = {"berths": berths}
        return {"ship": self.ship, "chart": chart, "dock": (dock, lamps), "load": load}


class Counting(gymnasium.Env):
    """It observes how many steps it has taken. The actions from 1 up are faults."""

    RAISE, HANG, CRASH, WAIT = 1, 2, 3, 4

    def __init__(self, length=100):
        self.action_space, self.observation_space = spaces.Discrete(5), spaces.Box(0, 999, (2,))
        self.length, self.pay = length, 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if options and options.get("refuse"):
            raise LookupError("no such level")
        self.steps, self.mark = 0, self.np_random.random()
        return np.float32([0, self.mark]), {}

    def step(self, action):
        if action == self.RAISE:
            raise KeyError("rudder")
        while action == self.HANG:
            pass
        if action == self.CRASH:
            os.abort()
        while action == self.WAIT and not os.path.exists("/signals/go"):
            time.sleep(0.005)
        self.steps += 1
        return np.float32([self.steps, self.mark]), self.pay, self.steps == self.length, False, {}


def synchronous(make, count, mode=AutoresetMode.NEXT_STEP):
    maker = (lambda: gymnasium.make(make)) if isinstance(make, str) else make
    return SyncVectorEnv([maker] * count, autoreset_mode=mode)


def sampled(envs, steps, seed=0):
    envs.action_space.seed(seed)
    return [envs.action_space.sample() for _ in range(steps)]


def play(envs, actions):
    """The timesteps, with resets by hand where autoreset is disabled."""
    for action in actions:
        yield (timestep := envs.step(action))
        ended = timestep[2] | timestep[3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and ended.any():
            yield envs.reset(options={"reset_mask": ended})


def run(envs, actions, seed=7):
    return [envs.reset(seed=seed), *play(envs, actions)]


def assert_alike(ours, theirs, place="run"):
    """The same types, dtypes, keys and values, with floats to 1e-5. We may add EnvPool's keys."""
    assert type(ours) is type(theirs), place
    if isinstance(theirs, dict):
        assert set(ours) - OURS == set(theirs) - OURS, place
        for key in theirs:
            assert_alike(ours[key], theirs[key], f"{place}[{key!r}]")
    elif isinstance(theirs, list | tuple) or getattr(theirs, "dtype", None) == np.dtype(object):
        assert len(ours) == len(theirs), place
        for nth, (own, other) in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(own, other, f"{place}[{nth}]")
    elif isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), place
        if not np.array_equal(ours, theirs):
            assert theirs.dtype.kind == "f", place
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, err_msg=place)
    elif isinstance(theirs, float | np.floating):
        assert abs(ours - theirs) <= 1e-5, place
    else:
        assert ours == theirs, place
