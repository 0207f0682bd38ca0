"""A guest that is made again from its captured steps does what it does in its script."""

import runpy
import sys
import textwrap
import types

import pytest

from alongside._builder.capture import Capture
from alongside._builder.derive import derive
from alongside._builder.errors import BuildError
from alongside._inside import program


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """What a guest returns for `expression` once it is made again, below a script's `source`."""

    def run(source, expression):
        path = tmp_path / "script.py"
        guest = f"@alongside.colocated\ndef guest() -> int:\n    return {expression}\n"
        path.write_text(f"import alongside\n{textwrap.dedent(source)}\n{guest}")
        steps = Capture([derive(runpy.run_path(str(path))["guest"])]).steps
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
