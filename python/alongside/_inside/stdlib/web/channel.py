"""What stands for a connection's socket: it takes a request's bytes, and gives the response's."""

from __future__ import annotations

import errno
import io
import socket
import sys
from collections.abc import Callable
from typing import Any

from alongside._inside.stdlib.web.exchange import Exchange, Request


class Channel:
    """Keeps a request until its response is asked for, and only then sends it."""

    def __init__(self, scheme: str, connection: Any) -> None:
        if connection._tunnel_host:
            raise OSError(errno.ENOTSUP, "a sandbox has no tunnels; set the host's HTTPS_PROXY")
        host = connection.host.strip("[]").encode("idna").decode()
        authority = f"[{host}]" if ":" in host else host
        self._scheme, self._authority = scheme, f"{authority}:{connection.port}"
        self._written = io.BytesIO()
        self.settimeout(connection.timeout)

    def settimeout(self, seconds: object) -> None:
        is_given = seconds is None or isinstance(seconds, int | float)
        self._timeout: Any = seconds if is_given else socket.getdefaulttimeout()

    def sendall(self, data: Any) -> None:
        self._written.write(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        written, self._written = self._written, io.BytesIO()
        written.seek(0)
        return io.BufferedReader(_Response(lambda: self._send(written)))

    def close(self) -> None:
        """Sends a request whose response nobody asked for. One that is being read stays open."""
        if self._written.tell():
            try:
                with self.makefile("rb") as response:
                    response.readline()
            except Exception as error:
                print(f"a request to {self._authority} failed: {error}", file=sys.stderr)

    def _send(self, written: io.BytesIO) -> Exchange:
        return Exchange(_parse(written, self._scheme, self._authority), self._timeout)


class _Response(io.RawIOBase):
    """A response as HTTP/1.1 has it, so that the client itself finds a body that is cut short.

    The first read sends the request, as clients expect no failure from `makefile`.
    """

    def __init__(self, send: Callable[[], Exchange]) -> None:
        self._send: Callable[[], Exchange] | None = send
        self._exchange: Exchange | None = None
        self._ready = io.BytesIO()
        self._has_more_chunks = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if send := self._send:
            self._send = None
            self._begin(send())
        if (count := self._ready.readinto(buffer)) or self._exchange is None:
            return count
        data = self._exchange.read(len(buffer))
        if self._has_more_chunks and (data or not self._exchange.is_cut_short):
            self._has_more_chunks = bool(data)
            data = b"%x\r\n%b\r\n" % (len(data), data)
        self._ready = io.BytesIO(data)
        return self._ready.readinto(buffer)

    def close(self) -> None:
        if self._exchange is not None:
            self._exchange.close()
        super().close()

    def _begin(self, exchange: Exchange) -> None:
        from http.client import responses

        self._exchange, self._has_more_chunks = exchange, _is_chunked(exchange.headers)
        status = f"HTTP/1.1 {exchange.status} {responses.get(exchange.status, '')}".encode()
        headers = (name.title().encode() + b": " + value for name, value in exchange.headers)
        self._ready = io.BytesIO(b"\r\n".join([status, *headers, b"", b""]))


def _is_chunked(headers: list[tuple[str, bytes]]) -> bool:
    return b"chunked" in (value.lower() for name, value in headers if name == "transfer-encoding")


def _parse(written: io.BytesIO, scheme: str, authority: str) -> Request:
    method, path, _ = written.readline().decode("latin-1").split(" ")
    lines = iter(lambda: written.readline().rstrip(b"\r\n"), b"")
    fields = (line.partition(b":") for line in lines)
    headers = [(name.decode("latin-1").lower(), value.strip()) for name, _, value in fields]
    if _is_chunked(headers):
        body = []
        while length := int(written.readline().partition(b";")[0], 16):
            body.append(memoryview(written.read(length)))
            written.readline()
    else:
        body = [memoryview(written.getvalue())[written.tell() :]]
    return Request(method, scheme, authority, path, headers, [part for part in body if part])
