"""Environments' own infos as one, in the form that Gymnasium's vector environments give."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Timestep = tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]


class _Batcher(gymnasium.vector.VectorEnv[Any, Any, Any]):
    def __init__(self, count: int) -> None:
        self.num_envs = count

    def __del__(self) -> None:
        """Older Gymnasiums close here."""


def batched_info(
    ids: NDArray[Any],
    steps: NDArray[Any],
    infos: Iterable[Mapping[Any, Any]],
    finals: Mapping[int, tuple[Any, dict[Any, Any]]],
) -> dict[str, Any]:
    """It has EnvPool's two keys as well, unless the environments have those themselves.

    Args:
        infos: One for each of `ids`, or none at all.
        finals: By position, the last observation and info of each episode that the step also reset.
    """
    info: dict[str, Any] = {}
    add = _Batcher(len(ids))._add_info
    for nth, own in enumerate(infos):
        if own:
            add(info, own, nth)  # type: ignore[arg-type]
    for nth, (observation, own) in finals.items():
        own = {"elapsed_step": steps[nth], **own}
        add(info, {"final_obs": observation, "final_info": own}, nth)
        steps[nth] = 0
    for name, column in (("env_id", ids), ("elapsed_step", steps)):
        if name not in info:
            info[name], info[f"_{name}"] = column, np.ones(len(ids), np.bool_)
    return info
