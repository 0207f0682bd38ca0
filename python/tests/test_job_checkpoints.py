"""examples/checkpoints, as its README runs it, across shardings, and with hosts that are killed."""

import collections
import importlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import types
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors
from ml_dtypes import bfloat16

import alongside

JOB = Path(__file__).resolve().parents[2] / "examples" / "checkpoints"
RECORDED = Path(__file__).parent / "data" / "checkpoints"
Moments = collections.namedtuple("Moments", "mu nu")


@pytest.fixture(scope="module")
def job():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(JOB)
        # The SDK's dependencies are then compiled once, and not in every run.
        patch.setenv("CARGO_TARGET_DIR", f"{os.environ['ALONGSIDE_CACHE_DIR']}-cargo")
        modules = {it: importlib.import_module(it) for it in ("checkpoints", "saving")}
        yield types.SimpleNamespace(**vars(modules["checkpoints"]), saving=modules["saving"])


@pytest.fixture
def saved(job, beside, tmp_path):
    with job.Checkpoints(beside, tmp_path) as made:
        yield made


def on(shape, *spec):
    devices = np.array(jax.devices()[: np.prod(shape)]).reshape(shape)
    return jax.NamedSharding(jax.sharding.Mesh(devices, ("x", "y")), jax.P(*spec))


def counting(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def spec(value, sharding):
    kind = jax if isinstance(sharding, jax.sharding.Sharding) else alongside
    return kind.ShapeDtypeStruct(value.shape, value.dtype, sharding=sharding)


def assert_same(got, expected):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes()


def tensors(checkpoint):
    """Each file's tensors, as the `safetensors` library reads them."""
    found = {}
    for path in checkpoint.glob("*/*.safetensors"):
        with safetensors.safe_open(path, "numpy") as file:
            found[path.name] = {key: file.get_tensor(key) for key in file.offset_keys()}
    return found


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


def recorded_tree():
    """What data/checkpoints/version-1 holds. Neither may ever change."""
    return {
        "layers": [Moments(counting(4, 6), counting(4, dtype=bfloat16))],
        "a/b%": np.array([True, False]),
        "empty": np.zeros((0, 2), np.int8),
        "step": 7,
    }


def test_a_checkpoint_of_format_1_still_loads(job, beside, tmp_path):
    shutil.copytree(RECORDED, tmp_path, dirs_exist_ok=True)
    assert json.loads((tmp_path / "version-1/manifest.json").read_text())["version"] == 1
    with job.Checkpoints(beside, tmp_path) as saved:
        assert_same(saved.load("version-1", recorded_tree()), recorded_tree())
        assert saved.load("version-1", {"key": jax.random.key(0)})["key"] == jax.random.key(5)


def test_what_is_saved_today_has_the_form_of_its_versions_sample(saved, tmp_path):
    def form(checkpoint):
        manifest = json.loads((checkpoint / "manifest.json").read_text())
        assert (checkpoint / f"shards-{manifest.pop('id')}").is_dir()
        files = tensors(checkpoint)
        for entry in manifest["arrays"].values():
            for piece in entry["pieces"]:
                piece["file"] = files[piece["file"]][piece["key"]].tobytes()
        return manifest

    tree = recorded_tree() | {"key": jax.random.key(5)}
    layouts = [Moments(on((2, 2), "x", "y"), on((2, 2), "x"))]
    saved.save("a", tree | {"layers": jax.device_put(tree["layers"], layouts)})
    saved.wait()
    today = form(tmp_path / "a")
    assert today == form(RECORDED / f"version-{today['version']}")
