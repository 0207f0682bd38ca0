"""Tests that both processes of a JAX job run in step, with two devices each.

test_jax_distributed.py starts them, as `python in_two_processes.py FOLDER COORDINATOR 2 INDEX`.
"""

import os
import pickle
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.multihost_utils import process_allgather

import alongside
from alongside import InvalidArgumentError, InvalidResultError, per_device

FIXTURES = Path(__file__).resolve().parents[2] / "tests" / "fixtures"
TABLE = np.arange(32, dtype=np.float32).reshape(8, 4)
SPECS = [jax.P(("x", "y")), jax.P("x", "y"), jax.P("x"), jax.P("y"), jax.P(None, "x"), jax.P()]


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.beside(jax.devices()) as made:
        yield made


@pytest.fixture(scope="module")
def probe(cluster):
    return cluster.load(FIXTURES / "probe.wasm")


@pytest.fixture(scope="module")
def counters(cluster):
    return cluster.load("example:counter").Counter


@pytest.fixture(scope="module")
def moments(cluster):
    return cluster.load("example:moments").Moments


@pytest.fixture
def mesh():
    """Its axis `x` runs across the processes, and `y` within each."""
    return jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("x", "y"))


def mine(first, second):
    return [first, second][jax.process_index()]


def spread(value, mesh, spec):
    sharding = jax.NamedSharding(mesh, spec)
    return jax.make_array_from_callback(value.shape, sharding, value.__getitem__)


def gathered(array):
    return process_allgather(array, tiled=True).tolist()


def test_ids_indices_and_counts_are_global_and_plain_results_are_this_processs(cluster, probe):
    assert cluster.devices == [0, 1, 2, 3]
    assert cluster.addressable_devices == mine([0, 1], [2, 3])
    order = [jax.devices()[it] for it in (3, 0, 2)]
    with probe.Probe(per_device(["a", "b", "c"])).on(order) as obj:
        assert obj.facts() == obj.born() == mine([(0, 1, 3)], [(3, 0, 3), (2, 2, 3)])
        assert obj.label() == obj.label.submit().per_device() == mine(["b"], ["a", "c"])
        assert [it.device for it in cluster.instances()] == mine([0], [2, 3])
        with pytest.raises(InvalidArgumentError, match="values for 2 devices"):
            obj.push(per_device([1, 2]))
    assert cluster.instances() == []


def test_a_processs_devices_need_not_be_neighbours():
    with alongside.Cluster.beside([jax.devices()[it] for it in (2, 0, 3, 1)]) as cluster:
        counter = cluster.load("example:counter").Counter(per_device([0, 10, 20, 30]))
        assert counter.on(cluster.devices).add(1) == mine([11, 31], [1, 21])
        assert [it.device for it in cluster.instances()] == mine([1, 3], [0, 2])
        assert gathered(cluster.put(TABLE, cluster.devices).to_jax()) == TABLE.tolist()


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_global_arrays_go_in_and_come_out_where_they_lie(cluster, probe, mesh, spec):
    x = spread(TABLE, mesh, spec)
    for given in (x, cluster.put(TABLE, x.sharding)):
        y = probe.scale(given, 2.0)
        assert (y.shape, len(y.shards)) == (TABLE.shape, 4)
        assert [it.device for it in y.addressable_shards] == cluster.addressable_devices
        back = y.to_jax()
        assert back.sharding == x.sharding
        for ours, theirs in zip(y.addressable_shards, back.addressable_shards, strict=True):
            assert ours.replica_id == theirs.replica_id
            assert ours.data.tolist() == theirs.data.tolist() == (2 * TABLE[theirs.index]).tolist()


def test_an_array_is_read_whole_only_if_this_process_holds_all_of_it(cluster, mesh):
    assert np.asarray(cluster.put(spread(TABLE, mesh, jax.P("y")))).tolist() == TABLE.tolist()
    x = cluster.put(spread(TABLE, mesh, jax.P("x")))
    with pytest.raises(InvalidArgumentError, match="can address 1 of its 2 shards"):
        np.asarray(x)
    with pytest.raises(InvalidArgumentError, match="in another process"):
        _ = x.shards[mine(2, 0)].data


def test_a_global_array_is_refused_where_all_of_it_is_needed(cluster, probe, counters, mesh):
    x, counter = spread(TABLE[0], mesh, jax.P("x")), counters(0).on(mesh)
    with alongside.Cluster.local(2) as unpaired:
        for misuse in (
            lambda: per_device(x),
            lambda: probe.echo_floats.on(mesh)(x),
            lambda: probe.scale.on(mesh)(per_device([x] * 4), 1.0),
            lambda: unpaired.put(x, unpaired.devices),
        ):
            with pytest.raises(InvalidArgumentError, match=r"spans processes|in other processes"):
                misuse()
    assert counter.add(per_device(spread(np.arange(4), mesh, jax.P()))) == mine([0, 1], [2, 3])


