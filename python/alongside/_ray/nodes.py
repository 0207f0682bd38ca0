"""Which of Ray's nodes get a host, and in what order."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from typing import NamedTuple

import ray

from alongside._errors import InvalidArgumentError


class Node(NamedTuple):
    id: str
    address: str
    is_head: bool
    has_gpus: bool

    def __str__(self) -> str:
        return f"node {self.id[:8]} at {self.address}"


def choose(ids: Iterable[str] | None, gpus: bool) -> list[Node]:
    """The nodes with these ids, or else all that can serve."""
    alive = {node.id: node for node in _alive()}
    if ids is None:
        able = [node for node in alive.values() if node.has_gpus or not gpus]
        if not able:
            raise InvalidArgumentError('`devices` is "gpu", but none of Ray\'s nodes has a GPU')
        return sorted(able, key=rank)

    listed = [] if isinstance(ids, str) or not isinstance(ids, Iterable) else list(ids)
    if not listed:
        raise InvalidArgumentError(f"`nodes` must list the ids of one or more nodes, not {ids!r}")
    for nth, node_id in enumerate(listed):
        if not isinstance(node_id, str) or node_id not in alive:
            raise InvalidArgumentError(
                f"Ray has no live node {node_id!r}\n"
                "  help: give each `NodeID` as `ray.nodes()` has it"
            )
        if node_id in listed[:nth]:
            raise InvalidArgumentError(f"{alive[node_id]} is named twice")
    return [alive[node_id] for node_id in listed]


def rank(node: Node) -> tuple[bool, bytes, str]:
    """An order that outlasts a restart of Ray, which gives every node a new id."""
    try:
        address = ipaddress.ip_address(node.address).packed
    except ValueError:
        address = node.address.encode()
    return not node.is_head, address, node.id


def _alive() -> list[Node]:
    return [
        Node(
            node["NodeID"],
            node["NodeManagerAddress"],
            is_head="node:__internal_head__" in node["Resources"],
            has_gpus=node["Resources"].get("GPU", 0) > 0,
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]
