"""`asyncio`'s loop without the pair of sockets that wakes it, since a sandbox has none."""

from __future__ import annotations

import selectors
from typing import Any

from alongside._inside.stdlib.replacing import refusal, replaces
from alongside._inside.stdlib.threads import scheduler


class _Selector(selectors.SelectSelector):
    """Waits for a timer or for another thread."""

    is_woken = False
    register = refusal("waiting for a socket or a pipe", "has neither")

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout != 0 or scheduler.is_polling():
            scheduler.wait(lambda: self.is_woken, timeout, is_sleep=timeout is not None)
        self.is_woken = False
        return []


def patch(selector_events: Any) -> None:
    loop = selector_events.BaseSelectorEventLoop

    @replaces(loop)
    def _make_self_pipe(self: Any) -> None:
        self._selector.close()
        self._selector = _Selector()

    @replaces(loop)
    def _close_self_pipe(self: Any) -> None:
        pass

    @replaces(loop)
    def _write_to_self(self: Any) -> None:
        if self._selector is not None:
            self._selector.is_woken = True


def patch_unix(unix_events: Any) -> None:
    unix_events._UnixSelectorEventLoop.add_signal_handler = _add_signal_handler


def _add_signal_handler(self: Any, *arguments: Any) -> None:
    # Programs catch this one, because Windows raises it.
    raise NotImplementedError("a sandbox gets no signals")
