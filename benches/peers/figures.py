"""The statistics of a row's rounds, and the verdict on them."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from peers.rows import AtMost, Faster, Peer, Row


class Figure(NamedTuple):
    """The quartiles of a contender's rounds."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, rounds: Sequence[float]) -> "Figure":
        return cls(*statistics.quantiles(rounds, n=4, method="inclusive"))


class Comparison(NamedTuple):
    """A peer at its best setting."""

    peer: Peer
    setting: str
    figure: Figure


class Line(NamedTuple):
    """Alongside's figure for a row, against one of the row's peers if it has any."""

    row: Row
    ours: Figure
    against: Comparison | None

    @property
    def holds(self) -> bool | None:
        """Whether the medians meet the target, if there is one."""
        ours = self.ours.median
        if self.against is None:
            return None if self.row.under is None else ours < self.row.under
        target, theirs = self.against.peer.target, self.against.figure.median
        if target is None:
            return None
        if isinstance(target, Faster):
            return theirs >= ours * target.times
        if isinstance(target, AtMost):
            return ours <= theirs * target.times
        return ours >= theirs * target.times


def lines_of(row: Row, ours: Figure, peers: Sequence[Mapping[str, Figure]]) -> list[Line]:
    """A line for each of the row's peers, given the figure of each of its settings."""
    best = max if row.unit.more_is_better else min
    lines = []
    for peer, settings in zip(row.peers, peers, strict=True):
        setting, figure = best(settings.items(), key=lambda it: it[1].median)
        lines.append(Line(row, ours, Comparison(peer, setting, figure)))
    return lines or [Line(row, ours, None)]
