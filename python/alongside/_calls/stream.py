"""The items of a guest's generator or iterator."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable
from typing import Any

from alongside import _native
from alongside._arrays import pytorch
from alongside._calls.converting import ConvertingMethod, explaining
from alongside._calls.future import Future
from alongside._calls.method import Method
from alongside._calls.values import Variant
from alongside._errors import Error, InvalidArgumentError, InvalidResultError
from alongside._inside.interface import CLOSE_STREAM, NEXT

AHEAD = 2
"""How many items are made before they are asked for."""

END = object()
"""What `read` gives where all devices have ended."""

Read = Callable[[Any, bool], Any]
"""Takes the result of one step, and whether it is a single device's, and gives an item or `END`."""


class UnevenError(Exception):
    """Some devices have ended, and others have not."""


class Stream:
    """What a generator method returns. Iterate over it, with `for` or `async for`.

    Each item is a result, as a call's is. Two are made ahead, in order with the object's other
    calls. Closing the stream, or dropping it, closes the generator on each device.
    """

    def __init__(
        self,
        method: ConvertingMethod,
        advance: str,
        ids: dict[int, int],
        single: bool,
        read: Read,
        ahead: int = AHEAD,
    ) -> None:
        """`advance` names the export that makes an item, and `ids` has the stream's by device."""
        named = method._origin.devices or ()
        self._ids, self._single, self._read = ids, single, read
        devices = list(ids) if single or not named else list(named)
        # Other processes of the job give their own devices' ids.
        self._id = _native.PerDevice(tuple(ids.get(device, 0) for device in devices))
        where = devices[0] if single else tuple(devices)

        def placed(name: str) -> Method:
            return method._sibling(name)._then(lambda native: native.on(where), where)

        self._advance, self._close = placed(advance), placed(CLOSE_STREAM)
        label = f"{method._callable.label()} (next)"
        self._advance = self._advance._then(lambda native: native.labelled(label), None)
        self._name, self._explain = method.__name__, method._explain
        self._count, self._ahead, self._is_open = 0, ahead, True
        self._pending = collections.deque(self._advance.submit(self._id) for _ in range(ahead))
        pytorch.register_iterable(Stream)

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Any:
        if (item := self._take()) is END:
            raise StopIteration
        return item

    def __aiter__(self) -> Stream:
        return self

    async def __anext__(self) -> Any:
        if self._is_open:
            with contextlib.suppress(Error):  # `_take` reports it.
                await self._next_step()
        if (item := self._take()) is END:
            raise StopAsyncIteration
        return item

    def close(self) -> None:
        """Closes the generator on each device, and waits. It can be repeated."""
        if closing := self._stop():
            closing.result()

    async def aclose(self) -> None:
        """As `close`, but awaited."""
        if closing := self._stop():
            await closing

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):
            self._stop()

    def __reduce__(self) -> Any:
        raise TypeError("a stream cannot leave its process; with PyTorch, use `num_workers=0`")

    def __repr__(self) -> str:
        return f"<alongside.Stream of {self._name}, after {self._count} items>"

    def _take(self) -> Any:
        if not self._is_open:
            return END
        try:
            item = explaining(lambda: self._item(self._next_step()), self._explain)
        except Error:
            self._stop()
            raise
        if item is END:
            self._stop()
        else:
            self._count += 1
            self._pending.popleft()
            if self._ahead:
                self._pending.append(self._advance.submit(self._id))
        return item

    def _next_step(self) -> Future:
        if not self._pending:
            self._pending.append(self._advance.submit(self._id))
        return self._pending[0]

    def _item(self, step: Future) -> Any:
        try:
            return self._read(step.result(), self._single)
        except (InvalidResultError, UnevenError):
            each = zip(self._ids, step.per_device(), strict=True)
            ended = [device for device, own in each if self._has_ended(own)]
            if not ended:
                raise
        others = [device for device in self._ids if device not in ended]
        raise InvalidResultError(
            f"{self._name}: the devices end at different items: after {self._count}, "
            f"devices {ended} have ended, but {others} have more\n"
            "  help: yield as many items on each, or iterate over each device with `on(device)`"
        )

    def _has_ended(self, outcome: Any) -> bool:
        with contextlib.suppress(Error):
            return not isinstance(outcome, Error) and self._read(outcome, True) is END
        return False

    def _stop(self) -> Future | None:
        if self._is_open:
            self._is_open = False
            self._pending.clear()
            with contextlib.suppress(Error):  # Its object, or its cluster, has gone first.
                return self._close.submit(self._id)
        return None


def returns_stream(signature: _native.Signature) -> bool:
    """Whether a component's method returns an iterator, as the Rust SDK exports one."""
    result = signature.success
    return result.kind == "record" and result.python_name == "AlongsideStream"


class StreamingMethod(ConvertingMethod):
    def _from_wit(self, result: Any, single: bool) -> Any:
        named, foreign = self._origin.devices, self._origin.context.foreign
        devices = [device for device in named or () if device not in foreign]
        records = [result] if single else result
        if len(devices) != len(records):
            raise InvalidArgumentError(
                f"{self.__name__}: a stream needs its devices named, and is read from all of them\n"
                "  help: call it as `obj.on(devices).method(...)`"
            )
        ids = {device: record.id for device, record in zip(devices, records, strict=True)}
        advance = f"{self._origin.signature.name}-{NEXT}"
        (some,) = self._sibling(advance)._origin.signature.success.members
        holds_tensor, is_option = some.type.holds_tensor, some.type.kind == "option"

        def read(step: Any, is_single: bool) -> Any:
            is_joined = is_single or holds_tensor
            items = [step] if is_joined else step
            if (ended := sum(item is None for item in items)) == len(items):
                return END
            if ended:
                raise UnevenError
            items = [item.value if is_option and type(item) is Variant else item for item in items]
            return items[0] if is_joined else items

        return Stream(self, advance, ids, single, read)
