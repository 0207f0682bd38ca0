"""examples/checkpoints, as its README runs it, and across shardings."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from checkpoints_kit import (  # noqa: F401
    JOB,
    Moments,
    assert_same,
    counting,
    job_fixture,
    on,
    saved_fixture,
    spec,
    tensors,
)
from ml_dtypes import bfloat16

import alongside


def test_the_readmes_command_resumes_on_fewer_devices_where_it_left_off(job, tmp_path):
    assert "$ python examples/checkpoints/train_and_resume.py\n" in (JOB / "README.md").read_text()
    line = [sys.executable, JOB / "train_and_resume.py", tmp_path / "new/run", "--width", "64"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    losses = list(map(float, re.findall(r"loss ([\d.]+)", done.stdout)))
    assert losses[0] > losses[2] == pytest.approx(losses[3], abs=2e-4)
    assert sorted(os.listdir(tmp_path / "new/run")) == ["step-10", "step-20", "step-30"]


def test_the_readmes_code_runs(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```$", (JOB / "README.md").read_text(), re.M | re.S)
    assert len(blocks) == 2
    exec("\n".join(blocks), {})


def test_each_device_writes_its_own_shards_and_replicas_are_written_once(saved, tmp_path):
    value = counting(4, 6)
    tree = {"split": on((2, 2), "x", "y"), "half": on((2, 2), "x"), "whole": on((2, 2))}
    saved.save("a", jax.tree.map(lambda it: jax.device_put(value, it), tree))
    saved.wait()
    files = {name.partition(".")[0]: it for name, it in tensors(tmp_path / "a").items()}
    assert_same(files["device-1"]["split[0:2,3:6]"], value[:2, 3:])
    assert_same(files["device-2"]["split[2:4,0:3]"], value[2:, :3])
    assert sum(it.nbytes for file in files.values() for it in file.values()) == 3 * value.nbytes
    assert max(map(len, files.values())) == 2, "the replicas are shared out"


def test_any_sharding_loads_under_any_other(saved):
    value = counting(8, 8, 8)
    shardings = [on((1, 1)), on((2, 2), "x", "y"), on((2, 4), None, "y", "x"), on((2, 1), "x")]
    shardings += [on((4, 2), None, None, ("y", "x")), on((2, 2))]
    saved.save("a", [jax.device_put(value, it) for it in shardings])
    for sharding in shardings:
        loaded = saved.load("a", [spec(value, sharding)] * len(shardings))
        assert_same(loaded, [value] * len(shardings))
        assert all(it.sharding == sharding for it in loaded)


def test_alongsides_arrays_move_to_another_count_of_devices_unseen_by_the_controller(job, tmp_path):
    tree = {"rows": counting(7, 3, dtype=np.int64), "few": counting(2)}
    with alongside.Cluster.local(4) as cluster, job.Checkpoints(cluster, tmp_path) as saved:
        saved.save("a", jax.tree.map(lambda it: cluster.put(it, cluster.devices), tree))
        saved.wait()
        assert cluster.traffic().array_bytes_received == 0
    with alongside.Cluster.local(3) as cluster, job.Checkpoints(cluster, tmp_path) as saved:
        loaded = saved.load("a", jax.tree.map(lambda it: spec(it, cluster.devices), tree))
        traffic = cluster.traffic()
        assert (traffic.array_bytes_sent, traffic.array_bytes_received) == (0, 0)
        assert [len(it.data) for it in loaded["rows"].shards] == [3, 2, 2]
        assert_same(loaded, tree)


def test_every_dtype_scalars_empty_arrays_and_odd_keys_come_back(saved, tmp_path):
    dtypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float64 complex64"
    keys = ["", "a/b", "a%2Fb", "__metadata__", "..", '"\\\n\0', "é\ud800", "x[0:1]", "k" * 999]
    tree = {
        "dtypes": {it: counting(3, dtype=it) for it in dtypes.split()},
        "bfloat16": jax.device_put(counting(4, 2, dtype=bfloat16), on((2, 2), "x")),
        "scalars": Moments(jax.device_put(jnp.float32(np.nan), on((2, 2))), [7, True, np.int8(1)]),
        "empty": (jax.device_put(jnp.zeros((4, 0)), on((2, 2), "x")), np.zeros(0, bool), None, {}),
        "a": {"b": np.float32(-0.0)},
        **{key: counting(nth + 1) for nth, key in enumerate(keys)},
    }
    saved.save("naïve name", tree)
    loaded = saved.load("naïve name", tree)
    assert_same(loaded, tree)
    assert list(map(type, jax.tree.leaves(loaded))) == list(map(type, jax.tree.leaves(tree)))
    read = {
        key: it for file in tensors(tmp_path / "naïve name").values() for key, it in file.items()
    }
    assert_same(read["bfloat16[2:4,0:2]"], tree["bfloat16"][2:])
    assert_same(read["dtypes/bool[0:3]"], tree["dtypes"]["bool"])
    assert_same(read["scalars/nu/0[]"], 7)
    assert_same(read["a%2Fb[0:2]"], tree["a/b"])
    saved.save("nothing", {})
    assert saved.load("nothing", {}) == {}


def test_random_keys_and_leaves_that_were_never_placed_stay_what_they_were(saved):
    keys = jax.device_put(jax.random.split(jax.random.key(1), 4), on((2, 2), "x"))
    tree = {"keys": keys, "key": jax.random.key(2), "step": jnp.asarray(3)}
    saved.save("a", tree)
    for like in (tree, jax.eval_shape(lambda: tree)):
        loaded = saved.load("a", like)
        assert all((loaded[name] == tree[name]).all() for name in tree)
        assert loaded["step"].weak_type
        assert not loaded["step"].committed
        assert not loaded["key"].committed
    assert saved.load("a", tree)["keys"].sharding.is_equivalent_to(keys.sharding, 1)


def test_a_fresh_state_resumes_from_the_latest_step(saved):
    fresh = {"step": 0, "best": 0.0}
    for step in (100, 9, 20):
        saved.save(f"step-{step}", jax.jit(lambda it: it)({"step": step, "best": 0.5}))
    saved.wait()
    assert saved.names() == ["step-9", "step-20", "step-100"]
    assert_same(saved.load(saved.names()[-1], fresh), {"step": 100, "best": 0.5})


def test_an_optimizers_state_comes_back(saved):
    params = {"w": jax.device_put(counting(4, 2), on((2, 2), "x"))}
    optimizer = optax.adamw(0.1)
    _, state = optimizer.update(params, optimizer.init(params), params)
    saved.save("a", state)
    assert_same(saved.load("a", optimizer.init(params)), state)


def test_a_program_that_ends_without_waiting_keeps_its_last_save(saved, python, tmp_path):
    script = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import alongside, checkpoints, numpy
        saved = checkpoints.Checkpoints(alongside.Cluster.local(1), sys.argv[2])
        saved.save("a", [numpy.ones(16 << 20, bool), 7])
    """
    with python(script, JOB, tmp_path) as program:
        assert program.communicate() == ("", "")
    assert saved.load("a", [None, 0]) == [None, 7]


