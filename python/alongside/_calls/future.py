"""Calls that have been submitted."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._errors import Error, InvalidArgumentError

if TYPE_CHECKING:
    from alongside._arrays.array import Array
    from alongside._cluster.context import Context


class Future:
    """A call that has its place in its object's order. Ask for its `result`, or await it.

    It keeps its object alive until it ends. Dropping it does not cancel it, and nor does
    cancelling a task that awaits it. It can be given to another call in place of the array that it
    returns.
    """

    def __init__(self, native: _native.Future, context: Context) -> None:
        self._native, self._context = native, context

    def result(self, timeout: float | None = None) -> Any:
        """Waits for the call, and gives its result or raises its error. Ctrl-C cancels the call.

        Raises:
            TimeoutError: If it has not ended after `timeout` seconds. It goes on all the same.
        """
        return self._native.result(self._context, timeout)

    def exception(self, timeout: float | None = None) -> Error | None:
        """As `result`, but gives the call's error, or None."""
        try:
            self.result(timeout)
        except Error as error:
            return error
        return None

    def per_device(self, timeout: float | None = None) -> list[Any]:
        """Waits for the call, and gives each device's own result or error, in their order.

        This works even where the results cannot form one: a tensor is an array on its device alone.
        """
        return self._native.per_device(self._context, timeout)

    def gather(self, timeout: float | None = None) -> list[Any]:
        """As `per_device`, but with the devices of other processes too. It raises if any failed.

        Under `jax.distributed` this is a collective: all of the call's processes must ask, and
        then all get the same list, or all raise. Tensors stay where they are, and are None here.
        """
        from alongside._jax import sharing

        own = self._native.per_device(self._context, timeout)
        return sharing.gather(own, self._context, self._native.devices())

    def arrays(self) -> list[Array]:
        """The result's arrays, at once, if the method was specialized with an `out_specs_fn`.

        Another call can take them now, and reading one waits for this call.
        """
        return [self._context.array(native) for native in self._native.arrays()]

    def done(self) -> bool:
        """Whether the call has ended on all of its devices."""
        return self._native.done()

    def cancel(self) -> bool:
        """Asks every device to stop the call, and says whether it had yet to end.

        Where it is running, that poisons the instance. Where it is waiting, it never starts.
        """
        was_pending = not self.done()
        self._native.cancel()
        return was_pending

    def add_done_callback(self, callback: Callable[[Future], object]) -> None:
        """Calls `callback` with this future when the call ends. It runs on the thread that also
        logs guests' output, so it should be quick."""

        def run() -> None:
            callback(self)

        self._context.events.when_ended(self._native, run)

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        if not self.done():
            loop, ended = asyncio.get_running_loop(), asyncio.Event()

            def wake() -> None:
                with contextlib.suppress(RuntimeError):  # The loop may have been closed.
                    loop.call_soon_threadsafe(ended.set)

            token = self._context.events.when_ended(self._native, wake)
            try:
                yield from ended.wait().__await__()
            finally:
                self._context.events.forget(token)
        return self.result()

    def _as_argument(self) -> Any:
        """Its one array if that was promised, and else its result."""
        with contextlib.suppress(InvalidArgumentError):
            if len(promised := self.arrays()) == 1:
                return promised[0]
        return self.result()

    def __repr__(self) -> str:
        return f"<alongside.Future, {'done' if self.done() else 'pending'}>"
