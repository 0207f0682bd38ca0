"""examples/checkpoints, against a sample of each version of its format."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
from checkpoints_kit import Moments, assert_same, counting, job_fixture, on, saved_fixture, tensors  # noqa: F401
from ml_dtypes import bfloat16

RECORDED = Path(__file__).parent / "data" / "checkpoints"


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
