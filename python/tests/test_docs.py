import doctest
import importlib
import re
from pathlib import Path

import pytest

import alongside

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    it
    for it in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(it.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Padded, so that a failure names the page's own line.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, str(page), "exec"), namespace)
    assert "alongside" in namespace


def test_the_packages_own_example_runs():
    assert doctest.testmod(alongside) == (0, 2)


@pytest.mark.parametrize(
    "name", ["alongside", "alongside.grading", "alongside.gym", "alongside.ray"]
)
def test_a_module_shows_no_name_but_those_that_it_exports(name):
    module = importlib.import_module(name)
    shown = {it for it in dir(module) if not it.startswith("_")}
    assert shown - {"colocated_python", "grading", "gym", "ray"} == set(module.__all__)
