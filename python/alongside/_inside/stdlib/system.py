"""What a program asks of an operating system gets a true answer, or a clear error."""

from __future__ import annotations

import errno
import os
import time
from typing import Any, NoReturn

from alongside._inside.stdlib.replacing import builtins_of, refusal, refuse, replaces

NO_PROCESSES = "has no other processes and no pipes; use threads, or more objects"
NO_NETWORK = "has no network but HTTP; give the object the option `http`, or a directory"
_NO_SIGNALS = "gets no signals; give the call a timeout with `options(timeout=...)`"

# Programs test for these with `hasattr`, so they stay missing, with a reason.
_PROCESS_FUNCTIONS = """
    execv execve fork forkpty killpg mkfifo nice openpty pipe pipe2 posix_spawn posix_spawnp setpgid
    setsid system wait
"""
_UTC = {"", "UTC", "UTC0", "GMT", "GMT0", "Etc/UTC", "Etc/GMT"}


def patch_os(module: Any) -> None:
    mask = 0o022

    def missing(name: str) -> NoReturn:
        cause = f": a sandbox {NO_PROCESSES}" if name in _PROCESS_FUNCTIONS.split() else ""
        raise AttributeError(f"module 'os' has no attribute {name!r}{cause}")

    def umask(new: int, /) -> int:
        nonlocal mask
        old, mask = mask, new & 0o777
        return old

    def chown(path: Any, uid: int, gid: int, **options: Any) -> None:
        if not {uid, gid} <= {-1, 0}:
            raise PermissionError(errno.EPERM, "a sandbox has one user", path)

    def get_terminal_size(descriptor: int = 1, /) -> NoReturn:
        raise OSError(errno.ENOTTY, "a sandbox has no terminal")

    def times() -> os.times_result:
        return os.times_result((time.process_time(), 0.0, 0.0, 0.0, time.monotonic()))

    module.__getattr__ = missing
    # WASI says that every file belongs to user 0.
    builtins_of(module, **dict.fromkeys(("getuid", "geteuid", "getgid", "getegid"), lambda: 0))
    builtins_of(module, chown=chown, umask=umask, get_terminal_size=get_terminal_size, times=times)
    builtins_of(module, getppid=lambda: 1, getlogin=lambda: "guest", getgroups=lambda: [0])
    builtins_of(module, sched_getaffinity=lambda pid, /: {0}, register_at_fork=lambda **hooks: None)
    refuse(module, "kill", _NO_SIGNALS)
    refuse(module, "waitpid waitstatus_to_exitcode", NO_PROCESSES)


def patch_time(module: Any) -> None:
    def tzset() -> None:
        if (zone := os.environ.get("TZ", "")).removeprefix(":") not in _UTC:
            refusal(f"TZ={zone}", "keeps its local time in UTC; use `zoneinfo`")()

    builtins_of(module, tzset=tzset)
    # WASI has no processor time, and libc's stand-in would count from the image's build.
    module.process_time = module.thread_time = module.monotonic
    module.process_time_ns = module.thread_time_ns = module.monotonic_ns


def patch_signal(module: Any) -> None:
    """Handlers may be set, and `raise_signal` calls them. Nothing else sends a signal."""

    def alarm(seconds: int, /) -> int:
        if seconds:
            refusal("signal.alarm", _NO_SIGNALS)()
        return 0

    def setitimer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
        if seconds:
            refusal("signal.setitimer", _NO_SIGNALS)()
        return 0.0, 0.0

    builtins_of(module, alarm=alarm, setitimer=setitimer, getitimer=lambda which, /: (0.0, 0.0))
    builtins_of(module, valid_signals=lambda: set(module.Signals))
    builtins_of(module, siginterrupt=lambda signalnum, flag, /: None)
    refuse(module, "pause pthread_kill sigwait", _NO_SIGNALS)
    module.ITIMER_REAL, module.ITIMER_VIRTUAL, module.ITIMER_PROF = range(3)
    module.ItimerError = type("ItimerError", (OSError,), {"__module__": "signal"})


def patch_socket(module: Any) -> None:
    no_socket = refusal("a socket", NO_NETWORK)

    @replaces(module.socket)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        no_socket()

    refuse(module, "getaddrinfo gethostbyaddr gethostbyname gethostbyname_ex", NO_NETWORK)
    builtins_of(module, gethostname=lambda: os.uname().nodename)


def patch_process(module: Any) -> None:
    module.BaseProcess.start = refusal("multiprocessing.Process", NO_PROCESSES)


def patch_connection(module: Any) -> None:
    module.Pipe = refusal("a pool of processes, or a queue or pipe between them,", NO_PROCESSES)


def patch_shared_values(module: Any) -> None:
    """They are plain memory, as no other process could see them."""

    @replaces(module)
    def RawValue(typecode_or_type: Any, *args: Any) -> Any:
        return module.typecode_to_type.get(typecode_or_type, typecode_or_type)(*args)

    @replaces(module)
    def RawArray(typecode_or_type: Any, size_or_initializer: Any) -> Any:
        item = module.typecode_to_type.get(typecode_or_type, typecode_or_type)
        if isinstance(size_or_initializer, int):
            return (item * size_or_initializer)()
        return (item * len(size_or_initializer))(*size_or_initializer)
