"""From classes and functions to what a host loads."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from alongside._builder import image, program, selection, world
from alongside._builder.cache import Cache
from alongside._builder.capture import Capture
from alongside._builder.locations import Location, Locator
from alongside._builder.progress import Progress
from alongside._colocated import is_colocated, named_packages, surroundings
from alongside._inside.interface import ATTRIBUTE, PACKED, Export
from alongside._inside.program import EXPORTS


class Guest:
    """All that is decided before anything is built. Making one finds the user's mistakes."""

    def __init__(
        self, exports: list[Export], cache: Path | None, captured: Capture | None = None
    ) -> None:
        self._exports, self._cache = exports, Cache(cache)
        self._wit = world.wit(exports)
        self.capture = captured or capture(exports)
        modules = self.capture.modules
        self._wanted = modules.third_party
        self.packages = selection.select(self._wanted, modules.locator, self._cache)
        self._all = selection.with_time_zones(self.packages, modules.locator)
        self.program = program.pack(self.capture)

    def image(self, progress: Progress) -> bytes:
        """The interpreter that runs `program`. All guests with the same packages share it."""
        built = image.build(self._all, self._cache, progress)
        image.check_imports(built, self._wanted)
        return built

    def standalone(self, progress: Progress, http: bool = False) -> bytes:
        """One component with the guest's own WIT. Without `http`, any host can run it."""
        whole = image.Standalone(world.with_http(self._wit) if http else self._wit, self.program)
        built = image.build(self._all, self._cache, progress, whole)
        image.check_imports(built, self._wanted)
        return built + world.docs_section(self._exports)


def capture(exports: list[Export]) -> Capture:
    """The steps that make these exports, and the modules that they need."""
    first = exports[0].definition
    scripts = {"__main__"}
    made = Capture(scripts.__contains__)
    home = getattr(first, "__module__", None) or "__main__"
    if is_marked_at_home(first) or is_users(home, made.modules.locator):
        scripts.add(home)
    for export in exports:
        add_packages(made, export)
    made.add(EXPORTS, exports, getattr(first, "__name__", exports[0].wit_name))
    return made


def is_marked_at_home(definition: Any) -> bool:
    """Whether its own module says that it is a guest, as no library's does by chance."""
    return is_colocated(definition) and (
        surroundings(definition)[1].get("__name__") == definition.__module__
    )


def is_users(module: str, locator: Locator) -> bool:
    """Whether a module is neither of the standard library nor of a package that was installed."""
    location = locator.find(module.partition(".")[0])
    return location is None or (isinstance(location, Location) and location.kind == "own")


def add_packages(made: Capture, export: Export) -> None:
    """Adds the packages that the guest needs although its code may not name them."""
    user, modules = getattr(export.definition, "__name__", export.wit_name), made.modules
    is_named = any(ty.holds("ndarray") for function in export.functions for ty in function.types)
    is_at_hand = "numpy" in sys.modules and "numpy" in modules.locator.added
    if is_named or (is_at_hand and _may_take_arrays(export)):
        modules.require("numpy", user)
    for package in named_packages(export.definition):
        for module in selection.modules_of(package, modules.locator):
            # A distribution's private modules, as PyYAML's `_yaml`, may need its native part.
            modules.add(module, f"`{user}`", needed=module == package or module[0] != "_")


def _may_take_arrays(export: Export) -> bool:
    """Whether it has a parameter whose annotation, if there is one, does not rule them out."""
    is_marked = is_colocated(export.definition)
    return any(
        function.parameters == PACKED and not (is_marked and _is_special(function.name))
        for function in export.functions
        if function.name != ATTRIBUTE
    )


def _is_special(name: str) -> bool:
    return name.startswith("__") and name != "__init__"
