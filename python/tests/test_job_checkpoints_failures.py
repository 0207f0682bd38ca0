"""examples/checkpoints, with hosts that are killed, damaged files and mistakes."""

import collections
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from checkpoints_kit import JOB, assert_same, counting, job_fixture, on, saved_fixture, spec  # noqa: F401

import alongside


@pytest.mark.parametrize(("victim", "name"), [(0, "old"), (1, "old"), (1, "new")])
def test_a_host_killed_midway_leaves_the_earlier_checkpoint_and_no_other(
    job, start_host, tmp_path, eventually, victim, name
):
    hosts = [start_host("--allow-write", tmp_path) for _ in range(2)]
    earlier = counting(4, 2)

    def written():
        staged = tmp_path.glob(f".partial-*/*/device-{victim}.*")
        return sum(it.stat().st_size for it in staged) > 1 << 20

    with alongside.Cluster.connect([it.address for it in hosts]) as cluster:
        saved = job.Checkpoints(cluster, tmp_path)
        saved.save("old", cluster.put(earlier, cluster.devices))
        saved.wait()
        # The victim has 2 GiB to write, so that it cannot finish before it is caught.
        large = cluster.put(np.ones(4 << 20, np.uint8), cluster.devices[victim])
        saved.save(name, [cluster.put(earlier + 1, cluster.devices), *[large] * 512])
        eventually(written)
        hosts[victim].kill()
        with pytest.raises(job.CheckpointError, match=f"cannot save .*{name}") as raised:
            saved.wait()
        assert isinstance(raised.value.__cause__, alongside.HostLostError)
    # What is left is swept by the first device, and so at once unless that was the one to die.
    assert len(list(tmp_path.glob(".partial-*"))) == (victim == 0)

    with alongside.Cluster.local(3) as cluster, job.Checkpoints(cluster, tmp_path) as saved:
        assert saved.names() == ["old"]
        assert_same(saved.load("old", earlier), earlier)
        saved.save("old", earlier + 1)
        assert_same(saved.load("old", earlier), earlier + 1)
    assert os.listdir(tmp_path) == ["old"]
    assert len(os.listdir(tmp_path / "old")) == 2


@pytest.mark.parametrize("manifest_was_moved", [False, True])
def test_a_commit_cut_short_gives_one_whole_save_and_is_swept(saved, tmp_path, manifest_was_moved):
    saved.save("a", 1)
    saved.save("b", 2)
    saved.wait()
    (shards,) = (tmp_path / "b").glob("shards-*")
    shards.rename(tmp_path / "a" / shards.name)
    staged = (tmp_path / "b").rename(tmp_path / shards.name.replace("shards", ".partial"))
    if manifest_was_moved:
        (staged / "manifest.json").rename(tmp_path / "a/manifest.json")
    for mine in (".partial-notes", "a/shards-of-mine"):
        (tmp_path / mine).mkdir()
    assert saved.load("a", 0) == 1 + manifest_was_moved
    saved.save("c", 3)
    assert saved.load("a", 0) == 1 + manifest_was_moved
    assert sorted(os.listdir(tmp_path)) == [".partial-notes", "a", "c"]
    assert len(os.listdir(tmp_path / "a")) == 3


def test_hosts_that_do_not_share_the_folder_commit_nothing(job, start_host, tmp_path):
    hosts = [start_host("--allow-write", tmp_path), start_host()]
    with alongside.Cluster.connect([it.address for it in hosts]) as cluster:
        saved = job.Checkpoints(cluster, tmp_path)
        saved.save("a", cluster.put(counting(2), cluster.devices))
        with pytest.raises(job.CheckpointError, match="does not allow"):
            saved.save("b", 1)
        assert os.listdir(tmp_path) == []
        saved.save("b", 1)
        assert saved.load("b", 0) == 1


