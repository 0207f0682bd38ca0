"""What is decided about a Python guest before anything is compiled."""

import importlib.metadata
import io
import linecache
import sys
import sysconfig
import textwrap
import threading
import types

import pytest

import alongside
from alongside._builder import componentize, world
from alongside._builder.derive import derive
from alongside._builder.errors import BuildError
from alongside._builder.guest import Guest, capture
from alongside._builder.progress import progress
from alongside._packages import store

PRELUDE = "import enum, typing, alongside\nfrom dataclasses import dataclass\n"


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Runs a script, and gives what it calls `Guest` or `guest`."""
    monkeypatch.syspath_prepend(tmp_path)

    def run(source):
        path = tmp_path / f"script{len(list(tmp_path.iterdir()))}.py"
        path.write_text(PRELUDE + textwrap.dedent(source))
        module = types.ModuleType(path.stem)
        monkeypatch.setitem(sys.modules, path.stem, module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return vars(module).get("Guest") or module.guest

    return run


def function(signature, body="...", above=""):
    return f"{above}\n@alongside.colocated\ndef guest{signature}:\n    {body}\n"


@pytest.fixture(autouse=True)
def nothing_added(monkeypatch):
    """As on a machine where `alongside packages add` has never run."""
    monkeypatch.setattr(store, "installed", dict)


def packages(definition):
    return [package.location.name for package in Guest([derive(definition)], None).packages]


def steps(definition):
    return capture([derive(definition)]).steps


@pytest.mark.parametrize(
    ("annotation", "wit"),
    [
        ("bytes", "list<u8>"),
        ("'list[float]'", "list<f64>"),
        ("list['bool']", "list<bool>"),
        ("tuple[int, ...]", "list<s64>"),
        ("typing.Optional[str]", "option<string>"),
        ("typing.Annotated[int, 'metres']", "s64"),
        ("typing.Mapping[str, alongside.Tensor]", "list<tuple<string, tensor>>"),
        ("int = 3", "option<s64>"),
        ("'np.ndarray'", "tensor"),
        ("list[NDArray[np.float32]]", "list<tensor>"),
    ],
)
def test_an_annotation_becomes_its_wit(script, annotation, wit):
    above = "import numpy as np\nfrom numpy.typing import NDArray"
    guest = script(function(f"(x: {annotation}) -> None", above=above))
    assert f"%guest: func(%x: {wit}) -> result<_, string>;" in world.wit([derive(guest)])


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (function("(x) -> int"), "`x` of `guest` has no annotation"),
        (function("(x: int)"), "no annotation for its result"),
        (function("(*x: int) -> int"), "any number of arguments"),
        (function("(x: list) -> int"), "`list`, which cannot cross"),
        (function("(x: int | str) -> int"), r"`int \| str`, which cannot cross"),
        (function("(x: 'Absent') -> int"), "'Absent' is not defined"),
        (function("(x: int | None = 3) -> int"), "cannot have the default 3"),
        (function("(a_b: int, aB: int) -> int"), "`aB` clashes with `a_b`"),
        (function("(é: int) -> int"), "use ASCII"),
        (function("() -> 'N'", above="@dataclass\nclass N:\n  n: 'list[N]'"), "contains itself"),
        (function("() -> int", "np.ones(1)", "import numpy as np"), "`numpy`, which has native"),
        (function("() -> int", "import absent_module"), "`absent_module`, which is not installed"),
        (function("() -> int", "import numpy"), r"run `alongside packages add numpy==\d"),
        (function("() -> int", "import ml_dtypes"), "run `alongside packages add ml-dtypes=="),
        (function("() -> int", "import jax"), "`jax`, which cannot run in a sandbox"),
        (function("() -> int", "import scipy.linalg"), "`scipy`, which cannot run in a sandbox"),
        (function("() -> int", "next(G)", "G = (it for it in [1])"), "global `G`, which cannot"),
    ],
)
def test_a_mistake_in_a_standalone_component_is_explained_before_building(script, source, said):
    with pytest.raises(BuildError, match=f"(?s){said}.*help|help.*{said}"):
        Guest([derive(script(source))], None)


def test_loading_explains_a_mistake_too(cluster, script):
    with pytest.raises(alongside.InvalidComponentError, match="`absent_module`, which is not"):
        cluster.load(script(function("()", "import absent_module")))
    with pytest.raises(alongside.InvalidArgumentError, match="a class, a function, or"):
        cluster.load(3)


def test_an_impossible_import_is_traced_through_modules(script, tmp_path):
    (tmp_path / "heavy_helper.py").write_text("import numpy\n")
    with pytest.raises(BuildError, match="through `heavy_helper`, uses `numpy`"):
        packages(script(function("() -> None", "import heavy_helper")))


def test_an_import_with_a_fallback_may_be_impossible(script):
    body = "try: import numpy\n    except ImportError: pass"
    assert packages(script(function("() -> None", body))) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("import json, ssl, ctypes, multiprocessing", []),
        ("import yaml", ["yaml"]),
        ("import jinja2", ["jinja2", "markupsafe"]),
        ("from dateutil import tz", ["dateutil", "tzdata"]),
        ("if typing.TYPE_CHECKING: import yaml", []),
    ],
)
def test_an_image_holds_only_what_is_imported_and_what_that_needs(script, body, expected):
    assert packages(script(function("() -> None", body))) == expected


@pytest.mark.parametrize("name", ["yaml", "PyYAML"])
def test_a_package_can_be_named_as_import_or_pip_takes_it(script, name):
    source = f"@alongside.colocated(packages=[{name!r}])\ndef guest() -> None: ..."
    assert "yaml" in packages(script(source))


def test_a_named_package_that_is_not_installed_is_refused(script):
    with pytest.raises(BuildError, match="`absent_module`, which is not installed"):
        packages(
            script("@alongside.colocated(packages=['absent_module'])\ndef guest() -> None: ...")
        )


def test_only_what_the_guest_uses_is_taken_from_its_script(script):
    above = "import numpy\nUSED, UNUSED = 1, 2\ndef helper(): return USED\ndef driver(): ..."
    taken = [step[1] for step in steps(script(function("() -> int", "return helper()", above)))]
    assert {"guest", "helper", "USED"} <= set(taken)
    assert not {"numpy", "UNUSED", "driver"} & set(taken)


def test_a_class_in_a_function_takes_its_enclosed_variables_and_classes():
    limit = 3

    class Local(tuple):
        pass

    @alongside.colocated
    class Guest:
        def ask(self) -> int:
            return len(Local()) + limit

    assert {"Guest", "Local", "limit"} <= {step[1] for step in steps(Guest)}


def test_a_notebooks_guest_takes_the_latest_definitions_of_other_cells(monkeypatch):
    cells = [
        PRELUDE,
        "@dataclass\nclass Row:\n  old: int\n",
        "@dataclass\nclass Row:\n  new: int\n",
    ]
    cells.append(function("() -> Row", "return Row(1)"))
    namespace = {"__name__": "__main__", "_ih": cells}
    for nth, cell in enumerate(cells):
        name = f"<cell {nth}>"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), namespace)
    assert ("define", "Row", cells[2]) in steps(namespace["guest"])


def test_another_componentize_py_gives_the_command_that_installs_the_right_one(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "0.1.0")
    with pytest.raises(BuildError, match=r"-m pip install 'componentize-py==0\.25\.\*'"):
        componentize.version()


def test_a_python_that_pip_may_not_change_is_told_to_make_an_environment(monkeypatch, tmp_path):
    (tmp_path / "EXTERNALLY-MANAGED").touch()
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "")
    monkeypatch.setattr(sysconfig, "get_path", lambda _: tmp_path)
    monkeypatch.setattr(sys, "prefix", sys.base_prefix)
    with pytest.raises(BuildError, match=r"-m venv \.venv && .* pip install 'componentize-py=="):
        componentize.version()


def test_a_class_reshards_only_if_it_has_the_hook(script):
    source = "@alongside.colocated\nclass Guest:\n    def ask(self) -> None: ...\n"
    assert "alongside-reshard" not in world.wit([derive(script(source))])
    source += "    @classmethod\n    def __reshard__(cls, saved): ...\n"
    assert "alongside-reshard" in world.wit([derive(script(source))])


def test_seconds_are_counted_on_a_terminal_only(monkeypatch, eventually):
    threads = threading.active_count()
    with progress("Building"):
        assert threading.active_count() <= threads
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with progress("Building"):
        eventually(lambda: "Building... 1 s" in terminal.getvalue())
    assert terminal.getvalue().endswith("\r\x1b[K")


def test_a_tensor_works_outside_a_sandbox():
    x = alongside.Tensor([[1, 2], [3, 4]], "int32")
    assert (x.shape, x.data.format, list(x.data)) == ((2, 2), "i", [1, 2, 3, 4])
    assert alongside.Tensor(x.tobytes(), like=x).tolist() == [[1, 2], [3, 4]]
    assert alongside.Tensor([], shape=(2, 0)).tolist() == [[], []]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (([[1], [2, 3]],), "differ in length"),
        (([256], "uint8"), "does not fit uint8"),
        (([1], "int"), "not a dtype"),
        (([1, 2], "int8", (3,)), "do not have the shape"),
        ((b"\1\2\1", "bool"), "not elements of bool"),
    ],
)
def test_a_tensor_that_cannot_exist_is_refused(arguments, said):
    with pytest.raises(ValueError, match=said):
        alongside.Tensor(*arguments)
