"""Runs a piece of Python in a new sandbox, or natively, and gives the `repr` of its `result`."""

import textwrap

import pytest

import alongside


class Interpreter:
    def __init__(self) -> None:
        self.scope = {"__name__": "__main__"}

    def run(self, code: str) -> str:
        exec(code, self.scope)
        return repr(self.scope.get("result"))


@pytest.fixture(scope="module")
def new_guest():
    """Makes a sandbox, as a function that runs code in it."""
    with alongside.Cluster.local(devices=1) as cluster:
        loaded = cluster.load(alongside.colocated(Interpreter))

        def make(**options):
            made = loaded.options(timeout=120, **options)().on(cluster.devices[0])
            return lambda code: made.run(textwrap.dedent(code))

        yield make


def native(code):
    return Interpreter().run(textwrap.dedent(code))


def cases(snippets):
    return pytest.mark.parametrize("code", snippets.values(), ids=list(snippets))
