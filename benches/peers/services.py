"""The clusters and the other processes that contenders call."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import alongside

Link = Literal["embedded", "unix", "tcp"]


@contextmanager
def cluster_over(link: Link, devices: int = 1) -> Iterator[alongside.Cluster]:
    if link == "embedded":
        with alongside.Cluster.local(devices) as cluster:
            yield cluster
    else:
        with connected(link, devices) as (cluster, _):
            yield cluster


@contextmanager
def connected(link: Link, devices: int) -> Iterator[tuple[alongside.Cluster, int]]:
    """A cluster of one new host process, and that process's id."""
    token = secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        listen = "tcp://127.0.0.1:0" if link == "tcp" else f"unix:{folder}/host.sock"
        command = [sys.executable, "-m", "alongside", "host", "--log-level", "warn"]
        command += ["--devices", str(devices), "--listen", listen]
        # The host and its controller stand still while the peers start.
        command += ["--lease", "1h"]
        environment = os.environ | {"ALONGSIDE_TOKEN": token}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as host:
            try:
                assert host.stdout is not None
                address = host.stdout.readline().removeprefix("listening on ").strip()
                with alongside.Cluster.connect(address, token=token) as cluster:
                    yield cluster, host.pid
            finally:
                host.terminate()


@contextmanager
def ray_actor(actor_class: type) -> Iterator[Any]:
    """An actor on a new Ray cluster, which keeps no records that a call would pay for."""
    # Ray probes clouds' metadata addresses as it starts.
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("Ray may only start with no network but loopback: use scripts/bench")
    os.environ |= {"RAY_task_events_report_interval_ms": "0", "RAY_enable_metrics_collection": "0"}
    import ray

    # A short path, since Ray's sockets lie deep inside it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        ray.init(
            address="local",
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )
        try:
            remote: Any = ray.remote(actor_class)
            yield remote.options(enable_task_events=False).remote()
        finally:
            ray.shutdown()


@contextmanager
def ray_graph(method: Any, **options: int) -> Iterator[Any]:
    """A compiled graph of one call to an actor's method."""
    from ray.dag.input_node import InputNode

    with InputNode() as argument:
        node = method.bind(argument)
    graph = node.experimental_compile(**options)
    try:
        yield graph
    finally:
        graph.teardown()
