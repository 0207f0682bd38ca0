import sys
from pathlib import Path

import numpy as np

import alongside

SUITE = Path(__file__).with_name("in_two_processes.py")


def test_two_processes_keep_their_promises_and_share_snapshots_with_one(on_jax_processes, tmp_path):
    with alongside.Cluster.local(devices=3) as cluster:
        moments = cluster.load("example:moments").Moments
        before = moments().on(cluster.devices)
        before.update(cluster.put(np.ones((8, 4), np.float32), cluster.devices))
        alongside.save_snapshot(before.snapshot(), tmp_path / "before")

        on_jax_processes(lambda member: [sys.executable, SUITE, tmp_path, *member])

        assert moments.restore(tmp_path / "after").on(cluster.devices).count() == [7, 5, 4]