def test_a_batch_of_environments_keeps_to_one_process(cluster):
    from alongside.gym import VectorEnv

    with pytest.raises(InvalidArgumentError, match="cannot span processes"):
        VectorEnv("example:cartpole", 8, cluster)
    with VectorEnv("example:cartpole", 8, cluster.addressable_devices) as envs:
        assert envs.reset(seed=0)[0].shape == (8, 4)


def test_an_array_is_made_of_each_processs_own_shards(cluster):
    shards = np.split(TABLE, 4)
    x = cluster.put_shards(TABLE.shape, cluster.devices, mine(shards[:2], shards[2:]))
    assert gathered(x.to_jax()) == TABLE.tolist()
    with pytest.raises(InvalidArgumentError, match="2 addressable devices, but got 4"):
        cluster.put_shards(TABLE.shape, cluster.devices, shards)
    assert cluster.put(TABLE, cluster.devices[0]).to_jax().is_fully_addressable == mine(True, False)


def test_jax_reshards_an_array_that_spans_processes(cluster, mesh):
    x, columns = spread(TABLE, mesh, jax.P("x")), jax.NamedSharding(mesh, jax.P(None, "x"))
    for moved in (cluster.put(x, columns).to_jax(), cluster.put(x).to_jax(columns)):
        assert moved.sharding == columns
        assert gathered(moved) == TABLE.tolist()
    with pytest.raises(InvalidArgumentError, match="only over the devices that it is on"):
        cluster.put(x).to_jax(jax.local_devices()[0])
    everywhere = cluster.put(spread(TABLE, mesh, jax.P()))
    assert everywhere.to_jax(jax.local_devices()[0]).tolist() == TABLE.tolist()
    assert gathered(everywhere.to_jax(columns)) == TABLE.tolist()


def test_tensors_join_over_all_devices_unless_their_shapes_are_in_doubt(cluster, probe):
    fill = probe.fill.on(cluster.devices)
    joined = fill([2], per_device([0, 1, 2, 3]))
    assert gathered(joined.to_jax()) == [0, 0, 1, 1, 2, 2, 3, 3]
    with pytest.raises(InvalidResultError, match="cannot tell what the others hold"):
        fill(per_device([[1], [2], [1], [2]]), 0)

    # Each process sees shards of one length here, but not the same.
    uneven = cluster.put(TABLE[:6], cluster.devices)
    for given in (uneven, per_device(np.array_split(TABLE[:6], 4))):
        with pytest.raises(InvalidResultError, match="out_specs_fn"):
            probe.scale.on(cluster.devices)(given, 1.0)
    assert probe.total(uneven).shape == (4,)
    assert probe.scale.specialize(out_specs_fn=lambda x: x)(uneven, 1.0).shape == (6, 4)


def test_a_call_needs_one_of_this_processs_devices(cluster, counters):
    counter, other = counters(5), mine(jax.devices()[2], jax.devices()[0])
    with pytest.raises(InvalidArgumentError, match="can address none of the devices"):
        counter.on(other).add(1)
    with pytest.raises(InvalidArgumentError, match="can address none of the devices"):
        counter.on([other]).xla()
    with pytest.raises(InvalidArgumentError, match="can address none of JAX's devices"):
        alongside.Cluster.beside([other])
    with pytest.raises(InvalidArgumentError, match="devices of other processes"):
        alongside.Cluster.connect("unix:unused", beside=jax.devices())
    assert counter.on(jax.local_devices()[0]).add(1) == 6


def test_a_failure_is_raised_in_its_own_process_by_its_global_id(cluster, probe):
    error = probe.Probe("a").on(cluster.devices).check.submit([3]).exception()
    found = error and (error.device, error.progress)
    assert found == mine(None, (3, {2: "finished", 3: "failed"}))


def test_gather_gives_every_process_all_devices_plain_results(cluster, probe, mesh):
    order = [cluster.devices[it] for it in (2, 0, 3, 1)]
    assert probe.Probe("a").on(order).facts.submit().gather() == [
        (device, index, 4) for index, device in enumerate(order)
    ]
    # Some fit in the exchange's first round, and some do not.
    for size in range(960, 1020, 3):
        given = [b"a", b"b", b"c" * size, b""]
        assert probe.echo_bytes.on(order).submit(per_device(given)).gather() == given

    rows = spread(TABLE, mesh, jax.P("x"))
    summary = probe.summarize.submit(rows)
    assert [it._asdict() for it in summary.gather()] == [{"rows": 4, "copy": None}] * 4
    assert gathered(summary.result().copy.to_jax()) == TABLE.tolist()
    assert probe.sharding_of.submit(rows).gather() == [summary.result().copy.sharding] * 4