def test_shards_larger_than_a_guests_memory_are_streamed(job, cluster, tmp_path):
    value = counting(2, 3, 1 << 20, dtype=np.int32)
    mesh = alongside.Mesh(np.array(cluster.devices).reshape(2, 2), ("x", "y"))
    columns = alongside.NamedSharding(mesh, alongside.P(None, None, "y"))
    with job.Checkpoints(cluster, tmp_path, memory_limit=8 << 20) as saved:
        saved.save("a", cluster.put(value, cluster.devices[:2]))
        loaded = saved.load("a", spec(value, columns))
    assert loaded.sharding == columns
    assert loaded.shards[0].data.nbytes == 12 << 20
    assert_same(loaded, value)


def test_a_shard_is_cut_into_pieces_and_files_of_limited_size(job, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(job.saving, "PIECE_BYTES", 40)
    monkeypatch.setattr(job.saving, "FILE_BYTES", 100)
    value = counting(4, 6, 4)
    saved.save("a", jax.device_put(value, on((2, 1), None, "x")))
    assert_same(saved.load("a", spec(value, on((2, 2), "x", None, "y"))), value)
    sizes = [[it.nbytes for it in file.values()] for file in tensors(tmp_path / "a").values()]
    assert (max(map(max, sizes)), max(map(sum, sizes))) == (32, 96)


@pytest.mark.parametrize("axes", [("x",), (None, "x")])
def test_a_device_reads_only_what_it_needs(job, start_host, tmp_path, axes):
    def bytes_read(host):
        return int(Path(f"/proc/{host.pid}/io").read_text().split()[1])

    hosts = [start_host("--allow-write", tmp_path) for _ in range(2)]
    value = counting(64, 8192)
    with alongside.Cluster.connect([it.address for it in hosts]) as cluster:
        saved = job.Checkpoints(cluster, tmp_path)
        saved.save("a", {"wanted": cluster.put(value, cluster.devices[0]), "other": value})
        mesh = alongside.Mesh(np.array(cluster.devices), ("x",))
        like = {"wanted": spec(value, alongside.NamedSharding(mesh, alongside.P(*axes)))}
        saved.load("a", like)  # Each host reads the compiled guest, once.
        before = list(map(bytes_read, hosts))
        loaded = saved.load("a", like)
        for host, earlier in zip(hosts, before, strict=True):
            assert 0.5 <= (bytes_read(host) - earlier) / value.nbytes < 0.52
        assert_same(loaded, {"wanted": value})


def test_training_goes_on_and_may_free_its_arrays_while_a_save_is_written(
    job, start_host, tmp_path
):
    hosts = [start_host("--allow-write", tmp_path) for _ in range(2)]
    value = counting(4, 4)
    with alongside.Cluster.connect(
        [it.address for it in hosts], beside=jax.devices()[:2]
    ) as cluster:
        saved = job.Checkpoints(cluster, tmp_path)
        tree = [cluster.put(value, cluster.devices), jnp.asarray(value)]
        saved.save("warm", tree)
        saved.wait()
        hosts[1].send_signal(signal.SIGSTOP)
        try:
            saved.save("a", tree)
            tree[0].delete()
            assert jax.jit(lambda x: x + 1, donate_argnums=0)(tree[1])[0, 0] == 1
            assert saved.names() == ["warm"]
            assert not (tmp_path / "a").exists()
        finally:
            hosts[1].send_signal(signal.SIGCONT)
        assert_same(saved.load("a", [value, value]), [value, value])
