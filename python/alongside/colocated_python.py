"""JAX's colocated Python, in sandboxes. Import this in place of `jax.experimental`'s.

In a sandbox, each array is one device's shard, as a NumPy array. So a reduction sees one shard, and
not the whole array. docs/reference/jax.md lists what else differs.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import colocated_python as _theirs

from alongside._arrays.array import Array
from alongside._builder.origins import ORIGINAL
from alongside._cluster.cluster import Cluster
from alongside._errors import InvalidArgumentError, InvalidResultError
from alongside._guests import loading
from alongside._jax import keys

__all__ = ["colocated_cpu_devices", "colocated_python", "colocated_python_class"]

_loading = threading.RLock()


def colocated_cpu_devices(devices_or_mesh: Any) -> Any:
    """JAX's CPU device beside each device, as JAX's own function of this name gives them.

    Args:
        devices_or_mesh: JAX's devices, or a mesh of them. For a mesh, the result is a mesh.
    """
    return _theirs.colocated_cpu_devices(devices_or_mesh)


def colocated_python(fun: Callable[..., Any]) -> Any:
    """Makes a function that runs `fun` in a sandbox beside each device of its array arguments.

    A call waits for its result, whose arrays are JAX's. It cannot be made inside `jax.jit`.

    Returns:
        The function. Its `specialize(in_specs=None, out_specs_fn=None, devices=None)` gives a copy
            for which those are fixed, as in JAX.
    """
    function = _Function(_once(lambda: _load(fun)))
    functools.update_wrapper(function, fun, updated=())
    vars(function)[ORIGINAL] = fun
    return function


def colocated_python_class(cls: type) -> Any:
    """Makes a class whose objects live in a sandbox beside each device that a call reaches.

    Returns:
        The class. It takes the arguments that `cls` does, and each of its public methods is a
            function as `colocated_python` makes them. It has none of the other attributes.
    """
    loaded = _once(lambda: _load(cls))

    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> None:
        self._object = _once(lambda: loaded()(*args, **kwargs))

    def method(name: str) -> Any:
        def bind(self: Any) -> _Function:
            made = self._object
            return _Function(lambda: made()._method(name))

        return functools.cached_property(bind)

    members = inspect.getmembers(cls, inspect.isroutine)
    names = [name for name, _ in members if not name.startswith("_") or name == "__call__"]
    namespace = {"__init__": __init__, "__doc__": cls.__doc__, "__module__": cls.__module__}
    return type(cls.__name__, (), {**namespace, ORIGINAL: cls, **{n: method(n) for n in names}})


@dataclasses.dataclass(eq=False)
class _Function:
    _method: Callable[[], Any]
    in_specs: Any = None
    out_specs_fn: Callable[..., Any] | None = None
    devices: Sequence[Any] | None = None

    def specialize(
        self,
        in_specs: Any = None,
        out_specs_fn: Callable[..., Any] | None = None,
        devices: Sequence[Any] | None = None,
    ) -> _Function:
        """The same function, with more that is fixed. Each field can be set once.

        Args:
            in_specs: The specs of `(args, kwargs)`.
            out_specs_fn: Takes the arguments' specs as the function takes them, and gives the
                result's.
            devices: Where it runs, if it has no array among its arguments.
        """
        given = {"in_specs": in_specs, "out_specs_fn": out_specs_fn, "devices": devices}
        changes = {name: value for name, value in given.items() if value is not None}
        for name in changes:
            if getattr(self, name) is not None:
                raise InvalidArgumentError(f"{name} already specified")
        if devices is not None:
            changes["devices"] = list(getattr(devices, "flat", devices))
        return dataclasses.replace(self, **changes)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arrays = [leaf for leaf in jax.tree.leaves((args, kwargs)) if isinstance(leaf, jax.Array)]
        if any(isinstance(array, jax.core.Tracer) for array in arrays):
            raise InvalidArgumentError(
                "a colocated function cannot be traced\n"
                "  help: inside `jax.jit`, use `cluster.load` and the functions from `obj.xla()`"
            )
        specs = jax.tree.map(_spec, (args, kwargs))
        if self.in_specs is not None:
            _check(self.in_specs, specs)
        promised = self.out_specs_fn(*specs[0], **specs[1]) if self.out_specs_fn else None
        method = self._placed(arrays, promised)
        if self.out_specs_fn is not None:
            method = method.specialize(out_specs_fn=lambda *_: jax.tree.leaves(promised))
        # Where all devices got the same, they must all give the same, whatever its shape.
        is_replicated = all(array.sharding.is_fully_replicated for array in arrays)
        models = arrays if self.out_specs_fn is None else []
        _warn_if_split_differently(arrays)
        method._conventions = models, is_replicated, not jax.config.read("jax_enable_x64")
        result = method(*args, **kwargs)
        if self.out_specs_fn and not _are_alike(result, promised):
            raise InvalidResultError(
                f"the result is a {jax.tree.structure(result)}, "
                f"but `out_specs_fn` gave a {jax.tree.structure(promised)}"
            )
        given = [] if self.out_specs_fn else [array for array in arrays if keys.label(array)]
        return jax.tree.map(functools.partial(_to_jax, given), result)

    def _placed(self, arrays: list[jax.Array], promised: Any) -> Any:
        """A method of its own for this call."""
        devices = self.devices
        shardings = (
            getattr(each, "sharding", None) for each in jax.tree.leaves([arrays, promised])
        )
        first: Any = next(filter(None, shardings), None)
        method = self._method()
        if devices is None and first is None:
            raise InvalidArgumentError(
                "No devices found. A colocated function with no array among its arguments must be "
                "specialized with devices."
            )
        if devices is None:
            devices = list(first.mesh.devices.flat if hasattr(first, "mesh") else first.device_set)
        return method.on(devices[0] if len(devices) == 1 else devices)


def _warn_if_split_differently(arrays: list[jax.Array]) -> None:
    first: dict[tuple[int, ...], jax.Array] = {}
    for array in (array for array in arrays if not array.sharding.is_fully_replicated):
        other = first.setdefault(array.shape, array).sharding
        if not array.sharding.is_equivalent_to(other, array.ndim):
            warnings.warn(
                f"two arrays of the shape {array.shape} are split in different ways, so a device "
                "gets different parts of them; to work on matching parts, give both one sharding",
                stacklevel=3,
            )


def _to_jax(given_keys: list[jax.Array], leaf: Any) -> Any:
    """A guest sees a key's integers. If it returns them as they were, they are that key."""
    if not isinstance(leaf, Array):
        return leaf
    for key in given_keys if leaf.dtype == np.uint32 else ():
        if np.array_equal(leaf, jax.random.key_data(key)):
            return keys.restore(leaf.to_jax(), keys.label(key))
    return leaf.to_jax()


