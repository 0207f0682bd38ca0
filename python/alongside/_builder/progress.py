"""Telling the user of a long wait, on standard error."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator


class Progress:
    """A terminal gets a line that counts the seconds. Anything else gets a line for each step."""

    def __init__(self, activity: str) -> None:
        self._activity, self._began = activity, time.monotonic()
        self._stream, self._announced = sys.stderr, False
        self.is_terminal = self._stream is not None and self._stream.isatty()

    def begin(self, activity: str) -> None:
        """Names a step that is known to be slow."""
        self._activity, self._announced = activity, True
        if not self.is_terminal:
            self._write(f"alongside: {activity}...\n")

    def go_on(self, activity: str) -> None:
        """Names a step that is slow if the one before it was."""
        self._activity = activity
        if self._announced:
            self.begin(activity)

    def count(self, ended: threading.Event) -> None:
        seconds = 0
        while not ended.wait(1):
            seconds += 1
            self._write(f"\r{self._activity}... {seconds} s\x1b[K")
        if seconds:
            self._write("\r\x1b[K")

    def end(self) -> None:
        if self._announced and not self.is_terminal:
            seconds = time.monotonic() - self._began
            self._write(f"alongside: Done in {seconds:.0f} s; later runs use the cache.\n")

    def _write(self, text: str) -> None:
        if self._stream is not None:
            print(text, end="", file=self._stream, flush=True)


@contextlib.contextmanager
def progress(activity: str) -> Iterator[Progress]:
    """On a terminal, shows `activity` once it has taken a second, and clears it at the end."""
    shown, ended = Progress(activity), threading.Event()
    if not shown.is_terminal:
        yield shown
        shown.end()
        return
    thread = threading.Thread(
        target=shown.count, args=[ended], name="alongside-progress", daemon=True
    )
    thread.start()
    try:
        yield shown
    finally:
        ended.set()
        thread.join()
