"""Writes the files in stored/. Run it with the release's package: README.md says how.

`make.py FOLDER [NAME ...]` makes the named files, or else all of them.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from sampler import Sampler

import alongside

GUESTS = Path(__file__).parent / "guests"

SEEDS = [11, 12, 13, 14]
HELD = np.arange(-8, 8, dtype=np.int16).reshape(8, 2)
ROWS = np.random.RandomState(0).normal(100, 3, (50, 4))


def walker(cluster, component):
    """An object of tests/guests/walker that has made two steps and holds `HELD`."""
    obj = component.Walker(7, 0.1).on(cluster.devices)
    obj.step()
    obj.step()
    obj.hold(cluster.put(HELD, cluster.devices))
    return obj


def moments(cluster, component):
    """An object of examples/guests/moments that has seen `ROWS`."""
    obj = component.Moments().on(cluster.devices)
    obj.update(cluster.put(ROWS, cluster.devices))
    return obj


def sampler(cluster, cls):
    """A `Sampler` that has drawn twice and holds `HELD`."""
    obj = cls(alongside.per_device(SEEDS)).on(cluster.devices)
    obj.draw()
    obj.draw()
    obj.hold(cluster.put(HELD, cluster.devices))
    return obj


def cartpoles(cluster, path):
    """Five environments of examples/guests/cartpole, on three devices, after seven steps."""
    envs = alongside.gym.VectorEnv(path, 5, cluster.devices[:3], max_episode_steps=9)
    envs.reset(seed=7)
    for step in range(7):
        envs.step((np.arange(5) + step) % 2)
    return envs


def values(cluster):
    """A value of each public class that can be pickled."""
    devices = [alongside.Device(nth) for nth in range(4)]
    mesh = alongside.Mesh(np.reshape(devices, (2, 2)), ("x", "y"), ["auto", "explicit"])
    named = alongside.NamedSharding(mesh, alongside.P(("x", "y"), None), "pinned_host")
    probe = cluster.load(GUESTS / "probe.wasm").Probe("stored").on(cluster.devices[2])
    errors = {"guest error": probe.check.submit([2]).exception()}
    try:
        probe["missing"]
    except alongside.InvalidArgumentError as error:
        errors["unknown name"] = error
    return errors | {
        "device": devices[3],
        "mesh": mesh,
        "partition spec": named.spec,
        "named sharding": named,
        "single sharding": alongside.SingleDeviceSharding(devices[1]),
        "split sharding": alongside.SplitSharding(devices[::-1]),
        "spec": alongside.ShapeDtypeStruct((8, 3), "bfloat16", named, weak_type=True),
        "record": probe.facts(),
        "variant": alongside.Variant("circle", 2.0),
        "tensor": alongside.Tensor(HELD.tolist(), "int16"),
        "instance": alongside.Instance(devices[0], 1, "probe", 65536),
        "gpu": alongside.Gpu(0, "name", "uuid", "0000:00:00.0", None),
        "usage": alongside.Usage(1, 2, 3, 4, 5, 6, 7),
        "traffic": alongside.Traffic(1, 2, 3, 4),
    }


def tree():
    """What the checkpoint holds."""
    import ml_dtypes

    return {
        "rows": ROWS[:48].astype(np.float32),
        "held": HELD.astype(ml_dtypes.bfloat16),
        "step": 7,
    }


def save_checkpoint(cluster, path):
    from checkpoints import Checkpoints

    state = tree()
    state["rows"] = cluster.put(state["rows"], cluster.devices)
    with Checkpoints(cluster, path.parent) as saved:
        saved.save(path.name, state)


def snapshot_of(make):
    return lambda cluster, path: alongside.save_snapshot(make(cluster).snapshot(), path)


WRITERS = {
    "walker.snapshot": snapshot_of(
        lambda cluster: walker(cluster, cluster.load(GUESTS / "walker.wasm"))
    ),
    "moments.snapshot": snapshot_of(
        lambda cluster: moments(cluster, cluster.load(GUESTS / "moments.wasm"))
    ),
    "cartpole.snapshot": snapshot_of(lambda cluster: cartpoles(cluster, GUESTS / "cartpole.wasm")),
    "sampler.snapshot": snapshot_of(lambda cluster: sampler(cluster, cluster.load(Sampler))),
    "values.pickle": lambda cluster, path: path.write_bytes(pickle.dumps(values(cluster))),
    "checkpoint": save_checkpoint,
}

if __name__ == "__main__":
    with alongside.Cluster.local(devices=4) as cluster:
        for name in sys.argv[2:] or WRITERS:
            WRITERS[name](cluster, Path(sys.argv[1], name))
