"""examples/episode, as its README runs it and against cells that go wrong."""

import contextlib
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

JOB = Path(__file__).resolve().parents[2] / "examples" / "episode"


def test_the_readmes_command_prints_what_it_shows():
    typed, shown = re.search(r"^\$ (.*)\n([^`]*)", (JOB / "README.md").read_text(), re.M).groups()
    assert typed == "python examples/episode/episode.py"
    assert subprocess.check_output([sys.executable, JOB / "episode.py"], text=True) == shown


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("exit()", "SystemExit"),
        ("os._exit(0)", "ended the interpreter"),
        ("bytearray(1 << 30)", "MemoryError"),
        ("left_open = open('/tmp/notes')", "open file"),
    ],
)
def test_a_cell_that_goes_wrong_leaves_nothing_behind(cluster, monkeypatch, ending, text):
    monkeypatch.syspath_prepend(JOB)
    with contextlib.closing(importlib.import_module("session").Session(cluster, 60)) as session:
        start = "import os, pathlib\nnotes = pathlib.Path('/tmp/notes')\nnotes.write_text('kept')"
        session.try_each([start + "\nnumbers = iter(range(9))"])
        (outcome,) = session.try_each([f"next(numbers), notes.write_text('lost')\n{ending}"])
        assert not outcome.is_ok
        assert text in outcome.text
        assert session.try_each(["next(numbers), notes.read_text()"]) == [(True, "(0, 'kept')\n")]
        assert len(cluster.instances()) == 1
