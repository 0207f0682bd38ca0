"""Python guests at work. They take long to compile, so one class holds most cases."""

from __future__ import annotations

import contextlib
import enum
import importlib
import io
import logging
import random
import sys
import time
import xml.dom.minidom
from dataclasses import dataclass, field
from random import getrandbits
from typing import ClassVar

import ml_dtypes
import numpy as np
import pytest
from iniconfig import IniConfig

import alongside
from alongside import Tensor

SCALES = {"double": 2}
SCALES["triple"] = 3


class Color(enum.Enum):
    RED = "r"
    DARK_BLUE = "b"


@dataclass(frozen=True)
class Point:
    x: float
    color: Color
    tags: dict[str, int] = field(default_factory=dict)
    DIMENSIONS: ClassVar[int] = 1


def scaled(value, scale):
    return value * SCALES[scale]


@alongside.colocated
class Workbench:
    """Has a method for each promise."""

    generator = random.Random()

    def __init__(self, total: int = 0) -> None:
        if total < 0:
            raise ValueError("a total is never negative")
        self.total, self.kept = total, None

    @classmethod
    def __reshard__(cls, saved: list[Workbench]) -> Workbench:
        device = alongside.device
        return cls(sum(it.total for it in saved[device.index() :: device.count()]))

    def add(self, amount: int, scale: str = "double") -> int:
        """Adds to the total."""
        self.total += scaled(amount, scale)
        return self.total

    def echo(
        self, points: dict[str, list[Point]], rest: tuple[bytes, bool | None, set[int]]
    ) -> tuple[dict[str, list[Point]], tuple[bytes, bool | None, set[int]]]:
        assert all(type(it) is Point for each in points.values() for it in each)
        return points, rest

    def run(self, code: str) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
        return printed.getvalue()

    def evaluate(self, expression: str) -> int:
        return eval(expression)

    def unimportable(self, names: list[str]) -> list[str]:
        failed = []
        for name in names:
            try:
                importlib.import_module(name)
            except ImportError:
                failed.append(name)
        return failed

    def parse(self, ini: str, markup: str) -> tuple[str, str]:
        root = xml.dom.minidom.parseString(markup).documentElement
        return IniConfig("given", ini)["a"]["b"], root.tagName

    def chance(self) -> list[float]:
        return [random.random(), getrandbits(50), self.generator.random(), time.time()]

    def say(self, text: str) -> None:
        sys.stdout.write(text)

    def rebuild(self, x: Tensor) -> Tensor:
        self.kept = x
        return Tensor(x.tolist(), shape=x.shape, like=x)

    def last(self) -> Tensor:
        return self.kept

    def summarize(self, x: Tensor) -> dict[str, Tensor]:
        return {"twice": Tensor((2 * it for it in x.data), like=x), "sum": Tensor(sum(x.data))}

    @staticmethod
    def where() -> tuple[int, int, int]:
        return alongside.device.id(), alongside.device.index(), alongside.device.count()


@alongside.colocated
def solve(code: str, given: list[int]) -> list[int]:
    namespace = {}
    exec(code, namespace)
    return [namespace["f"](it) for it in given]


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=4) as made:
        yield made


@pytest.fixture(scope="module")
def Loaded(cluster):
    return cluster.load(Workbench)


@pytest.fixture
def bench(cluster, Loaded):
    with Loaded().on(cluster.devices[0]) as made:
        yield made


def test_state_lasts_on_each_device_with_defaults_helpers_and_globals(cluster, Loaded):
    bench = Loaded(5).on(cluster.devices)
    assert bench.add(1) == [7] * 4
    assert bench.add(alongside.per_device([0, 1, 2, 3]), scale="triple") == [7, 10, 13, 16]


def test_values_come_back_as_they_were_annotated(cluster, bench):
    values = {"a": [Point(1.5, Color.DARK_BLUE, {"k": -(2**63)})]}, (b"\0\xff", None, {1, 2})
    assert bench.echo(*values) == values
    assert bench.echo.submit(*values).result() == values
    assert bench.echo.on(cluster.devices[:2])(*values) == [values, values]
    assert bench.echo.submit(*values).per_device() == [values]
    assert bench.echo.submit(*values).gather() == [values]


