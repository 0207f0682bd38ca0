"""Devices beside JAX's GPUs, with a stand-in for NVIDIA's driver."""

import subprocess
from types import SimpleNamespace

import pytest

from alongside._jax.detect import cuda_ordinal

# JAX's CPU devices pass for the GPUs with these ordinals.
SCRIPT = """
    import sys, alongside, jax
    from alongside._cluster import cluster as module
    ordinals = eval(sys.argv[1])
    module.cuda_ordinal = lambda device: ordinals[device.id]
    with alongside.Cluster.beside(jax.devices()[:len(ordinals)]) as cluster:
        known = [gpu and gpu.name for gpu in map(cluster.gpu, cluster.devices)]
        seen = cluster.load(FIXTURES + "/sited.wasm").gpu.on(cluster.devices)()
        assert known == [gpu and gpu[1] for gpu in seen]
        print(known)
"""


@pytest.fixture(scope="module")
def driver(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = root / "tests/server/data/driver.rs"
    rustc = ["rustc", "--edition=2024", "--crate-type=cdylib", "-o", folder / "libcuda.so.1"]
    subprocess.run([*rustc, source], check=True)
    return folder


@pytest.fixture
def beside_gpus(python, driver, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda ordinals: python(SCRIPT, repr(ordinals)).communicate(timeout=120)


@pytest.mark.parametrize(
    ("platform", "version", "expected"),
    [("gpu", "PJRT C API\ncuda 12090", 3), ("gpu", "rocm 60400", None), ("cpu", "cpu", None)],
)
def test_only_nvidias_gpus_have_an_ordinal(platform, version, expected):
    client = SimpleNamespace(platform_version=version)
    device = SimpleNamespace(platform=platform, client=client, id=11, local_hardware_id=3)
    assert cuda_ordinal(device) == expected


def test_each_device_knows_the_gpu_that_jax_names(beside_gpus):
    output, errors = beside_gpus([2, None, 0])
    assert output == "['Model 2', None, 'Model 0']\n", errors


def test_a_gpu_that_cannot_be_found_is_a_warning_and_the_devices_work(beside_gpus):
    output, errors = beside_gpus([0, 5])
    assert output == "[None, None]\n"
    assert "not pinned beside their GPUs: there is no GPU 5: the driver sees 3" in errors
