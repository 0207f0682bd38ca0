"""What a cluster reports about its instances, GPUs, memory and traffic."""

from __future__ import annotations

from dataclasses import dataclass

from alongside._cluster.device import Device


@dataclass(frozen=True)
class Instance:
    """A live instance, as `Cluster.instances` lists it.

    Attributes:
        device: Where it runs.
        uid: Its object's number, as `alongside.uid` gives it.
        class_: Its class's name, or None if it serves a component's functions.
        memory_bytes: What counts towards its memory limit.
    """

    device: Device
    uid: int
    class_: str | None
    memory_bytes: int


@dataclass(frozen=True)
class Gpu:
    """An NVIDIA GPU, as its host's driver describes it.

    Attributes:
        ordinal: Its number among the GPUs that CUDA shows to the host.
        name: Its model.
        uuid: Its unique id.
        pci_bus_id: Its address on the PCI bus.
        numa_node: The NUMA node that it is attached to, if that is known.
    """

    ordinal: int
    name: str
    uuid: str
    pci_bus_id: str
    numa_node: int | None


@dataclass(frozen=True)
class Usage:
    """What a cluster holds now. The hosts' figures cover all of their controllers.

    Attributes:
        objects: This controller's objects that have been called on any device.
        store_entries: Live instances, and those that failed or have yet to start.
        shards: Shards on all devices, replicas included.
        calls: Calls that hosts have not answered yet.
        components: Loaded components, counted once for each host.
        guest_memory_bytes: What counts towards `max_guest_memory`.
        array_memory_bytes: What counts towards `max_array_memory`.
    """

    objects: int
    store_entries: int
    shards: int
    calls: int
    components: int
    guest_memory_bytes: int
    array_memory_bytes: int


@dataclass(frozen=True)
class Traffic:
    """What has passed between a cluster's controller and its hosts.

    Attributes:
        messages_sent: Messages to the hosts.
        messages_received: Messages from the hosts.
        array_bytes_sent: Bytes of arrays that went to the hosts.
        array_bytes_received: Bytes of arrays that came from the hosts.
    """

    messages_sent: int
    messages_received: int
    array_bytes_sent: int
    array_bytes_received: int