def test_a_cluster_that_spans_processes_is_refused(on_jax_processes, tmp_path):
    script = """if True:
        import sys
        import alongside, checkpoints, jax
        member = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
        jax.distributed.initialize(*member, cluster_detection_method="deactivate")
        try:
            checkpoints.Checkpoints(alongside.Cluster.beside(jax.devices()), sys.argv[4])
        except checkpoints.CheckpointError as error:
            print(error)
    """
    environment = ["env", f"PYTHONPATH={os.pathsep.join([str(JOB), *sys.path])}"]
    printed = on_jax_processes(
        lambda member: [*environment, sys.executable, "-c", script, *member, tmp_path / "run"]
    )
    assert ["this cluster spans several" in it for it in printed] == [True, True]
    assert os.listdir(tmp_path) == []


def cut(length):
    return lambda path: path.write_bytes(path.read_bytes()[:length])


def replacing(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("*/device-1.*", Path.unlink, r"device-1\.\d\.safetensors: No such file"),
        ("*/device-1.*", cut(-1), r"device-1.*truncated: it has \d+ bytes, and should have"),
        ("*/device-1.*", cut(20), "end in its header"),
        ("*/device-1.*", cut(0), "truncated"),
        ("*/device-1.*", replacing(b"{", b"?"), "header is damaged"),
        ("*/device-1.*", replacing(b"F32", b"I32"), r"is I32\[2, 2\], where the manifest has F32"),
        ("manifest.json", Path.unlink, "cannot read its manifest.json"),
        ("manifest.json", cut(30), "manifest.json is truncated or damaged"),
        ("manifest.json", replacing(b"[2, 0]", b"[1, 0]"), "is not the block"),
        ("manifest.json", replacing(b'"shape": [4', b'"shape": [6'), "do not add up"),
        ("manifest.json", replacing(b'"version": 1', b'"version": 2'), "has version 2"),
    ],
)
def test_a_damaged_checkpoint_is_an_error_that_names_the_cause(
    job, saved, tmp_path, file, damage, cause
):
    tree = {"w": jax.device_put(counting(4, 2), on((2, 1), "x"))}
    saved.save("a", tree)
    saved.wait()
    damage(*(tmp_path / "a").glob(file))
    with pytest.raises(job.CheckpointError, match=f"cannot load {tmp_path}/a: .*{cause}"):
        saved.load("a", tree)
    saved.save("a", tree)
    assert_same(saved.load("a", tree), tree)


def test_mistakes_are_named_and_harm_nothing(job, saved, tmp_path):
    value = counting(3)
    saved.save("a", {"weight": value})
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/manifest.json").write_text("{}")
    for mistake, cause in [
        (lambda: saved.load("b", {}), "no such checkpoint"),
        (lambda: saved.load("a", {"wieght": value}), "no array 'wieght'; the nearest is 'weight'"),
        (lambda: saved.load("a", {"weight": value[:2]}), r"float32\[3\], but .* float32\[2\]"),
        (lambda: saved.load("a", {"weight": spec(value, on((2, 1), "x"))}), "'weight'"),
        (lambda: saved.save("a", {"note": "text"}), "'note' .* safetensors cannot hold"),
        (lambda: saved.save("a", {"z": np.zeros(1, complex)}), "'z' is of complex128"),
        (lambda: saved.save("a", {"f": print}), "'f'"),
        (lambda: saved.save("a", collections.OrderedDict({1: 1, "1": 2})), "both named '1'"),
        (lambda: saved.load("a", {"weight": 0}), r"float32\[3\], but .* int64\[\]"),
        (lambda: saved.save("mine", value), "exists and is not a checkpoint"),
    ]:
        with pytest.raises(job.CheckpointError, match=cause):
            mistake()
    for name in ("", "..", "a/b", ".partial-0"):
        with pytest.raises(ValueError, match="not a folder's name"):
            saved.save(name, value)
    saved.close()
    with pytest.raises(job.CheckpointError, match="have been closed"):
        saved.save("b", value)
    assert saved.names() == ["a"]
    assert sorted(os.listdir(tmp_path)) == ["a", "mine"]
    assert_same(saved.load("a", {"weight": value}), {"weight": value})
