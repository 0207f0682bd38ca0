"""A controller of one version with a host of another. scripts/check-release runs it both ways.

The controller is the `alongside` that Python imports, and `$CONTROLLER_COMMAND`. The host is
`$HOST_COMMAND`. These tests may use only what the release had.
"""

import json
import os
import subprocess
from pathlib import Path

import make
import ml_dtypes
import numpy as np
import pytest
from sampler import Sampler

import alongside

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module", params=["unix", "tcp"])
def address(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    listen = f"unix:{folder}/socket" if request.param == "unix" else "tcp://127.0.0.1:0"
    command = [os.environ["HOST_COMMAND"], "host", "--devices", "4", "--listen", listen]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALONGSIDE_TOKEN", "shared by both versions")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
            try:
                yield host.stdout.readline().removeprefix("listening on ").strip()
            finally:
                host.kill()


@pytest.fixture
def cluster(address):
    with alongside.Cluster.connect(address) as connected:
        yield connected


@pytest.fixture
def probe(cluster):
    return cluster.load(make.GUESTS / "probe.wasm")


def test_calls_keep_their_order_and_output_is_logged(cluster, probe, caplog):
    caplog.set_level("INFO", "alongside.guest")
    with probe.Probe("x").on(cluster.devices[:2]) as obj:
        pushes = [obj.push.submit(alongside.per_device([nth, 2 * nth])) for nth in range(50)]
        assert [push.result() for push in pushes] == [[nth + 1] * 2 for nth in range(50)]
        assert obj.log() == [list(range(50)), list(range(0, 100, 2))]
        assert [instance.class_ for instance in cluster.instances()] == ["probe"] * 2
    assert {"[device 0] construct x", "[device 1] destruct x"} <= set(caplog.messages)


@pytest.mark.parametrize("rows", [4, 400_000], ids=["small", "bulk"])
def test_arrays_go_there_and_back(cluster, probe, rows):
    mesh = alongside.Mesh(np.reshape(cluster.devices, (2, 2)), ("x", "y"))
    sharding = alongside.NamedSharding(mesh, alongside.P("x", "y"))
    values = np.arange(rows * 6, dtype=np.float32).reshape(rows, 6)
    scale = probe.scale.specialize(out_specs_fn=lambda spec: spec)
    result = scale(scale.submit(cluster.put(values, sharding), 2), 0.25)
    assert result.sharding == sharding
    np.testing.assert_array_equal(cluster.put(result, cluster.devices), values / 2)
    assert probe.sharding_of(result) == [sharding] * 4


@pytest.mark.parametrize(
    "values", [np.array(["a", "", "é", "d"]), np.arange(4).astype(ml_dtypes.bfloat16)], ids=str
)
def test_unusual_dtypes_go_there_and_back(cluster, probe, values):
    relayed = probe.Probe("x").relay(cluster.put(values, cluster.devices), 0, [])
    assert np.asarray(relayed).tolist() == values.tolist()


def test_errors_keep_their_kinds_and_details(cluster, probe):
    obj = probe.Probe("x").on(cluster.devices[:2])
    refusal = obj.check.submit([1]).exception()
    assert (refusal.kind, refusal.value) == ("guest-error", (1, "device 1 refuses"))
    assert refusal.progress == {0: "finished", 1: "failed"}
    trap = obj.panic_on.submit([0]).exception()
    assert (trap.kind, trap.device, trap.method) == ("trap", 0, "panic-on")
    assert "asked to panic" in str(trap)
    assert trap.guest_backtrace
    assert obj.label.submit().exception().kind == "poisoned"

    slow = probe.Probe.options(timeout=0.2)("slow").on(cluster.devices[0])
    assert slow.spin.submit(10**9).exception().kind == "timeout"
    asleep = probe.Probe("asleep").on(cluster.devices[0]).sleep.submit(10**9)
    asleep.cancel()
    assert asleep.exception().kind == "cancelled"
    with pytest.raises(alongside.DeniedError):
        probe.Probe.options(read_dirs={"/": STORED})("x").on(cluster.devices[0]).label()
    with pytest.raises(alongside.InvalidComponentError):
        cluster.load(b"not a component")


def test_snapshots_are_taken_restored_and_resharded(cluster):
    component = cluster.load(make.GUESTS / "walker.wasm")
    walker = make.walker(cluster, component)
    assert walker.snapshot() == (STORED / "walker.snapshot").read_bytes()
    restored = component.Walker.restore(STORED / "walker.snapshot").on(cluster.devices)
    assert restored.step() == walker.step()

    component = cluster.load(make.GUESTS / "moments.wasm")
    saved = make.moments(cluster, component).snapshot()
    merged = component.Moments.restore(saved).on(cluster.devices[0])
    np.testing.assert_allclose(merged.mean(), make.ROWS.mean(axis=0), rtol=1e-12)


def test_a_colocated_class_runs_and_opens_the_releases_snapshot(cluster):
    cls = cluster.load(Sampler)
    native = [Sampler(seed) for seed in make.SEEDS]
    drawn = [[sampler.draw() for _ in range(3)] for sampler in native]
    for saved in (make.sampler(cluster, cls).snapshot(), STORED / "sampler.snapshot"):
        restored = cls.restore(saved).on(cluster.devices)
        restored.draw()
        assert restored.history() == drawn
        np.testing.assert_array_equal(restored.get(), make.HELD, strict=True)


def test_the_releases_python_component_opens_the_releases_snapshot(cluster):
    cls = cluster.load(os.environ["RELEASE_COMPONENT"]).Sampler
    native = [Sampler(seed) for seed in make.SEEDS]
    third = [[sampler.draw() for _ in range(3)][-1].value for sampler in native]
    for count in (4, 2):
        restored = cls.restore(STORED / "sampler.snapshot").on(cluster.devices[:count])
        assert restored.draw() == [(value, "steady") for value in third[:count]]
        np.testing.assert_array_equal(restored.get(), make.HELD[: 2 * count], strict=True)
    assert cls(make.SEEDS[0]).on(cluster.devices[0]).draw().value == native[0].samples[0].value


def test_the_command_line_runs_a_guest(address):
    command = [os.environ["CONTROLLER_COMMAND"], "run", "example:counter", "--host", address]
    command += ["--new", "counter(5)", "--call", "add(1)", "--json"]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    assert json.loads(printed)["result"] == [6] * 4
