"""A batch that a component exports, as wit/1.1.0/environments.wit defines it."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alongside._calls.fork import fork
from alongside._calls.future import Future
from alongside._calls.object import Object
from alongside._errors import (
    Error,
    GuestError,
    InvalidArgumentError,
    InvalidResultError,
    UnknownNameError,
)
from alongside.gym import _arguments, _message_pack, _records, _spaces
from alongside.gym._actions import Actions
from alongside.gym._batch import MODES, Batch, Seeds
from alongside.gym._frames import Frames
from alongside.gym._inside import trees
from alongside.gym._inside.frames import Field
from alongside.gym._inside.rows import Row
from alongside.gym._records import Record
from alongside.gym._timesteps import Timestep


class ComponentBatch(Batch):
    reward_dtype = np.float32

    def __init__(self, placed: Object) -> None:
        super().__init__(placed)
        with _refusing():
            description = _as_record(self.each(self.object.describe())[0])
        autoreset = description.autoreset
        mode = str(getattr(autoreset, "name", autoreset)).lower().replace("_", "-")
        if mode not in MODES:
            raise InvalidResultError(f"`autoreset` is {mode!r}, not one of {', '.join(MODES)}")
        self.count, self.mode = description.count, MODES[mode]
        self.action_space = _spaces.convert(description.action_space, "action", self._has("fields"))
        self.observation_space = _spaces.convert(description.observation_space, "observation")

        named = self.each(self.object.fields())[0] if self._has("fields") else None
        self.named_actions = _record(named and named.action, "action", description.action_space)
        self.named_observations = _record(
            named and named.observation, "observation", description.observation_space
        )
        self.info = _record(named and named.info, "info", None)
        if self.named_actions:
            self.action_space = self.named_actions.space
        if self.named_observations:
            self.observation_space = self.named_observations.space

        self._has_finals = mode == "same-step"
        self.actions = Actions(self.action_space)
        self.plain_actions = _arguments.ArrayActions(self.count, description.action_space)
        self.frames = Frames(
            self.count,
            self.devices,
            description.observation_space,
            self._has_finals,
            self.info.size if self.info else 0,
        )
        # Every `info` shares these.
        self._ids = np.arange(self.count, dtype=np.int32)
        self._everyone = np.ones(self.count, np.bool_)
        self._ids.flags.writeable = self._everyone.flags.writeable = False
        self._first_seeds: dict[int, int | None] = {}

    def seed(self, seeds: Sequence[int | None]) -> None:
        # A jitted step may come before any reset. A seed renews all, so a second one does no harm.
        self.wait(self.start_reset(list(enumerate(seeds)), None))
        self._first_seeds = dict(enumerate(seeds))

    @property
    def has_unused_seeds(self) -> bool:
        """Whether any from `seed` still waits for an eager reset."""
        return bool(self._first_seeds)

    def check_attr(self, name: str, values: Sequence[Any]) -> None:
        """Refuses any of these values as `set_attr` would, and changes nothing."""
        try:
            trial = fork(self.object)
        except Error:
            return
        with trial:
            for value in values:
                self.like(trial).set_attr(name, [value])

    def start_reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> list[Future]:
        settings = _arguments.settings(options or {})
        first = self._first_seeds
        if first:
            seeds = [
                (number, first.get(number) if seed is None else seed) for number, seed in seeds
            ]
        reset = self.object.reset.submit(seeds, settings)
        if first and reset.exception() is None:
            self._first_seeds = {number: first[number] for number in first.keys() - dict(seeds)}
        return [reset, self.object.observe.submit()]

    def encode(self, actions: Any, env_id: Any) -> bytes:
        if self.named_actions:
            return self._encode_named(self.named_actions, actions, env_id)
        if env_id is not None:
            actions = self.plain_actions.in_order(actions, env_id)
        return self.plain_actions.encode(actions)

    def start_step(self, request: bytes) -> list[Future]:
        return [self.object.step.submit(request)]

    def step(self, request: bytes) -> Timestep:
        try:
            return self.timestep(self.object.step(request))
        except GuestError as error:
            raise _refusal(error) from None

    def wait(self, calls: Sequence[Future]) -> Any:
        with _refusing():
            return super().wait(calls)

    def timestep(self, reply: Any, is_reset: bool = False) -> Timestep:
        columns = self.frames.read(reply)
        observations = columns["observations"]
        terminated, truncated = columns["terminated"], columns["truncated"]
        info = {
            "env_id": self._ids,
            "_env_id": self._everyone,
            "elapsed_step": columns["steps"],
            "_elapsed_step": self._everyone,
        }
        if self._has_finals and np.count_nonzero(ended := terminated | truncated):
            finals = self._finals(columns, ended)
            info |= {} if is_reset else finals
        if self.info:
            info |= _masked(self.info.split(columns["infos"], _records.view), self._everyone)
        if self.named_observations:
            observations = self.named_observations.split(observations, _records.view)
        return observations, columns["rewards"], terminated, truncated, info

    def row(self, reply: Any) -> Row:
        columns = self.frames.read(reply)
        terminated, truncated = columns["terminated"][0], columns["truncated"][0]

        def first(observations: str, infos: str) -> tuple[Any, dict[str, Any]]:
            info = _nth(self.info.split(columns[infos], _records.view), 0) if self.info else {}
            return _nth(self._observations(columns[observations]), 0), info

        observation, info = first("observations", "infos")
        has_final = self._has_finals and (terminated or truncated)
        final = first("finals", "final_infos") if has_final else None
        reward, steps = columns["rewards"][0], columns["steps"][0]
        return observation, reward, terminated, truncated, steps, info, final

    def info_fields(self) -> list[Field]:
        members = self.info.members if self.info else []
        return [(member.path, member.dtype.name, member.shape) for member in members]

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        if args or kwargs:
            raise InvalidArgumentError(
                f"a component's environments have no method `{name}`, but only attributes"
            )
        known = [_attributes(*each) for each in self._attributes()]
        if not all(name in each for each in known):
            raise UnknownNameError(
                f"the environment has no attribute `{name}`; it has {', '.join(sorted(known[0]))}"
            )
        return [each[name] for each in known]

    def set_attr(self, name: str, values: Sequence[Any]) -> None:
        self._require("configure")
        texts = [_arguments.text(name, value) for value in values]
        with _refusing():
            self.object.configure(name, texts[:1] if len(set(texts)) == 1 else texts)

    def own_parameters(self) -> list[list[tuple[str, str]]] | None:
        """Each environment's parameters, if the component can give each its own."""
        if not self._has("attributes"):
            return None
        return [list(map(tuple, parameters)) for _, parameters, _ in self._attributes()]

    def _has(self, method: str) -> bool:
        return any(each.name == method for each in self.object._class.methods)

    def _require(self, method: str) -> None:
        if not self._has(method):
            raise InvalidArgumentError(
                f"this needs the batch's method `{method}`, which the component does not have\n"
                "  help: build it again with this release of `alongside-guest`"
            )

    def _attributes(self) -> list[Any]:
        self._require("attributes")
        with _refusing():
            replies = self.each(self.object.attributes())
        return [each for reply in replies for each in _message_pack.read(reply)]

    def _encode_named(self, record: Record, actions: Any, env_id: Any) -> bytes:
        columns = self.actions.in_order(actions, env_id, self.count)
        tree, parts = self.actions.build(columns), []
        for path, dtype, *_ in record.members:
            given = np.asarray(functools.reduce(dict.__getitem__, path, tree))
            with np.errstate(all="ignore"):  # The guest refuses what has become infinite.
                cast = given.astype(dtype)
            if dtype.kind == "i" and (cast != given).any():
                raise InvalidArgumentError(f"`{trees.place('actions', path)}` does not fit {dtype}")
            parts.append(np.ascontiguousarray(cast).reshape(self.count, -1).view(np.uint8))
        return np.concatenate(parts, axis=1).tobytes()

    def _observations(self, column: Any) -> Any:
        named = self.named_observations
        return named.split(column, _records.view) if named else column

    def _finals(self, columns: Any, ended: NDArray[np.bool_]) -> dict[str, Any]:
        """What `info` says of episodes that were reset in the step that ended them."""
        (ids,), steps = ended.nonzero(), columns["steps"]
        finals, lengths = np.empty(len(ended), object), np.zeros(len(ended), np.int32)
        taken = self._observations(columns["finals"].take(ids, 0))
        if self.named_observations:
            taken = [_nth(taken, nth) for nth in range(len(ids))]
        finals[ids] = np.fromiter(taken, object, len(ids))
        lengths[ids], steps[ids] = steps[ids], 0
        own = {"elapsed_step": lengths}
        if self.info:
            own |= self.info.split(columns["final_infos"] * ended[:, None], _records.view)
        return {
            "final_obs": finals,
            "_final_obs": ended,
            "final_info": _masked(own, ended),
            "_final_info": ended.copy(),
        }


