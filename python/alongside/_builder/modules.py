"""The modules that a guest imports: the user's own, which are followed, and the names of others."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from pathlib import Path

from alongside._builder import imports
from alongside._builder.errors import BuildError
from alongside._builder.locations import Location, Locator, is_native

INSTEAD_OF_JAX = """\
in a sandbox, each array is one device's shard, as a NumPy array, so write the code for that shard:
    jnp.sin(x)                                     ->  np.sin(x)
    jax.tree.map(f, tree)                          ->  {key: f(leaf) for key, leaf in tree.items()}
    [f(s.data) for s in x.addressable_shards]      ->  f(x)
    jax.device_put(y, x.sharding), jax.make_array_from_single_device_arrays(...)  ->  y"""

_CONTROLLERS_OWN = {
    **dict.fromkeys(["jax", "jaxlib"], INSTEAD_OF_JAX),
    "ray": "call other objects from the controller, and pass their results as arguments",
}

_HTTP_CLIENTS = {"http.client", "requests", "urllib.request", "urllib3"}


class Modules:
    def __init__(self) -> None:
        self.locator = Locator()
        self.own: dict[str, Location] = {}
        """The user's top-level modules, which travel whole, so that dynamic imports work."""
        self.third_party: dict[str, str | None] = {}
        """Modules of packages. One that the guest cannot do without has who needs it."""
        self.required: list[str] = []
        """What the guest's own code imports, which is loaded first, outside any timeout."""
        self.followed: dict[str, None] = {}
        """The user's modules that the guest may import."""
        self.uses_http = False
        self._read: set[tuple[Path, bool]] = set()

    def require(self, name: str, user: str) -> None:
        self.add(name, f"`{user}`", needed=True)
        self.required.append(name)

    def offer(self, names: Iterable[str], user: str) -> None:
        """Has each loaded first too, if a sandbox can load it."""
        for name in names:
            if not name.startswith("alongside."):  # A sandbox has an `alongside` of its own.
                self.add(name, f"`{user}`", needed=False)
                self.required.append(name)

    def add_imports_of(self, source: str, user: str) -> None:
        """Adds what the `import` statements in one of the guest's definitions name."""
        for name, needed, _ in imports.read(ast.parse(source), package=None):
            if name.startswith("."):
                raise BuildError(f"`{user}` has a relative import", "use the module's full name")
            self.add(name, f"`{user}`", needed)
            if needed:
                self.required.append(name)

    def add(self, name: str, chain: str, needed: bool) -> None:
        top = name.partition(".")[0]
        self.uses_http |= not _HTTP_CLIENTS.isdisjoint([top, name])
        if top in _CONTROLLERS_OWN:
            if needed:
                problem = f"{chain} uses `{top}`, which cannot run in a sandbox"
                raise BuildError(problem, _CONTROLLERS_OWN[top])
            return
        location = self.locator.find(top)
        if location is None and needed:
            raise BuildError(f"{chain} uses `{top}`, which is not installed", "install it with pip")
        if not isinstance(location, Location):
            return
        if location.kind != "own":
            known = [each for each in imports.prefixes(name) if location.module(each)] or [top]
            self.third_party[known[-1]] = (
                self.third_party.get(known[-1]) or (needed and chain) or None
            )
            return
        self.own[top] = location
        for module in imports.prefixes(name):
            path = location.module(module)
            if path and (path, needed) not in self._read:
                self._read.add((path, needed))
                self.followed[module] = None
                self._follow(module, path, chain, needed)

    def _follow(self, module: str, path: Path, chain: str, needed: bool) -> None:
        if is_native(path):
            if needed:
                raise BuildError(
                    f"{chain} uses `{module}`, which is native code ({path.name})",
                    "make an sdist of its project, and run `alongside packages add` on that",
                )
            return
        try:
            tree = ast.parse(path.read_bytes(), path)
        except SyntaxError as error:
            if needed:
                raise BuildError(f"{path} is not valid Python: {error}", "mend it") from None
            return
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        for name, certain, deferred in imports.read(tree, package):
            through = f"{chain.rstrip(',')}, through `{module}`,"
            self.add(name, through, needed and certain and not deferred)