def _spec(leaf: Any) -> Any:
    if not isinstance(leaf, jax.Array):
        return leaf
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=leaf.sharding)


def _check(expected: Any, given: Any) -> None:
    def fits(wanted: Any, spec: Any) -> bool:
        names = ["shape", "dtype", *(["sharding"] if getattr(wanted, "sharding", None) else [])]
        return all(getattr(wanted, name, None) == getattr(spec, name, None) for name in names)

    leaves = jax.tree.leaves(expected), jax.tree.leaves(given)
    if not _are_alike(expected, given) or not all(map(fits, *leaves)):
        raise InvalidArgumentError(f"`in_specs` expects (args, kwargs) {expected}, but got {given}")


def _are_alike(one: Any, other: Any) -> bool:
    return len(set(map(jax.tree.structure, (one, other)))) == 1


def _once(make: Callable[[], Any]) -> Callable[[], Any]:
    cached = functools.cache(make)

    def get() -> Any:
        with _loading:
            return cached()

    return get


def _load(definition: Any) -> Any:
    cluster = _cluster()
    return loading.load(definition, cluster._settings, cluster._context, for_jax=True)


@functools.cache
def _cluster() -> Cluster:
    devices = [*jax.devices(), *colocated_cpu_devices(jax.devices())]
    return Cluster.beside(dict.fromkeys(devices))
