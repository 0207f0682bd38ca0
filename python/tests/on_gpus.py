"""What only NVIDIA's hardware can show. Only `scripts/check-gpu` runs this file."""

import os
import subprocess
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import alongside

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")


def cores_in(text):
    ranges = (part.partition("-") for part in text.strip().split(",") if part)
    return {core for first, _, last in ranges for core in range(int(first), int(last or first) + 1)}


def test_devices_beside_jax_are_the_gpus_that_nvidia_smi_lists(beside, guest):
    query = ["nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader"]
    listed = subprocess.run(query, check=True, capture_output=True, text=True).stdout.splitlines()
    gpus = [beside.gpu(device) for device in jax.devices()]
    assert [gpu.name for gpu in gpus] == [device.device_kind for device in jax.devices()]
    assert all("MIG" in gpu.name or f"{gpu.uuid}, {gpu.name}" in listed for gpu in gpus)
    seen = beside.load(guest("sited")).gpu.on(beside.devices)()
    assert [gpu[2] for gpu in seen] == [gpu.uuid for gpu in gpus]
    with alongside.Cluster.local("gpu") as found:
        assert {*gpus} <= {*map(found.gpu, found.devices)}


def test_a_worker_is_pinned_to_the_cores_near_its_gpu():
    before, usable = {*os.listdir("/proc/self/task")}, os.sched_getaffinity(os.getpid())
    with alongside.Cluster.beside(jax.devices()[-1:]) as cluster:
        address = cluster.gpu(cluster.devices[0]).pci_bus_id[-12:]
        near = Path("/sys/bus/pci/devices", address, "local_cpulist")
        expected = cores_in(near.read_text() if near.exists() else "") & usable
        new = [Path("/proc/self/task", task) for task in {*os.listdir("/proc/self/task")} - before]
        (worker,) = (task for task in new if "alongside-devic" in (task / "comm").read_text())
        assert os.sched_getaffinity(int(worker.name)) == (expected or usable)


@pytest.mark.skipif("PJRT_GPU_ENABLE_ASYNC_DISPATCH" in os.environ, reason="it is the default's")
def test_a_jitted_call_blocks_its_thread_and_no_other(cluster, probe):
    obj = probe.Probe("x").on(cluster.devices[0])
    fns, ticked = obj.xla(), threading.Event()

    @jax.jit
    def program(handle):
        return fns.push(fns.sleep(handle, 1000)[0], 7)

    compiled = program.lower(fns.handle).compile()
    threading.Timer(0.1, ticked.set).start()
    compiled(fns.handle)
    assert (ticked.is_set(), [*obj.log()]) == (True, [7])


def test_calls_of_growing_size_between_collectives_all_end(beside):
    mesh = jax.make_mesh((jax.device_count(),), ("x",))
    fns = beside.load("example:moments").Moments().on(mesh).xla()

    @jax.jit
    def program(handle, rows):
        handle, _ = fns.update(handle, rows - rows.mean())
        return handle, rows.sum()

    for power in range(4, 22, 4):
        rows = jax.device_put(
            jnp.ones((mesh.size << power, 4)), jax.NamedSharding(mesh, jax.P("x"))
        )
        assert np.isclose(program(fns.handle, rows)[1], rows.size)
