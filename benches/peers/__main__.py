"""The command line, behind `scripts/bench`."""

import argparse
import dataclasses
import fnmatch
import signal
import sys

from peers import ROOT, machine, report
from peers.contest import QUICK, WHOLE, contest
from peers.figures import Line
from peers.process import ContenderError
from peers.work import ROWS

PAGE = ROOT / "docs" / "performance.md"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Times Alongside and its peers. A whole run rewrites docs/performance.md.",
        epilog="rows:\n" + "\n".join(f"  {row.name:<21}{row.work}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a name, or a pattern: 'host-*'")
    parser.add_argument("--quick", action="store_true", help="take a few short rounds")
    parser.add_argument("--alone", action="store_true", help="leave out the peers, as to profile")
    parser.add_argument("--module", metavar="FILE", help="use this release build of the module")
    arguments = parser.parse_intermixed_args()

    rows, names = ROWS, [row.name for row in ROWS]
    for pattern in arguments.rows:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no row is named {pattern!r}; the rows are {', '.join(names)}")
    if arguments.rows:
        rows = [it for it in rows if any(fnmatch.fnmatch(it.name, p) for p in arguments.rows)]
    if arguments.alone:
        rows = [dataclasses.replace(row, peers=()) for row in rows]
    effort = QUICK if arguments.quick else WHOLE

    # Contenders are stopped, and would stay so for good unless this process unwinds.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    lines: list[Line] = []
    failed = False
    for row in rows:
        try:
            taken = contest(row, effort)
        except ContenderError as error:
            print(f"error: {row.name}: {error}", file=sys.stderr)
            failed = True
            continue
        print(*map(report.brief, taken), sep="\n", flush=True)
        lines += taken

    if not (failed or arguments.rows or arguments.quick or arguments.alone):
        publish(lines)
    return int(failed)


def publish(lines: list[Line]) -> None:
    from peers import chart

    section = report.section(lines, WHOLE, machine.describe())
    PAGE.write_text(report.rewritten(PAGE.read_text("utf-8"), section), "utf-8")
    chart.draw(lines, PAGE.with_name(report.CHART))
    print(f"wrote docs/{PAGE.name} and docs/{report.CHART}")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
