"""Batches of reinforcement-learning environments, for Gymnasium and for JAX."""

import importlib.util

if importlib.util.find_spec("gymnasium") is None:
    raise ModuleNotFoundError(
        "`alongside.gym` needs Gymnasium\n  help: install the extra `alongside[gymnasium]`",
        name="gymnasium",
    )

from alongside.gym._vector import VectorEnv

__all__ = ["VectorEnv"]

VectorEnv.__module__ = __name__
