"""A Python method whose arguments have no types in WIT, as a jittable function."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax

from alongside._arrays.spec import by_field, is_spec
from alongside._inside.interface import DATA, PACKED
from alongside._inside.leaves import Leaves
from alongside._jax import arrays as jax_arrays
from alongside._jax import keys
from alongside._jax.xla import function, results, trees

if TYPE_CHECKING:
    from alongside._native import Signature


def takes_data(signature: Signature) -> bool:
    return [param.python_name for param in signature.params] == [PACKED[0].name]


@jax.tree_util.register_static
class Function:
    """`handle, result = function(handle, *args)`. What is no array is fixed when it is traced."""

    def __init__(self, key: function.FunctionKey, method: Any, specs: Any) -> None:
        self._key, self._method, self._specs = key, method, specs
        self._plain = functools.cache(function.Function)
        self.__name__, self.__doc__ = key.signature.python_name, key.signature.docs

    def __call__(self, handle: Any, /, *args: Any, **kwargs: Any) -> tuple[jax.Array, Any]:
        key, declared, specs = self._key, self._method._declared, self._specs
        if callable(specs):
            order = [*getattr(declared.signature, "parameters", ()), *sorted(kwargs)]
            given = map(_specs_in, (*args, *map(kwargs.get, sorted(kwargs, key=order.index))))
            specs = specs(*(tree for tree in given if any(map(is_spec, jax.tree.leaves(tree)))))
        is_data, expected = declared.function.result == DATA, None
        if is_data:
            placed, tree = jax.tree.flatten_with_path(
                jax.tree.map(_as_spec, trees.as_pytree(specs))
            )
            leaves = [spec for _, spec in placed]
            expected = Leaves([(tuple(map(_step, path)), _dtype(spec)) for path, spec in placed])
            lead = () if key.placement.count is None else (key.placement.count,)
            specs = jax.ShapeDtypeStruct((*lead, 1), "uint8"), leaves
        if specs is not None:
            with function.naming_errors(declared.name):
                read = results.read_specs(specs, key.signature.success, key.placement)
            key = dataclasses.replace(key, out_specs=read)
        parts = declared.pack(args, kwargs, self._method._origin.context, ((), expected))
        handle, result = self._plain(key)(handle, parts)
        if not is_data:
            return handle, trees.as_pytree(self._method._from_wit(result, True))
        arrays = map(keys.restore, result[1], map(keys.label, leaves))
        return handle, jax.tree.unflatten(tree, list(arrays))

    def specialize(self, *, in_specs: Any) -> Function:
        """The same function, for arrays with these specs, in the order of the arguments' leaves."""
        placement = self._key.placement
        buffers = (results.tensor_buffer(spec, placement) for spec in jax.tree.leaves(in_specs))
        key = dataclasses.replace(self._key, in_specs=tuple(buffers))
        return Function(key, self._method, self._specs)

    def __repr__(self) -> str:
        return f"<jittable {self._method._declared.name}>"


def _specs_in(value: Any) -> Any:
    def spec(leaf: Any) -> Any:
        if by_field(leaf) is not leaf:
            return _specs_in(trees.as_pytree(leaf))
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) if is_spec(leaf) else leaf

    return jax.tree.map(spec, value)


def _as_spec(leaf: Any) -> Any:
    """A number that was fixed in an argument stands for its own spec."""
    return leaf if is_spec(leaf) else jax.eval_shape(lambda: leaf)


def _step(entry: Any) -> tuple[bool, Any]:
    if isinstance(entry, jax.tree_util.GetAttrKey):
        return True, entry.name
    return False, entry.idx if isinstance(entry, jax.tree_util.SequenceKey) else entry.key


def _dtype(spec: Any) -> str:
    return str(jax.dtypes.canonicalize_dtype(jax_arrays.plain_type(spec)[1]))
