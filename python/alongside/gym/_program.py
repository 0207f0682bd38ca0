"""From a Gymnasium environment, in any of its forms, to a loaded class that runs a batch of it."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import operator
import pickle
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from alongside._builder import guest
from alongside._builder.capture import Capture
from alongside._builder.locations import Location
from alongside._calls.object import Object
from alongside._cluster.cluster import Cluster
from alongside._errors import InvalidArgumentError
from alongside._guests import loading
from alongside._inside import functions, program
from alongside._inside.functions import Deferred
from alongside._inside.interface import Export
from alongside.gym._inside import batch

_PACKAGE = Location("own", "_alongside_gym", (Path(batch.__file__).parent,))
_MODULE_OF_ID = re.compile(rb"""["']([A-Za-z_][\w.]*):[\w/-]+-v\d+["']""")


def find_spec(name: str) -> EnvSpec:
    """As `gymnasium.make` finds it, which takes more forms than `gymnasium.spec` does."""
    try:
        return registration._find_spec(name)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InvalidArgumentError(
            f"{name!r} is neither a component's file nor an id in Gymnasium's registry: {error}"
        ) from None


def declares(maker: Any, name: str) -> bool:
    """Whether an id's environment, a class or a function has a parameter of this name."""
    if isinstance(maker, EnvSpec):
        return name in maker.kwargs or declares(_creator(maker), name)
    written = [maker]
    if inspect.isclass(maker):  # Each may pass its `**kwargs` on to the next.
        written = [vars(base)["__init__"] for base in maker.__mro__ if "__init__" in vars(base)]
    for function in written:
        try:
            parameters = inspect.signature(function).parameters
        except (TypeError, ValueError):
            break
        if name in parameters:
            return True
        if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
            break
    return False


def load(cluster: Cluster, makers: Sequence[Any], params: Mapping[str, Any]) -> type[Object]:
    """`makers` has a spec, a class or a function for each environment, or one for all."""
    loaded: type[Object] = loading.load(
        batch.Environments,
        cluster._settings,
        cluster._context,
        capturing=_Program(makers, params).capture,
    )
    return loaded


class _Program:
    def __init__(self, makers: Sequence[Any], params: Mapping[str, Any]) -> None:
        self._makers, self._params = makers, params
        first = makers[0]
        self._name = first.id if isinstance(first, EnvSpec) else getattr(first, "__name__", "env")
        self._scripts = {"__main__"}
        self._made = Capture(self._scripts.__contains__)

    def capture(self, export: Export) -> Capture:
        made, first = self._made, self._makers[0]
        self._note_homes([*self._makers, *self._params.values()])
        for package in ("numpy", "gymnasium", "cloudpickle"):
            made.modules.require(package, self._name)
        for maker in self._makers:  # What `alongside.colocated` names as its packages.
            written = _creator(maker) if isinstance(maker, EnvSpec) else maker
            guest.add_packages(made, export._replace(definition=written, functions=()))
        is_named = len(self._makers) == 1 and (isinstance(first, EnvSpec) or inspect.isclass(first))
        makers = tuple(map(self._with_params, self._makers))
        made.add(batch.MAKERS, (self._name * is_named, makers), self._name)
        self._register_what_is_named()
        if "__file__" in made.named:  # It looks for files that lie beside its module.
            for module in self._scripts:
                location = made.modules.locator.find(module.partition(".")[0])
                if isinstance(location, Location):
                    made.modules.own[location.name] = location
        made.modules.own[_PACKAGE.name] = _PACKAGE
        inside = Deferred(functions.member, f"{_PACKAGE.name}.batch", export.definition.__name__)
        made.add(program.EXPORTS, [export._replace(definition=inside)], self._name)
        return made

    def _note_homes(self, values: Iterable[Any]) -> None:
        """As for `Cluster.load`, only what is used of a definition's own module travels."""
        for value in values:
            if isinstance(value, functools.partial):
                self._note_homes([value.func, *value.args, *value.keywords.values()])
            elif isinstance(home := getattr(value, "__module__", None), str) and guest.is_users(
                home, self._made.modules.locator
            ):
                self._scripts.add(home)

    def _with_params(self, maker: Any) -> Any:
        params = dict(self._params)
        if isinstance(maker, EnvSpec):
            return functools.partial(gymnasium.make, self._sent(maker), **params)
        limit = (
            None if declares(maker, "max_episode_steps") else params.pop("max_episode_steps", None)
        )
        made = functools.partial(maker, **params)
        if limit is None:
            return made
        limited = Deferred(functions.member, f"{_PACKAGE.name}.batch", "with_time_limit")
        return Deferred(functools.partial, limited, made, limit)

    def _sent(self, spec: EnvSpec, is_needed: bool = True) -> EnvSpec:
        """A copy whose entry points a sandbox can find."""
        if spec.entry_point is None:
            raise InvalidArgumentError(f"{spec.id} is registered without an `entry_point`")
        self._note_homes([spec.entry_point, *spec.kwargs.values()])
        sent = copy.copy(spec)
        sent.vector_entry_point = None
        sent.additional_wrappers = tuple(map(copy.copy, spec.additional_wrappers))
        each: Any
        for each in (sent, *sent.additional_wrappers):
            if isinstance(each.entry_point, str):
                each.entry_point = self._entry_point(each.entry_point, is_needed)
        return sent

    def _entry_point(self, entry: str, is_needed: bool) -> str:
        module, _, name = entry.partition(":")
        if guest.is_users(module, self._made.modules.locator):
            self._note_homes([creator := _load_creator(entry)])
            if getattr(creator, "__module__", module) in self._scripts:
                self._made.add(name, creator, self._name)
                return f"{program.MODULE}:{name}"
        elif is_needed:  # Its classes must be known here too, for the values that come back.
            _load_creator(entry)
        self._import(module, is_needed)
        return entry

    def _import(self, module: str, is_needed: bool) -> None:
        """Has each sandbox import it before any timeout counts."""
        # An id that is only mentioned must not change the packages, which builds an interpreter.
        if is_needed or not module.startswith("gymnasium."):
            self._made.modules.add(module, f"`{self._name}`", is_needed)
        self._made.modules.required.append(module)

    def _register_what_is_named(self) -> None:
        """A function may call `gymnasium.make` with an id that only this program has registered."""
        for module in _MODULE_OF_ID.findall(self._text()):
            self._import(module.decode(), is_needed=False)
        registry = Deferred(functions.member, registration.__name__, "registry")
        seen = {maker.id for maker in self._makers if isinstance(maker, EnvSpec)}
        while named := [spec for spec in _named_in(self._text()) if spec.id not in seen]:
            for spec in named:
                seen.add(spec.id)
                with contextlib.suppress(InvalidArgumentError):  # It may never be made.
                    sent = self._sent(spec, is_needed=False)
                    registering = Deferred(operator.setitem, registry, spec.id, sent)
                    self._made.add(f"<{spec.id}>", registering, self._name)

    def _text(self) -> bytes:
        """The program's sources and values so far."""
        modules = self._made.modules
        own = (modules.own[name.partition(".")[0]].module(name) for name in modules.followed)
        return pickle.dumps(self._made.steps) + b"".join(path.read_bytes() for path in own if path)


def _named_in(text: bytes) -> Iterator[EnvSpec]:
    """The specs whose id it holds, or their name in quotes, perhaps with a version to fill in."""
    for spec in list(registration.registry.values()):
        name = registration.get_env_id(spec.namespace, spec.name, None).encode()
        has_id = spec.version is not None and spec.id.encode() in text
        if has_id or (
            name in text and re.search(rb"""["':]%s(["']|-v\D)""" % re.escape(name), text)
        ):
            yield spec


def _creator(spec: EnvSpec) -> Any:
    return (
        _load_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    )


def _load_creator(entry: str) -> Any:
    try:
        return registration.load_env_creator(entry)
    except (gymnasium.error.Error, ImportError, AttributeError, ValueError) as error:
        raise InvalidArgumentError(f"the entry point {entry!r} cannot be loaded: {error}") from None
