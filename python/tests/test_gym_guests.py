"""Environments that fail, and batches that are not the SDK's."""

import re

import numpy as np
import pytest

import alongside
from alongside.gym import VectorEnv


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ("panic", alongside.TrapError, "the last row is wet"),
        ("sleep", alongside.GuestTimeoutError, "batch.step on device 1"),
    ],
)
def test_a_failed_environment_poisons_its_batch_which_goes_on_from_a_snapshot(
    cluster, guest, fault, error, cause
):
    batch = cluster.load(guest("grid")).Batch.options(timeout=1)
    envs = VectorEnv(batch, 2, 2, fault=fault)
    envs.reset(seed=0)
    pictures, saved = envs.step([[0, 0], [1, 1]])[0], envs.snapshot()
    with pytest.raises(error, match=cause):
        envs.step([[1, 0], [0, 2]])
    with pytest.raises(alongside.PoisonedError):
        envs.reset()
    envs.close()
    assert np.array_equal(VectorEnv.restore(batch, saved, 2).observe()[0], pictures)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (
            {"fault": "space"},
            "`action_space` has the shape [3], but its Rust type has a length of 2",
        ),
        ({"width": 1, "fault": "observation"}, "4 elements, where `observation_space` has 3"),
    ],
)
def test_a_space_that_does_not_fit_its_values_is_named(cluster, guest, params, cause):
    with pytest.raises(alongside.Error, match=re.escape(cause)):
        take_a_step(VectorEnv(guest("grid"), 1, cluster, **params))


@pytest.mark.parametrize("devices", [1, 3])
def test_any_class_with_the_four_methods_is_a_batch(cluster, guest, devices):
    envs = VectorEnv(guest("tally"), 4, cluster.devices[:devices])
    envs.reset()
    envs.step([1, 2, 3, 4])
    envs.reset(options={"reset_mask": np.arange(4) == 2})
    assert envs.step([0.5] * 4)[0].tolist() == [1.5, 2.5, 0.5, 4.5]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"dtype": "object"}, "the observation space has the dtype 'object', not one of bool,"),
        ({"dtype": "float64"}, "a frame of 14 bytes, where its spaces make 18"),
        ({"low": [0, 0]}, "the observation space is not sound"),
        ({"low": 101, "dtype": "int32"}, "nothing lies from 101.0 to 100.0"),
        ({"low": "NaN"}, "nothing lies from nan"),
    ],
)
def test_a_batch_that_describes_itself_wrongly_is_refused(cluster, guest, params, cause):
    with pytest.raises(alongside.InvalidResultError, match=re.escape(cause)):
        take_a_step(VectorEnv(guest("tally"), 1, cluster.devices[0], **params))


def take_a_step(envs):
    envs.reset()
    envs.step(envs.action_space.sample())
