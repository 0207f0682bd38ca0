"""The benchmark's statistics, verdicts and report. Nothing here depends on a time."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benches"))

from peers import chart, report, wording
from peers.contest import WHOLE, take_turns
from peers.figures import Figure, lines_of
from peers.rows import AtLeast, AtMost, Faster, Peer, Row, Unit
from peers.timing import Timed, WrongResultError


def steady(value):
    return Figure(value, value, value)


def line(ours, theirs, target, unit=Unit.SECONDS):
    row = Row("call", "a call", "One call.", None, (Peer("a peer", target, {}),), unit)
    (only,) = lines_of(row, steady(ours), [{"": steady(theirs)}])
    return only


def test_a_figure_is_the_quartiles_of_its_rounds_and_ignores_an_outlier():
    assert Figure.of([3, 1, 500, 2, 4]) == (2, 3, 4)


def test_contenders_take_turns_in_an_order_that_reverses_each_round():
    turns = []

    def measure(name):
        return lambda seconds: turns.append(name) or len(turns)

    a, _, c = take_turns([measure(name) for name in "abc"], rounds=4, seconds=0)
    assert "".join(turns) == "abccbaabccba"
    assert a.median == c.median == 6.5


def test_a_peer_counts_at_its_best_setting():
    row = Row("call", "a call", "", None, (Peer("a peer", Faster(3), {}),))
    (only,) = lines_of(row, steady(1), [{"slow": steady(9), "fast": steady(2), "fair": steady(4)}])
    assert (only.against.setting, only.holds) == ("fast", False)


@pytest.mark.parametrize(
    ("ours", "theirs", "target", "words", "holds"),
    [
        (1, 10, Faster(10), ("10.0 times faster", "10 times faster"), True),
        (1, 9.9, Faster(10), ("9.90 times faster", "10 times faster"), False),
        (3, 2, Faster(1), ("1.50 times its time", "no slower"), False),
        (5, 1, AtMost(5), ("5.00 times its time", "at most 5 times"), True),
        (5.1, 1, AtMost(5), ("5.10 times its time", "at most 5 times"), False),
        (1.9, 2, AtLeast(0.9), ("95.0% of it", "90% of it"), True),
        (1.7, 2, AtLeast(0.9), ("85.0% of it", "90% of it"), False),
        (1, 2, None, ("2.00 times faster", "none"), None),
    ],
)
def test_each_kind_of_target_is_judged_and_worded(ours, theirs, target, words, holds):
    judged = line(ours, theirs, target)
    assert (wording.ratio(judged), wording.target(judged)) == words
    assert judged.holds is holds


@pytest.mark.parametrize(("cores", "holds"), [(0, True), (0.009, True), (0.01, False)])
def test_a_row_without_peers_is_held_to_its_own_bound(cores, holds):
    row = Row("idle", "an idle host", "", None, unit=Unit.CORES, under=0.01)
    (only,) = lines_of(row, steady(cores), [])
    assert (wording.target(only), only.holds) == ("under 1% of a core", holds)


def test_a_time_and_its_spread_share_a_unit_and_have_three_digits():
    figure = Figure(0.9e-6, 1.234e-6, 1234e-6)
    assert wording.with_spread(figure, Unit.SECONDS) == "1.23 µs (0.900 to 1,230)"


def test_a_wrong_result_gives_no_figure():
    with pytest.raises(WrongResultError, match="the result was 0"):
        Timed(lambda: 0, lambda total, calls: total == calls)(0)


def test_a_check_is_told_of_every_operation_so_far():
    made, told = [], []
    measure = Timed(lambda: made.append(1), lambda _, done: told.append(done) or True, 10)
    measure(0)
    measure(0)
    assert told[-1] == 10 * len(made)


def test_the_page_has_a_rows_figures_and_the_terminal_its_target():
    short = line(2e-6, 1e-5, Faster(10))
    section = report.section([short], WHOLE, "On a machine.")
    row = "| `call`: a call | 2.00 µs | a peer | 10.0 µs | 5.00 times faster |"
    assert row in section.splitlines()
    assert all(it in report.brief(short) for it in ["SHORT", "target: 10 times faster"])
    assert "On a machine." in section
    assert "- `call`: One call." in section


def test_only_the_marked_part_of_the_page_is_rewritten(root):
    page = (root / "docs" / "performance.md").read_text("utf-8")
    once = report.rewritten(page, "new figures")
    assert report.rewritten(report.rewritten(page, "old figures"), "new figures") == once
    assert once.split(report.BEGIN)[0] == page.split(report.BEGIN)[0]
    assert once.split(report.END)[1] == page.split(report.END)[1]
    assert f"{report.BEGIN}\n\nnew figures\n\n{report.END}" in once


@pytest.mark.parametrize("page", ["", report.BEGIN, report.END + report.BEGIN])
def test_a_page_without_its_markers_is_refused(page):
    with pytest.raises(ValueError, match="needs the line"):
        report.rewritten(page, "figures")


def test_the_chart_shows_each_comparison_of_times_and_is_the_same_each_time(tmp_path):
    lines = [line(1, 20, Faster(10)), line(6, 1, AtMost(5)), line(2, 2, AtLeast(1), Unit.SPEED_UP)]
    for name in ("a.svg", "b.svg"):
        chart.draw(lines, tmp_path / name)
    drawn = (tmp_path / "a.svg").read_text("utf-8")
    assert ElementTree.fromstring(drawn).tag.endswith("svg")
    assert all(it in drawn for it in ["20.0 times faster", "6.00 times its time"])
    assert "of it" not in drawn
    assert drawn == (tmp_path / "b.svg").read_text("utf-8")
