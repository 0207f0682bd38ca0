"""Runs a request in a new sandbox, which has the packages that the solution names."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable
from typing import Any

from alongside._builder import selection
from alongside._builder.locations import Location, Locator
from alongside._cluster.cluster import Cluster
from alongside._cluster.device import Device
from alongside._errors import (
    Error,
    GuestError,
    GuestTimeoutError,
    LimitError,
    OutOfMemoryError,
    TrapError,
)
from alongside.grading import _guest, _replies
from alongside.grading._replies import Reply
from alongside.grading._solutions import InputError, Solution

_EMPTY = _replies.pack(([], "check", "", ""))


class Sandboxes:
    def __init__(
        self, cluster: Cluster, timeout: float, memory_limit: int, scratch: int, more: Iterable[str]
    ) -> None:
        self._cluster = cluster
        self._options: dict[str, Any] = {
            "fresh": True,
            "timeout": timeout,
            "memory_limit": memory_limit,
            "scratch": scratch or None,
        }
        self._too_slow = f"ran past the timeout of {timeout:g} s"
        self._too_large = f"needed more than {memory_limit / (1 << 20):g} MiB"
        self._packages = _packages(more)
        self._loaded: dict[int, dict[Device, Any] | str] = {}
        self._loading = threading.Lock()
        if isinstance(problem := self._load(0), str):
            raise InputError(problem)

    def run(
        self, solution: Solution, request: tuple[Any, ...], device: Device, workarounds: list[str]
    ) -> Reply:
        """Raises `Error` only for what is no solution's doing."""
        loaded = self._load(self._packages_for(solution))
        if isinstance(loaded, str):
            return Reply(("unsupported", loaded))
        function = loaded[device]
        try:
            reply = _replies.read(solution, *function(_replies.pack((workarounds, *request))))
        except Error as error:
            return Reply(self._blame(error))
        is_too_long = any(note.kind == "memory" for note in reply.notes)
        if is_too_long or (reply.failure and reply.failure[0] == "memory"):
            return Reply(("memory", self._too_large), printed=reply.printed)
        return reply

    def _packages_for(self, solution: Solution) -> int:
        """How many it needs. Each comes with all before it, so that there are few interpreters."""
        text = solution.code + "\n" + solution.check
        named = (nth for nth, words in enumerate(self._packages.values(), 1) if words.search(text))
        return max(named, default=0)

    def _load(self, count: int) -> dict[Device, Any] | str:
        """Each device's function, or why the limits leave no room for these packages."""
        if count in self._loaded:
            return self._loaded[count]
        with self._loading:
            if count not in self._loaded:
                packages = list(self._packages)[:count]
                loaded: Any = self._cluster.load(_guest.with_packages(packages))
                function = loaded.options(**self._options)
                placed = {device: function.on(device) for device in self._cluster.devices}
                self._loaded[count] = self._check_limits(function, packages) or placed
        return self._loaded[count]

    def _check_limits(self, function: Any, packages: list[str]) -> str | None:
        """Limits in which no code can run are the user's mistake, and must not become zeros."""
        try:
            function.on(self._cluster.devices)(_EMPTY)
        except (GuestTimeoutError, OutOfMemoryError, TrapError) as error:
            verdict, reason = self._blame(error)
            if verdict not in ("timeout", "memory"):
                raise
            beside = f" with {', '.join(packages)}" * bool(packages)
            return f"even an empty solution{beside} {reason}; raise that limit"
        return None

    def _blame(self, error: Error) -> tuple[str, str]:
        """The verdict and the reason, if the error is the solution's doing."""
        message = str(error).partition("\n")[0]
        started = "failed" in error.progress.values()
        match error:
            case GuestTimeoutError():
                return "timeout", self._too_slow
            case OutOfMemoryError() if "all guests" not in message:
                return "memory", self._too_large
            case LimitError() if started and "bulk data" in message:
                return "output", "returned more than a message can hold"
            case GuestError():
                return "error", str(error.value).rpartition("\n")[2]
            case TrapError() if message.endswith("stderr was: out of memory"):
                return "memory", self._too_large
            case TrapError() if "the guest exited" in message:
                return "exit", "ended the interpreter"
            case TrapError():
                return "unsupported", f"the interpreter failed: {message.partition(': ')[2]}"
        raise error


def _packages(more: Iterable[str]) -> dict[str, re.Pattern[str]]:
    """The packages that solutions may use, and how to tell that one does."""
    locator = Locator()
    modules = {"numpy": ["numpy"]} if "numpy" in locator.added else {}
    if isinstance(locator.find("sympy"), Location):
        modules["sympy"] = ["sympy", "mpmath"]
    for package in more:
        names = selection.modules_of(package, locator)
        if not any(isinstance(locator.find(name), Location) for name in names):
            raise InputError(f"the package `{package}` is not installed; install it with pip")
        modules.setdefault(package, names)
    return {
        package: re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")
        for package, names in modules.items()
    }
