"""Standard input, output and error, as descriptors 0, 1 and 2 and as the streams of `sys`."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable
from typing import Any

from alongside._inside.stdlib import temporary
from alongside._inside.stdlib.temporary.opened import Descriptor, Node

PRINTED_BYTES = 4096


class _Pipe(Descriptor):
    """Gives all that is written to a function."""

    def __init__(self, take: Callable[[bytes], None]) -> None:
        super().__init__(Node(stat.S_IFIFO | 0o600), os.O_WRONLY)
        self._take = take

    def write(self, data: Any) -> int:
        self._take(data := memoryview(data).tobytes())
        return len(data)


class Streams:
    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self.printed = b""
        """The end of what was written to either stream, so that a flood costs no memory."""
        self.output = bytearray()
        """A program's standard output."""
        self.is_open = True
        """If not, whatever is written is lost."""
        self._on_overflow, self._limit_bytes = on_overflow, 0
        self._input = Node(stat.S_IFREG | 0o444)
        disk = temporary.load()
        disk.redirect(0, Descriptor(self._input, os.O_RDONLY))
        disk.redirect(1, _Pipe(self._write_output))
        disk.redirect(2, _Pipe(self._write_error))
        self._standard = [_text(0, "stdin", "r"), _text(1, "stdout", "w"), _text(2, "stderr", "w")]
        self._standard[2].reconfigure(errors="backslashreplace", line_buffering=True)

    def connect(self, given: bytes, limit_bytes: int) -> None:
        """For a program, which reads `given` and whose output is kept."""
        self._input.content += given
        self._limit_bytes = limit_bytes
        self._standard[1].reconfigure(errors="surrogateescape")

    def flush(self) -> None:
        """Writes what the streams hold, and those that have taken their places in `sys`."""
        for stream in (getattr(sys, "stdout", None), getattr(sys, "stderr", None)):
            flush(stream)
        for stream in self._standard[1:]:
            flush(stream)

    def restore(self) -> None:
        sys.stdin, sys.stdout, sys.stderr = self._standard

    def _write_output(self, data: bytes) -> None:
        self._write_error(data)
        if self._limit_bytes and self.is_open:
            if len(self.output) + len(data) > self._limit_bytes:
                self._on_overflow()
            self.output += data

    def _write_error(self, data: bytes) -> None:
        if self.is_open:
            self.printed = (self.printed + data[-PRINTED_BYTES:])[-PRINTED_BYTES:]


def flush(stream: Any) -> None:
    try:  # noqa: SIM105 (this is on the way of every solution)
        stream.flush()
    except Exception:  # It may be closed, or no stream at all.
        pass


def _text(number: int, name: str, mode: str) -> Any:
    """As CPython makes it on Linux, in a UTF-8 locale."""
    binary: Any = open(number, mode + "b", closefd=False)  # noqa: SIM115
    binary.raw.name = f"<{name}>"
    errors = "surrogateescape" if mode == "r" else "backslashreplace"
    text = io.TextIOWrapper(binary, "utf-8", errors, newline="\n")
    vars(text)["mode"] = mode
    vars(sys)[name] = vars(sys)[f"__{name}__"] = text
    return text
