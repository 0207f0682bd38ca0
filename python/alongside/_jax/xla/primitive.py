"""The JAX primitive for a call, and its lowering to a custom call."""

from __future__ import annotations

import atexit
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from alongside import _native
from alongside._arrays import tensors
from alongside._errors import InvalidArgumentError
from alongside._jax.xla import loops, mapped
from alongside._jax.xla.site import BufferSpec, Site

TARGET = "alongside_call"
EXIT_GRACE_SECONDS = 5

_call_p = Primitive(TARGET)
_call_p.multiple_results = True

for _platform, _address in _native.xla_handlers():
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(_address), platform=_platform)

# Registered after JAX's own hook, so it runs first. That one waits for every dispatched program.
atexit.register(_native.xla_close_clusters_after, EXIT_GRACE_SECONDS)


@functools.partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def call(
    name: str, site: Site, mesh: Mesh | AbstractMesh | None, *operands: Any
) -> Sequence[jax.Array]:
    """Gives the handle and the results, for the handle and the other operands."""
    if site.mapped:
        return _in_shard_map(name, site, *operands)
    if mesh is None:
        return _bind(name, site, 1, site.results, *operands)
    return _on_mesh(name, site, mesh, *operands)


def _bind(
    name: str, site: Site, ranks: int, results: tuple[BufferSpec, ...], *operands: Any
) -> Sequence[jax.Array]:
    bound: Sequence[jax.Array] = _call_p.bind(
        *operands, method=name, site=site, ranks=ranks, results=results
    )
    return bound


def _in_shard_map(name: str, site: Site, handle: jax.Array, *operands: Any) -> Sequence[jax.Array]:
    ranks = site.devices or 1
    rank = [mapped.rank().astype(np.uint32)] if ranks > 1 else []
    own = tuple(buffer._replace(shape=buffer.shape[1:]) for buffer in site.results)
    handle, *results = _bind(name, site, ranks, own, handle, *rank, *operands)
    return handle, *map(mapped.varying, results)


def _on_mesh(
    name: str, site: Site, mesh: Mesh | AbstractMesh, *operands: Any
) -> Sequence[jax.Array]:
    """Brings all of the mesh's devices to the call, so that they also fail together."""
    if not site.spanning and _spans_processes(mesh):
        raise InvalidArgumentError(
            f"{name}: the program spans several processes, but the call's devices do not\n"
            "  help: make the cluster with `Cluster.beside(jax.devices())`, and call `.on(mesh)`"
        )

    def partition(buffer: BufferSpec) -> PartitionSpec:
        if not site.beside or buffer.partitioning.kind == "whole":
            return PartitionSpec()
        if buffer.partitioning.kind == "mesh":
            return PartitionSpec(*(names or None for names in buffer.partitioning.dims))
        return PartitionSpec(mesh.axis_names)

    def part(buffer: BufferSpec) -> BufferSpec:
        return buffer._replace(
            shape=NamedSharding(mesh, partition(buffer)).shard_shape(buffer.shape)
        )

    def on_device(handle: jax.Array, *parts: jax.Array) -> tuple[jax.Array, ...]:
        rank = jax.lax.axis_index(mesh.axis_names).astype(np.uint32)
        results = tuple(map(part, site.results))
        return tuple(_bind(name, site, mesh.size, results, handle, rank, *parts))

    ins = (PartitionSpec(), *map(partition, site.operands))
    outs = (PartitionSpec(), *map(partition, site.results))
    on_all = jax.shard_map(on_device, mesh=mesh, in_specs=ins, out_specs=outs, check_vma=False)
    results: Sequence[jax.Array] = on_all(*map(functools.partial(_retyped, mesh), operands, ins))
    return results


def _spans_processes(mesh: Mesh | AbstractMesh) -> bool:
    if isinstance(mesh, Mesh):
        return bool(mesh.is_multi_process)
    return bool(jax.process_count() > 1 and mesh.size > jax.local_device_count())


def _retyped(mesh: Mesh | AbstractMesh, operand: Any, spec: PartitionSpec) -> Any:
    """Along explicit axes, `shard_map` moves no operand of its own accord."""
    explicit = set(mesh.explicit_axes)
    if not explicit:
        return operand
    dims = ((names,) if isinstance(names, str) else names or () for names in spec)
    kept = (tuple(name for name in names if name in explicit) or None for names in dims)
    return jax.sharding.reshard(operand, NamedSharding(mesh, PartitionSpec(*kept)))


