"""Fixtures for tests of object stores and HTTP, which run only inside `scripts/offline`."""

import contextlib
import http.client
import http.server
import itertools
import os
import sys
import threading
import types
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))

import s3_server

BUCKET = "tests"
_prefixes = itertools.count()


@pytest.fixture(scope="session")
def offline():
    if not s3_server.is_offline():
        pytest.skip("it needs a network of its own: run `scripts/offline pytest -m offline`")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def s3(offline):
    if not s3_server.is_installed():
        pytest.skip("SeaweedFS's `weed` is not on the PATH")
    with s3_server.serve(BUCKET) as server:
        yield server


@contextlib.contextmanager
def listening(handler, tls=None):
    """Serves on loopback, and gives the server."""

    class Quiet(handler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        server.handle_error = lambda *arguments: None  # Clients leave in the middle on purpose.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


class Store:
    """A new prefix in the bucket, which hosts reach through a proxy.

    `fault(request)` may give "503", "403", "stall", "cut" or "ignore if-match" for a request.
    """

    def __init__(self, server):
        self.server, self.prefix = server, f"{BUCKET}/{next(_prefixes)}"
        self.url = f"s3://{self.prefix}"
        self.fault = lambda request: None
        self.requests, self.sent_bytes = [], []
        self.stalled, self.abandoned = threading.Event(), threading.Event()

    def put(self, key, body=b""):
        self.server.put(f"{self.prefix}/{key}", body)

    def get(self, key):
        return self.server.get(f"{self.prefix}/{key}")

    def unfinished_uploads(self):
        _, answer = self.server.request("GET", BUCKET, query="?uploads")
        return answer.count(f"<Key>{self.prefix.partition('/')[2]}/".encode())


class _Proxy(http.server.BaseHTTPRequestHandler):
    def forward(self):
        store = self.server.store
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        store.requests.append(types.SimpleNamespace(command=self.command, path=self.path))
        fault = store.fault(self)
        if fault in ("503", "403"):
            return self.answer(int(fault), [("Content-Length", "0")], b"")
        if fault == "stall":
            store.stalled.set()
            self.close_connection = True
            with contextlib.suppress(OSError):
                self.rfile.read()
            return store.abandoned.set()
        headers = dict(self.headers)
        if fault == "ignore if-match":  # Its signature covers that header.
            headers = {name: value for name, value in headers.items() if name.lower() == "range"}
        upstream = http.client.HTTPConnection("127.0.0.1", store.server.port)
        with contextlib.closing(upstream):
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            body = response.read()
        headers = [it for it in response.getheaders() if it[0] != "Transfer-Encoding"]
        if response.getheader("Content-Length") is None:
            headers.append(("Content-Length", str(len(body))))
        self.close_connection = fault == "cut"
        store.sent_bytes.append(len(body))
        return self.answer(
            response.status, headers, body[: len(body) // 2 if fault == "cut" else None]
        )

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


@pytest.fixture
def store(s3, monkeypatch):
    with listening(_Proxy) as proxy:
        proxy.store = Store(s3)
        for name, value in s3.environment(proxy.server_port).items():
            monkeypatch.setenv(name, value)
        yield proxy.store
