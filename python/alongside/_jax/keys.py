"""JAX's random keys. Devices hold their integers, and the controller labels the array as keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from alongside._arrays.array import Array
from alongside._arrays.spec import ShapeDtypeStruct
from alongside._jax.detect import is_jax

if TYPE_CHECKING:
    import jax

# The generator that each label stands for.
_GENERATORS: dict[str, Any] = {}


def label(like: Any) -> str | None:
    """The label for an array or a spec, of JAX's or of ours, if it is of random keys."""
    if isinstance(like, Array):
        return like._native.label()
    if not (is_jax(like, "Array") or is_jax(like, "ShapeDtypeStruct")):
        return vars(like).get("_label") if isinstance(like, ShapeDtypeStruct) else None
    import jax

    if not jax.numpy.issubdtype(like.dtype, jax.dtypes.prng_key):
        return None
    name = str(like.dtype)
    if name not in _GENERATORS:
        # JAX tells the generator only of an array, so one is traced.
        jax.eval_shape(
            lambda key: _GENERATORS.update({name: jax.random.key_impl(key)}),
            jax.ShapeDtypeStruct((), like.dtype),
        )
    return name


def restore(data: jax.Array, label: str | None) -> jax.Array:
    """The keys that hold the `jax.Array` `data`, if it has a label, and else `data` itself."""
    import jax

    return jax.random.wrap_key_data(data, impl=_GENERATORS[label]) if label in _GENERATORS else data
