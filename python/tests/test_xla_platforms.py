"""Which of JAX's platforms a jitted call compiles for."""

import jax
import pytest

import alongside


@pytest.fixture
def traced(cluster):
    fns = cluster.load("example:counter").Counter(0).on(cluster.devices[0]).xla()
    return jax.jit(fns.add).trace(fns.handle, 1)


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_a_platform_with_a_handler_gets_a_custom_call(traced, platform):
    assert "@alongside_call" in traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize("platforms", [("tpu",), ("rocm",), ("cpu", "tpu")])
def test_any_other_is_refused_by_name(traced, platforms):
    with pytest.raises(
        alongside.InvalidArgumentError, match=f"counter.add: .* but not on {platforms[-1]}"
    ):
        traced.lower(lowering_platforms=platforms)
