"""examples/checkpoints, with a URL for its folder."""

import re

import jax
import pytest
from checkpoints_kit import assert_same, counting, job_fixture, on, spec  # noqa: F401

pytestmark = pytest.mark.offline


@pytest.fixture
def saved(job, store, beside):
    with job.Checkpoints(beside, store.url) as made:
        yield made


def tree(offset, rows=8):
    return {
        "kernel": jax.device_put(counting(rows, 1024) + offset, on((2, 1), "x")),
        "step": offset,
    }


def saves_in(store):
    """The ids of the saves that have any files."""
    query = f"?list-type=2&prefix={store.prefix.partition('/')[2]}/"
    return set(re.findall(rb"shards-(\w+)/", store.server.request("GET", "tests", query=query)[1]))


def test_a_checkpoint_is_saved_replaced_and_loaded_under_another_sharding(saved, store):
    assert saved.names() == []
    saved.save("step-1", tree(1))
    saved.save("step-1", tree(2, rows=4400))
    saved.wait()
    assert (saved.names(), len(saves_in(store))) == (["step-1"], 1)
    expected = tree(2, rows=4400)
    like = {"kernel": spec(expected["kernel"], on((2, 2), "y", "x")), "step": 0}
    assert_same(saved.load("step-1", like), expected)


@pytest.mark.parametrize("refused", ["device-1", "manifest.json"])
def test_a_save_that_fails_is_absent_and_leaves_the_old_one_whole(job, saved, store, refused):
    saved.save("old", tree(1))
    saved.wait()
    before = saves_in(store)
    store.fault = lambda it: "403" if it.command == "PUT" and refused in it.path else None
    for name in ["old", "new"]:
        saved.save(name, tree(2))
        with pytest.raises(
            job.CheckpointError, match=f"cannot save {store.url}/{name}: .*{refused}"
        ):
            saved.wait()
    assert saved.names() == ["old"]
    assert_same(saved.load("old", tree(0)), tree(1))
    with pytest.raises(job.CheckpointError, match=r"no such checkpoint|cannot read its manifest"):
        saved.load("new", tree(0))
    if refused == "device-1":
        assert saves_in(store) == before
