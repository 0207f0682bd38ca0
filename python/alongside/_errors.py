"""Exceptions: one class for each kind of error."""

from __future__ import annotations

from typing import Any, ClassVar

from alongside._cluster.device import Device
from alongside._inside.interface import EXCEPTION_MARK


class Error(Exception):
    """Anything that goes wrong in Alongside.

    Attributes:
        kind: What went wrong, such as "trap". It also says what is still usable.
        device: The device that it came from. Where several failed, the first of them.
        class_name: The class that was called, by its name in WIT.
        method: The method or function that was called, by its name in WIT.
        guest_backtrace: The guest's stack when it trapped.
        value: For a `GuestError`, the `err` that the guest returned.
        progress: For each of a call's devices, "finished", "failed" or "never-started".
    """

    kind: ClassVar[str]
    device: Device | None = None
    class_name: str | None = None
    method: str | None = None
    guest_backtrace: str | None = None
    value: Any = None
    progress: dict[Device, str]

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.progress = {}


class InvalidComponentError(Error):
    """The file is not a component, or it imports something that the host lacks."""

    kind = "invalid-component"


class InvalidArgumentError(Error, ValueError, TypeError):
    """A name, value, device or file is wrong. Nothing ran."""

    kind = "invalid-argument"


class UnknownNameError(InvalidArgumentError, AttributeError, LookupError):
    """A guest exports nothing of that name."""


class InvalidResultError(Error):
    """The results do not fit their specs, or each other. The instance lives."""

    kind = "invalid-result"


class GuestError(Error):
    """The guest returned WIT's `err`, which is in `value`.

    From a Python guest, `value` is a traceback. If this program has the class that the guest
    raised, the error is of that class too, and has the exception's fields. Its `original` is then
    the exception alone, from which you can read a field whose name every `Error` has.
    """

    kind = "guest-error"
    _raised = ""


class TrapError(Error):
    """The guest panicked, trapped or exited. The instance is poisoned."""

    kind = "trap"


class GuestTimeoutError(Error):
    """The guest ran past its timeout. The instance is poisoned."""

    kind = "timeout"


class CancelledError(Error):
    """The call was cancelled. The instance is poisoned if the call had started."""

    kind = "cancelled"


class OutOfMemoryError(Error):
    """The guest passed its memory limit, or the host's for all. The instance is poisoned."""

    kind = "out-of-memory"


class PoisonedError(Error):
    """An earlier call had made the instance unusable."""

    kind = "poisoned"


class DeletedError(Error):
    """The object, array or cluster has been closed or deleted."""

    kind = "deleted"


class DeniedError(Error):
    """The host does not allow it."""

    kind = "denied"


class LimitError(Error):
    """One of the host's limits was reached. Nothing else is harmed."""

    kind = "limit"


class HostLostError(Error):
    """The host cannot be reached, or has lost what it held."""

    kind = "host-lost"


_BY_KIND = {subclass.kind: subclass for subclass in Error.__subclasses__()}


def make(
    kind: str,
    message: str,
    place: tuple[int | None, str | None, str | None],
    details: tuple[str | None, Any, list[tuple[int, str]]],
) -> Error:
    """The exception for one of the native module's errors."""
    error = _BY_KIND[kind](message)
    device, error.class_name, error.method = place
    error.guest_backtrace, error.value, progress = details
    if isinstance(error, GuestError) and isinstance(error.value, str):
        error.value, _, error._raised = error.value.partition(EXCEPTION_MARK)
    error.device = None if device is None else Device(device)
    error.progress = {Device(device): state.replace(" ", "-") for device, state in progress}
    return error
