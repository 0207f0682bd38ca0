"""The part of docs/performance.md that a whole run writes."""

import textwrap
from collections.abc import Sequence

from peers import wording
from peers.contest import Effort
from peers.figures import Line

BEGIN = "<!-- scripts/bench writes from here -->"
END = "<!-- to here -->"
CHART = "performance.svg"

_HEADINGS = ["Work", "Alongside", "Against", "Its figure", "Ratio"]
_WIDTH = 105


def section(lines: Sequence[Line], effort: Effort, machine: str) -> str:
    method = (
        f"Each figure is the median of {effort.rounds} rounds. "
        "Every contender is called from Python, in a process of its own. In a round they take "
        f"turns of {effort.turn_seconds:g} s after a warm-up, and all processes of the others are "
        "stopped meanwhile. A turn's time is the median over its batches of calls, and its last "
        "result is checked. Alongside has its default settings. Where a peer has several, all are "
        "timed, and the table names the best."
    )
    rows = {line.row.name: line.row for line in lines}.values()
    methods = [_wrap(f"- `{row.name}`: {row.method}", indent="  ") for row in rows]
    chart = f"![How many times faster Alongside is than each peer, as in the table]({CHART})"
    parts = [chart, table(lines), _wrap(machine), _wrap(method), "\n".join(methods)]
    return "\n\n".join(parts)


def table(lines: Sequence[Line]) -> str:
    rows = [f"| {' | '.join(cells)} |" for cells in [_HEADINGS, *map(_cells, lines)]]
    return "\n".join([rows[0], "|---" * len(_HEADINGS) + "|", *rows[1:]])


def brief(line: Line) -> str:
    """A line for the terminal. Only this has the target, and whether it holds."""
    (_, _, against, theirs, ratio), target = _cells(line), wording.target(line)
    ours = wording.with_spread(line.ours, line.row.unit)
    verdict = {True: "holds", False: "SHORT", None: ""}[line.holds]
    head = f"{line.row.name:<21}{verdict:<7}{ours:<29}{ratio:<22}target: {target:<19}"
    return f"{head}{against}: {theirs}" if against else head.rstrip()


def rewritten(page: str, content: str) -> str:
    """The page, with `content` in place of what stood between its markers."""
    before, _, rest = page.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"the page needs the line `{BEGIN}`, and below it `{END}`")
    return f"{before}{BEGIN}\n\n{content}\n\n{END}{after}"


def _cells(line: Line) -> list[str]:
    row, against, theirs = line.row, "", ""
    if line.against is not None:
        against = ", ".join(filter(None, [line.against.peer.name, line.against.setting]))
        theirs = wording.median(line.against.figure, row.unit)
    work, ours = f"`{row.name}`: {row.work}", wording.median(line.ours, row.unit)
    return [work, ours, against, theirs, wording.ratio(line)]


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
