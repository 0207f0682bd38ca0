"""The guests and files that the first release made still work. tests/release has them."""

import hashlib
import importlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from checkpoints_kit import assert_same, job_fixture  # noqa: F401

import alongside

RELEASE = Path(__file__).resolve().parents[2] / "tests" / "release"
STORED = RELEASE / "stored"


@pytest.fixture(scope="module")
def make():
    """tests/release/make.py, which can put an object in the state that the release saved."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(RELEASE)
        yield importlib.import_module("make")


@pytest.fixture(params=["the release's guest", "today's guest"])
def either_guest(request, guest):
    if request.param == "today's guest":
        return guest
    return lambda name: RELEASE / "guests" / f"{name}.wasm"


def test_no_file_of_the_release_has_changed():
    recorded = dict(
        line.split()[::-1] for line in (RELEASE / "SHA256SUMS").read_text().splitlines()
    )
    files = [*RELEASE.glob("guests/*"), *STORED.rglob("*")]
    assert recorded == {
        path.relative_to(RELEASE).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in files
        if path.is_file()
    }


def test_a_compiled_guest_still_sees_its_devices_arrays_and_meshes(cluster):
    probe = cluster.load(RELEASE / "guests" / "probe.wasm")
    obj = probe.Probe("old").on(cluster.devices[1:3])
    assert obj.facts() == [(1, 0, 2), (2, 1, 2)]
    assert obj.check.submit([2]).exception().value == (2, "device 2 refuses")
    with pytest.raises(alongside.TrapError, match="asked to panic on device 1"):
        obj.panic_on([1])

    mesh = alongside.Mesh(np.reshape(cluster.devices, (2, 2)), ("x", "y"))
    sharding = alongside.NamedSharding(mesh, alongside.P("x", "y"))
    values = np.arange(24, dtype=np.float32).reshape(4, 6)
    scaled = probe.scale(cluster.put(values, sharding), 0.5)
    assert scaled.sharding == sharding
    np.testing.assert_array_equal(scaled, values * 0.5)
    assert probe.sharding_of(scaled) == [sharding] * 4


def test_a_rust_snapshot_goes_on_as_if_never_saved(cluster, make, either_guest):
    component = cluster.load(either_guest("walker"))
    restored = component.Walker.restore(STORED / "walker.snapshot").on(cluster.devices)
    assert restored.step() == make.walker(cluster, component).step()
    np.testing.assert_array_equal(restored.held(), make.HELD, strict=True)


def test_a_rust_snapshot_is_resharded(cluster, make, either_guest):
    Moments = cluster.load(either_guest("moments")).Moments
    merged = Moments.restore(STORED / "moments.snapshot").on(cluster.devices[0])
    assert merged.count() == len(make.ROWS)
    np.testing.assert_allclose(merged.mean(), make.ROWS.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(merged.variance(), make.ROWS.var(axis=0), rtol=1e-12)


@pytest.mark.parametrize("devices", [3, 2])
def test_a_snapshot_of_environments_goes_on_as_if_never_saved(cluster, make, either_guest, devices):
    saved, path = STORED / "cartpole.snapshot", either_guest("cartpole")
    restored = alongside.gym.VectorEnv.restore(path, saved, cluster.devices[:devices])
    unbroken = make.cartpoles(cluster, RELEASE / "guests" / "cartpole.wasm")
    # Long enough for episodes to end, and for new ones to start from the saved generators.
    for step in range(20):
        actions = (np.arange(5) * step) % 2
        np.testing.assert_equal(restored.step(actions)[:4], unbroken.step(actions)[:4])


def test_a_python_snapshot_keeps_dataclasses_enums_generators_and_tensors(cluster, make):
    restored = cluster.load(make.Sampler).restore(STORED / "sampler.snapshot").on(cluster.devices)
    native = [make.Sampler(seed) for seed in make.SEEDS]
    drawn = [[sampler.draw(), sampler.draw()] for sampler in native]
    assert restored.history() == drawn
    assert restored.draw() == [sampler.draw() for sampler in native]
    np.testing.assert_array_equal(restored.get(), make.HELD, strict=True)


def test_a_python_snapshot_is_resharded(cluster, make):
    Sampler = cluster.load(make.Sampler)
    restored = Sampler.restore(STORED / "sampler.snapshot").on(cluster.devices[:2])
    native = [make.Sampler(seed) for seed in make.SEEDS]
    drawn = [[sampler.draw(), sampler.draw()] for sampler in native]
    assert restored.history() == [drawn[0] + drawn[2], drawn[1] + drawn[3]]
    assert restored.draw() == [sampler.draw() for sampler in native[:2]]
    np.testing.assert_array_equal(restored.get(), make.HELD[:4], strict=True)


def test_pickles_of_public_classes_load(cluster, make):
    loaded, today = pickle.loads((STORED / "values.pickle").read_bytes()), make.values(cluster)
    assert loaded.keys() == today.keys()
    assert {name: type(value) for name, value in loaded.items()} == {
        name: type(value) for name, value in today.items()
    }
    refusal, unknown, tensor = map(loaded.pop, ["guest error", "unknown name", "tensor"])
    assert (refusal.value.reason, refusal.progress) == ("device 2 refuses", {2: "failed"})
    assert (refusal.device, refusal.class_name, refusal.method) == (2, "probe", "check")
    assert "`missing`" in str(unknown)
    assert (tensor.dtype, tensor.tolist()) == ("int16", make.HELD.tolist())
    assert loaded == {name: today[name] for name in loaded}


def test_a_checkpoint_loads(job, beside, make, tmp_path):
    shutil.copytree(STORED / "checkpoint", tmp_path / "checkpoint")
    assert json.loads((tmp_path / "checkpoint" / "manifest.json").read_text())["version"] == 1
    with job.Checkpoints(beside, tmp_path) as saved:
        assert_same(saved.load("checkpoint", make.tree()), make.tree())
