"""Environments in sandboxes as Gymnasium's vector environment."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from alongside._calls.fork import fork_by_type
from alongside._calls.snapshot import Saved
from alongside._cluster.cluster import Cluster
from alongside._errors import InvalidArgumentError
from alongside.gym import _arguments, _making, _pool_snapshot, _source
from alongside.gym._batch import MODES, Seeds
from alongside.gym._lockstep import Lockstep
from alongside.gym._pool import Pool
from alongside.gym._python import PythonBatch
from alongside.gym._timesteps import Timestep

if TYPE_CHECKING:
    from alongside.gym._jitted import Jittable


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, NDArray[Any]]):
    """Environments in sandboxes, shared out over devices. A seed gives the same run on any number.

    Args:
        component: An id in Gymnasium's registry, a `gymnasium.Env` class, a function that makes an
            environment, or a list with one of those for each. Or a component with a batch of
            environments: its path or bytes, "example:cartpole", what `Cluster.load` gave, or the
            batch's class, which may have `options`.
        num_envs: How many environments there are in all.
        devices: A cluster, or some of its devices. A number, or JAX's devices, start a cluster in
            this process. None is one such device, or all of a loaded component's cluster.
        autoreset_mode: One of Gymnasium's, or its name.
        params: The environment's parameters, and the keywords below. If the environment has a
            parameter with one of their names, the value is the environment's alone.

    Keyword Args:
        batch_size: How many environments `recv` gives: the first that are ready.
        seed: As for `reset`, whose first call without a seed gets it.
        on_failure: With "truncate", an environment that raises, hangs or crashes ends its episode,
            `info["failure"]` says why, and a new one takes its place. The default is "raise".
        sandbox: The options of `Object.options`, such as `{"timeout": 1}`.
    """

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
        if isinstance(component, list | tuple):
            if num_envs not in (1, len(component)):
                raise InvalidArgumentError(
                    f"`num_envs` is {num_envs}, but the list has {len(component)}"
                )
            num_envs = len(component)
        mode, source = _mode_name(autoreset_mode), _source.find(component, devices)
        self._adopt(_making.make(source, int(num_envs), mode, params), source)

    @classmethod
    def restore(cls, component: Any, saved: Saved, devices: Any = None, **params: Any) -> VectorEnv:
        """Restores environments from a snapshot, on any number of devices.

        Call `observe` for their latest observations.

        Args:
            component: What the environments were made from, as the constructor takes it.
            saved: The snapshot's bytes, or the path of its file.
            devices: As for the constructor.
            params: `sandbox`, which a snapshot does not hold. The environment's parameters are
                restored, and are needed only to bring classes of yours that they hold.
        """
        source, restored = _source.find(component, devices), object.__new__(cls)
        restored._adopt(_making.restore(source, saved, params), source)
        return restored

    def _adopt(self, envs: Lockstep | Pool, source: _source.Source) -> None:
        self._envs, batch = envs, envs.batch
        self._own_cluster = _OwnCluster(source.cluster) if source.is_own_cluster else None
        self.num_envs, self.batch_size = envs.count, envs.batch_size
        self.autoreset_mode, self.render_mode = batch.mode, batch.render_mode
        self.metadata = copy.deepcopy({**batch.metadata, "autoreset_mode": batch.mode})
        self.single_action_space = batch.action_space
        self.single_observation_space = batch.observation_space
        self.action_space = batch_space(batch.action_space, envs.batch_size)
        self.observation_space = batch_space(batch.observation_space, envs.batch_size)

    @property
    def np_random_seed(self) -> Any:
        """As in `SyncVectorEnv`, each Python environment's. A component's batch has one."""
        is_python = isinstance(self._envs.batch, PythonBatch)
        return self.get_attr("np_random_seed") if is_python else super().np_random_seed

    @property
    def np_random(self) -> Any:
        """A copy of each Python environment's generator. A component's batch has one of its own."""
        is_python = isinstance(self._envs.batch, PythonBatch)
        return self.get_attr("np_random") if is_python else super().np_random

    @np_random.setter
    def np_random(self, value: Any) -> None:
        if isinstance(self._envs.batch, PythonBatch):
            raise AttributeError('each environment has its own: use `set_attr("np_random", ...)`')
        self._np_random, self._np_random_seed = value, -1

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
        observations, *_, info = self._envs.reset(*self._reset_arguments(seed, options))
        if isinstance(seed, int):
            super().reset(seed=seed)
        return observations, info

    def step(self, actions: Any, env_id: Any = None) -> Timestep:
        """Steps every environment, or none if any action is wrong. It is `send` and then `recv`.

        Args:
            actions: One for each environment.
            env_id: Whose each action is, if they are not all there in order.
        """
        return self._envs.step(actions, env_id)

    def send(self, actions: Any, env_id: Any = None) -> None:
        """Starts a `step` and returns. `recv` gives its result, or its error."""
        self._envs.send(actions, env_id)

    def recv(self) -> Timestep:
        """Waits for what `send` or `async_reset` started, in the first `batch_size` environments
        that are ready. `info["env_id"]` says which those are."""
        return self._envs.recv()

    def async_reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """As `reset`, but leaves the observations for `recv`, eager or jitted."""
        self._envs.async_reset(*self._reset_arguments(seed, options))

    def observe(self) -> Timestep:
        """What each environment's latest step or reset brought, be it eager, jitted, or before a
        snapshot."""
        return self._envs.observe()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each environment's attribute of this name, or what it returns if it is a method."""
        return tuple(self._envs.call(name, args, kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each environment's attribute of this name. A method is called, with no arguments."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute, or a component's parameter. A list or a tuple has a value for each
        environment, and anything else is one value for all."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InvalidArgumentError(
                f"{self.num_envs} environments need {self.num_envs} values of `{name}`, "
                f"not {len(values)}"
            )
        self._envs.set_attr(name, values)

    def render(self) -> tuple[Any, ...]:
        """What each of Gymnasium's environments draws in its `render_mode`."""
        if not self._envs.batch.can_render:
            raise NotImplementedError("a component's environments cannot be rendered")
        return self.call("render")

    def snapshot(self) -> bytes:
        """All environments' states, parameters and random numbers, for `restore`."""
        envs = self._envs
        return _pool_snapshot.take(envs) if isinstance(envs, Pool) else envs.snapshot()

    def xla(self, info: Mapping[str, Any] | None = None) -> Jittable:
        """`handle, recv, send, step`, as EnvPool gives them, for use inside `jax.jit`. The tuple
        also has the attributes `reset` and `async_reset`.

        The environments then live until they are closed.

        Args:
            info: For each key of one environment's `info` that the program needs, a dtype, a dict
                of more keys, or anything with a shape and a dtype. By default, they are the numbers
                that a reset and a step give in a fork of the environments.
        """
        from alongside.gym import _jitted

        return _jitted.build(self._envs, info)

    def close_extras(self, **kwargs: Any) -> None:
        """Gymnasium's `close` calls this. It also closes a cluster that the constructor started."""
        own, self._own_cluster = self._own_cluster, None
        try:
            self._envs.close()
        finally:
            if own is not None:
                own.release()

    def __del__(self) -> None:
        """Older Gymnasiums close here, but the functions from `xla` may outlive this."""

    def __enter__(self) -> VectorEnv:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reset_arguments(self, seed: Any, options: Any) -> tuple[Seeds, dict[str, Any] | None]:
        if not isinstance(options, Mapping | None):
            raise InvalidArgumentError(f"`options` must be a dict, not {options!r}")
        own = dict(options or {})
        seeds = _arguments.seeds(self.num_envs, seed, own.pop("reset_mask", None))
        return seeds, None if options is None else own


def _fork(envs: VectorEnv) -> VectorEnv:
    twin = copy.copy(envs)
    twin._envs = envs._envs.fork()
    # A space has a generator, which the two must not share.
    for name in ("action_space", "observation_space"):
        for attribute in (name, f"single_{name}"):
            setattr(twin, attribute, copy.deepcopy(getattr(envs, attribute)))
    twin.metadata, twin._np_random = copy.deepcopy((envs.metadata, envs._np_random))
    if envs._own_cluster is not None:
        envs._own_cluster.users += 1
    return twin


fork_by_type.register(VectorEnv, _fork)


class _OwnCluster:
    """A cluster that was started for environments. It closes after they and their forks have."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.users = cluster, 1

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            self._cluster.close()


def _mode_name(given: Any) -> str:
    for name, mode in MODES.items():
        if given in (mode, mode.value, name, mode.name.lower()):
            return name
    known = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise InvalidArgumentError(f"`autoreset_mode` must be one of {known}, not {given!r}")
