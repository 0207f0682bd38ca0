"""Mends standard modules as they are first imported, so that an image holds only those it uses."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Finder:
    def __init__(self, patches: dict[str, str], substitutes: dict[str, str]) -> None:
        """`patches` gives a module's `module:function`, which is called with it once it has run.
        `substitutes` gives the module whose code stands in for a missing one."""
        self._patches, self._substitutes = patches, substitutes

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for name in [name for name in self._patches if name in sys.modules]:
            _apply(self._patches[name], sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._substitutes:
            loader: Any = _Substitute(self._substitutes[name])
            return ModuleSpec(name, loader, origin="built-in")
        if name in self._patches:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = _Patching(spec.loader, self._patches[name])  # type: ignore[assignment]
                    return spec
        return None


class _Patching:
    def __init__(self, loader: Any, patch: str) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _apply(self._patch, module)


class _Substitute:
    """Runs our code under the standard name, which its classes and their pickles then have."""

    def __init__(self, source: str) -> None:
        self._source = f"{__package__}.{source}"

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from importlib.util import find_spec

        spec: Any = find_spec(self._source)
        exec(spec.loader.get_code(self._source), vars(module))


def _apply(patch: str, module: ModuleType) -> None:
    owner, _, function = patch.partition(":")
    getattr(importlib.import_module(f"{__package__}.{owner}"), function)(module)
