"""The table as a picture: a bar for each comparison of times, and a mark at its target."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib import figure, lines, patches, ticker

from peers import wording
from peers.figures import Comparison, Line
from peers.rows import AtMost, Faster, Unit

_BARS = {
    True: ("#2a6fb0", "meets its target"),
    False: ("#d9822b", "falls short"),
    None: ("#a5adb5", "has no target"),
}
_INK = "#1f2328"


def draw(table: Sequence[Line], path: Path) -> None:
    shown = [(it, it.against) for it in table if it.against and _is_a_race(it, it.against)]
    picture = figure.Figure(figsize=(10, 1.1 + 0.42 * len(shown)), layout="constrained")
    axes = picture.subplots()
    for place, (line, against) in enumerate(shown):
        speed = against.figure.median / line.ours.median
        axes.barh(place, speed - 1, left=1, height=0.55, color=_BARS[line.holds][0])
        if (needed := _needed_speed(against)) is not None:
            axes.vlines(needed, place - 0.4, place + 0.4, color=_INK, linewidth=2)
        times = " against ".join(
            wording.median(it, Unit.SECONDS) for it in (line.ours, against.figure)
        )
        beside = axes.get_yaxis_transform()
        axes.text(1.02, place, f"{wording.ratio(line)}\n{times}", transform=beside, va="center")

    labels = [f"{line.row.work}\nagainst {it.peer.name}".replace("`", "") for line, it in shown]
    axes.set_yticks(range(len(shown)), labels)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Alongside's speed, as a multiple of the peer's")
    axes.axvline(1, color=_INK, linewidth=0.8)
    axes.grid(axis="x", color="#e4e7ea")
    axes.set_axisbelow(True)
    axes.tick_params(which="both", length=0)
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_frame_on(False)

    verdicts = {line.holds for line, _ in shown}
    keys = [patches.Patch(color=c, label=text) for it, (c, text) in _BARS.items() if it in verdicts]
    mark = lines.Line2D([], [], color=_INK, marker="|", ms=12, mew=2, ls="", label="the target")
    picture.legend(handles=[*keys, mark], loc="outside upper center", ncols=4, frameon=False)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "alongside"}):
        picture.savefig(path, metadata={"Date": None})


def _is_a_race(line: Line, against: Comparison) -> bool:
    return line.row.unit is Unit.SECONDS and against.peer.same_work


def _needed_speed(against: Comparison) -> float | None:
    match against.peer.target:
        case Faster(times):
            return times
        case AtMost(times):
            return 1 / times
    return None
