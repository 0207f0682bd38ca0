"""A host's settings, as its command line takes them."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from alongside._cluster.cluster import HostSettings, device_count
from alongside._errors import InvalidArgumentError


class Launch(NamedTuple):
    """What all hosts are started with. It holds no secret."""

    port: int
    flags: list[str]
    environment: dict[str, str]

    @classmethod
    def of(cls, devices: object, port: object, settings: Mapping[str, Any]) -> Launch:
        flags = [f"--devices={'gpu' if devices == 'gpu' else device_count(devices)}"]
        environment = {}
        for name, value in settings.items():
            flag = f"--{name.replace('_', '-')}"
            if name not in HostSettings.__annotations__:
                raise InvalidArgumentError(f"a host has no setting `{name}`")
            if name == "cache_directory":
                environment["ALONGSIDE_CACHE_DIR"] = "" if value is None else _path(name, value)
            elif name in ("allow_read", "allow_write", "allow_http"):
                flags += [f"{flag}={path}" for path in _paths(name, value)]
            else:
                flags.append(f"{flag}={_number(name, value, below=1 << 64)}")
        return cls(_number("port", port, below=1 << 16), flags, environment)


def _paths(name: str, value: object) -> list[str]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        what = "origins" if name == "allow_http" else "paths"
        raise InvalidArgumentError(f"`{name}` cannot be {value!r}: it must be a list of {what}")
    return [_path(name, path) for path in value]


def _path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InvalidArgumentError(f"`{name}` cannot hold {value!r}: it must be a path")
    if isinstance(value, str) and (name == "allow_http" or re.match(r"[A-Za-z0-9]+://", value)):
        return value
    # As an object's directories are, since a node has a working directory of its own.
    return os.path.join(os.getcwd(), os.fsdecode(value))


def _number(name: str, value: Any, below: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < below:
        raise InvalidArgumentError(
            f"`{name}` cannot be {value!r}: it must be a whole number from 0 to {below - 1}"
        )
    return operator.index(value)
