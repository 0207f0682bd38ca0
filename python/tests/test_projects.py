"""`new`, `build` and `run` in an empty folder, and the tutorials as a new user follows them."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def shell(tmp_path, tmp_path_factory, monkeypatch):
    """Runs a command line in an empty folder. `$ALONGSIDE_TEST_BINARY` replaces the wheel's."""
    binary = os.environ.get("ALONGSIDE_TEST_BINARY")
    command = shlex.join([binary] if binary else [sys.executable, "-m", "alongside"])
    launcher = tmp_path_factory.mktemp("bin") / "alongside"
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o755)
    folders = [launcher.parent, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    if "PYTHONPATH" in os.environ:
        paths = os.environ["PYTHONPATH"].split(os.pathsep)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, paths)))
    # The SDK's dependencies are then compiled once, and not in every run.
    monkeypatch.setenv("CARGO_TARGET_DIR", f"{os.environ['ALONGSIDE_CACHE_DIR']}-cargo")

    def run(line, status=0):
        done = subprocess.run(["sh", "-ec", line], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    return run


@pytest.mark.parametrize(
    ("flag", "test"), [("", "cargo test"), ("--python", "python -m pytest")], ids=["rust", "python"]
)
def test_a_new_guest_builds_runs_and_passes_its_test_wherever_it_is_moved(shell, flag, test):
    shell(f"alongside new my-tally {flag}; mv my-tally 'a b'")
    (component,) = shell("alongside build 'a b'").splitlines()
    calls = "--devices 2 --new 'counter(5)' --call 'add(1)' --json"
    assert json.loads(shell(f"alongside run {shlex.quote(component)} {calls}"))["result"] == [6, 6]
    assert shell("alongside build 'a b' --output out/t.wasm") == "out/t.wasm\n"
    assert "/// Adds `amount`" in shell("alongside inspect out/t.wasm")
    assert "1 passed" in shell(f"cd 'a b'; {test}")


def test_a_mistake_in_a_python_guest_is_bad_input(shell, tmp_path):
    (tmp_path / "g.py").write_text("import alongside\n@alongside.colocated\ndef f(x) -> int: ...\n")
    assert "`x` of `f` has no annotation" in shell("alongside build g.py", status=2)
    (tmp_path / "g.py").write_text("1 / 0\n")
    assert "ZeroDivisionError" in shell("alongside build g.py", status=2)


@pytest.mark.parametrize("guide", ["rust-guest", "standalone"])
def test_a_tutorial_prints_what_it_shows(shell, tmp_path, root, guide):
    page = (root / "docs" / "guides" / f"{guide}.md").read_text()
    blocks = re.findall(r"^```(rust|py|console)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert blocks
    for kind, text in blocks:
        if kind != "console":
            (tmp_path / text.split()[1]).write_text(text)  # Its first line names its file.
            continue
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            printed = shell(line)
            assert not shown or printed == shown
