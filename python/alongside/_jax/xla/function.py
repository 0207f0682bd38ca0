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
from alongside._jax.xla.site import EACH, WHOLE, BufferSpec, Site

if TYPE_CHECKING:
    from alongside._jax.xla.placement import Placement
    from alongside._native import Signature


@dataclasses.dataclass(frozen=True)
class FunctionKey:
    """All that a function depends on. Objects with equal keys share one."""

    fingerprint: int
    class_name: str
    method: int
    placement: Placement
    out_specs: tuple[BufferSpec, ...] | Callable[..., Any] | None
    signature: Signature = dataclasses.field(compare=False)
    record: Callable[[tuple[str, ...]], Any] = dataclasses.field(compare=False)
    in_specs: tuple[BufferSpec, ...] | None = None


@contextlib.contextmanager
def naming_errors(name: str) -> Iterator[None]:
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

    def __init__(self, key: FunctionKey) -> None:
        signature = key.signature
        self._key = key
        self._name = f"{key.class_name}.{signature.name}"
        self._specialized: dict[tuple[BufferSpec, ...], Function] = {}
        self.__name__ = signature.python_name
        self.__doc__ = signature.docs
        names = [param.python_name for param in signature.params]
        handle = "_handle" if "handle" in names else "handle"
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(handle, inspect.Parameter.POSITIONAL_ONLY),
                *(
                    inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
                    for name in names
                ),
            ]
        )

    def __repr__(self) -> str:
        return f"<jittable {self._name}{self.__signature__}>"

    def specialize(self, *, in_specs: Any) -> Function:
        """The same function, for tensor arguments with these shapes, dtypes and shardings."""
        if self._key.in_specs is not None:
            raise InvalidArgumentError(f"{self._name}: `in_specs` has already been specialized")
        with naming_errors(self._name):
            specs = tuple(
                results.tensor_buffer(spec, self._key.placement)
                for spec in leaves(in_specs, self._key.signature.params)
            )
        function = Function(dataclasses.replace(self._key, in_specs=specs))
        return self._specialized.setdefault(specs, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[jax.Array, Any]:
        key = self._key
        returned, count = key.signature.success, key.placement.count
        with naming_errors(self._name):
            check_jittable(key.signature)
            handle, operands = self._bind(args, kwargs)
            ins = tuple(self._buffers(operands))
            tensors = [
                buffer for buffer, operand in zip(ins, operands, strict=True) if operand.is_tensor
            ]
            outs = tuple(results.buffers(returned, self._out_specs(tensors), count))
            arrays = [operand.array for operand in operands]
            mesh, beside = key.placement.participants(ins + outs, [*arrays, handle])
        site = Site(
            key.fingerprint,
            key.class_name,
            key.method,
            count,
            beside,
            key.placement.spanning,
            ins,
            outs,
        )
        with jax.disable_jit(False):
            handle, *made = primitive.call(self._name, site, mesh, handle, *arrays)
        return handle, results.assemble(returned, iter(made), key.record)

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
        count = self._key.placement.count or 1
        return handle, flatten(self._key.signature, count, tuple(values), kwargs)

    def _buffers(self, operands: list[Operand]) -> Iterator[BufferSpec]:
        placement, in_specs = self._key.placement, self._key.in_specs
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
                yield BufferSpec(dtype, shape, EACH if each else WHOLE)
            elif whole:
                yield spec or BufferSpec(dtype, shape, placement.replicated)
            else:
                yield spec or BufferSpec(
                    dtype, shape, placement.partitioning(shape, placement.typed_sharding(array))
                )

    def _out_specs(self, tensors: list[BufferSpec]) -> tuple[BufferSpec, ...]:
        key = self._key
        returned = key.signature.success
        if callable(key.out_specs):
            given = key.out_specs(*map(_shape_dtype_struct, tensors))
            return results.read_specs(given, returned, key.placement)
        if key.out_specs is None and results.needs_specs(returned):
            raise InvalidArgumentError(
                "JAX must know the shapes in the result before the call\n"
                f"  help: give them as `xla({self.__name__}=jax.ShapeDtypeStruct(shape, dtype))`"
            )
        return key.out_specs or ()


def _shape_dtype_struct(buffer: BufferSpec) -> jax.ShapeDtypeStruct:
    sharding = None
    if buffer.partitioning.kind == "mesh":
        names, sizes = zip(*buffer.partitioning.axes, strict=True)
        spec = PartitionSpec(*(axes or None for axes in buffer.partitioning.dims))
        sharding = NamedSharding(AbstractMesh(sizes, names), spec)
    return jax.ShapeDtypeStruct(buffer.shape, buffer.dtype, sharding=sharding)
