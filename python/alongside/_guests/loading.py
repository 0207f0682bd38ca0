"""`Cluster.load` for a class or a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._builder import exports, origins, signatures
from alongside._builder.capture import Capture
from alongside._builder.errors import BuildError
from alongside._builder.guest import Guest
from alongside._builder.modules import INSTEAD_OF_JAX
from alongside._builder.progress import progress
from alongside._calls.component import Component
from alongside._cluster.context import Context
from alongside._colocated import is_colocated
from alongside._errors import InvalidComponentError
from alongside._guests import objects
from alongside._guests.code import Code
from alongside._guests.declared import Declared
from alongside._guests.method import PythonMethod
from alongside._guests.sharing import Group
from alongside._inside.interface import DATA, PACKED, RUN, Export
from alongside._packages.cache import default_cache

if TYPE_CHECKING:
    from alongside._cluster.cluster import HostSettings


def load(
    definition: Any,
    settings: HostSettings,
    context: Context,
    for_jax: bool = False,
    capturing: Callable[[Export], Capture] | None = None,
) -> Any:
    """`for_jax` is for `alongside.colocated_python`, where nothing has a type in WIT. `capturing`
    is for `alongside.gym`, whose program holds more than its class uses."""
    cache = settings.get("cache_directory", default_cache())
    definition = origins.original(definition)
    try:
        export = exports.export(definition, typed=not for_jax)
        captured = capturing(export) if capturing else None
        guest = Guest([export], None if cache is None else Path(cache), captured)
        if for_jax and any(".addressable_shards" in text for text in guest.capture.texts):
            raise BuildError(f"`{definition.__name__}` uses `addressable_shards`", INSTEAD_OF_JAX)
        if not export.is_class:
            return _function(export, guest, context, for_jax)
        base = Component(_component(export, guest, context.native), context)[export.wit_name]
    except BuildError as error:
        raise InvalidComponentError(str(error)) from None
    return objects.define(base, export, Code(guest))


def _function(export: Export, guest: Guest, context: Context, always_shares: bool) -> PythonMethod:
    definition, function = export.definition, export.functions[0]
    may_share = inspect.isfunction(definition) and not is_colocated(definition)
    groups: list[Group] = []
    if may_share:
        groups = context.scripts.setdefault(id(inspect.unwrap(definition).__globals__), [])
    others = [group for group in reversed(groups) if group.first is not definition]
    sharing = [group for group in others if group.shared_with(guest.capture)]
    for group in sharing or (others if always_shares else []):
        if sent := group.join(definition, guest.capture):
            untyped = function._replace(parameters=PACKED, result=DATA)
            declared = Declared(untyped, definition, definition, group.code)
            plain = Component(group.native, context)[RUN]
            plain = plain._then(lambda native: native.labelled(function.name), None)
            method = PythonMethod._wrapping(plain, declared, None, single=False)
            method._sent = (sent,)
            method.__name__ = method.__qualname__ = function.name
            return method

    native, code = _component(export, guest, context.native), Code(guest)
    same = [group for group in groups if group not in others and group.program == guest.program]
    if same:  # It gets the instances that it had, with all that has joined them.
        code = same[0].code
    elif may_share:
        group = Group(definition, guest, native, code)
        groups[:] = [*reversed(others), *([group] if group.has_state or always_shares else [])]
    plain = Component(native, context)[export.wit_name]
    declared = Declared(function, definition, definition, code)
    return PythonMethod._wrapping(plain, declared, None, single=False)


def _component(export: Export, guest: Guest, cluster: _native.Cluster) -> _native.Component:
    with progress("Loading") as shown:
        # An older host needs the guest built into its interpreter, and so built after each edit.
        binds = cluster.can_bind()
        built = guest.image(shown) if binds else guest.standalone(shown)
        shown.go_on("Compiling")
        loaded = cluster.load_bytes(built)
    component = loaded.bind(signatures.describe(export), guest.program) if binds else loaded
    component.set_labels(_labels(export))
    return component


def _labels(export: Export) -> dict[str, str]:
    """What a timeline calls the exports that the user wrote, by their names in WIT."""
    written = {each.wit_name: each.name for each in export.functions if "-" not in each.name}
    if not export.is_class:
        return written
    owner = export.definition.__name__
    return {key: f"{owner}.{name}" for key, name in written.items()} | {"constructor": owner}