def _custom_call(site: Site, ranks: int, results: tuple[BufferSpec, ...]) -> Callable[..., Any]:
    handle = jax.ShapeDtypeStruct((3,), np.uint32)
    held = ["uint8" if buffer.dtype in tensors.NARROW else buffer.dtype for buffer in results]
    shapes = [handle, *map(jax.ShapeDtypeStruct, (buffer.shape for buffer in results), held)]
    custom = jax.ffi.ffi_call(TARGET, shapes, has_side_effect=True, input_output_aliases={0: 0})
    key = np.int64(_native.xla_site(site, ranks))

    def run(*operands: Any) -> list[Any]:
        handle, *made = custom(*map(_as_bytes, operands), site=key)
        return [handle, *map(_from_bytes, made, (buffer.dtype for buffer in results))]

    return run


def _as_bytes(array: Any) -> Any:
    """A float8 or 4-bit array with a byte for each element. XLA would pack the latter."""
    if array.dtype.name in tensors.FOUR_BIT:
        return jax.lax.bitcast_convert_type(array, jax.numpy.uint4).astype(np.uint8)
    if array.dtype.name in tensors.FLOAT8:
        return jax.lax.bitcast_convert_type(array, np.uint8)
    return array


def _from_bytes(array: Any, dtype: str) -> Any:
    if dtype not in tensors.NARROW:
        return array
    bits = array.astype(jax.numpy.uint4) if dtype in tensors.FOUR_BIT else array
    return jax.lax.bitcast_convert_type(bits, tensors.numpy_dtype(dtype))


def _abstract_eval(
    *operands: Any, method: str, site: Site, ranks: int, results: tuple[BufferSpec, ...]
) -> tuple[Any, Any]:
    # JAX does not export the effect that keeps a custom call, so it is taken from one.
    traced = jax.make_jaxpr(_custom_call(site, ranks, results))(operands[0])
    return traced.out_avals, traced.effects


def _lower(
    ctx: mlir.LoweringRuleContext,
    *operands: Any,
    method: str,
    site: Site,
    ranks: int,
    results: tuple[BufferSpec, ...],
) -> Any:
    for platform in ctx.platforms or ctx.module_context.platforms:
        if platform not in ("cpu", "cuda"):
            raise InvalidArgumentError(
                f"{method}: a jitted call can run on JAX's cpu and cuda, but not on {platform}\n"
                "  help: call it on the object, outside `jit`, which takes any platform's arrays"
            )
    # A program can turn out to have several devices though no operand of this call said so.
    count = getattr(ctx.module_context.axis_context, "num_devices", 1)
    if ranks == 1 and count > 1:
        mesh = AbstractMesh((count,), ("devices",), axis_types=(AxisType.Auto,))
        lowered: Callable[..., Any] = functools.partial(_on_mesh, method, site, mesh)
    else:
        lowered = _custom_call(site, ranks, results)
    return mlir.lower_fun(lowered, multiple_results=True)(ctx, *operands)


def _evaluate(*operands: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call_p.bind, **params))(*operands)


def _refuse_vmap(*_: Any, method: str, **__: Any) -> NoReturn:
    raise InvalidArgumentError(
        f"{method}: `vmap` cannot batch calls on an object, which happen one after another\n"
        "  help: use `lax.scan`, with the handle as its carry"
    )


def _refuse_grad(*_: Any, method: str, **__: Any) -> NoReturn:
    raise InvalidArgumentError(
        f"{method}: a guest's method cannot be differentiated\n"
        "  help: pass its arguments through `lax.stop_gradient`"
    )


_call_p.def_impl(_evaluate)
_call_p.def_effectful_abstract_eval(_abstract_eval)
mlir.register_lowering(_call_p, _lower)
batching.primitive_batchers[_call_p] = _refuse_vmap
ad.primitive_jvps[_call_p] = _refuse_grad
loops.keep_calls_in_scans(_call_p)
loops.refuse_repeated_loops(_call_p)
