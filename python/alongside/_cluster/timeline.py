"""A timeline of calls."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator

from alongside import _native
from alongside._errors import Error

_WITH_STATEMENT = 3
"""The stack level of the user's `with`, above this generator and `contextlib`."""


@contextlib.contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes a timeline of the calls that this process sends during a `with` block.

    It covers every cluster and every thread. For each device it shows each call's transfer,
    waiting, construction and running, on one clock. The file is in the Chrome trace format, which
    Perfetto opens. It is written when the block ends, even by an exception, and no call is waited
    for. A `RuntimeWarning` says if the timeline lacks anything.

    Args:
        path: The file to write. One that exists is replaced.

    Raises:
        InvalidArgumentError: The file cannot be written. The block has not run then.
    """
    recording = _native.Trace(os.fsdecode(path))
    try:
        yield
    except BaseException:
        try:
            lacks = recording.finish()
        except Error as error:  # The block's own exception matters more.
            lacks = [str(error)]
        _warn(lacks)
        raise
    _warn(recording.finish())


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=_WITH_STATEMENT + 1)
