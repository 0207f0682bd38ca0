"""`_curses`, which fails as it does on Linux without a terminal."""

from __future__ import annotations

import typing as _typing

COLOR_BLACK, COLOR_RED, COLOR_GREEN, COLOR_YELLOW = range(4)
COLOR_BLUE, COLOR_MAGENTA, COLOR_CYAN, COLOR_WHITE = range(4, 8)
ERR, OK = -1, 0


class error(Exception):
    pass


class window:
    pass


def _fail(*arguments: object, **keywords: object) -> _typing.NoReturn:
    raise error("a sandbox has no terminal")


has_key = initscr = setupterm = start_color = tigetflag = tigetnum = tigetstr = _fail
