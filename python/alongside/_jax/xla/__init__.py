"""`Object.xla`: an object's methods as functions that JAX can compile.

Python's part ends with tracing. `function` checks a call and describes it as a `site`, and
`primitive` makes a custom call of that, which the crate `alongside-xla` answers.
"""

from __future__ import annotations

import collections
import difflib
import functools
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from alongside import _native
from alongside._calls.method import Method
from alongside._calls.signatures import is_public
from alongside._errors import HostLostError, InvalidArgumentError
from alongside._jax.xla import results, untyped
from alongside._jax.xla.function import Function, FunctionKey, check_jittable, naming_errors
from alongside._jax.xla.placement import Placement

if TYPE_CHECKING:
    from alongside._calls.object import Object

# JAX keys its caches by the function, so objects that can share one must.
_function = functools.lru_cache(maxsize=4096)(Function)
# Two Python classes can look alike in WIT, and yet convert their values in different ways.
_functions_of_class: weakref.WeakKeyDictionary[type, Callable[[FunctionKey], Function]] = (
    weakref.WeakKeyDictionary()
)


def build(obj: Object, specs: Mapping[str, Any]) -> Any:
    """The named tuple of an object's handle and its methods."""
    cls, named, pairing = obj._class, obj._devices, obj._context.pairing
    if obj._context.events.is_inherited:
        raise HostLostError(
            f"{cls.name}: this process is a fork of the one that made the cluster\n"
            "  help: make a cluster in the child, or start it with `spawn` and not `fork`"
        )
    if named is None:
        raise InvalidArgumentError(
            f"{cls.name}: `xla()` must know where the calls run\n"
            "  help: name the devices first, as in `obj.on(devices).xla()`"
        )
    ids = [device.id for device in named] if isinstance(named, tuple) else [named.id]
    foreign = obj._context.foreign
    if ids and foreign.issuperset(ids):
        raise InvalidArgumentError(
            f"{cls.name}: this process can address none of the devices {ids}\n"
            "  help: call `xla()` only in the processes that run those devices"
        )
    placement = Placement(None, None)
    if isinstance(named, tuple):
        beside = pairing and tuple(pairing[device_id] for device_id in ids)
        placement = Placement(tuple(ids), beside, spanning=not foreign.isdisjoint(ids))

    methods = {method.python_name: method for method in cls.methods if not method.is_static}
    names = [name for name, method in methods.items() if is_public(method)]
    out_specs = {}
    for name, given in specs.items():
        if name not in names:
            nearest = difflib.get_close_matches(name, names, n=1)
            hint = f"; did you mean `{nearest[0]}`?" if nearest else ""
            raise InvalidArgumentError(f"`{cls.name}` has no method `{name}`{hint}")
        returned = methods[name].success
        with naming_errors(f"{cls.name}.{methods[name].name}"):
            check_jittable(methods[name])
            if not callable(given) and not untyped.takes_data(methods[name]):
                given = results.read_specs(given, returned, placement)
        out_specs[name] = given

    words, fingerprint = _native.xla_pin(obj._native, ids, placement.count is None)
    obj._context.keep_hosts()
    functions: list[Any] = []
    for nth, (name, signature) in enumerate(methods.items()):
        if name not in names:
            continue
        method = obj._method(signature.name)
        converter = None if type(method) is Method else method
        if untyped.takes_data(signature):
            key = FunctionKey(fingerprint, cls.name, nth, placement, None, signature, None)
            functions.append(untyped.Function(key, method, out_specs.get(name)))
            continue
        key = FunctionKey(
            fingerprint, cls.name, nth, placement, out_specs.get(name), signature, converter
        )
        functions.append(_function(key) if converter is None else _cache_of(type(obj))(key))
    with jax.ensure_compile_time_eval():
        handle = jax.device_put(np.array(words, np.uint32))
    return _tuple_class(("handle", *names))(handle, *functions)


def _cache_of(cls: type) -> Callable[[FunctionKey], Function]:
    """The functions that the objects of one loaded class share, whatever their options."""
    loaded = next(base for base in cls.__mro__ if "_class" in vars(base))
    return _functions_of_class.setdefault(loaded, functools.lru_cache(maxsize=4096)(Function))


@functools.cache
def _tuple_class(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Jittable", fields)
