"""A batch of environments as Gymnasium's vector environment."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from alongside._calls.future import Future
from alongside._calls.object import Object
from alongside._calls.snapshot import Saved
from alongside._errors import GuestError, InvalidArgumentError
from alongside.gym import _arguments, _source, _spaces
from alongside.gym._frames import Frames

if TYPE_CHECKING:
    from alongside.gym._jitted import Jittable

Timestep = tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]

_MODES = {
    "next-step": AutoresetMode.NEXT_STEP,
    "same-step": AutoresetMode.SAME_STEP,
    "disabled": AutoresetMode.DISABLED,
}


class ResetNeededError(InvalidArgumentError, gymnasium.error.ResetNeeded):
    """An environment was stepped outside an episode."""


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, NDArray[Any]]):
    """Environments in sandboxes, shared out over devices. A seed gives the same run on any number.

    Args:
        component: A component with a batch of environments: its path or bytes, "example:cartpole",
            what `Cluster.load` gave, or the batch's class, which may have `options`.
        num_envs: How many environments there are in all.
        devices: A cluster, or some of its devices. A number, or JAX's devices, start a cluster in
            this process. None is one such device, or all of a loaded component's cluster.
        autoreset_mode: One of Gymnasium's, or its name.
        params: The environment's parameters: numbers, bools, text, or lists of those.
    """

    _has_started: bool

    def __init__(
        self,
        component: Any,
        num_envs: int = 1,
        devices: Any = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **params: Any,
    ) -> None:
        if not isinstance(num_envs, numbers.Integral) or not 0 < num_envs < 1 << 31:
            raise InvalidArgumentError(f"`num_envs` must be a positive integer, not {num_envs!r}")
        arguments = int(num_envs), _mode_name(autoreset_mode), _arguments.settings(params)
        source = _source.find(component, devices)
        self._adopt(source.batch(*arguments), source)
        self._has_started = False

    @classmethod
    def restore(cls, component: Any, saved: Saved, devices: Any = None) -> VectorEnv:
        """The environments of a snapshot, from its bytes or its path, on any number of devices.
        `observe` says where they stand."""
        source, restored = _source.find(component, devices), object.__new__(cls)
        restored._adopt(source.batch.restore(saved), source)
        restored._has_started = True
        return restored

    def _adopt(self, batch: Object, source: _source.Source) -> None:
        devices = source.devices
        self._batch = batch.on(devices if len(devices) > 1 else devices[0])
        self._own_cluster = source.own_cluster
        with _refusing():
            described = self._batch.describe()
        facts = described[0] if len(devices) > 1 else described

        self.num_envs = count = facts.count
        self.autoreset_mode = mode = _MODES[facts.autoreset]
        self.metadata = {"autoreset_mode": mode, "render_modes": []}
        self.single_action_space = _spaces.convert(facts.action_space, "action")
        self.single_observation_space = _spaces.convert(facts.observation_space, "observation")
        self.action_space = batch_space(self.single_action_space, count)
        self.observation_space = batch_space(self.single_observation_space, count)

        self._has_finals = mode is AutoresetMode.SAME_STEP
        self._is_manual = mode is AutoresetMode.DISABLED
        self._step = self._batch["step"]
        self._actions = _arguments.Actions(count, facts.action_space)
        self._frames = Frames(count, len(devices), facts.observation_space, self._has_finals)
        # Every `info` shares these.
        self._ids, self._everyone = np.arange(count, dtype=np.int32), np.ones(count, np.bool_)
        self._ids.flags.writeable = self._everyone.flags.writeable = False
        self._sent: Future | None = None
        self._has_unread_reset = self._is_jitted = False
        # Whether the latest frame has been seen here, and had no ended episode.
        self._are_all_running = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode in all environments, or in those of `options["reset_mask"]`.

        Args:
            seed: One for each environment, or the first's, from which the others' count up.
            options: The environment's own, beside `reset_mask`.
        """
        self._expect_nothing_sent("reset")
        if not isinstance(options, Mapping | None):
            raise InvalidArgumentError(f"`options` must be a dict, not {options!r}")
        settings = dict(options or {})
        seeds = _arguments.seeds(self.num_envs, seed, settings.pop("reset_mask", None))
        with _refusing():
            self._batch.reset(seeds, _arguments.settings(settings))
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._has_started, self._has_unread_reset = True, False
        observations, *_, info = self.observe()
        return observations, {name: value for name, value in info.items() if "final_" not in name}

    def step(self, actions: Any, env_id: Any = None) -> Timestep:
        """Steps every environment, or none if any action is wrong.

        Args:
            actions: One for each environment.
            env_id: Whose each action is, if they are not in order.
        """
        encoded = self._prepare(actions, env_id)
        try:
            return self._timestep(self._step(encoded))
        except GuestError as error:
            raise _refusal(error) from None

    def send(self, actions: Any, env_id: Any = None) -> None:
        """Starts a `step` and returns. `recv` gives its result, or its error."""
        self._sent = self._step.submit(self._prepare(actions, env_id))

    def recv(self) -> Timestep:
        """Waits for the step that `send` started, or gives what `async_reset` brought."""
        sent, self._sent = self._sent, None
        if sent is not None:
            with _refusing():
                return self._timestep(sent.result())
        if not self._has_unread_reset:
            raise InvalidArgumentError("there is nothing to `recv`: call `send` first")
        self._has_unread_reset = False
        return self.observe()

    def async_reset(self, *, seed: int | Sequence[int | None] | None = None) -> None:
        """As `reset`, but leaves the observations for `recv`, eager or jitted."""
        self.reset(seed=seed)
        self._has_unread_reset = True

    def observe(self) -> Timestep:
        """What the latest step or reset brought, be it eager, jitted, or before a snapshot."""
        return self._timestep(self._batch.observe())

    def snapshot(self) -> bytes:
        """All environments' states, parameters and random numbers, for `restore`."""
        return self._batch.snapshot()

    def xla(self) -> Jittable:
        """`handle, recv, send, step`, as EnvPool gives them, for use inside `jax.jit`.

        The environments then live until they are closed.
        """
        from alongside.gym import _jitted

        self._has_started = self._is_jitted = True
        return _jitted.build(self._batch, self._frames, self._actions)

    def close_extras(self, **kwargs: Any) -> None:
        try:
            self._batch.close()
        finally:
            if self._own_cluster is not None:
                self._own_cluster.close()

    def __del__(self) -> None:
        """Older Gymnasiums close here, but the functions from `xla` may outlive this."""

    def __enter__(self) -> VectorEnv:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare(self, actions: Any, env_id: Any) -> bytes:
        if self._sent is not None:
            self._expect_nothing_sent("step again")
        if not self._has_started:
            raise ResetNeededError("call `reset` before the first step")
        if self._is_manual:
            self._expect_no_ended_episode()
        if env_id is not None:
            actions = self._actions.in_order(actions, env_id)
        self._has_unread_reset = False
        return self._actions.encode(actions)

    def _expect_nothing_sent(self, deed: str) -> None:
        if self._sent is not None:
            raise InvalidArgumentError(f"`recv` the step that was sent before you {deed}")

    def _expect_no_ended_episode(self) -> None:
        # Jitted steps leave no trace here, so where there may be any the guests are asked.
        if self._is_jitted or not self._are_all_running:
            _, _, terminated, truncated, _ = self.observe()
            if (ended := np.flatnonzero(terminated | truncated)).size:
                raise ResetNeededError(
                    f"autoreset is disabled, and the episodes of the environments {ended} have "
                    'ended\n  help: call `reset(options={"reset_mask": terminated | truncated})`'
                )
        self._are_all_running = False

    def _timestep(self, frames: bytes | Sequence[bytes]) -> Timestep:
        columns = self._frames.read(frames)
        terminated, truncated = columns["terminated"], columns["truncated"]
        info = {
            "env_id": self._ids,
            "_env_id": self._everyone,
            "elapsed_step": columns["steps"],
            "_elapsed_step": self._everyone,
        }
        if self._is_manual:
            self._are_all_running = not np.count_nonzero(terminated | truncated)
        elif self._has_finals and np.count_nonzero(ended := terminated | truncated):
            info |= _finals(columns, ended)
        return columns["observations"], columns["rewards"], terminated, truncated, info


def _finals(columns: Any, ended: NDArray[np.bool_]) -> dict[str, Any]:
    """What `info` says of episodes that were reset in the step that ended them."""
    (ids,), steps = ended.nonzero(), columns["steps"]
    finals, lengths = np.empty(len(ended), object), np.zeros(len(ended), np.int32)
    finals[ids] = np.fromiter(columns["finals"].take(ids, 0), object, len(ids))
    lengths[ids], steps[ids] = steps[ids], 0
    return {
        "elapsed_step": steps,
        "final_obs": finals,
        "_final_obs": ended,
        "final_info": {"elapsed_step": lengths, "_elapsed_step": ended.copy()},
        "_final_info": ended.copy(),
    }


def _mode_name(given: Any) -> str:
    for name, mode in _MODES.items():
        if given in (mode, mode.value, name, mode.name.lower()):
            return name
    known = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise InvalidArgumentError(f"`autoreset_mode` must be one of {known}, not {given!r}")


def _refusal(error: GuestError) -> InvalidArgumentError:
    """A batch returns an error only for its arguments, and then has changed nothing."""
    return InvalidArgumentError(str(error.value))


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except GuestError as error:
        raise _refusal(error) from None
