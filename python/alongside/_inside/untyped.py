"""Calls that have no WIT types, streams, and the other exports that the controller has for them."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from alongside._inside import device, interface, results
from alongside._inside.leaves import Leaves

_END = object()

_streams: dict[int, Iterator[Any] | AsyncIterator[Any] | None] = {}
"""By their ids. One that has ended stays as None until it is closed."""


def result(returned: list[Any], receiver: Any, conventions: Any) -> tuple[bytes, list[Any]]:
    """What the controller is sent for the one value in `returned`, which no caller may hold."""
    unkept = [object()]
    is_kept = sys.getrefcount(returned[0]) > sys.getrefcount(unkept[0])
    (value,) = returned
    if value is _END:
        return results.signal("end")
    if type(conventions) is Leaves:
        return conventions.pick(value)
    if type(value) not in results.ATOMS:
        if isinstance(value, Iterator | AsyncIterator):
            # Not a count, or the id of a lost instance's stream could name one of its successor's.
            number = int.from_bytes(os.urandom(7), "big")
            _streams[number] = value
            return results.signal("stream", (device.id(), number, is_kept))
        if value is receiver:
            return results.signal("self")
    return results.encode(value, conventions and results.Conventions(*conventions))


def finish(awaitable: Awaitable[Any]) -> Any:
    """Runs a coroutine. All share one loop, so that a queue or a task can outlast a call."""
    return _loop().run_until_complete(awaitable)


@functools.cache
def _loop() -> Any:
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def _advance(_: Any, id: int) -> tuple[bytes, list[Any]]:
    if id not in _streams:
        raise RuntimeError(
            "the generator is gone with its instance, which has failed or is `fresh` for each call"
        )
    stream, _streams[id] = _streams[id], None  # So that an exception ends it.
    if isinstance(stream, AsyncIterator):
        item = finish(_awaited(anext(stream, _END)))
    else:
        item = _END if stream is None else next(stream, _END)
    if item is _END:
        return results.signal("end")
    encoded = results.encode(item)
    _streams[id] = stream
    return encoded


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _close(_: Any, id: int) -> None:
    """A generator is closed as its last reference goes, so one that the object keeps goes on."""
    if isinstance(_streams.pop(id, None), AsyncIterator):
        _settle()


def _settle() -> None:
    """Lets the loop close the asynchronous generators that were dropped."""
    import asyncio

    for _ in range(2):
        finish(asyncio.sleep(0))


def close_all() -> None:
    for number in list(_streams):
        _close(None, number)


def _attribute(receiver: Any, name: str, *value: Any) -> Any:
    return setattr(receiver, name, *value) if value else getattr(receiver, name)


def _run(_: None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


BUILT_IN: dict[str, Callable[..., Any]] = {
    interface.NEXT: _advance,
    interface.CLOSE_STREAM: _close,
    interface.ATTRIBUTE: _attribute,
    interface.RUN: _run,
    "__iter__": iter,
    "__next__": lambda receiver: next(receiver, _END),
}
"""Exports that are not looked up on the object. Each takes that first."""
