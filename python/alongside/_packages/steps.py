"""Runs the slow steps, with lines of progress for the user and everything else in a log."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from alongside._packages.cache import make_private
from alongside._packages.errors import PackageError

_SECONDS_BETWEEN_LINES = 10
_COUNT = re.compile(r"(?m)^\[(\d+)/(\d+)\]")
_CAUSE = re.compile(r"(?i)\berror(\[\w+\])?:|^\w[\w.]*(Error|Exception):|^ERROR |^Caused by:")
_SHOWN_LINES = 6


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Log:
    """The output of the commands of one job. It replaces that of the job's last run."""

    def __init__(self, path: Path) -> None:
        make_private(path.parent)
        path.write_bytes(b"")
        self.path = path

    def run(
        self,
        activity: str,
        command: Sequence[str | Path],
        advice: str,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Runs `command`. `activity` completes "cannot ...", and `advice` follows a failure."""
        say(f"  {activity}")
        with self.path.open("ab", buffering=0) as log:
            log.write(os.fsencode(f"$ {shlex.join(map(str, command))}\n"))
            start = log.tell()
            process = subprocess.Popen(
                command,
                env={**_clean_environment(), **(environment or {})},
                cwd=self.path.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            status = self._wait(process, activity, start)
        except BaseException:
            # A compiler that lived on would write into the folder of the next attempt.
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
        if status != 0:
            cause = _cause(self._since(start)) or f"    its status was {status}"
            raise PackageError(f"cannot {activity}:\n{cause}\n  log: {self.path}", advice)

    def _wait(self, process: subprocess.Popen[bytes], activity: str, start: int) -> int:
        began = time.monotonic()
        while True:
            try:
                return process.wait(_SECONDS_BETWEEN_LINES)
            except subprocess.TimeoutExpired:
                counts = _COUNT.findall(self._since(start))
                done = ", step {} of {}".format(*counts[-1]) if counts else ""
                say(f"  {activity}: {time.monotonic() - began:.0f} s{done}")

    def _since(self, start: int) -> str:
        return self.path.read_bytes()[start:].decode(errors="replace")


def _cause(output: str) -> str:
    """The first errors, which cause the later ones, or else the last lines."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = list(dict.fromkeys(filter(_CAUSE.search, lines)))
    return "\n".join(f"    {line[:300]}" for line in errors[:_SHOWN_LINES] or lines[-_SHOWN_LINES:])


def _clean_environment() -> dict[str, str]:
    """The user's settings for networks and indexes, without those for this machine's programs."""
    native = re.compile(
        r"_?PYTHON\w*|PYO3_\w+|VIRTUAL_ENV|CONDA_PREFIX|PIP_(USER|TARGET|PREFIX|REQUIRE_VIRTUALENV)"
        r"|CC|CXX|AR|LD|LDSHARED|(C|CXX|CPP|LD|ARCH|RUST)FLAGS|CPATH|C(PLUS)?_INCLUDE_PATH"
        r"|LIBRARY_PATH|CARGO_(TARGET_DIR|BUILD_(TARGET|\w+_DIR)|ENCODED_RUSTFLAGS)"
    )
    kept = {name: value for name, value in os.environ.items() if not native.fullmatch(name)}
    return {**kept, "PIP_ROOT_USER_ACTION": "ignore", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
