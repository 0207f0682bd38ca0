"""The actor that starts and stops one node's host."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple

from alongside._errors import HostLostError
from alongside._ray import credentials
from alongside._ray.launch import Launch
from alongside._ray.tethered import STOP_SECONDS

# Ray kills an actor's children with it. One step further down, a host has time for its destructors.
_HOST = ["/bin/sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m", "alongside._ray.tethered"]
_ANNOUNCEMENT = "listening on "


class Listening(NamedTuple):
    """How to reach a host, and how to know it."""

    address: str
    certificate: bytes


class Keeper:
    def __init__(self) -> None:
        self._host: subprocess.Popen[str] | None = None

    def start(self, launch: Launch, address: str, token: str) -> Listening:
        """Starts the host at this node's `address`, and waits until it listens."""
        certificate, key = credentials.self_signed()
        files = {"--token-file": token.encode(), "--tls-cert": certificate, "--tls-key": key}
        listen = f"tls://{f'[{address}]' if ':' in address else address}:{launch.port}"
        environment = {"ALONGSIDE_LOG": "warn", **os.environ, **launch.environment}
        with contextlib.ExitStack() as stack:
            pipes = {flag: stack.enter_context(_piped(data)) for flag, data in files.items()}
            flags = [f"{flag}=/dev/fd/{pipe}" for flag, pipe in pipes.items()]
            self._host = host = subprocess.Popen(
                [*_HOST, "host", f"--listen={listen}", *flags, *launch.flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=list(pipes.values()),
                # Ray may have found this package by a path that only its workers were told of.
                env={**environment, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
                errors="replace",
            )
        assert host.stdout is not None
        said = ""
        for line in host.stdout:
            if line.startswith(_ANNOUNCEMENT):
                sys.stderr.write(said)
                threading.Thread(target=_relay, args=(host.stdout,), daemon=True).start()
                return Listening(line.removeprefix(_ANNOUNCEMENT).strip(), certificate)
            said += line
        status = host.wait()
        raise HostLostError(said.strip().removeprefix("error: ") or f"its exit status was {status}")

    def stop(self) -> None:
        """Waits until the host has ended."""
        host = self._host
        if host is None or host.stdin is None:
            return
        host.stdin.close()
        try:
            host.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(host.pid, signal.SIGKILL)
            host.wait()


@contextlib.contextmanager
def _piped(data: bytes) -> Iterator[int]:
    """A pipe that holds a little data. Unlike a file, it cannot be left behind."""
    reader, writer = os.pipe()
    try:
        with open(writer, "wb") as file:
            file.write(data)
        yield reader
    finally:
        os.close(reader)


def _relay(log: Iterator[str]) -> None:
    for line in log:
        print(line, end="", file=sys.stderr, flush=True)
