"""A method as a jittable function."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

from alongside._arrays.spec import leaves
from alongside._errors import InvalidArgumentError
from alongside._jax.xla import primitive, results, types
from alongside._jax.xla.operands import Operand, flatten
from alongside._jax.xla.site import EACH, WHOLE, Port, Site

if TYPE_CHECKING:
    from alongside._jax.xla.placement import Placement
    from alongside._native import Signature


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that a function depends on. Objects with equal recipes share one."""

    fingerprint: int
    class_name: str
    method: int
    placement: Placement
    out_specs: tuple[Port, ...] | Callable[..., Any] | None
    signature: Signature = dataclasses.field(compare=False)
    record: Callable[[tuple[str, ...]], Any] = dataclasses.field(compare=False)
    in_specs: tuple[Port, ...] | None = None


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Says which method a refusal is about."""
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{name}: {error}") from None


def check_jittable(signature: Signature) -> None:
    places = [(f"`{param.name}`", param.type) for param in signature.params]
    for place, ty in [*places, ("the result", signature.success)]:
        if obstacle := types.obstacle(ty):
            raise InvalidArgumentError(
                f"this cannot be jitted: {place} holds `{obstacle}`, "
                "which no array can\n"
                "  help: call it on the object, outside `jit`"
            )


@jax.tree_util.register_static
class Function:
    """A method that JAX can trace: `handle, result = function(handle, *args)`."""

    def __init__(self, recipe: Recipe) -> None:
        signature = recipe.signature
        self._recipe = recipe
        self._name = f"{recipe.class_name}.{signature.name}"
        self._specialized: dict[tuple[Port, ...], Function] = {}
        self.__name__ = signature.python_name
        self.__doc__ = signature.docs
        names = [param.python_name for param in signature.params]
        handle = "_handle" if "handle" in names else "handle"
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(handle, inspect.Parameter.POSITIONAL_ONLY),
                *(inspect.Parameter(it, inspect.Parameter.POSITIONAL_OR_KEYWORD) for it in names),
            ]
        )

    def __repr__(self) -> str:
        return f"<jittable {self._name}{self.__signature__}>"

    def specialize(self, *, in_specs: Any) -> Function:
        """The same function, for tensor arguments with these shapes, dtypes and shardings."""
        if self._recipe.in_specs is not None:
            raise InvalidArgumentError(f"{self._name}: `in_specs` has already been specialized")
        with blaming(self._name):
            specs = tuple(
                results.tensor_port(spec, self._recipe.placement)
                for spec in leaves(in_specs, self._recipe.signature.params)
            )
        function = Function(dataclasses.replace(self._recipe, in_specs=specs))
        return self._specialized.setdefault(specs, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[jax.Array, Any]:
        recipe = self._recipe
        returned, count = recipe.signature.success, recipe.placement.count
        with blaming(self._name):
            check_jittable(recipe.signature)
            handle, operands = self._bind(args, kwargs)
            ins = tuple(self._ports(operands))
            tensors = [port for port, it in zip(ins, operands, strict=True) if it.is_tensor]
            outs = tuple(results.ports(returned, self._out_specs(tensors), count))
            arrays = [operand.array for operand in operands]
            mesh, beside = recipe.placement.seating(ins + outs, [*arrays, handle])
        site = Site(
            recipe.fingerprint,
            recipe.class_name,
            recipe.method,
            count,
            beside,
            recipe.placement.spanning,
            ins,
            outs,
        )
        with jax.disable_jit(False):
            handle, *made = primitive.call(self._name, site, mesh, handle, *arrays)
        return handle, results.assemble(returned, iter(made), recipe.record)

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, list[Operand]]:
        # A jittable method has no optional parameters. Python words a wrong number of arguments.
        if not args or len(args) + len(kwargs) != len(self.__signature__.parameters):
            try:
                self.__signature__.bind(*args, **kwargs)
            except TypeError as error:
                raise InvalidArgumentError(f"{error}; it takes {self.__signature__}") from None
        handle, *values = args
        if (getattr(handle, "shape", None), getattr(handle, "dtype", None)) != ((3,), np.uint32):
            raise InvalidArgumentError("the first argument must be the handle from `xla()`")
        count = self._recipe.placement.count or 1
        return handle, flatten(self._recipe.signature, count, tuple(values), kwargs)

    def _ports(self, operands: list[Operand]) -> Iterator[Port]:
        placement, in_specs = self._recipe.placement, self._recipe.in_specs
        tensors = sum(operand.is_tensor for operand in operands)
        if in_specs is not None and len(in_specs) != tensors:
            raise InvalidArgumentError(
                f"`in_specs` needs a spec for each tensor argument: {tensors}, not {len(in_specs)}"
            )
        expected = iter(in_specs or ())
        for path, array, is_tensor, each, wide, whole in operands:
            dtype, shape = (wide, array.shape[:-1]) if wide else (array.dtype.name, array.shape)
            spec = next(expected, None) if is_tensor else None
            if spec and (spec.dtype, spec.shape) != (dtype, shape):
                raise InvalidArgumentError(
                    f"`{path}`: `in_specs` expects {spec.dtype}{list(spec.shape)}, "
                    f"but got {dtype}{list(shape)}"
                )
            if each or not is_tensor:
                yield Port(dtype, shape, EACH if each else WHOLE)
            elif whole:
                yield spec or Port(dtype, shape, placement.replicated)
            else:
                yield spec or Port(
                    dtype, shape, placement.spread(shape, placement.typed_sharding(array))
                )

    def _out_specs(self, tensors: list[Port]) -> tuple[Port, ...]:
        recipe = self._recipe
        returned = recipe.signature.success
        if callable(recipe.out_specs):
            given = recipe.out_specs(*map(_shape_dtype_struct, tensors))
            return results.read_specs(given, returned, recipe.placement)
        if recipe.out_specs is None and results.needs_specs(returned):
            raise InvalidArgumentError(
                "JAX must know the shapes in the result before the call\n"
                f"  help: give them as `xla({self.__name__}=jax.ShapeDtypeStruct(shape, dtype))`"
            )
        return recipe.out_specs or ()


def _shape_dtype_struct(port: Port) -> jax.ShapeDtypeStruct:
    sharding = None
    if port.spread.kind == "mesh":
        names, sizes = zip(*port.spread.axes, strict=True)
        spec = PartitionSpec(*(axes or None for axes in port.spread.dims))
        sharding = NamedSharding(AbstractMesh(sizes, names), spec)
    return jax.ShapeDtypeStruct(port.shape, port.dtype, sharding=sharding)
