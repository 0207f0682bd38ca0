"""`termios`, which fails as it does on Linux for a file that is not a terminal."""

from __future__ import annotations

import errno as _errno
import typing as _typing

TCSANOW, TCSADRAIN, TCSAFLUSH = range(3)
TCIFLUSH, TCOFLUSH, TCIOFLUSH = range(3)
ISIG, ICANON, ECHO, VTIME, VMIN = 1, 2, 8, 5, 6
TIOCGWINSZ, TIOCSWINSZ, FIONREAD = 0x5413, 0x5414, 0x541B


class error(Exception):
    pass


def _fail(*arguments: object) -> _typing.NoReturn:
    raise error(_errno.ENOTTY, "a sandbox has no terminal")


tcdrain = tcflow = tcflush = tcgetattr = tcgetwinsize = _fail
tcsendbreak = tcsetattr = tcsetwinsize = _fail
