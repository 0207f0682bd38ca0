"""A batch of Gymnasium's own environments, which `_inside.batch` runs."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from alongside import _errors
from alongside._calls.fork import fork
from alongside._calls.future import Future
from alongside._calls.object import Object
from alongside._errors import InvalidArgumentError, InvalidResultError
from alongside._guests import results
from alongside.gym import _values
from alongside.gym._actions import Actions
from alongside.gym._batch import MODES, Batch, Seeds
from alongside.gym._inside import trees, values
from alongside.gym._inside.frames import Field
from alongside.gym._inside.rows import Row
from alongside.gym._timesteps import Timestep, batched_info

_NAME = "environments"
_GONE = (_errors.PoisonedError, _errors.DeletedError, _errors.HostLostError)


class _Share(NamedTuple):
    """One device's part of a reply."""

    numbers: list[Any]
    """The rewards, the steps, and the flags `terminated` and `truncated`."""
    observations: list[Any]
    infos: list[dict[Any, Any]]
    finals: dict[int, tuple[Any, dict[Any, Any]]]


class PythonBatch(Batch):
    reward_dtype = np.float64
    can_render = True

    def __init__(self, placed: Object, is_restored: bool = False) -> None:
        super().__init__(placed)
        self.reader = _values.Reader(self.object._constructor.code)
        if is_restored:
            self.object.resume()
        first, *others = map(self._read_list, self.each(self.object.describe()))
        with _reading():
            self.count, mode, self.action_space, self.observation_space, *shown = first
            self.mode, (self.metadata, self.render_mode) = MODES[mode], shown
            self.actions = Actions(self.action_space)
            self.leaves = trees.leaves(self.observation_space)
            self._ids = np.arange(self.count, dtype=np.int32)
        if not all(isinstance(space, gymnasium.Space) for space in first[2:4]):
            raise InvalidResultError(f"the environment's spaces are not Gymnasium's: {first[2:4]}")
        for other in others:
            expect_same_spaces(first[2:4], other[2:4] or first[2:4])
        self._ids.flags.writeable = False
        size = -(-self.count // self.devices)
        self._sizes = [len(range(self.count)[nth * size :][:size]) for nth in range(self.devices)]

    def seed(self, seeds: Sequence[int | None]) -> None:
        self.object.seed(list(seeds))

    def start_reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> list[Future]:
        return [self.object.reset.submit(seeds, options)]

    def encode(self, actions: Any, env_id: Any) -> Any:
        columns = self.actions.in_order(actions, env_id, self.count)
        if self.actions.is_one_array and type(array := columns[0]) is np.ndarray:
            return self.object.step_array, values.write(
                (array.dtype.str, array.shape, array.tobytes())
            )
        return self.object.step, self.actions.build(columns)

    def start_step(self, request: Any) -> list[Future]:
        return [request[0].submit(request[1])]

    def step(self, request: Any) -> Timestep:
        return self.timestep(request[0](request[1]))

    def timestep(self, reply: Any, is_reset: bool = False) -> Timestep:
        pairs = zip(self.each(reply), self._sizes, strict=True)
        shares = [self._read(data, size) for data, size in pairs if size]
        numbers = zip(*(share.numbers for share in shares), strict=True)
        rewards, steps, terminated, truncated = map(_joined, numbers)
        columns = map(_joined, zip(*(share.observations for share in shares), strict=True))
        infos: list[dict[Any, Any]] = []
        if any(share.infos for share in shares):
            for share, size in zip(shares, self._sizes, strict=False):
                infos += share.infos or [{}] * size
        finals = {
            nth * self._sizes[0] + row: final
            for nth, share in enumerate(shares)
            for row, final in share.finals.items()
        }
        info = batched_info(self._ids, steps, infos, finals)
        return trees.build(self.observation_space, columns), rewards, terminated, truncated, info

    def row(self, reply: Any) -> Row:
        (rewards, steps, terminated, truncated), columns, infos, finals = self._read(reply, 1)
        observation = trees.build(self.observation_space, (column[0] for column in columns))
        info = infos[0] if infos else {}
        return observation, rewards[0], terminated[0], truncated[0], steps[0], info, finals.get(0)

    def info_fields(self) -> list[Field]:
        with fork(self.object) as trial:
            replies = self.each(trial.try_step())
        with _reading():
            return [
                (tuple(map(str, path)), np.dtype(dtype).name, tuple(map(int, shape)))
                for reply in replies
                for path, dtype, shape in results.parse(reply, _NAME)
                if np.dtype(dtype).kind in "biuf"
            ]

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        replies = self.each(self.object.call(name, args, kwargs))
        return [value for reply in replies for value in self._read_list(reply)]

    def set_attr(self, name: str, values: Sequence[Any]) -> None:
        self.object.set_attr(name, list(values))

    def close(self) -> None:
        try:
            with contextlib.suppress(*_GONE):
                self.object.finish()
        finally:
            super().close()

    def _read_list(self, data: bytes) -> list[Any]:
        return self.reader.each(results.parse(data, _NAME), _NAME)

    def _read(self, data: bytes, size: int) -> _Share:
        """As `_inside.rows.write` has written it."""
        nodes, each = results.parse(data, _NAME), self.reader.each
        try:
            packed, columns, lengths, keys, items, ended = nodes
            flags = np.ndarray((2, size), np.uint8, packed, 12 * size) != 0
            numbers = [
                np.ndarray(size, np.float64, packed).copy(),
                np.ndarray(size, np.int32, packed, 8 * size).copy(),
                *flags,
            ]
            observations = [
                _values.array(column, leaf.space.dtype, (size, *leaf.space.shape))
                if leaf.is_array
                else tuple(each(column, _NAME))
                for leaf, column in zip(self.leaves, columns, strict=True)
            ]
            infos = []
            if lengths:
                pairs = zip(each(keys, _NAME), each(items, _NAME), strict=True)
                infos = [dict(itertools.islice(pairs, length)) for length in lengths]
            finals = {range(size)[nth]: tuple(each(final, _NAME)) for nth, *final in ended}
        except (ValueError, TypeError, LookupError) as error:
            raise results.malformed(_NAME, error) from None
        return _Share(numbers, observations, infos, finals)


def expect_same_spaces(first: Sequence[Any], other: Sequence[Any]) -> None:
    if list(first) != list(other):
        raise InvalidArgumentError(
            f"all environments must have the same spaces, but the first has {first} and another "
            f"has {other}"
        )


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sum(parts, ())


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise results.malformed(_NAME, error) from None
