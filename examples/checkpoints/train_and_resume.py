"""Trains on a 2x2 mesh while checkpoints are written, then resumes on two devices."""

from __future__ import annotations

import argparse
import functools
import sys
import tempfile
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from checkpoints import CheckpointError, Checkpoints

import alongside

State = dict[str, Any]
BATCH, STEPS, SAVE_EVERY = 32, 30, 10


def initial(width: int) -> State:
    key, hidden, output = jax.random.split(jax.random.key(0), 3)
    params = {
        "hidden": jax.random.normal(hidden, (width, width)) / width**0.5,
        "bias": jnp.zeros(width, jnp.bfloat16),
        "output": jax.random.normal(output, (width, width)) / width**0.5,
    }
    return {"params": params, "key": key, "step": jnp.int32(0)}


@functools.partial(jax.jit, donate_argnums=0)
def train(state: State) -> tuple[State, jax.Array]:
    """One step of learning to give back the input."""
    key, batch_key = jax.random.split(state["key"])
    x = jax.random.normal(batch_key, (BATCH, len(state["params"]["bias"])))

    def error(params: State) -> jax.Array:
        y = jnp.tanh(x @ params["hidden"] + params["bias"]) @ params["output"]
        return jnp.mean((y - x) ** 2)

    loss, gradients = jax.value_and_grad(error)(state["params"])
    params = jax.tree.map(lambda it, slope: it - 8 * slope, state["params"], gradients)
    return {"params": params, "key": key, "step": state["step"] + 1}, loss


def shardings(shape: tuple[int, int], hidden: jax.P, output: jax.P) -> State:
    devices = np.array(jax.devices()[: shape[0] * shape[1]]).reshape(shape)
    on = functools.partial(jax.NamedSharding, jax.sharding.Mesh(devices, ("x", "y")))
    params = {"hidden": on(hidden), "bias": on(jax.P()), "output": on(output)}
    return {"params": params, "key": on(jax.P()), "step": on(jax.P())}


def first_run(folder: str, width: int) -> float:
    state = jax.device_put(initial(width), shardings((2, 2), jax.P("x", "y"), jax.P("y")))
    with (
        alongside.Cluster.beside(jax.devices()[:4]) as cluster,
        Checkpoints(cluster, folder) as saved,
    ):
        for step in range(1, STEPS + 1):
            state, loss = jax.block_until_ready(train(state))
            if step % SAVE_EVERY == 0:
                started = time.perf_counter()
                saved.save(f"step-{step}", state)
                pause = (time.perf_counter() - started) * 1000
                print(f"step {step}: loss {loss:.4f} on 4 devices; paused {pause:.0f} ms to save")
    return float(loss)


def second_run(folder: str, width: int, name: str) -> float:
    like = jax.tree.map(
        lambda it, sharding: jax.ShapeDtypeStruct(it.shape, it.dtype, sharding=sharding),
        jax.eval_shape(lambda: initial(width)),
        shardings((1, 2), jax.P("y"), jax.P(None, "y")),
    )
    with (
        alongside.Cluster.beside(jax.devices()[:2]) as cluster,
        Checkpoints(cluster, folder) as saved,
    ):
        print(f"resuming from {name}, of {', '.join(saved.names())}")
        state = saved.load(name, like)
    while state["step"] < STEPS:
        state, loss = train(state)
    print(f"step {state['step']}: loss {loss:.4f} on 2 devices")
    return float(loss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="a folder or a URL to keep the checkpoints in")
    parser.add_argument("--width", type=int, default=1024, help="of the model's layers; even")
    arguments = parser.parse_args()
    if arguments.width <= 0 or arguments.width % 2:
        parser.error(f"--width must be positive and even, not {arguments.width}")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 4)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or scratch
        try:
            unbroken = first_run(folder, arguments.width)
            resumed = second_run(folder, arguments.width, f"step-{STEPS - SAVE_EVERY}")
        except CheckpointError as error:
            sys.exit(f"error: {error}")
    # Another sharding adds up in another order.
    if not np.isclose(resumed, unbroken, rtol=1e-3):
        sys.exit(f"error: the resumed run ended at {resumed}, and the unbroken one at {unbroken}")


if __name__ == "__main__":
    main()
