"""Batches of reinforcement-learning environments, for Gymnasium and for JAX."""

from importlib.util import find_spec as _find_spec

if _find_spec("gymnasium") is None:
    raise ModuleNotFoundError(
        "`alongside.gym` needs Gymnasium\n  help: install the extra `alongside[gymnasium]`",
        name="gymnasium",
    )

from alongside.gym._vector import VectorEnv

__all__ = ["VectorEnv"]

VectorEnv.__module__ = __name__
