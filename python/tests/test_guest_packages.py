"""Packages from PyPI, and the user's own, give in a guest what they give natively."""

import importlib
import sys
import textwrap

import pytest
from snippets_kit import Interpreter, cases, native

import alongside

PACKAGES = ["sympy", "networkx", "jinja2", "PyYAML", "dateutil", "gymnasium"]

SNIPPETS = {
    "sympy": """
        import sympy
        x = sympy.Symbol("x")
        result = sympy.integrate(x * sympy.sin(x), x), sympy.solve(x**2 - 2), sympy.pi.evalf(30)
        result += (sympy.lambdify(x, x**2)(3.0), sympy.sympify("1/3 + 1/6"))
    """,
    "networkx": """
        import networkx as nx
        graph = nx.gnp_random_graph(30, 0.2, seed=1)
        result = nx.shortest_path(graph, 0, 29), nx.betweenness_centrality(graph)[3]
    """,
    "jinja2": """
        import jinja2
        template = "{% for x in items %}{{ x | upper }},{% endfor %}"
        result = jinja2.Environment(autoescape=True).from_string(template).render(items="a<")
    """,
    "yaml": """
        import yaml
        result = yaml.safe_dump(yaml.safe_load("a: [1, 2.5, 2020-01-02]\\nb: {c: null}"))
    """,
    "zones": """
        import datetime, zoneinfo
        from dateutil import parser, tz
        noon = parser.parse("2021-03-28 12:00 UTC")
        zones = tz.gettz("Europe/Paris"), zoneinfo.ZoneInfo("Asia/Kolkata")
        result = [noon.astimezone(zone).isoformat() for zone in zones]
    """,
    "gymnasium": """
        import gymnasium
        result = []
        for name in ("FrozenLake-v1", "Taxi-v4", "CartPole-v1"):
            env = gymnasium.make(name)
            env.reset(seed=1), env.action_space.seed(2)
            result += [env.step(env.action_space.sample())[:4] for _ in range(2)]
    """,
    "metadata": """
        import importlib.metadata, importlib.resources
        names = [each.name for each in importlib.resources.files("jinja2").iterdir()]
        result = importlib.metadata.version("PyYAML"), "py.typed" in names
    """,
}


@pytest.fixture(scope="module")
def run():
    class Everything(Interpreter):
        pass

    with alongside.Cluster.local() as cluster:
        loaded = cluster.load(alongside.colocated(Everything, packages=PACKAGES))
        yield loaded().on(cluster.devices[0]).run


@cases(SNIPPETS)
def test_a_package_gives_its_native_answer(run, code):
    assert run(textwrap.dedent(code)) == native(code)


def test_a_package_that_was_not_named_is_not_there_and_the_error_says_how_to_add_it(run):
    with pytest.raises(ModuleNotFoundError, match=r'packages=\["mypy"\]'):
        run("import mypy")


def test_the_users_own_package_comes_with_its_data_and_each_edit(cluster, tmp_path, monkeypatch):
    def read() -> str:
        from own_project import tables

        return tables.TEXT + importlib.import_module("own_project.late").WORD

    package = tmp_path / "own_project"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "tables.py").write_text(
        "import pathlib\nTEXT = pathlib.Path(__file__).with_name('words.txt').read_text()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for word in ("one", "two"):
        (package / "words.txt").write_text(word)
        (package / "late.py").write_text(f"WORD = {word.upper()!r}")
        loaded = cluster.load(alongside.colocated(read))
        assert loaded.on(cluster.devices[0])() == word + word.upper()
    assert "own_project" not in sys.modules
