"""A contender in a session of its own, which is stopped whenever it is not being timed.

Daemons, heartbeats and spinning workers then take nothing from the other contenders.
"""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Iterator
from multiprocessing.connection import Connection

from peers.rows import Contender, Measure

# The first call of a contender compiles, or starts a cluster.
PATIENCE_SECONDS = 180
LEAVING_SECONDS = 20


class ContenderError(Exception):
    """A contender gave no figure. Its own traceback is on standard error."""


@contextlib.contextmanager
def apart(name: str, contender: Contender) -> Iterator[Measure]:
    """Starts `contender` in a new process, and gives its measure."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(contender, theirs), name=name)
    process.start()
    theirs.close()
    session = process.pid
    assert session is not None

    def measure(seconds: float) -> float:
        _signal_all(session, signal.SIGCONT)
        try:
            ours.send(seconds)
            if not ours.poll(PATIENCE_SECONDS):
                raise ContenderError(f"{name} gave no figure in {PATIENCE_SECONDS} s")
            figure: float = ours.recv()
        except (EOFError, ConnectionError):
            raise ContenderError(f"{name} failed") from None
        _signal_all(session, signal.SIGSTOP)
        return figure

    try:
        yield measure
    finally:
        try:
            _signal_all(session, signal.SIGCONT)
            ours.close()
            process.join(LEAVING_SECONDS)
        finally:
            _signal_all(session, signal.SIGKILL)
            process.kill()
            process.join()


def _serve(contender: Contender, conductor: Connection) -> None:
    os.setsid()
    # Standard output is the report's alone.
    os.dup2(2, 1)
    with contender() as measure, contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            conductor.send(measure(conductor.recv()))


def _signal_all(session: int, number: signal.Signals) -> None:
    # Not `killpg`: Ray gives each worker a process group of its own.
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == session:
                os.kill(pid, number)
