"""scripts/check-layers.py, on a crate with the layers `top` and `bottom`."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check-layers.py"


def check(folder, file, source):
    (folder / "lib.rs").write_text("mod bottom;\nmod top;\n\npub use top::{Other, Server};\n")
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(source)
    command = [sys.executable, SCRIPT, folder, "top", "bottom"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("bottom.rs", "use crate::top::Server;"),
        ("bottom.rs", "use crate::Server;"),
        ("bottom.rs", "use crate::{bottom::{a, b}, top::Server,};"),
        ("bottom.rs", "fn f() { let _ = '\"'; crate::top::start(); }"),
        ("bottom/mod.rs", "use super::top;"),
        ("bottom/part.rs", "use super::super::Server;"),
        ("bottom.rs", "mod tests { use super::super::top; }"),
    ],
)
def test_a_use_of_a_higher_layer_is_reported_however_it_is_written(tmp_path, file, source):
    result = check(tmp_path, file, f"\n{source}\n")
    assert result.returncode == 1
    assert result.stderr == f"{tmp_path / file}:2: `bottom` uses `top`, which is above it\n"


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("top.rs", "use crate::bottom::Budget;"),
        ("bottom.rs", '/// See [`crate::Server`].\nconst TEXT: &str = "crate::top";'),
        ("bottom.rs", "use crate::{bottom::{top, Server}};"),
        ("bottom/part.rs", "use super::top;"),
        ("bottom.rs", "pub(crate) mod tests { use super::*; }"),
    ],
)
def test_what_stays_at_or_below_its_layer_passes(tmp_path, file, source):
    result = check(tmp_path, file, source)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_module_cannot_escape_by_a_glob_or_by_being_left_out(tmp_path):
    assert "imports all of the crate" in check(tmp_path, "bottom.rs", "use crate::*;").stderr
    assert "`new` has no place among the layers" in check(tmp_path, "new.rs", "").stderr
