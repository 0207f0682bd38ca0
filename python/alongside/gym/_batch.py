"""What `VectorEnv` needs of an object that holds environments, whatever they are written in."""

from __future__ import annotations

import abc
import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import gymnasium
from gymnasium.vector import AutoresetMode

from alongside._calls.future import Future
from alongside._calls.object import Object
from alongside._cluster.device import Device
from alongside._errors import InvalidArgumentError
from alongside.gym._inside.frames import Field
from alongside.gym._inside.rows import Row
from alongside.gym._timesteps import Timestep

_Self = TypeVar("_Self", bound="Batch")

Seeds = Sequence[tuple[int, "int | None"]]
"""The number and the seed of each environment that is to be reset."""

MODES = {
    "next-step": AutoresetMode.NEXT_STEP,
    "same-step": AutoresetMode.SAME_STEP,
    "disabled": AutoresetMode.DISABLED,
}


class ResetNeededError(InvalidArgumentError, gymnasium.error.ResetNeeded):
    """An environment was stepped outside an episode."""

    @classmethod
    def after_ending(cls, ended: Any) -> ResetNeededError:
        return cls(
            f"autoreset is disabled, and the episodes of the environments {ended} have "
            'ended\n  help: call `reset(options={"reset_mask": terminated | truncated})`'
        )


class Batch(abc.ABC):
    """Making one waits for its object to be constructed, and asks it what it holds."""

    count: int
    mode: AutoresetMode
    action_space: Any
    observation_space: Any
    reward_dtype: Any
    metadata: Mapping[str, Any] = {"render_modes": []}
    render_mode: str | None = None
    can_render = False

    def __init__(self, placed: Object) -> None:
        self.object: Any = placed
        self.devices = 1 if isinstance(placed._devices, Device) else len(placed._devices or ())

    def like(self: _Self, placed: Object) -> _Self:
        """The batch of another object, which is known to have the same spaces and placement."""
        other = copy.copy(self)
        other.object = placed
        return other

    def each(self, result: Any) -> list[Any]:
        """A call's result as a list of each device's."""
        return [result] if self.devices == 1 else list(result)

    def wait(self, calls: Sequence[Future]) -> Any:
        """The last call's reply."""
        return [call.result() for call in calls][-1]

    def close(self) -> None:
        self.object.close()

    @abc.abstractmethod
    def seed(self, seeds: Sequence[int | None]) -> None:
        """Keeps a seed for each environment's first reset that has none."""

    @abc.abstractmethod
    def start_reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> list[Future]: ...

    @abc.abstractmethod
    def encode(self, actions: Any, env_id: Any) -> Any:
        """A step's request."""

    @abc.abstractmethod
    def start_step(self, request: Any) -> list[Future]: ...

    @abc.abstractmethod
    def step(self, request: Any) -> Timestep: ...

    @abc.abstractmethod
    def timestep(self, reply: Any, is_reset: bool = False) -> Timestep: ...

    @abc.abstractmethod
    def row(self, reply: Any) -> Row:
        """As `timestep`, for a batch of one."""

    @abc.abstractmethod
    def info_fields(self) -> list[Field]:
        """The numbers that the environments put in `info`. A key may come in several forms."""

    @abc.abstractmethod
    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]: ...

    @abc.abstractmethod
    def set_attr(self, name: str, values: Sequence[Any]) -> None: ...
