"""The driver's hold on all hosts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from alongside._errors import HostLostError
from alongside._ray.keeper import Keeper, Listening
from alongside._ray.launch import Launch
from alongside._ray.nodes import Node
from alongside._ray.tethered import STOP_SECONDS

# A host reserves no GPU, so Ray would hide them all from it.
_SEE_GPUS = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}


class Fleet:
    """A keeper on each node. Ray ends them when this is dropped, or this process ends."""

    def __init__(self, nodes: Sequence[Node], gpus: bool) -> None:
        self._owner = _owner()
        keeper: Any = ray.remote(num_cpus=0, max_restarts=0)(Keeper)
        self._keepers = {
            node: keeper.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
                runtime_env=_SEE_GPUS if gpus else None,
                lifetime="non_detached",
            ).remote()
            for node in nodes
        }

    def start(self, launch: Launch, token: str, timeout: float) -> list[Listening]:
        """Starts all hosts at once, and gives them in the order of their nodes."""
        starts = {
            node: keeper.start.remote(launch, node.address, token)
            for node, keeper in self._keepers.items()
        }
        _, late = ray.wait(list(starts.values()), num_returns=len(starts), timeout=timeout)
        hosts, failures = [], []
        for node, start in starts.items():
            if start in late:
                failures.append(f"{node}: it was not listening after {timeout} seconds")
                ray.kill(self._keepers.pop(node))
                continue
            try:
                hosts.append(ray.get(start))
            except RayError as error:
                cause = error.cause if isinstance(error, RayTaskError) else error
                failures.append(f"{node}: {cause}")
        if failures:
            summary = f"{len(failures)} of {len(starts)} hosts did not start"
            raise HostLostError("\n  ".join([summary, *failures]))
        return hosts

    def stop(self) -> None:
        """Waits until the hosts have ended. It can be repeated."""
        keepers, self._keepers = list(self._keepers.values()), {}
        # A forked child owns no host, and those of a job that is over have ended with it.
        if not keepers or _owner() != self._owner:
            return
        try:
            stops = [keeper.stop.remote() for keeper in keepers]
            ray.wait(stops, num_returns=len(stops), timeout=STOP_SECONDS + 5)
        finally:
            for keeper in keepers:
                ray.kill(keeper)


def _owner() -> tuple[int, str, str] | None:
    """This process, and its present membership of a Ray cluster."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return os.getpid(), context.get_node_id(), context.get_job_id()
