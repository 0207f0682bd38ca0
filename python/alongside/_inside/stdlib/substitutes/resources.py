"""`resource`. The host sets a sandbox's limits."""

from __future__ import annotations

import time
from collections import namedtuple

from alongside._inside.stdlib.replacing import refusal

RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE = range(5)
RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS = range(5, 10)
RLIM_INFINITY = -1
RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD = range(-1, 2)
error = OSError

struct_rusage = namedtuple(
    "struct_rusage",
    "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap "
    "ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw",
)

# Programs set these to make room, or about things that a sandbox never has.
_HARMLESS = (RLIMIT_STACK, RLIMIT_CORE, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK)
_limits = dict.fromkeys(range(10), (RLIM_INFINITY, RLIM_INFINITY))


def getrlimit(resource: int, /) -> tuple[int, int]:
    if resource not in _limits:
        raise ValueError("invalid resource specified")
    return _limits[resource]


def setrlimit(resource: int, limits: tuple[int, int], /) -> None:
    soft, hard = limits
    if getrlimit(resource) != (soft, hard) and resource not in _HARMLESS:
        refusal("this limit", "gets its limits from the host; use `timeout` and `memory_limit`")()
    _limits[resource] = soft, hard


def getrusage(who: int, /) -> struct_rusage:
    seconds = 0.0 if who == RUSAGE_CHILDREN else time.process_time()
    return struct_rusage(seconds, 0.0, *[0] * 14)


def getpagesize() -> int:
    return 1 << 16