def _record(fields: Any, role: str, whole: Any) -> Record | None:
    record = Record(fields, role) if fields else None
    if record and whole and (whole.dtype, list(whole.shape)) != ("uint8", [record.size]):
        raise InvalidResultError(f"the {role}'s fields need a space of uint8[{record.size}]")
    return record


def _as_record(value: Any) -> Any:
    """A batch that is a Python class without annotations gives dicts."""
    if not isinstance(value, dict):
        return value
    return types.SimpleNamespace(
        **{str(name).replace("-", "_"): _as_record(item) for name, item in value.items()}
    )


def _masked(tree: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """With a mask beside each key, as in Gymnasium."""
    made: dict[str, Any] = {}
    for name, part in tree.items():
        made[name] = _masked(part, mask) if isinstance(part, dict) else part
        made[f"_{name}"] = mask.copy()
    return made


def _nth(tree: Any, nth: int) -> Any:
    if isinstance(tree, dict):
        return {name: _nth(part, nth) for name, part in tree.items()}
    return tree[nth]


def _attributes(fields: Any, parameters: list[Any], limit: int | None) -> dict[str, Any]:
    """A field of the environment's struct hides a parameter of its name."""
    given = {name: _arguments.from_text(text) for name, text in parameters}
    return given | {"max_episode_steps": limit} | (fields if isinstance(fields, dict) else {})


def _refusal(error: GuestError) -> InvalidArgumentError:
    """A batch returns an error only for its arguments, and then has changed nothing."""
    return InvalidArgumentError(str(error.value))


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except GuestError as error:
        raise _refusal(error) from None
