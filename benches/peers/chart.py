"""The table as a picture: a bar for each comparison of times."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib import figure, ticker

from peers import wording
from peers.figures import Comparison, Line
from peers.rows import Unit

_FASTER, _SLOWER, _INK = "#2a6fb0", "#d9822b", "#1f2328"


def draw(table: Sequence[Line], path: Path) -> None:
    shown = [(it, it.against) for it in table if it.against and _is_a_race(it, it.against)]
    picture = figure.Figure(figsize=(10, 1.1 + 0.42 * len(shown)), layout="constrained")
    axes = picture.subplots()
    for place, (line, against) in enumerate(shown):
        speed = against.figure.median / line.ours.median
        axes.barh(place, speed - 1, left=1, height=0.55, color=_FASTER if speed > 1 else _SLOWER)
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

    # The same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "alongside"}):
        picture.savefig(path, metadata={"Date": None})


def _is_a_race(line: Line, against: Comparison) -> bool:
    return line.row.unit is Unit.SECONDS and against.peer.same_work
