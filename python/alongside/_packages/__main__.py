"""What `alongside packages` runs, once it has checked the form of its arguments."""

from __future__ import annotations

import importlib.metadata
import re
import signal
import sys
from pathlib import Path
from typing import NamedTuple

from alongside._packages import changes, numpy_port, sdists, store, symbols, toolchain, wheels
from alongside._packages.errors import PackageError, RefusedError
from alongside._packages.steps import say


class _Sdist(NamedTuple):
    name: str
    version: str | None


def _on_host(name: str) -> str | None:
    """The version that this Python has, without a local part such as `+cpu`."""
    try:
        return importlib.metadata.version(name).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return None


def _parse(argument: str) -> Path | _Sdist:
    if argument.endswith(".whl"):
        wheels.check_tags(Path(argument))
        return Path(argument)
    parts = re.fullmatch(f"({wheels.NAME})(?:==({wheels.VERSION}))?", argument)
    if not parts or argument.endswith((".tar.gz", ".zip")):
        raise RefusedError(
            f"{argument!r} is not a package", "give NAME, NAME==VERSION or the path of a .whl file"
        )
    name = store.normalize(parts[1])
    if name == "numpy":
        version = parts[2] or _nearest_numpy()
        numpy_port.check_version(version)
        return _Sdist(name, version)
    return _Sdist(name, parts[2] or _on_host(name))


def _nearest_numpy() -> str:
    """This Python's version, or else the latest that can be built."""
    version = _on_host("numpy") or numpy_port.LATEST
    if numpy_port.can_build(version):
        return version
    say(
        f"note: NumPy {version}, which this Python has, cannot be built for a guest, "
        f"so guests get {numpy_port.LATEST}"
    )
    return numpy_port.LATEST


def _add(arguments: list[str]) -> None:
    # A mistake in the last argument is reported before the first is built.
    wanted = [_parse(argument) for argument in arguments]
    home = changes.home()
    tools = toolchain.fetch(home)
    for source in wanted:
        wheel = source if isinstance(source, Path) else sdists.wheel_of(*source, tools, home)
        before = store.installed()
        package = changes.install(wheel, tools)
        done = "Already added" if before.get(package.name) == package else "Added"
        print(f"{done} {package.name} {package.version}", flush=True)
        if not symbols.native_modules(package.folder):
            say(f"note: this build of {package.name} is all Python, with no native module")
        if (version := _on_host(package.name)) not in (None, package.version):
            say(f"note: {sys.executable} has {package.name} {version}, whose answers may differ")


def _list() -> None:
    packages = store.installed()
    for package in packages.values():
        print(f"{package.name:{max(map(len, packages))}}  {package.version}")
        if why := numpy_port.why_outdated(package):
            say(f"note: {why}")
    if not packages:
        say("No packages have been added. Try `alongside packages add numpy`.")


def main(command: str, *arguments: str) -> int:
    # These would otherwise leave a compiler running.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if command == "add":
            _add(list(arguments))
        elif command == "remove":
            for package in changes.remove(list(arguments)):
                print(f"Removed {package.name} {package.version}")
        else:
            _list()
    except PackageError as error:
        say(f"error: {error}")
        return 2 if isinstance(error, RefusedError) else 1
    except OSError as error:
        say(f"error: {error}\n  help: the cache, which ALONGSIDE_CACHE_DIR sets, must be writable")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
