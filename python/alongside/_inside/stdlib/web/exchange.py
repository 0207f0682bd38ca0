"""One request and its response, through `wasi:http`."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# The image has imported these already, if it has the interface.
_types: Any = sys.modules.get("wit_world.imports.types")
_handler: Any = sys.modules.get("wit_world.imports.outgoing_handler")
_Err: Any = getattr(sys.modules.get("componentize_py_types"), "Err", None)

_UNSENT = "_alongside_unsent"

# A handle must be dropped before the one that it came from. Held here, an exchange's handles are
# never dropped by the garbage collector, which would take them in any order.
_open: dict[Exchange, None] = {}

# The host's limit on open requests, and the longest body that is read early to keep within it.
_MOST_OPEN = 32
_SMALL_BYTES = 1 << 20

# The host fetches a body's next piece only once the last has been read.
_PAUSES = (0, 0.001, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064)


class Request(NamedTuple):
    method: str
    scheme: str
    authority: str
    path: str
    headers: list[tuple[str, bytes]]
    body: list[memoryview]


class Exchange:
    """Sends the request, and waits for the response's status and headers."""

    def __init__(self, request: Request, timeout: float | None) -> None:
        self._origin = f"{request.scheme}://{request.authority}"
        if _handler is None:
            raise _unsent(
                OSError(
                    errno.ENOTSUP,
                    "this guest was built without HTTP; import `urllib.request` in its own code, "
                    "and run it on a host that has the option `http`",
                )
            )
        for seconds in _PAUSES if len(_open) >= _MOST_OPEN else ():
            time.sleep(seconds)
            if any(older._end_early() for older in list(_open)):
                break
        self._handles = contextlib.ExitStack()
        self._early = bytearray()
        self._failure: Exception | None = None
        self.is_cut_short = False
        """Whether the server ended the body early."""
        _open[self] = None
        try:
            response = self._handles.enter_context(self._send(request, timeout))
            self.status: int = response.status()
            with response.headers() as headers:
                self.headers: list[tuple[str, bytes]] = headers.entries()
            body = self._handles.enter_context(response.consume())
            self._stream = self._handles.enter_context(body.stream())
        except BaseException:
            self.close()
            raise

    def read(self, length: int) -> bytes:
        """Some of the body, or nothing at its end."""
        if early := bytes(self._early[:length]):
            del self._early[:length]
            return early
        if self._failure:
            raise self._failure
        return (self in _open and self._take(self._stream.blocking_read, length)) or b""

    def close(self) -> None:
        _open.pop(self, None)
        self._handles.close()

    def _end_early(self) -> bool:
        """Keeps what has arrived of a small body, and ends the request if that is all of it."""
        part: bytes | None = b""
        try:
            while len(self._early) < _SMALL_BYTES and (part := self._take(self._stream.read)):
                self._early += part
        except Exception as error:
            self._failure, part = error, None
        if part is None:
            self.close()
        return part is None

    def _take(self, read: Callable[[int], bytes], length: int = _SMALL_BYTES) -> bytes | None:
        """`None` at the body's end."""
        try:
            return read(length)
        except _Err as failure:
            cause = getattr(failure.value, "value", None)
        if cause is None:
            return None
        with cause:
            code = _types.http_error_code(cause)
        if isinstance(code, _types.ErrorCode_HttpResponseIncomplete):
            self.is_cut_short = True
            return None
        if isinstance(code, _types.ErrorCode_ConnectionTerminated):
            self._failure = OSError(errno.ECONNRESET, os.strerror(errno.ECONNRESET))
        else:
            self._failure = self._error(code)
        raise self._failure  # And at each later read, which would otherwise find the body's end.

    def _send(self, request: Request, timeout: float | None) -> Any:
        outgoing, options = _outgoing(request), _types.RequestOptions()
        nanoseconds = None if timeout is None else min(int(timeout * 1e9), 2**63)
        options.set_first_byte_timeout(nanoseconds)
        options.set_between_bytes_timeout(nanoseconds)
        body = outgoing.body() if request.body else None
        try:
            pending = _handler.handle(outgoing, options)
        except _Err as failure:
            raise self._error(failure.value) from None
        with pending:
            if body is not None:
                # If the server stops reading, its response or the request's failure says why.
                with contextlib.suppress(_Err), body.write() as stream:
                    _write(stream, request.body)
                with contextlib.suppress(_Err):
                    _types.OutgoingBody.finish(body, None)
            with pending.subscribe() as ready:
                ready.block()
            result = pending.get().value
        if isinstance(result, _Err):
            raise self._error(result.value)
        return result.value

    def _error(self, code: Any) -> Exception:
        """What a socket, or `http.client`, would raise for one of WASI's codes."""
        from http.client import RemoteDisconnected

        match name := type(code).__name__.removeprefix("ErrorCode_"):
            case "HttpRequestDenied":
                advice = f'give the object the option `http=["{self._origin}"]`'
                reason = f"this sandbox may not send requests to {self._origin}; {advice}"
                return _unsent(PermissionError(errno.EACCES, reason))
            case "ConnectionRefused":
                return _unsent(OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED)))
            case "ConnectionLimitReached":
                return _unsent(OSError(errno.EMFILE, "too many responses are open; close some"))
            case "ConnectionTimeout":
                return _unsent(TimeoutError("timed out"))
            case "HttpResponseTimeout" | "ConnectionReadTimeout":
                return TimeoutError("timed out")
            case "ConnectionTerminated":
                return RemoteDisconnected("the connection ended without a valid response")
        cause = code.value if name == "InternalError" else name
        return _unsent(OSError(f"the request to {self._origin} failed: {cause}"))


def is_unsent(error: OSError) -> bool:
    """Whether a socket would have had this error before the request was sent."""
    return hasattr(error, _UNSENT)


def _unsent(error: OSError) -> OSError:
    setattr(error, _UNSENT, True)
    return error


def _outgoing(request: Request) -> Any:
    # The host would leave out a fragment, and it refuses the others without saying which.
    path, _, query = request.path.partition("?")
    if found := re.search(r"[#<>`]", path) or re.search(r'[#<>"]', query):
        reason = f"a sandbox cannot send {found[0]!r} in a URL; quote it with `urllib.parse.quote`"
        raise _unsent(OSError(errno.EINVAL, reason))
    try:
        fields = _types.Fields()
        for name, value in request.headers:
            try:
                fields.append(name, value)
            except _Err as failure:
                # The host sets those that describe the connection, such as `Host`.
                if not isinstance(failure.value, _types.HeaderError_Forbidden):
                    raise
        outgoing = _types.OutgoingRequest(fields)
        outgoing.set_method(_types.Method_Other(request.method))
        is_secure = request.scheme == "https"
        outgoing.set_scheme(_types.Scheme_Https() if is_secure else _types.Scheme_Http())
        outgoing.set_authority(request.authority)
        outgoing.set_path_with_query(request.path)
    except _Err:
        reason = "the request's method, URL or headers are malformed or too long"
        raise _unsent(OSError(errno.EINVAL, reason)) from None
    return outgoing


def _write(stream: Any, parts: list[memoryview]) -> None:
    with stream.subscribe() as ready:
        for part in parts:
            while part:
                ready.block()
                room = stream.check_write()
                stream.write(bytes(part[:room]))
                part = part[room:]
