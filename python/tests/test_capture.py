"""A guest that is made again from its captured steps does what it does in its script."""

import runpy
import sys
import textwrap
import types

import pytest

from alongside._builder.derive import derive
from alongside._builder.errors import BuildError
from alongside._builder.guest import capture
from alongside._inside import program


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """What a guest returns for `expression` once it is made again, below a script's `source`."""

    def run(source, expression):
        path = tmp_path / "script.py"
        guest = f"@alongside.colocated\ndef guest() -> int:\n    return {expression}\n"
        path.write_text(f"import alongside\n{textwrap.dedent(source)}\n{guest}")
        steps = capture([derive(runpy.run_path(str(path))["guest"])]).steps
        module = types.ModuleType("__guest__")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        program.follow(steps, vars(module))
        return module.guest()

    return run


@pytest.mark.parametrize("shared", ["object()", "[1]", "{1}"])
def test_what_globals_share_is_still_one_object(answer, shared):
    source = f"A, OTHER = {shared}, {shared}\nB, TABLE = A, [A, A]"
    assert answer(source, "TABLE[0] is TABLE[1] is A is B is not OTHER")


def test_a_class_attribute_has_the_value_that_the_script_gave_it_last(answer):
    source = """
        class Settings:
            rate = 1
            sizes = [1]
        Settings.rate, Settings.name = 5, "a"
        Settings.sizes.append(2)
    """
    assert answer(source, "Settings.rate, Settings.name, Settings.sizes") == (5, "a", [1, 2])


def test_an_indented_function_takes_nothing_from_a_decorator_further_up(answer):
    source = """
        class Unused:
            @staticmethod
            def other(): ...
        RAN = True
        if True:
            def helper():
                return "RAN" in globals()
    """
    assert answer(source, "helper()") is False


def test_a_class_without_methods_is_not_taken_for_another_of_its_name(answer):
    source = """
        class Kind:
            class Inner: which = 1
        def unused():
            class Kind:
                class Inner: which = 2
    """
    assert answer(source, "Kind.Inner.which") == 1


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="a class knows its line")
def test_a_class_whose_statement_is_in_doubt_is_refused(answer):
    with pytest.raises(BuildError, match="`Kind` is defined on each of the lines"):
        answer("if True:\n    class Kind: ...\nelse:\n    class Kind: ...", "Kind")


def test_a_variable_that_is_gone_is_not_taken_from_the_globals(answer):
    source = (
        "k = 100\ndef make(k):\n    class S:\n        def get(self, m=k): return m\n    return S"
    )
    with pytest.raises(BuildError, match="`S` was made with `k`"):
        answer(f"{source}\nMADE = make(3)", "MADE().get()")


def test_what_the_script_assigns_to_its_own_module_is_kept(answer, tmp_path, monkeypatch):
    (tmp_path / "own_settings.py").write_text(
        "RATE, WORDS, MISSING = 1, {}, object()\ndef is_missing(x=MISSING): return x is MISSING"
    )
    monkeypatch.syspath_prepend(tmp_path)
    follow = program.follow

    def follow_anew(*arguments):
        del sys.modules["own_settings"]
        follow(*arguments)

    monkeypatch.setattr(program, "follow", follow_anew)
    source = "import own_settings as s\ns.RATE = 5\ns.WORDS.update(f=lambda: 2)"
    assert answer(source, "s.RATE, s.WORDS['f'](), s.is_missing()") == (5, 2, True)


def test_a_file_that_was_edited_while_the_program_ran_is_pointed_out(answer):
    source = """
        def helper(): return 1
        import pathlib
        path = pathlib.Path(__file__)
        path.write_text(path.read_text().replace("return " + "1", "return 2"))
    """
    with pytest.warns(UserWarning, match="`helper` has been edited"):
        answer(source, "helper()")


SCRIPTS = {
    "lambdas on one line": ("F, G = lambda x: x + 1, lambda x: lambda: x * 2", "F(1), G(4)()"),
    "closures": (
        """
        def counter(n):
            def step():
                nonlocal n
                n += 1
            return step, lambda: n
        (STEP, READ), (_, OTHER) = counter(1), counter(7)
        """,
        "STEP(), READ(), OTHER()",
    ),
    "a default from a loop": (
        "for k in (1, 2):\n    if k == 1:\n        def first(x=k): return x",
        "first()",
    ),
    "wrapped by hand": (
        """
        import functools
        def twice(f):
            @functools.wraps(f)
            def wrapper(x): return f(f(x))
            return wrapper
        def inc(x): return x + 1
        other, cached = twice(inc), functools.cache(inc)
        def dec(x): return x - 1
        dec = twice(dec)
        """,
        "inc(0), other(0), dec(0), cached(0), cached.cache_info().misses",
    ),
    "a decorator without wraps": (
        "def loud(f): return lambda: f().upper()\n@loud\ndef say(): return 'a'",
        "say()",
    ),
    "patched in": (
        """
        class A:
            def f(self): return 1
        def g(self): return 2
        A.f, A.h = g, lambda self: 3
        A.p = property(g)
        """,
        "A().f(), A().h(), A().p",
    ),
    "singledispatch": (
        """
        import functools
        @functools.singledispatch
        def show(x): return "any"
        @show.register
        def _(x: int): return "int"
        @show.register(str)
        def _(x): return "str"
        """,
        "show(1), show('a'), show(None)",
    ),
    "factories": (
        """
        import collections, enum, threading, typing
        P = collections.namedtuple("P", "x y", defaults=[2])
        Color, T, LOCK = enum.Enum("Color", "RED BLUE"), typing.TypeVar("T"), threading.Lock()
        class Box(typing.Generic[T]): size = 3
        """,
        "tuple(P(1)), P._fields, Color(2).name, Box.size, LOCK.locked()",
    ),
    "a class's data": (
        """
        import dataclasses, fractions
        @dataclasses.dataclass
        class Norm:
            rate: int = 1
            mean = fractions.Fraction(0)
            @classmethod
            def fit(cls): cls.mean = fractions.Fraction(1, 3)
        Norm.fit()
        """,
        "Norm.mean, dataclasses.fields(Norm)[0].type",
    ),
    "a method that was wrapped later": (
        """
        import functools
        class G:
            def run(self): return 1
        def plus(f): return functools.wraps(f)(lambda self: f(self) + 1)
        G.run = plus(G.run)
        """,
        "G().run()",
    ),
    **{
        f"a registry, reached by {name}": (
            """
            REGISTRY, KINDS = {}, []
            def register(f):
                REGISTRY[f.__name__] = f
                return f
            @register
            def one(): return 1
            @register
            def two(): return 2
            class Base:
                def __init_subclass__(cls): KINDS.append(cls)
            class Kind(Base): pass
            """,
            f"{first}, [f() for f in REGISTRY.values()], [kind.__name__ for kind in KINDS]",
        )
        for name, first in {"itself": "0", "a member": "two(), Kind.__name__"}.items()
    },
    "a function's attribute": ("def f(): return f.calls\nf.calls = 4", "f()"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_what_a_script_has_made_gives_the_scripts_own_answer(answer, name):
    source, expression = SCRIPTS[name]
    namespace = {}
    exec(textwrap.dedent(source), namespace)
    assert answer(source, expression) == eval(expression, namespace)