def test_docstrings_travel_with_the_component(Loaded):
    assert (Loaded.__doc__, Loaded.add.__doc__) == (Workbench.__doc__, "Adds to the total.")


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("1 / 0", r"(?s)Traceback.*return eval\(expression\).*ZeroDivisionError"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("'one'", "holds 'one' where its annotation says int"),
        ("2**63", "does not fit 64 bits"),
        ("(lambda f: f(f))(lambda f: f(f))", "RecursionError"),
        ("open('missing.txt')", "missing.txt"),
    ],
)
def test_an_exception_is_a_guest_error_and_the_instance_lives(bench, expression, said):
    bench.add(1)
    with pytest.raises(alongside.GuestError, match=said):
        bench.evaluate(expression)
    assert bench.add(1) == 4


def test_a_constructors_exception_is_reported(cluster, Loaded):
    with pytest.raises(alongside.Error, match="ValueError: a total is never negative"):
        Loaded(-1).on(cluster.devices[0]).add(1)


def test_generated_code_can_import_the_standard_library(bench):
    code = "import shlex, sqlite3; print('é'.encode('cp437'), shlex.split('a b'))"
    assert bench.run(code) == "b'\\x82' ['a', 'b']\n"
    names = ["argparse", "asyncio", "email.parser", "gzip", "sysconfig", "tomllib", "unittest"]
    assert bench.unimportable([*names, "uuid", "zoneinfo", "ssl", "numpy"]) == ["numpy"]


def test_pure_python_packages_and_submodules_come_along(bench):
    assert bench.parse("[a]\nb = c", "<top/>") == ("c", "top")


def test_instances_have_their_own_random_numbers_and_the_present_time(cluster, Loaded):
    before = time.time()
    *draws, times = zip(*Loaded().on(cluster.devices).chance(), strict=True)
    assert [len(set(it)) for it in draws] == [4, 4, 4]
    assert min(times) >= before
    assert Loaded().on(cluster.devices[0]).evaluate("time.process_time_ns()") >= 0


def test_an_unfinished_line_is_logged_by_the_end_of_the_call(bench, caplog):
    with caplog.at_level(logging.INFO, "alongside.guest"):
        bench.say("no newline")
    assert [it.text for it in caplog.records] == ["no newline"]


@pytest.mark.parametrize(
    "dtype", [bool, "i1", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16", str]
)
def test_a_tensor_of_any_dtype_can_be_read_and_made(bench, dtype):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    assert np.asarray(bench.rebuild(values)).tolist() == values.tolist()


def test_a_tensor_made_like_an_argument_has_its_sharding(cluster, Loaded):
    mesh = alongside.Mesh(np.array(cluster.devices), ("x",))
    values = np.arange(8, dtype="f4").reshape(2, 4)
    x = cluster.put(values, alongside.NamedSharding(mesh, alongside.P(None, "x")))
    summary = Loaded().summarize(x)
    assert summary["twice"].sharding == x.sharding
    assert np.array_equal(summary["twice"], 2 * values)
    assert np.array_equal(summary["sum"], values.sum(axis=0))


def test_a_guest_knows_its_device(cluster, Loaded):
    assert Loaded.where.on(cluster.devices[2:])() == [(2, 0, 2), (3, 1, 2)]


def test_a_snapshot_restores_state_and_kept_tensors(cluster, Loaded, bench):
    bench.add(2)
    bench.rebuild(np.arange(3))
    restored = Loaded.restore(bench.snapshot()).on(cluster.devices[1])
    assert restored.add(1) == 6
    assert np.array_equal(restored.last(), np.arange(3))


def test_the_hook_is_handed_every_saved_instance(cluster, Loaded):
    saved = Loaded(alongside.per_device([1, 2, 4, 8])).on(cluster.devices)
    saved.add(0)
    assert Loaded.restore(saved.snapshot()).on(cluster.devices[:2]).add(0) == [5, 10]


def test_a_function_runs_untrusted_code_in_a_fresh_sandbox_within_limits(cluster):
    fresh = cluster.load(solve).options(fresh=True, memory_limit=64 << 20).on(cluster.devices[0])
    spoiling = "import math; math.isqrt = abs; f = math.isqrt"
    assert fresh(spoiling, [9]) == [9]
    assert fresh("from math import isqrt as f", [9]) == [3]
    with pytest.raises(alongside.GuestError, match="MemoryError"):
        fresh("bytearray(1 << 28)", [])
    with pytest.raises(alongside.GuestTimeoutError):
        fresh.options(timeout=0.2)("while True: pass", [])