def test_gather_raises_one_processs_failure_in_all(cluster, probe):
    obj = probe.Probe("a").on(cluster.devices)
    with pytest.raises(
        alongside.GuestError, match=mine("^in process 1: probe", "^probe")
    ) as caught:
        obj.check.submit([3]).gather()
    assert (caught.value.device, caught.value.value.code) == (3, 3)
    assert obj.label.submit().gather() == ["a"] * 4


def test_processes_that_ask_for_different_things_are_told_so(cluster, counters):
    counter = counters(0).on(cluster.devices)
    with pytest.raises(InvalidArgumentError, match="asked each other for different things"):
        mine(counter.snapshot, lambda: counter.add.submit(1).gather())()


def test_another_process_can_send_nothing_but_results(cluster, counters, monkeypatch):
    monkeypatch.setattr("alongside._jax.sharing._pack", lambda _: pickle.dumps([os.getpid] * 2))
    with pytest.raises(InvalidArgumentError, match="asked each other for different things"):
        counters(0).on(cluster.devices).add.submit(1).gather()


def test_every_process_gets_the_whole_snapshot(cluster, counters, mesh):
    order = [cluster.devices[it] for it in (2, 0, 3, 1)]
    counter = counters(per_device([0, 10, 20, 30])).on(order)
    pending = counter.snapshot.submit()
    counter.add(100)
    with jax.set_mesh(mesh):
        saved = pending.result()
    if jax.process_index() == 0:
        assert pending.result() == saved
    assert counters.restore(saved).on(cluster.devices).add(1) == mine([1, 11], [21, 31])
    with alongside.Cluster.local(4) as alone:
        restored = alone.load("example:counter").Counter.restore(saved).on(alone.devices)
        assert restored.snapshot() == saved


def test_a_snapshot_of_this_processs_devices_waits_for_no_other(cluster, counters):
    if jax.process_index() == 1:
        saved = counters(5).on(cluster.addressable_devices).snapshot()
        assert counters.restore(saved).on(cluster.addressable_devices).add(1) == [6, 6]


def test_a_snapshot_that_leaves_out_another_processs_state_is_refused_in_all(cluster, counters):
    counter = counters(5).on(cluster.devices)
    counter.add(1)
    for devices in (cluster.addressable_devices, cluster.devices[:3]):
        with pytest.raises(InvalidArgumentError, match="would leave out the object's state"):
            counter.on(devices).snapshot()


def test_large_and_unequal_states_are_exchanged_in_pieces(cluster, monkeypatch):
    monkeypatch.setattr("alongside._jax.exchange.PIECE_BYTES", 1024)
    walkers = cluster.load(FIXTURES / "walker.wasm").Walker
    held = [np.arange(size, dtype=np.int32) for size in (1, 2, 3, 2000)]
    walker = walkers(1, 0.0).on(cluster.devices)
    walker.hold(per_device(held))
    restored = walkers.restore(walker.snapshot()).on(cluster.devices[::-1])
    found = [np.asarray(it).tolist() for it in restored.held.submit().per_device()]
    assert found == [it.tolist() for it in mine(held[2:], held[:2])]


def test_a_snapshot_resumes_on_other_devices_and_processes(cluster, moments):
    folder = Path(sys.argv[1])
    resumed = moments.restore(folder / "before").on(cluster.devices)
    assert resumed.count() == mine([3, 3], [2, 0])
    resumed.update(cluster.put(TABLE, cluster.devices))
    alongside.save_snapshot(resumed.snapshot(), folder / "after")


def test_a_snapshot_that_fails_in_one_process_fails_in_all(cluster, counters, moments):
    walkers = cluster.load(FIXTURES / "walker.wasm").Walker.options(memory_limit=2 << 20)
    walker = walkers(1, 0.0).on(cluster.devices)
    walker.hold.submit(per_device([np.zeros(size, np.uint8) for size in (1, 1, 1, 4 << 20)]))
    with pytest.raises(alongside.Error, match=mine("in process 1: walker", "walker")) as caught:
        walker.snapshot()
    assert caught.value.device == 3

    with pytest.raises(InvalidArgumentError, match="snapshots of different objects"):
        mine(counters(1), moments()).on(cluster.devices).snapshot()


