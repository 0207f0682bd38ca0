"""Takes a row's figures, in rounds in which its contenders take turns."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from peers.figures import Figure, Line, lines_of
from peers.process import apart
from peers.rows import Contender, Measure, Row


class Effort(NamedTuple):
    rounds: int
    turn_seconds: float


WHOLE = Effort(rounds=11, turn_seconds=0.1)
QUICK = Effort(rounds=3, turn_seconds=0.05)


def contest(row: Row, effort: Effort) -> list[Line]:
    contenders: list[tuple[str, Contender]] = [("Alongside", row.ours)]
    contenders += [(peer.name, it) for peer in row.peers for it in peer.settings.values()]
    rounds = min(effort.rounds, row.max_rounds or effort.rounds)
    with ExitStack() as stack:
        measures = []
        for name, contender in contenders:
            measures.append(stack.enter_context(apart(name, contender)))
            # This turn is a warm-up, and leaves the process stopped while the next one starts.
            measures[-1](effort.turn_seconds)
        figures = iter(take_turns(measures, rounds, effort.turn_seconds))
    ours = next(figures)
    return lines_of(row, ours, [{it: next(figures) for it in peer.settings} for peer in row.peers])


def take_turns(measures: Sequence[Measure], rounds: int, seconds: float) -> list[Figure]:
    """Each measure's figure. Every other round is reversed, so that drift favours none of them."""
    taken: list[list[float]] = [[] for _ in measures]
    order = list(zip(measures, taken, strict=True))
    for _ in range(rounds):
        for measure, samples in order:
            samples.append(measure(seconds))
        order.reverse()
    return [Figure.of(samples) for samples in taken]
