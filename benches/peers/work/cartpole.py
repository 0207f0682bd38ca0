"""A step of a batch of CartPole-v1 environments, with random actions and automatic resets."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any

import numpy as np

from peers import machine
from peers.rows import Contender, Faster, Measure, Peer, Row
from peers.timing import Timed

# Long enough for episodes to end.
STEPS = 32

Maker = Callable[[int], Any]


def guest_envs(count: int) -> Any:
    from alongside.gym import VectorEnv

    return VectorEnv("example:cartpole", num_envs=count)


def numpy_envs(count: int) -> Any:
    import gymnasium

    return gymnasium.make_vec("CartPole-v1", count, vectorization_mode="vector_entry_point")


def pooled_envs(count: int, threads: int) -> Any:
    import envpool  # type: ignore[import-not-found]

    warnings.filterwarnings("ignore", ".*precision lowered by casting")
    return envpool.make("CartPole-v1", "gymnasium", num_envs=count, num_threads=threads)


def random_actions(envs: Any, count: int) -> Any:
    space = getattr(envs, "single_action_space", envs.action_space)
    return np.random.default_rng(0).integers(2, size=(STEPS, count)).astype(space.dtype)


def is_cartpole(actions: Any, observations: Any, rewards: Any, terminated: Any) -> bool:
    """Whether episodes end, and each step within one is as Gymnasium makes it."""
    going = ~np.asarray(terminated[:-1])
    before, after = np.asarray(observations[:-1])[going], np.asarray(observations[1:])[going]
    oracle = numpy_envs(len(before))
    oracle.reset()
    oracle.state = before.T.astype(np.float64)
    expected = oracle.step(actions[1:][going])[0]
    # An episode that was cut short starts anew, with no reward. Random play hardly gets that far.
    paid = np.asarray(rewards[1:])[going] == 1
    return bool(
        not going.all()
        and paid.mean() > 0.99
        and np.allclose(after[paid], expected[paid], atol=1e-5)
    )


@contextmanager
def eager(make: Maker, count: int) -> Iterator[Measure]:
    with closing(make(count)) as envs:
        envs.reset()
        actions = random_actions(envs, count)
        upcoming = itertools.cycle(actions)

        def goes_on_rightly(*_: object) -> bool:
            steps = [[np.array(part) for part in envs.step(it)[:3]] for it in actions]
            return is_cartpole(actions, *map(np.stack, zip(*steps, strict=True)))

        yield Timed(lambda: envs.step(next(upcoming)), goes_on_rightly)


@contextmanager
def jitted(make: Maker, count: int) -> Iterator[Measure]:
    import jax

    with closing(make(count)) as envs:
        envs.reset()
        actions = random_actions(envs, count)
        placed = jax.device_put(actions)
        handle, _, _, step = envs.xla()
        handle = jax.device_put(handle)

        def body(handle: Any, action: Any) -> Any:
            handle, (*outcome, _) = step(handle, action)
            return handle, outcome

        rollout = jax.jit(partial(jax.lax.scan, body))
        yield Timed(
            lambda: jax.block_until_ready(rollout(handle, placed))[1],
            lambda outcome, _: is_cartpole(actions, *outcome[:3]),
            STEPS,
        )


@contextmanager
def in_jax(count: int) -> Iterator[Measure]:
    import gymnax  # type: ignore[import-not-found]
    import jax

    env, params = gymnax.make("CartPole-v1")
    actions = np.random.default_rng(0).integers(2, size=(STEPS, count), dtype=np.int32)
    keys = jax.random.split(jax.random.key(0), (STEPS, count))
    _, first = jax.vmap(env.reset, (0, None))(keys[0], params)
    inputs = keys, jax.device_put(actions)

    def body(state: Any, given: Any) -> Any:
        observations, state, rewards, ended, *_ = jax.vmap(env.step, (0, 0, 0, None))(
            given[0], state, given[1], params
        )
        return state, (observations, rewards, ended)

    def is_right(outcome: Any, _: int) -> bool:
        observations, rewards, ended = map(np.asarray, outcome)
        # The step that ends an episode gives the next one's first observation.
        return is_cartpole(actions, observations, rewards, np.roll(ended, -1, axis=0))

    rollout = jax.jit(partial(jax.lax.scan, body))
    yield Timed(lambda: jax.block_until_ready(rollout(first, inputs))[1], is_right, STEPS)


def gymnax(count: int) -> Peer:
    return Peer("gymnax, a port to JAX", None, {"": partial(in_jax, count)})


def envpool(
    target: Faster, way: Callable[[Maker, int], AbstractContextManager[Measure]], count: int
) -> Peer:
    cores = machine.cores()
    settings: dict[str, Contender] = {
        f"`num_threads={threads}`": partial(way, partial(pooled_envs, threads=threads), count)
        for threads in sorted({1, max(1, cores // 2), cores})
    }
    return Peer("EnvPool", target, settings)


GYMNASIUM = Peer("Gymnasium's NumPy version", Faster(1.5), {"": partial(eager, numpy_envs, 1024)})

ROWS = [
    Row(
        "cartpole-1024",
        "a step of 1,024 CartPoles",
        "`step` of `alongside.gym.VectorEnv`, of EnvPool and of Gymnasium's `vector_entry_point`, "
        "with random actions. Each one's steps are checked against Gymnasium's.",
        partial(eager, guest_envs, 1024),
        (envpool(Faster(12), eager, 1024), GYMNASIUM),
    ),
    Row(
        "cartpole-jit",
        "a jitted step of 1,024 CartPoles",
        f"One step of a scan of {STEPS} that keeps every step's results, through each one's "
        "`xla()`. Gymnasium has no such interface, and is stepped from Python. gymnax's CartPole "
        "is JAX's own operations under `vmap`, with no sandbox and no call.",
        partial(jitted, guest_envs, 1024),
        (envpool(Faster(12), jitted, 1024), GYMNASIUM, gymnax(1024)),
    ),
    Row(
        "cartpole-64",
        "a step of 64 CartPoles",
        "As `cartpole-1024`.",
        partial(eager, guest_envs, 64),
        (envpool(Faster(6), eager, 64),),
    ),
]
