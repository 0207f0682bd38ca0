"""`readline`. Nobody types in a sandbox, so its settings can change nothing."""

from __future__ import annotations

backend = "readline"


def _ignore(*settings: object) -> None:
    pass


parse_and_bind = read_init_file = set_auto_history = set_history_length = _ignore
get_completer = set_completer = set_completer_delims = set_startup_hook = _ignore


def get_completer_delims() -> str:
    return ""
