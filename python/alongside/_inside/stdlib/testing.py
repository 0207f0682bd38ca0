"""pytest without `os.dup`, which WASI lacks."""

from __future__ import annotations

from typing import Any


def patch_capture(capture: Any) -> None:
    """No other process writes to a sandbox's output, so the streams of `sys` are all there is."""
    capture.FDCapture, capture.FDCaptureBinary = capture.SysCapture, capture.SysCaptureBinary


def patch_fault_handler(plugin: Any) -> None:
    """A fault in a sandbox is a trap, which no handler sees."""
    for hook in ("pytest_configure", "pytest_unconfigure"):
        delattr(plugin, hook)