def test_jitted_calls_give_global_results_in_the_objects_order(cluster, counters, mesh):
    if jax.process_index() == 0:
        counters(0)  # The processes' uids now differ.
    counter = counters(per_device([0, 10, 20, 30])).on(mesh)
    fns = counter.xla()
    handle = jax.device_put(fns.handle, jax.NamedSharding(mesh, jax.P()))
    handle, totals = jax.lax.scan(fns.add, handle, jnp.ones(100, int))
    assert gathered(totals)[-1] == [100, 110, 120, 130]

    step = jax.jit(lambda it: fns.add(fns.handle, per_device(it))[1].sum())
    assert step(np.arange(4)) == 466
    assert counter.add(0) == mine([100, 111], [122, 133])
    counter.close()
    with pytest.raises(jax.errors.JaxRuntimeError, match="deleted"):
        jax.block_until_ready(fns.add(handle, 1))


@pytest.mark.parametrize("spec", [jax.P(("x", "y")), jax.P("x"), jax.P("y")], ids=str)
def test_jitted_calls_take_and_give_global_arrays(moments, spec):
    mesh = jax.make_mesh((2, 2), ("x", "y"))
    rows = spread(TABLE, mesh, spec)
    obj = moments().on(mesh)
    fns = obj.xla(normalize=lambda rows: rows)

    @jax.jit
    def step(handle, rows):
        return fns.normalize(fns.update(handle, rows)[0], rows)[1]

    normalized = jax.block_until_ready(step(fns.handle, rows))
    assert normalized.sharding.is_equivalent_to(rows.sharding, 2)
    for shard in normalized.addressable_shards:
        own = TABLE[shard.index]
        np.testing.assert_allclose(shard.data, (own - own.mean(0)) / own.std(0), atol=1e-4)
    assert obj.mean() == [TABLE[it.index].mean(0).tolist() for it in rows.addressable_shards]


def test_dicts_and_calls_inside_shard_map_span_processes(cluster):
    mesh, split = jax.make_mesh((2, 2), ("x", "y")), jax.P("y", "x")
    tree = {"split": spread(TABLE, mesh, split), "whole": spread(TABLE, mesh, jax.P())}
    fns = cluster.load(FIXTURES / "trees.wasm").Trees().on(mesh).xla(scale=lambda tree: tree)

    def double(tree):
        return fns.scale(fns.handle, tree)[1]

    for scaled in jax.jit(double)(tree).values():
        assert gathered(scaled) == (2 * TABLE).tolist()
    mapped = jax.shard_map(double, mesh=mesh, in_specs=split, out_specs=split)
    assert gathered(jax.jit(mapped)({"rows": tree["split"]})["rows"]) == (2 * TABLE).tolist()


def test_a_jitted_call_can_have_one_device_in_each_process(counters, moments):
    ends = [jax.devices()[3], jax.devices()[0]]
    fns = counters(0).on(ends).xla()
    assert gathered(fns.add(fns.handle, per_device([1, 2]))[1]) == [1, 2]

    obj = moments().on(ends)
    fns = obj.xla(normalize=lambda rows: rows)
    rows = spread(TABLE, jax.make_mesh((2,), ("x",), devices=ends), jax.P("x"))
    _, normalized = fns.normalize(fns.update(fns.handle, rows)[0], rows)
    assert gathered(normalized)[:4] == gathered(normalized)[4:]
    assert obj.mean() == [mine(TABLE[4:], TABLE[:4]).mean(0).tolist()]


def test_a_jitted_call_on_this_processs_devices_needs_no_other(moments):
    if jax.process_index() == 1:
        obj = moments().on(jax.local_devices())
        fns = obj.xla()
        jax.block_until_ready(jax.jit(fns.update)(fns.handle, TABLE))
        assert obj.count() == [4, 4]


def test_jitted_calls_that_would_need_one_process_to_run_them_are_refused(moments, mesh):
    rows = spread(TABLE, mesh, jax.P("x"))
    local = moments().on(jax.local_devices()[0]).xla()
    with pytest.raises(InvalidArgumentError, match="the call's devices do not"):
        jax.jit(local.update)(local.handle, rows)
    ends = moments().on(jax.devices()[::3]).xla()
    with pytest.raises(InvalidArgumentError, match="must have the call's 2 devices"):
        jax.jit(ends.update)(ends.handle, rows)
    with pytest.raises(InvalidArgumentError, match="must divide evenly"):
        jax.jit(ends.update)(ends.handle, TABLE[:3])


if __name__ == "__main__":
    _, _, coordinator, count, index, *flags = sys.argv
    jax.distributed.initialize(
        coordinator, int(count), int(index), cluster_detection_method="deactivate"
    )
    if pytest.main([__file__, "-x", "--noconftest", "-p", "no:cacheprovider", *flags]):
        # A normal exit would wait for the other process, which may be waiting for this one.
        sys.stdout.flush()
        os._exit(1)
