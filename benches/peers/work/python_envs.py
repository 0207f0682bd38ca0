"""Gymnasium's own Python environments, unchanged, against its ways to run a batch of them."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np

from peers import machine
from peers.rows import AtMost, Faster, Measure, Peer, Row
from peers.timing import Timed
from peers.work import cartpole
from peers.work.cartpole import STEPS

COUNT = 64
UNEVEN_COUNT, UNEVEN_BATCH = 16, 4


def sandboxed(env: Any, count: int, **keywords: Any) -> Any:
    from alongside.gym import VectorEnv

    return VectorEnv(env, count, devices=min(2, machine.cores()), **keywords)


def gymnasiums(name: str, mode: str, count: int) -> Any:
    import gymnasium

    return gymnasium.make_vec(name, count, vectorization_mode=mode)


@contextmanager
def eager(name: str, make: Callable[[int], Any]) -> Iterator[Measure]:
    with closing(make(COUNT)) as envs, closing(gymnasiums(name, "sync", COUNT)) as oracle:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        actions = [envs.action_space.sample() for _ in range(STEPS)]
        upcoming = itertools.cycle(actions)

        def run(batch: Any) -> Any:
            batch.reset(seed=1)
            return np.concatenate([np.ravel(part) for it in actions for part in batch.step(it)[:4]])

        expected = run(oracle)
        yield Timed(
            lambda: envs.step(next(upcoming)),
            lambda *_: np.allclose(run(envs), expected, rtol=0, atol=1e-5),
        )


class CalledBack:
    """`SyncVectorEnv` with an `xla()` that is made of `io_callback`."""

    def __init__(self, count: int, ordered: bool) -> None:
        self._envs, self._ordered = gymnasiums("CartPole-v1", "sync", count), ordered

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def xla(self) -> tuple[Any, ...]:
        import jax
        from jax.experimental import io_callback

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        count = self._envs.num_envs
        forms = [((count, 4), np.float32), ((count,), np.float32), *[((count,), np.bool_)] * 2]
        specs = [jax.ShapeDtypeStruct(*form) for form in [((), np.int32), *forms]]

        def on_host(handle: Any, actions: Any) -> list[Any]:
            observations, rewards, *flags, _ = self._envs.step(np.asarray(actions))
            return [handle, observations, rewards.astype(np.float32), *flags]

        def step(handle: Any, actions: Any) -> Any:
            handle, *outcome = io_callback(on_host, specs, handle, actions, ordered=self._ordered)
            return handle, (*outcome, {})

        return np.int32(0), None, None, step


def uneven_cartpole() -> Any:
    """One step in 20 waits for 20 ms, as for a slow simulator or a tool. The others wait 1 ms."""
    import gymnasium

    class Waiting(gymnasium.Wrapper):
        def step(self, action: Any) -> Any:
            time.sleep(0.02 if self.np_random.random() < 0.05 else 0.001)
            return self.env.step(action)

    return Waiting(gymnasium.make("CartPole-v1"))


def in_processes() -> Any:
    import gymnasium

    return gymnasium.vector.AsyncVectorEnv([uneven_cartpole] * UNEVEN_COUNT)


@contextmanager
def uneven(make: Callable[[], Any]) -> Iterator[Measure]:
    with closing(make()) as envs:
        observations, info = envs.reset(seed=0)
        is_asynchronous = len(observations) < UNEVEN_COUNT
        random = np.random.default_rng(0)
        # A median of single calls would leave the slow steps out, so each call takes many.
        calls = 8 * UNEVEN_COUNT // len(observations)

        def play() -> float:
            nonlocal info
            paid = 0.0
            for actions in random.integers(2, size=(calls, len(observations))):
                _, rewards, *_, info = envs.step(actions, *[info.get("env_id")] * is_asynchronous)
                paid += rewards.mean() / calls
            return paid

        # Every step is paid 1, but for those that begin an episode.
        yield Timed(play, lambda paid, _: 0.7 < paid <= 1.001, 8 * UNEVEN_COUNT)


def eager_row(row: str, name: str, method: str) -> Row:
    def peer(mode: str) -> dict[str, Any]:
        return {"": partial(eager, name, partial(gymnasiums, name, mode))}

    return Row(
        row,
        f"a step of {COUNT} of Gymnasium's {name}",
        method,
        partial(eager, name, partial(sandboxed, name)),
        (
            Peer("`AsyncVectorEnv`", Faster(5), peer("async")),
            Peer("`SyncVectorEnv`, with no isolation", AtMost(2.5), peer("sync")),
        ),
    )


CALLBACKS = {
    name: partial(cartpole.jitted, partial(CalledBack, ordered=ordered), COUNT)
    for name, ordered in (("ordered", True), ("unordered", False))
}
IN_STEP = {
    "a sandbox for each device": partial(uneven, partial(sandboxed, uneven_cartpole, UNEVEN_COUNT)),
    "a sandbox each": partial(
        uneven, partial(sandboxed, uneven_cartpole, UNEVEN_COUNT, on_failure="truncate")
    ),
}

ROWS = [
    eager_row(
        "gym-cartpole",
        "CartPole-v1",
        "`step` with random actions. Alongside has two devices, and `AsyncVectorEnv` a process for "
        "each environment. Each one's steps are checked against `SyncVectorEnv`'s.",
    ),
    eager_row("gym-lake", "FrozenLake-v1", "As `gym-cartpole`, and with an `info`."),
    Row(
        "gym-jit",
        f"a jitted step of {COUNT} of Gymnasium's CartPole-v1",
        "As `cartpole-jit`, on two devices. `io_callback` calls an unsandboxed `SyncVectorEnv`.",
        partial(cartpole.jitted, partial(sandboxed, "CartPole-v1"), COUNT),
        (Peer("`io_callback`", None, CALLBACKS), cartpole.gymnax(COUNT)),
    ),
    Row(
        "gym-uneven",
        f"one environment's step, of {UNEVEN_COUNT} of uneven speed",
        f"The asynchronous mode, with `batch_size={UNEVEN_BATCH}`. Each CartPole-v1 sleeps for "
        "1 ms in a step, and for 20 ms in one step of 20. The others wait for all environments.",
        partial(uneven, partial(sandboxed, uneven_cartpole, UNEVEN_COUNT, batch_size=UNEVEN_BATCH)),
        (
            Peer("Alongside without `batch_size`", None, IN_STEP),
            Peer("`AsyncVectorEnv`", None, {"": partial(uneven, in_processes)}),
        ),
    ),
]
