"""Unpacks a wheel as `site-packages` would hold it, if it is a wheel for a guest."""

from __future__ import annotations

import email
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from alongside._packages.errors import RefusedError
from alongside._packages.store import normalize

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
VERSION = r"[0-9][A-Za-z0-9.!+_]*"

_FILE_NAME = re.compile(r"([^-]+)-[^-]+(?:-[^-]+)?-([^-]+)-([^-]+)-([^-]+)\.whl")
_IN_DATA = re.compile(r"[^/]+\.data/(?:(?:purelib|platlib)/(.*)|.*)")
_FROM_SOURCE = "run `alongside packages add {}`, which builds it from its sdist"


def check_tags(wheel: Path) -> None:
    """Refuses a wheel whose name says that it is for another platform or Python."""
    if not wheel.is_file():
        raise RefusedError(f"there is no file {wheel}", "give a wheel's path or a package's name")
    if not (parts := _FILE_NAME.fullmatch(wheel.name)):
        raise RefusedError(
            f"{wheel.name} is not a wheel's name",
            "keep the name that it was built with, NAME-VERSION-PYTHON-ABI-PLATFORM.whl",
        )
    name, _python, abis, platforms = parts.groups()
    if not any(
        re.fullmatch(r"any|wasi\w*_wasm32|wasm32_wasi\w*", tag) for tag in platforms.split(".")
    ):
        problem = f"{wheel.name} is for {platforms}, and a guest is wasi_wasm32"
    elif not {"cp314", "abi3", "none"} & set(abis.split(".")):
        problem = f"{wheel.name} is for {abis}, and a guest is cp314"
    else:
        return
    raise RefusedError(problem, _FROM_SOURCE.format(normalize(name)))


def unpack(wheel: Path, folder: Path) -> tuple[str, str]:
    """Gives the package's normalized name and its version."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            for entry in archive.infolist():
                path = _installed_path(entry)
                if path is not None:
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(archive.read(entry))
        return _identity(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise RefusedError(
            f"{wheel.name} is not a valid wheel: {error}", "download or build it again"
        ) from None


def _installed_path(entry: zipfile.ZipInfo) -> PurePosixPath | None:
    """None for a folder, and for scripts and the like, of which a guest has no use."""
    in_data = _IN_DATA.fullmatch(entry.filename)
    name = in_data[1] if in_data else entry.filename
    if not name or entry.is_dir():
        return None
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"its file {entry.filename!r} is outside it")
    return path


def _identity(folder: Path) -> tuple[str, str]:
    found = list(folder.glob("*.dist-info/METADATA"))
    if len(found) != 1:
        raise ValueError(f"it has {len(found)} files .dist-info/METADATA, and needs one")
    metadata = email.message_from_bytes(found[0].read_bytes())
    name, version = str(metadata["Name"] or ""), str(metadata["Version"] or "")
    if not re.fullmatch(NAME, name) or not re.fullmatch(VERSION, version):
        raise ValueError(f"its metadata has the name {name!r} and the version {version!r}")
    return normalize(name), version
