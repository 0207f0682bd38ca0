"""Pickling a call's arguments, for `alongside._inside.arguments` to read in a sandbox."""

from __future__ import annotations

import importlib
import inspect
import io
import json
import pickle
import sys
from typing import Any, NamedTuple

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.array import Array
from alongside._arrays.mesh import Mesh
from alongside._arrays.sharding import Sharding, as_mesh
from alongside._builder import by_value, origins, source, standard_names, submodules, used_names
from alongside._builder.errors import BuildError
from alongside._calls.future import Future
from alongside._calls.object import Object
from alongside._calls.stream import Stream
from alongside._cluster.context import Context
from alongside._guests.code import Code
from alongside._inside import arguments, functions, placement
from alongside._inside.tensor import Tensor
from alongside._jax.detect import is_jax


class AsTensors(NamedTuple):
    """An argument whose arrays the guest gets as `Tensor`s."""

    value: Any


class RepeatedArray(NamedTuple):
    """An array that is sent as a tensor of its own, although an earlier argument is the same."""

    array: Any


def pack(call: tuple[Any, ...], code: Code, context: Context) -> list[Any]:
    """The parts of a call. It raises whatever pickling does."""
    parts: list[Any] = [None]
    parts[0] = _Pickler(parts, code, context, as_tensors=False).part(call)
    return parts


def is_array(value: Any) -> bool:
    """Whether it crosses as a tensor. NumPy's scalars, subclasses and other dtypes are pickled."""
    if isinstance(value, Array | Tensor) or is_jax(value, "Array"):
        return True
    numpy = sys.modules.get("numpy")
    if numpy and type(value) in (numpy.ndarray, numpy.memmap):
        return bool(value.dtype.name in tensors.NUMERIC) and (value.dtype.char not in "gG")
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.Tensor))


class _Pickler(pickle.Pickler):
    def __init__(self, parts: list[Any], code: Code, context: Context, as_tensors: bool) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, protocol=5)
        self._parts, self._code, self._context, self._as_tensors = parts, code, context, as_tensors
        self._tensors: list[Any] = []
        self._namespaces: dict[int, dict[str, Any]] = {}

    def part(self, value: Any) -> tuple[bytes, list[Any]]:
        self.dump(value)
        return self._buffer.getvalue(), self._tensors

    def reducer_override(self, obj: Any) -> Any:
        cls = type(obj)
        if cls is functions.Deferred or obj is arguments.array:
            return NotImplemented
        if is_array(obj := obj.array if cls is RepeatedArray else obj):
            if not self._as_tensors:
                self._code.require("numpy")
            self._tensors.append(tensors.as_numpy(obj) if type(obj) is Tensor else obj)
            return arguments.array, (len(self._tensors) - 1,)
        if cls is _native.PerDevice or cls is AsTensors:
            return self._own_part(obj)
        if isinstance(obj, Future):
            return arguments.same, (obj._as_argument(),)
        if isinstance(obj, Object | Stream):
            raise BuildError(f"{obj!r} is the controller's", "pass its results in its place")
        if isinstance(obj, Mesh) or is_jax(obj, "sharding.Mesh"):
            return arguments.same, (_mesh(as_mesh(obj)._resolve(self._context.id_of)),)
        if isinstance(obj, Sharding) or is_jax(obj, "sharding.Sharding"):
            return arguments.same, (_sharding(self._context.resolve(obj)),)
        if found := by_value.ambient(obj):
            self._code.require(found[0])
            return functions.member, found
        if inspect.ismodule(obj):
            self._code.require(obj.__name__)
            return importlib.import_module, (obj.__name__,)
        if (plain := origins.original(obj)) is not obj:
            return arguments.same, (plain,)
        if public := standard_names.reduce(obj):
            return public
        if inspect.isclass(obj) or inspect.isfunction(obj) or hasattr(cls, "cache_parameters"):
            return self._definition(obj)
        if inspect.isbuiltin(obj) or cls.__name__ == "ufunc":
            self._code.require(getattr(obj, "__module__", None) or cls.__module__)
        return by_value.other(obj)

    def _own_part(self, obj: Any) -> Any:
        position, as_tensors = len(self._parts), self._as_tensors or type(obj) is AsTensors
        self._parts.append(None)

        def part(value: Any) -> Any:
            return _Pickler(self._parts, self._code, self._context, as_tensors).part(value)

        if type(obj) is AsTensors:
            self._parts[position] = part(obj.value)
        else:
            self._parts[position] = _native.PerDevice(tuple(map(part, obj.values)))
        return arguments.part, (position, as_tensors)

    def _definition(self, obj: Any) -> Any:
        module = obj.__module__ or "__main__"
        if "<" not in obj.__qualname__ and not self._code.is_script(module):
            self._code.require(module)
            return NotImplemented
        if not inspect.isfunction(obj) or hasattr(obj, "dispatch"):
            return self._code.send(obj)
        scope = obj.__globals__
        home = scope.get("__name__", "__main__")
        if not self._code.is_script(home):
            self._code.require(home)
            return by_value.function(obj, functions.Deferred(functions.globals_of, home), {}, [])
        # It gets its own copy of the globals that it uses, as they are now.
        used = {
            name: scope[name] for name, _ in used_names.global_names(obj.__code__) if name in scope
        }
        text = source.code_of(obj.__code__, obj.__qualname__).text
        named = [*used_names.modules_named(text, used), *submodules.of_values_in(text, scope)]
        used |= {name: found for name, (_, found) in standard_names.imported(used, scope).items()}
        modules = list(filter(self._code.has, named))
        namespace = self._namespaces.setdefault(id(scope), {"__name__": home})
        return by_value.function(obj, namespace, used, modules)


def _mesh(native: _native.Mesh) -> placement.Mesh:
    names, sizes, types = zip(*native.axes(), strict=True) if native.axes() else ((), (), ())
    return placement.Mesh(tuple(native.devices()), names, sizes, types)


def _sharding(native: _native.Sharding) -> placement.Sharding:
    devices, text = tuple(native.devices()), native.to_json()
    mesh, spec, lengths = None, (), None
    blocks: list[tuple[int, ...]] = [()]
    if named := native.named_parts():
        mesh, spec = _mesh(named[0]), tuple(Sharding._wrap(native).spec)  # type: ignore[attr-defined]
        regions = native.regions([mesh.size] * len(spec))
        blocks = [tuple(start // (stop - start) for start, stop in region) for region in regions]
    elif not native.is_single():
        blocks = [(nth,) for nth in range(len(devices))]
        ragged = json.loads(text)["layout"].get("ragged")
        lengths = ragged and tuple(ragged["lengths"])
    kind = native.memory_kind()
    return placement.Sharding(devices, mesh, spec, kind, tuple(blocks), lengths, text)
