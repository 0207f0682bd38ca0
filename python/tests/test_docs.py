"""The manual's code, run as a reader runs it.

A page's `python` blocks run from top to bottom, in one namespace and an empty folder. A `text`
block right after one is what it must print. A host that a `console` block starts with `&` is
started too. Code that cannot run here is fenced as `py`.
"""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

import alongside

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
HOST = re.compile(r"^\$ alongside host (.*) &\nlistening on (.*)$", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text())
]
MODULES = ["colocated_python", "grading", "gym", "ray"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path, monkeypatch, capsys, start_host):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for flags, address in HOST.findall(text):
        assert start_host(*shlex.split(flags)).address == address
    for block in BLOCK.finditer(text):
        # Padded, so that a failure names the page's own line.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        assert block[2] is None or printed == block[2]
    assert "alongside" in namespace


def test_the_packages_own_example_runs():
    assert doctest.testmod(alongside) == (0, 2)


def test_the_reference_shows_every_public_name():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference/api/*.md"))
    shown = re.findall(r"^::: alongside\.(\w+)$", pages, re.MULTILINE)
    assert sorted(shown) == sorted([*alongside.__all__, *MODULES])


@pytest.mark.parametrize(
    "name", ["alongside", "alongside.grading", "alongside.gym", "alongside.ray"]
)
def test_a_module_shows_no_name_but_those_that_it_exports(name):
    module = importlib.import_module(name)
    shown = {it for it in dir(module) if not it.startswith("_")}
    assert shown - {*MODULES} == set(module.__all__)
