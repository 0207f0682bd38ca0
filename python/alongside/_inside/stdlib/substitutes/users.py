"""`pwd`, with the one user of a sandbox."""

from __future__ import annotations

from collections import namedtuple

struct_passwd = namedtuple(
    "struct_passwd", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell"
)
_GUEST = struct_passwd("guest", "x", 0, 0, "", "/home/guest", "")


def getpwuid(uid: int, /) -> struct_passwd:
    if uid != _GUEST.pw_uid:
        raise KeyError(f"getpwuid(): uid not found: {uid}")
    return _GUEST


def getpwnam(name: str, /) -> struct_passwd:
    if name != _GUEST.pw_name:
        raise KeyError(f"getpwnam(): name not found: {name!r}")
    return _GUEST


def getpwall() -> list[struct_passwd]:
    return [_GUEST]
