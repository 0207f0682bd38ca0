"""Starting the hosts, and connecting to them."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import ray

from alongside._cluster.cluster import Cluster, HostSettings
from alongside._errors import InvalidArgumentError
from alongside._ray.fleet import Fleet
from alongside._ray.launch import Launch
from alongside._ray.nodes import choose

if TYPE_CHECKING:
    from typing_extensions import Unpack


def start(
    devices: int | Literal["gpu"] = 1,
    *,
    nodes: Iterable[str] | None = None,
    port: int = 0,
    timeout: float = 120.0,
    lease: float | None = None,
    beside: Iterable[Any] | None = None,
    **settings: Unpack[HostSettings],
) -> Cluster:
    """Starts a host on each node of the Ray cluster that this process has joined, and connects.

    The hosts speak TLS and ask for a token, both made for this call. They end when the cluster
    closes or this process ends, however it does.

    Args:
        devices: How many each host serves, or "gpu" for one beside each GPU of its node.
        nodes: Ray's ids of the nodes to use, in the order of their devices. The default is all that
            are alive, or all that have GPUs: the head first, and then by address.
        port: Where each host listens. The default is any that is free.
        timeout: The seconds to wait for the hosts to start.
        lease: As for `Cluster.connect`.
        beside: As for `Cluster.connect`: one of JAX's devices for each of all hosts' devices.
        settings: Those of `Cluster.local`, for each host. Objects get no directory but those in
            `allow_read`, `allow_write` and `allow_http`.

    Raises:
        HostLostError: If a host does not start. The others have then been stopped.
    """
    launch = Launch.of(devices, port, settings)
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
        raise InvalidArgumentError(f"`timeout` must be a number of seconds, not {timeout!r}")
    if not ray.is_initialized():
        raise InvalidArgumentError(
            "this process has not joined a Ray cluster\n  help: call `ray.init()` first"
        )
    token, gpus = secrets.token_hex(32), devices == "gpu"
    fleet = Fleet(choose(nodes, gpus), gpus)
    try:
        hosts = fleet.start(launch, token, timeout)
        cluster = Cluster.connect(
            [host.address for host in hosts],
            token=token,
            lease=lease,
            tls_ca=b"".join(host.certificate for host in hosts),
            beside=beside,
        )
    except BaseException:
        fleet.stop()
        raise
    cluster._context.hosts = fleet
    return cluster
