"""A real S3 server on loopback, for the tests and the benchmark: SeaweedFS, from the PATH.

It must run inside `scripts/offline`, as must whatever talks to it. Storage clients ask a cloud's
metadata address for credentials when they are given none.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

_KEY, _SECRET = "tests-key", "tests-secret"
_PATIENCE_SECONDS = 120
_PORTS = ["master.port", "volume.port", "filer.port", "s3.port"]


def is_offline() -> bool:
    """Whether loopback is this process's only network."""
    return not Path("/proc/net/route").read_text().splitlines()[1:] and all(
        line.split()[-1] == "lo" for line in _ipv6_routes()
    )


def is_installed() -> bool:
    return shutil.which("weed") is not None


class Server:
    """Checks the signature of a request that has one. Those of this class have none."""

    def __init__(self, port: int) -> None:
        self.port = port

    def environment(self, port: int | None = None) -> dict[str, str]:
        """What a host needs to reach the server, or a proxy of it on another port."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
        }

    def request(
        self, method: str, path: str, body: bytes = b"", query: str = ""
    ) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, f"/{quote(path)}{query}", body)
            response = connection.getresponse()
            return response.status, response.read()

    def put(self, path: str, body: bytes = b"") -> None:
        """Makes a bucket, or an object, whose path is `bucket/key`."""
        status, answer = self.request("PUT", path, body)
        if status != 200:
            raise RuntimeError(f"cannot put {path}: {status} {answer!r}")

    def get(self, path: str) -> bytes | None:
        status, answer = self.request("GET", path)
        if status not in (200, 404):
            raise RuntimeError(f"cannot get {path}: {status} {answer!r}")
        return answer if status == 200 else None


@contextlib.contextmanager
def serve(bucket: str) -> Iterator[Server]:
    """Runs a server that has this bucket, empty."""
    if not is_offline():
        raise RuntimeError("the S3 server must run inside scripts/offline")
    actions = ["Admin", "Read", "Write", "List"]
    credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
    identities = [
        {"name": "host", "credentials": credentials, "actions": actions},
        {"name": "anonymous", "actions": actions},
    ]
    ports = _free_ports([*_PORTS, *(f"{name}.grpc" for name in _PORTS)])
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        Path(folder, "s3.json").write_text(json.dumps({"identities": identities}))
        flags = {
            **ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{folder}/s3.sock",
            "filer.localSocket": f"{folder}/filer.sock",
            "master.electionTimeout": "100ms",
            "volume.minFreeSpace": "1MiB",
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                server = Server(ports["s3.port"])
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while not _is_ready(server, bucket):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"weed did not start:\n{Path(log.name).read_text()}")
                    time.sleep(0.1)
                yield server
            finally:
                process.kill()


def _is_ready(server: Server, bucket: str) -> bool:
    try:
        server.request("PUT", bucket)
        server.put(f"{bucket}/ready", b"yes")
        server.request("DELETE", f"{bucket}/ready")
    except (OSError, RuntimeError):
        return False
    return True


def _free_ports(names: list[str]) -> dict[str, int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {name: it.getsockname()[1] for name, it in zip(names, listeners, strict=True)}


def _ipv6_routes() -> list[str]:
    routes = Path("/proc/net/ipv6_route")
    return routes.read_text().splitlines() if routes.exists() else []
