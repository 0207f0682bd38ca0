"""What the tests of examples/checkpoints share."""

import collections
import importlib
import os
import types
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors

import alongside

JOB = Path(__file__).resolve().parents[2] / "examples" / "checkpoints"
Moments = collections.namedtuple("Moments", "mu nu")


@pytest.fixture(scope="module", name="job")
def job_fixture():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(JOB)
        # The SDK's dependencies are then compiled once, and not in every run.
        patch.setenv("CARGO_TARGET_DIR", f"{os.environ['ALONGSIDE_CACHE_DIR']}-cargo")
        modules = {it: importlib.import_module(it) for it in ("checkpoints", "saving")}
        yield types.SimpleNamespace(**vars(modules["checkpoints"]), saving=modules["saving"])


@pytest.fixture(name="saved")
def saved_fixture(job, beside, tmp_path):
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
