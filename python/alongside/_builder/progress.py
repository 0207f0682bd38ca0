"""A line that counts the seconds of a long wait, on a terminal only."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """Shows `activity` once it has taken a second, and clears it at the end."""
    stream, ended = sys.stderr, threading.Event()
    if stream is None or not stream.isatty():
        yield
        return

    def count() -> None:
        seconds = 0
        while not ended.wait(1):
            seconds += 1
            print(f"\r{activity}... {seconds} s", end="", file=stream, flush=True)
        if seconds:
            print("\r\x1b[K", end="", file=stream, flush=True)

    thread = threading.Thread(target=count, name="alongside-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
