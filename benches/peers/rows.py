"""What a row of the table compares, and what it must reach."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto

Measure = Callable[[float], float]
"""Works for about this many seconds, checks the results, and gives one round's figure."""

Contender = Callable[[], AbstractContextManager[Measure]]
"""Sets one side of a row up. It is pickled, and runs in a process of its own."""


class Unit(Enum):
    SECONDS = auto()
    SPEED_UP = auto()
    CORES = auto()

    @property
    def more_is_better(self) -> bool:
        return self is Unit.SPEED_UP


@dataclass(frozen=True)
class Faster:
    """Alongside is at least this many times as fast."""

    times: float


@dataclass(frozen=True)
class AtMost:
    """Alongside's figure is at most this many times the other."""

    times: float


@dataclass(frozen=True)
class AtLeast:
    """Alongside's figure is at least this many times the other."""

    times: float


Target = Faster | AtMost | AtLeast


@dataclass(frozen=True)
class Peer:
    """What Alongside is held against. All of its settings are timed, and the best one counts."""

    name: str
    target: Target | None
    settings: Mapping[str, Contender]
    same_work: bool = True
    """Whether it is a rival, and not Alongside itself on less work."""


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    method: str
    ours: Contender
    peers: tuple[Peer, ...] = ()
    unit: Unit = Unit.SECONDS
    under: float | None = None
    """A bound on Alongside's own figure, for a row without peers."""
    max_rounds: int | None = None
    """For a row whose rounds are long."""
