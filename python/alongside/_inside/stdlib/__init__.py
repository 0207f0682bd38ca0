"""Makes the standard library work in a sandbox as it does on 64-bit Linux, as far as it can.

docs/reference/python-stdlib.md lists what still differs.
"""

from __future__ import annotations

import contextlib
import sys

from alongside._inside.stdlib import temporary
from alongside._inside.stdlib.imports import Finder
from alongside._inside.stdlib.threads import primitives, scheduler

# A module is given to its function once it has been imported.
_PATCHES = {
    "threading": "threads.modules:patch_threading",
    "queue": "threads.modules:patch_queue",
    "concurrent.futures._base": "threads.pools:patch_futures",
    "concurrent.futures.thread": "threads.pools:patch_executor",
    "multiprocessing.pool": "threads.pools:patch_pool",
    "asyncio.selector_events": "event_loop:patch",
    "asyncio.unix_events": "event_loop:patch_unix",
    "os": "system:patch_os",
    "time": "system:patch_time",
    "signal": "system:patch_signal",
    "socket": "system:patch_socket",
    "http.client": "web:patch_client",
    "urllib.request": "web:patch_urllib",
    "urllib3.connection": "web:patch_urllib3",
    "multiprocessing.process": "system:patch_process",
    "multiprocessing.connection": "system:patch_connection",
    "multiprocessing.sharedctypes": "system:patch_shared_values",
    "tempfile": "temporary:patch_tempfile",
    "_pytest.capture": "testing:patch_capture",
    "_pytest.faulthandler": "testing:patch_fault_handler",
    "hashlib": "key_derivation:patch",
    "struct": "word_size:patch_struct",
    "random": "word_size:patch_random",
    "itertools": "word_size:patch_itertools",
    "csv": "word_size:patch_csv",
    "ctypes": "word_size:patch_ctypes",
    "numpy._core.printoptions": "word_size:patch_print_options",
    **dict.fromkeys(
        (
            *("_collections_abc", "compression._common._streams", "pathlib._os", "shutil"),
            *("numpy._core.arrayprint", "numpy._core.strings"),
        ),
        "word_size:keep_real_maxsize",
    ),
}

# Modules that CPython writes in C, and does not build for WASI.
_SUBSTITUTES = {
    "_bz2": "compression.bzip2",
    "_lzma": "compression.xz",
    "_zstd": "compression.zstandard",
    "_ctypes": "substitutes.c_types",
    "_curses": "substitutes.screen",
    "_multiprocessing": "substitutes.semaphores",
    "_posixshmem": "substitutes.shared_memory",
    "_ssl": "substitutes.tls",
    "fcntl": "substitutes.file_control",
    "grp": "substitutes.groups",
    "mmap": "substitutes.memory_map",
    "pwd": "substitutes.users",
    "readline": "substitutes.line_editing",
    "resource": "substitutes.resources",
    "syslog": "substitutes.system_log",
    "termios": "substitutes.terminal",
}

# A host gives a destructor five seconds, and this must end before that.
_SECONDS_TO_FINISH = 3


def install() -> None:
    """Called once, while the image is built, before any package is imported."""
    primitives.install()
    temporary.install()
    Finder(_PATCHES, _SUBSTITUTES).install()
    sys.maxsize = 2**63 - 1


def begin_call() -> None:
    """Runs the threads whose time has come since the last call."""
    scheduler.catch_up(reports=False)


def end_call() -> None:
    """Runs the threads that can go on. Raises `RuntimeError` if one should and cannot."""
    scheduler.catch_up()


def shutdown() -> None:
    """Ends the pools, and lets threads finish, as CPython does before `atexit`."""
    threading = sys.modules.get("threading")
    for end_pools in reversed(threading._threading_atexits) if threading else ():
        with contextlib.suppress(RuntimeError):
            end_pools()
    with contextlib.suppress(RuntimeError):
        scheduler.finish(_SECONDS_TO_FINISH)
