import asyncio

import numpy as np
import pytest

import alongside


@pytest.fixture
def counters(cluster):
    return cluster.load("example:counter").Counter


@pytest.fixture
def saved(cluster, counters):
    return counters(alongside.per_device([1, 2, 3, 4])).on(cluster.devices).snapshot()


def test_a_snapshot_is_bytes_that_restore_on_any_devices(cluster, counters, saved):
    assert type(saved) is bytes
    for form in (bytes, bytearray, memoryview):
        fork = counters.restore(form(saved)).on(cluster.devices[::-1])
        assert isinstance(fork, counters)
        assert fork.on(cluster.devices).add(0) == [4, 3, 2, 1]


def test_a_submitted_snapshot_keeps_its_place_among_the_calls(cluster, counters):
    counter = counters(0).on(cluster.devices[0])
    counter.add.submit(1)
    future = counter.snapshot.submit()
    assert counter.add(1) == 2

    async def wait():
        return await future

    assert asyncio.run(wait()) == future.result()
    assert counters.restore(future.result()).on(cluster.devices[3]).add(0) == 1


def test_a_file_is_replaced_only_by_a_whole_snapshot(cluster, counters, saved, tmp_path):
    path = tmp_path / "counter.snapshot"
    alongside.save_snapshot(saved, path)
    with pytest.raises(alongside.InvalidArgumentError, match="truncated"):
        alongside.save_snapshot(saved[:-1], path)
    assert [it.read_bytes() for it in tmp_path.iterdir()] == [saved]
    for form in (path, str(path)):
        assert counters.restore(form).on(cluster.devices).add(0) == [1, 2, 3, 4]


def test_options_are_given_again_and_restart_is_refused(cluster, counters, saved):
    fresh = counters.options(fresh=True).restore(saved).on(cluster.devices)
    assert fresh.add(1) == fresh.add(1) == [2, 3, 4, 5]
    with pytest.raises(alongside.InvalidArgumentError, match="rewind"):
        counters.options(restart=True).restore(saved)


def test_what_cannot_be_restored_is_refused_with_the_cause(cluster, counters, saved, tmp_path):
    for wrong, cause in [
        (saved[:-1], "truncated"),
        (saved[:-1] + bytes([saved[-1] ^ 1]), "corrupted"),
        (cluster.load("example:moments").Moments().on(cluster.devices).snapshot(), "`moments`"),
        (tmp_path / "missing", "missing: cannot read"),
        (7, "bytes or a path, not int"),
    ]:
        with pytest.raises(alongside.InvalidArgumentError, match=cause):
            counters.restore(wrong)
    with pytest.raises(alongside.InvalidArgumentError, match="taken on 4 devices"):
        counters.restore(saved).on(cluster.devices[:2]).add(1)


def test_a_poisoned_instance_fails_the_snapshot(cluster, counters):
    counter = counters(alongside.per_device([0, 0, 2**31 - 1, 0])).on(cluster.devices)
    with pytest.raises(alongside.TrapError):
        counter.add(1)
    with pytest.raises(alongside.PoisonedError, match="on device 2"):
        counter.snapshot()


def test_moments_outlive_their_host_and_merge_on_fewer_devices(start_host):
    rows = np.random.default_rng(0).normal(100, 3, (50, 4))
    old, new = start_host("--devices", 3), start_host("--devices", 1)
    with alongside.Cluster.connect([old.address]) as cluster:
        moments = cluster.load("example:moments").Moments()
        moments.update(cluster.put(rows[:31], cluster.devices))
        saved = moments.snapshot()
        old.kill()
        old.wait()
        with pytest.raises(alongside.HostLostError):
            moments.snapshot()
    with alongside.Cluster.connect([new.address]) as cluster:
        moments = cluster.load("example:moments").Moments.restore(saved).on(cluster.devices[0])
        moments.update(rows[31:])
        np.testing.assert_allclose(moments.variance(), rows.var(axis=0), rtol=1e-12)
