"""From classes and functions to what a host loads."""

from __future__ import annotations

from pathlib import Path

from alongside._builder import image, program, selection, world
from alongside._builder.cache import Cache
from alongside._builder.capture import Capture
from alongside._builder.progress import Progress
from alongside._inside.interface import Export


class Guest:
    """All that is decided before anything is built. Making one finds the user's mistakes."""

    def __init__(self, exports: list[Export], cache: Path | None) -> None:
        self._exports, self._cache = exports, Cache(cache)
        self._wit = world.wit(exports)
        capture = Capture(exports)
        self._wanted = capture.modules.third_party
        self.packages = selection.select(self._wanted, capture.modules.locator, self._cache)
        self._all = selection.with_time_zones(self.packages, capture.modules.locator)
        self.program = program.pack(capture)

    def image(self, progress: Progress) -> bytes:
        """The interpreter that runs `program`. All guests with the same packages share it."""
        built = image.build(self._all, self._cache, progress)
        image.check_imports(built, self._wanted)
        return built

    def standalone(self, progress: Progress) -> bytes:
        """One component with the guest's own WIT, which any host can run."""
        whole = image.Standalone(self._wit, self.program)
        built = image.build(self._all, self._cache, progress, whole)
        image.check_imports(built, self._wanted)
        return built + world.docs_section(self._exports)
