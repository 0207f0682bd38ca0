"""Figures, ratios and targets in words, for the table and the chart alike."""

import math

from peers.figures import Figure, Line
from peers.rows import AtLeast, AtMost, Faster, Unit

_TIMES = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    decimals = max(0, 2 - math.floor(math.log10(rounded))) if rounded > 0 else 0
    return f"{rounded:,.{decimals}f}"


def median(figure: Figure, unit: Unit) -> str:
    scale, suffix = _scale(figure.median, unit)
    return number(figure.median / scale) + suffix


def with_spread(figure: Figure, unit: Unit) -> str:
    scale, _ = _scale(figure.median, unit)
    return f"{median(figure, unit)} ({number(figure.low / scale)} to {number(figure.high / scale)})"


def ratio(line: Line) -> str:
    if line.against is None:
        return ""
    share = line.ours.median / line.against.figure.median
    if isinstance(line.against.peer.target, AtLeast):
        return f"{number(share * 100)}% of it"
    if isinstance(line.against.peer.target, AtMost) or share > 1:
        return f"{number(share)} times its time"
    return f"{number(1 / share)} times faster"


def target(line: Line) -> str:
    if line.against is None:
        if line.row.under is None:
            return "none"
        scale, suffix = _scale(line.row.under, line.row.unit)
        return f"under {line.row.under / scale:g}{suffix}"
    match line.against.peer.target:
        case Faster(1):
            return "no slower"
        case Faster(times):
            return f"{times:g} times faster"
        case AtMost(times):
            return f"at most {times:g} times"
        case AtLeast(times):
            return f"{times:.0%} of it"
    return "none"


def _scale(value: float, unit: Unit) -> tuple[float, str]:
    if unit is Unit.SPEED_UP:
        return 1, " times"
    if unit is Unit.CORES:
        return 0.01, "% of a core"
    scale, name = next((it for it in _TIMES if value >= it[0]), _TIMES[-1])
    return scale, f" {name}"
