"""Trains PPO (Schulman et al., 2017) on sandboxed environments, and plots its learning curve.

Each update is one jitted program: a rollout inside `lax.scan`, and then the gradient steps.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax  # type: ignore[import-untyped]
from gymnasium import spaces
from matplotlib.figure import Figure

import alongside

ROLLOUT_STEPS = 128
EPOCHS = 4
MINIBATCHES = 8
DISCOUNT = 0.99
GAE_LAMBDA = 0.95
CLIP = 0.2
# The mean return is that of this many of the latest episodes, as in CartPole-v1's definition.
WINDOW = 100

OPTIMIZER = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3, eps=1e-5))

Network = list[tuple[jax.Array, jax.Array]]


class Agent(NamedTuple):
    actor: Network
    critic: Network


class Actors(NamedTuple):
    """Where the environments stand between steps."""

    handle: jax.Array
    observations: jax.Array
    returns: jax.Array


class Experience(NamedTuple):
    observations: jax.Array
    actions: jax.Array
    log_chances: jax.Array
    advantages: jax.Array
    targets: jax.Array


def make_network(key: jax.Array, inputs: int, outputs: int, last_gain: float) -> Network:
    shapes, gains = itertools.pairwise([inputs, 64, 64, outputs]), [2**0.5, 2**0.5, last_gain]
    return [
        (jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1]))
        for key, shape, gain in zip(jax.random.split(key, 3), shapes, gains, strict=True)
    ]


def apply(network: Network, x: jax.Array) -> jax.Array:
    *hidden, (last_weights, last_bias) = network
    for weights, bias in hidden:
        x = jnp.tanh(x @ weights + bias)
    return x @ last_weights + last_bias


def value(agent: Agent, observations: jax.Array) -> jax.Array:
    # Scaled so that the network's outputs stay near 1, where returns reach 1 / (1 - DISCOUNT).
    return apply(agent.critic, observations)[..., 0] / (1 - DISCOUNT)


def log_chance(agent: Agent, observations: jax.Array, actions: jax.Array) -> jax.Array:
    log_chances = jax.nn.log_softmax(apply(agent.actor, observations))
    return jnp.take_along_axis(log_chances, actions[..., None], axis=-1)[..., 0]


def roll_out(
    step: Callable[..., Any], agent: Agent, actors: Actors, key: jax.Array
) -> tuple[Actors, Experience, jax.Array]:
    """Also gives the return of each episode at the step that ended it, and NaN at the others."""

    def act(actors: Actors, key: jax.Array) -> tuple[Actors, tuple[jax.Array, ...]]:
        seen = actors.observations
        actions = jax.random.categorical(key, apply(agent.actor, seen))
        handle, (observations, rewards, terminated, truncated, final) = step(actors.handle, actions)
        ended, returns = terminated | truncated, actors.returns + rewards
        record = seen, actions, rewards, final, terminated, ended, returns
        return Actors(handle, observations, jnp.where(ended, 0, returns)), record

    actors, records = jax.lax.scan(act, actors, jax.random.split(key, ROLLOUT_STEPS))
    seen, actions, rewards, reached, terminated, ended, returns = records

    def look_back(
        later: jax.Array, now: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        error, has_ended = now
        advantage = error + DISCOUNT * GAE_LAMBDA * later * ~has_ended
        return advantage, advantage

    # An episode that was only truncated would have gone on, so its last state still has a value.
    values = value(agent, seen)
    errors = rewards + DISCOUNT * value(agent, reached) * ~terminated - values
    _, advantages = jax.lax.scan(look_back, 0 * errors[0], (errors, ended), reverse=True)
    log_chances = log_chance(agent, seen, actions)
    experience = Experience(seen, actions, log_chances, advantages, advantages + values)
    return actors, experience, jnp.where(ended, returns, jnp.nan)


def loss(agent: Agent, batch: Experience) -> jax.Array:
    ratios = jnp.exp(log_chance(agent, batch.observations, batch.actions) - batch.log_chances)
    advantages = jax.nn.standardize(batch.advantages)
    gains = jnp.minimum(ratios * advantages, jnp.clip(ratios, 1 - CLIP, 1 + CLIP) * advantages)
    errors = (value(agent, batch.observations) - batch.targets) * (1 - DISCOUNT)
    return jnp.mean(errors**2 - gains)


@functools.partial(jax.jit, static_argnums=0)
def update(
    step: Callable[..., Any], learner: tuple[Agent, Any], actors: Actors, key: jax.Array
) -> tuple[tuple[Agent, Any], Actors, jax.Array]:
    rollout_key, shuffle_key = jax.random.split(key)
    actors, experience, returns = roll_out(step, learner[0], actors, rollout_key)
    samples = jax.tree.map(lambda it: it.reshape(returns.size, *it.shape[2:]), experience)

    def descend(learner: tuple[Agent, Any], chosen: jax.Array) -> tuple[tuple[Agent, Any], None]:
        agent, moments = learner
        gradients = jax.grad(loss)(agent, jax.tree.map(lambda it: it[chosen], samples))
        changes, moments = OPTIMIZER.update(gradients, moments)
        return (optax.apply_updates(agent, changes), moments), None

    orders = jnp.tile(jnp.arange(returns.size), (EPOCHS, 1))
    orders = jax.random.permutation(shuffle_key, orders, axis=1, independent=True)
    learner, _ = jax.lax.scan(descend, learner, orders.reshape(EPOCHS * MINIBATCHES, -1))
    return learner, actors, returns


def features(space: Any, observations: Any) -> jax.Array:
    """A vector for each environment, whatever its observations are."""
    if isinstance(space, spaces.Discrete):
        return jax.nn.one_hot(observations - int(space.start), int(space.n))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return jnp.hstack([features(part, observations[key]) for key, part in parts])
    return jnp.asarray(observations, float).reshape(len(observations), -1)


def train(envs: Any, seed: int, max_steps: int, target: float) -> list[tuple[int, float]]:
    """Gives the steps taken and the mean return after each update, until that reaches `target`."""
    actor_key, critic_key, key = jax.random.split(jax.random.key(seed), 3)
    space, first_action = envs.single_observation_space, int(envs.single_action_space.start)
    handle, _recv, _send, step_envs = envs.xla(info={})
    observations = features(space, envs.reset(seed=seed)[0])

    def step(handle: jax.Array, actions: jax.Array) -> tuple[jax.Array, tuple[Any, ...]]:
        handle, (observations, *outcome, info) = step_envs(handle, first_action + actions)
        return handle, (features(space, observations), *outcome, features(space, info["final_obs"]))

    inputs, choices = observations.shape[1], int(envs.single_action_space.n)
    agent = Agent(
        make_network(actor_key, inputs, choices, 0.01), make_network(critic_key, inputs, 1, 0.1)
    )
    learner = agent, OPTIMIZER.init(agent)
    actors = Actors(handle, observations, jnp.zeros(envs.num_envs))

    curve, latest, stride = [], np.empty(0), ROLLOUT_STEPS * envs.num_envs
    for steps in range(stride, max_steps + stride, stride):
        key, update_key = jax.random.split(key)
        learner, actors, returns = update(step, learner, actors, update_key)
        ended = np.asarray(returns)
        latest = np.append(latest, ended[~np.isnan(ended)])[-WINDOW:]
        if len(latest) == WINDOW:
            curve.append((steps, float(latest.mean())))
            print(f"{steps:>9,} steps: mean return {latest.mean():5.1f}", flush=True)
            if latest.mean() >= target:
                break
    return curve


def plot(curve: list[tuple[int, float]], target: float, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([steps for steps, _ in curve], [mean for _, mean in curve], marker=".", label="PPO")
    axes.axhline(target, color="gray", linestyle="--", label=f"target, {target:g}")
    axes.set(xlabel="environment steps", ylabel=f"mean return of the last {WINDOW} episodes")
    axes.set(xlim=0)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--env", "--component", default="example:cartpole", help="a Gymnasium id, or a component")
    add("--envs", type=int, default=32, help="how many environments")
    add("--devices", type=int, default=1, help="how many devices share them")
    add("--seed", type=int, default=0, help="for the environments and the agent")
    add("--target", type=float, default=475, help="the mean return at which to stop")
    add("--max-steps", type=int, default=1_000_000, help="the steps after which to give up")
    add("--plot", type=Path, default="learning-curve.png", help="where to write the curve")
    args = parser.parse_args()

    started = time.perf_counter()
    try:
        with alongside.gym.VectorEnv(args.env, args.envs, args.devices, "SameStep") as envs:
            if not isinstance(envs.single_action_space, spaces.Discrete):
                parser.error("this agent needs one discrete action")
            curve = train(envs, args.seed, args.max_steps, args.target)
    except alongside.Error as error:
        sys.exit(f"error: {error}")
    plot(curve, args.target, args.plot)
    if not curve or curve[-1][1] < args.target:
        sys.exit(f"the mean return did not reach {args.target:g}; the curve is in {args.plot}")
    seconds = time.perf_counter() - started
    print(f"reached {args.target:g} in {seconds:.0f} s; the curve is in {args.plot}")


if __name__ == "__main__":
    main()
