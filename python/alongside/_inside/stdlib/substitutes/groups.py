"""`grp`, with the one group of a sandbox."""

from __future__ import annotations

from collections import namedtuple

struct_group = namedtuple("struct_group", "gr_name gr_passwd gr_gid gr_mem")
_GUEST = struct_group("guest", "x", 0, [])


def getgrgid(id: int) -> struct_group:
    if id != _GUEST.gr_gid:
        raise KeyError(f"getgrgid(): gid not found: {id}")
    return _GUEST


def getgrnam(name: str) -> struct_group:
    if name != _GUEST.gr_name:
        raise KeyError(f"getgrnam(): name not found: {name!r}")
    return _GUEST


def getgrall() -> list[struct_group]:
    return [_GUEST]
