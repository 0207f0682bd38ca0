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

from alongside import _native
from alongside._arrays.spec import leaves
from alongside._errors import InvalidArgumentError
from alongside._jax.xla import mapped, primitive, results, trees, types
from alongside._jax.xla.operands import Operand, flatten
from alongside._jax.xla.site import EACH, WHOLE, BufferSpec, Choice, Site

if TYPE_CHECKING:
    from alongside._calls.method import Method
    from alongside._jax.xla.placement import Placement
    from alongside._native import Signature, Type


@dataclasses.dataclass(frozen=True)
class FunctionKey:
    """All that a function depends on. Objects with equal keys share one."""

    fingerprint: int
    class_name: str
    method: int
    placement: Placement
    out_specs: results.Specs | Callable[..., Any] | None
    signature: Signature = dataclasses.field(compare=False)
    converter: Method | None = dataclasses.field(compare=False)
    """What converts the user's values to WIT's and back, if they differ."""
    in_specs: tuple[BufferSpec, ...] | None = None


@contextlib.contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Says which method a refusal is about."""
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{name}: {error}") from None


def check_jittable(signature: Signature) -> None:
    places = [
        (f"`{param.name}`", types.argument_obstacles(param.type)) for param in signature.params
    ]
    for place, obstacles in [*places, ("the result", types.result_obstacles(signature.success))]:
        if obstacle := next(obstacles, None):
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
        returned, placement, count = key.signature.success, key.placement, key.placement.count
        with naming_errors(self._name):
            check_jittable(key.signature)
            handle, operands, choices = self._bind(args, kwargs)
            if is_mapped := mapped.is_inside(placement):
                operands = [_own(operand) for operand in operands]
            ins = tuple(self._buffers(operands))
            specs = self._out_specs(ins, choices)
            outs = tuple(results.buffers(returned, specs, count))
            arrays = [operand.array for operand in operands]
            if is_mapped:
                mesh, beside = None, True
                ins = tuple(
                    mapped.stacked(buffer._replace(partitioning=WHOLE), count or 1)
                    for buffer in ins
                )
                outs = tuple(mapped.stacked(buffer, count or 1) for buffer in outs)
            else:
                mesh, beside = placement.participants(ins + outs, [*arrays, handle])
        site = Site(
            key.fingerprint,
            key.class_name,
            key.method,
            count,
            beside,
            placement.spanning,
            ins,
            outs,
            choices,
            tuple(
                tuple(map(str, choice)) if isinstance(choice, tuple) else choice
                for choice in specs.choices
            ),
            is_mapped,
        )
        with jax.disable_jit(False):
            handle, *made = primitive.call(self._name, site, mesh, handle, *arrays)
        result = trees.assemble(returned, iter(specs.choices), lambda _: made.pop(0))
        if key.converter is not None:
            result = key.converter._from_wit(result, True)
        return handle, trees.as_pytree(result)

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, list[Operand], tuple[Choice, ...]]:
        key = self._key
        handles, values = args[:1], args[1:]
        if handles and key.converter is not None:
            values, kwargs = key.converter._to_wit(values, kwargs)
        omitted = key.signature.params[len(values) :]
        kwargs = kwargs | {
            param.python_name: None
            for param in omitted
            if param.type.kind == "option" and _native.find_name([*kwargs], param.name) is None
        }
        # Python words a wrong number of arguments.
        if not handles or len(values) + len(kwargs) != len(key.signature.params):
            try:
                self.__signature__.bind(*handles, *values, **kwargs)
            except TypeError as error:
                raise InvalidArgumentError(f"{error}; it takes {self.__signature__}") from None
        (handle,) = handles
        if (getattr(handle, "shape", None), getattr(handle, "dtype", None)) != ((3,), np.uint32):
            raise InvalidArgumentError("the first argument must be the handle from `xla()`")
        return handle, *flatten(key.signature, key.placement.count or 1, values, kwargs)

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

    def _out_specs(self, ins: Sequence[BufferSpec], choices: Sequence[Choice]) -> results.Specs:
        key = self._key
        returned = key.signature.success
        if callable(key.out_specs):
            given = key.out_specs(*self._in_specs(key.out_specs, ins, choices))
            return results.read_specs(given, returned, key.placement)
        if key.out_specs is None and results.needs_specs(returned):
            spec = "jax.ShapeDtypeStruct(shape, dtype)"
            tree = "" if types.is_fixed(returned) else ", in dicts and lists as the result has them"
            raise InvalidArgumentError(
                "JAX must know the shapes in the result before the call\n"
                f"  help: give them as `xla({self.__name__}={spec})`{tree}"
            )
        return key.out_specs or results.Specs()

    def _in_specs(
        self, function: Callable[..., Any], ins: Sequence[BufferSpec], choices: Sequence[Choice]
    ) -> list[Any]:
        """What the user's function takes: a spec for each tensor, as in an eager call, or else a
        tree of specs for each argument that holds tensors."""
        buffers, remaining, flat = iter(ins), iter(choices), []
        count = self._key.placement.count

        def spec(ty: Type) -> jax.ShapeDtypeStruct | None:
            buffer = next(buffers)
            if ty.kind == "tensor":
                flat.append(_shape_dtype_struct(buffer))
                return flat[-1]
            lead = () if count is None else (count,)
            return (
                None
                if ty.dtype
                else jax.ShapeDtypeStruct(lead + buffer.shape[-1:], types.element(ty))
            )

        params = [param.type for param in self._key.signature.params]
        whole = [(ty, trees.assemble(ty, remaining, spec)) for ty in params]
        nested = [tree for ty, tree in whole if ty.holds_tensor]
        is_fixed = all(types.is_fixed(ty) for ty in params if ty.holds_tensor)
        if _names(function, len(nested)) and not (is_fixed and _names(function, len(flat))):
            return [trees.as_pytree(tree) for tree in nested]
        return flat


def _names(function: Callable[..., Any], count: int) -> bool:
    """Whether `function` takes this many arguments, each under a name of its own."""
    try:
        signature = inspect.signature(function)
        signature.bind(*range(count))
    except (TypeError, ValueError):
        return False
    return all(param.kind != param.VAR_POSITIONAL for param in signature.parameters.values())


def _own(operand: Operand) -> Operand:
    """Inside `shard_map`, this device's part of a `per_device`."""
    if not operand.each:
        return operand
    return operand._replace(array=jax.numpy.asarray(operand.array)[mapped.rank()], each=False)


def _shape_dtype_struct(buffer: BufferSpec) -> jax.ShapeDtypeStruct:
    sharding = None
    if buffer.partitioning.kind == "mesh":
        names, sizes = zip(*buffer.partitioning.axes, strict=True)
        spec = PartitionSpec(*(axes or None for axes in buffer.partitioning.dims))
        sharding = NamedSharding(AbstractMesh(sizes, names), spec)
    return jax.ShapeDtypeStruct(buffer.shape, buffer.dtype, sharding=sharding)
