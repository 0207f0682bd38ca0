"""Runs the text loader with its guests on a Ray cluster's nodes, and the step in the driver."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NoReturn

import jax
import ray
import ray.cluster_utils
from load_text import HERE, flags, plain_errors, positive, ready_files, run
from text_loader import granted_folder

import alongside.ray

OFFLINE = HERE.parent.parent / "scripts" / "offline"
NODE: dict[str, Any] = {
    "num_cpus": 0,
    "object_store_memory": 80 << 20,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
}
# A node that must learn these from its agents gives up on a busy machine.
AGENT_PORTS = [
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
]


def start_again_offline(args: argparse.Namespace) -> NoReturn:
    """Ray probes clouds' metadata addresses as it starts, so it gets no network but loopback."""
    if not OFFLINE.exists():
        raise FileNotFoundError(f"local nodes need {OFFLINE}; to join a cluster, give --address")
    script = [sys.executable, __file__, "--is-offline", *ready_files(args), *sys.argv[1:]]
    os.execv(OFFLINE, [str(OFFLINE), *script])


@contextlib.contextmanager
def two_local_nodes() -> Iterator[str]:
    """Starts a Ray cluster in a network where all ports are free, and gives its address."""
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        nodes = ray.cluster_utils.Cluster()
        try:
            for first_port in (8100, 8200):
                ports = {name: first_port + nth for nth, name in enumerate(AGENT_PORTS)}
                nodes.add_node(wait=True, **NODE, **ports)
            yield nodes.address
        finally:
            nodes.shutdown()  # type: ignore[no-untyped-call]


def join(address: str, args: argparse.Namespace) -> None:
    """Gives the driver one of JAX's devices for each of the nodes' devices."""
    with ray.init(address):
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        count = args.devices * sum(node["Alive"] for node in nodes)
        jax.config.update("jax_num_cpu_devices", count)
        devices, folder = jax.devices()[:count], granted_folder(args.corpus)
        with alongside.ray.start(args.devices, allow_read=[folder], beside=devices) as cluster:
            run(cluster, devices, args)


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--address", help="a cluster to join, in place of two nodes started here")
    parser.add_argument("--devices", type=positive, default=2, help="on each node (2)")
    parser.add_argument("--is-offline", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    with plain_errors():
        if args.address:
            join(args.address, args)
        elif args.is_offline:
            with two_local_nodes() as address:
                join(address, args)
        else:
            start_again_offline(args)


if __name__ == "__main__":
    main()
