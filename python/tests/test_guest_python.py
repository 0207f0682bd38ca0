"""A Python guest behaves as CPython does, and can be debugged."""

import atexit
import logging
import pathlib
import random
import sys
import time

import ml_dtypes
import numpy as np
import pytest

import alongside
from alongside import Tensor

SEEDED = random.Random(42)
LOG = logging.getLogger("loader")
MIB = 1 << 20


def spin():
    while True:
        pass


@alongside.colocated
class Session:
    def __init__(self, folder: str | None = None) -> None:
        self.folder, self.data = folder, b""
        if folder:
            self.log = open(f"{folder}/log", "w")  # noqa: SIM115
            atexit.register(pathlib.Path(folder, "atexit").write_text, "ran")

    def __del__(self):
        if self.folder:
            pathlib.Path(self.folder, "del").write_text("ran")

    def run(self, code: str) -> str:
        scope = {"__name__": "__main__", "self": self, "sys": sys}
        exec(code, scope)
        return repr(scope.get("result"))

    def draw(self) -> list[float]:
        return [SEEDED.random(), random.random(), random.Random().random()]

    def echo(self, before: int, data: list[bytes]) -> tuple[list[bytes], int]:
        return data, before

    def numbers(self, whole: list[int], real: list[float]) -> tuple[list[int], list[float], int]:
        return whole, real, whole[0]

    def texts(self, code: str) -> list[str]:
        return eval(code)

    def integers(self, code: str) -> list[int]:
        return eval(code)

    def floats(self, code: str) -> list[float]:
        return eval(code)

    def anything(self, code):
        return eval(code)

    def zeros(self, size: int) -> tuple[bytes, Tensor]:
        self.data = bytes(size)
        return self.data, Tensor(self.data, "uint8")

    def add_one(self, x: Tensor) -> Tensor:
        return Tensor([value + 1 for value in x.data], like=x)

    def fail(self) -> None:
        raise KeyError("on purpose")

    def hang(self, asleep: bool) -> None:
        time.sleep(1000) if asleep else spin()

    def speak(self) -> None:
        print("printed")
        LOG.info("logged")


@pytest.fixture(scope="module")
def cluster():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture(scope="module")
def Loaded(cluster):
    return cluster.load(Session)


@pytest.fixture
def session(cluster, Loaded):
    with Loaded().on(cluster.devices[0]) as made:
        yield made


def line_of(function, below=1):
    return function.__code__.co_firstlineno + below


RECURSIONS = {
    "cache": "import functools\n@functools.cache\ndef f(n): return n and f(n - 1) + 1",
    "generator": "def f(n): return n and sum(f(n - 1) for _ in [0]) + 1",
    "yield from": "def g(n):\n if n: yield from g(n - 1)\n yield 1\nf = lambda n: next(g(n)) * n",
    "map": "def f(n): return n and max(map(f, [n - 1])) + 1",
    "call": "class F:\n def __call__(self, n): return n and self(n - 1) + 1\nf = F()",
    "sort key": "def f(n):\n out = [0]\n"
    " n and sorted([n - 1], key=lambda m: out.append(f(m) + 1))\n return out[-1]",
}


@pytest.mark.parametrize("name", RECURSIONS)
def test_recursion_through_c_goes_ten_thousand_deep(session, name):
    depth = 2000 if name == "sort key" else 10_000  # Sorting keeps a kilobyte on the stack.
    code = f"sys.setrecursionlimit(10**6)\n{RECURSIONS[name]}\nresult = f({depth})"
    assert session.run(code) == str(depth)


NESTED = "x = y = None\nfor _ in range(200_000): x, y = [x], [y]\n"
RUNAWAYS = {
    **{name: f"{code}\nf(10**9)" for name, code in RECURSIONS.items()},
    "property": "class A:\n p = property(lambda self: getattr(self, 'p'))\nA().p",
    "no Python between": "class A: pass\nA.__call__ = A()\nA()()",
    "repr": f"{NESTED}repr(x)",
    "compare": f"{NESTED}x == y",
    "pickle": f"{NESTED}import pickle; pickle.dumps(x)",
    "to JSON": f"{NESTED}import json; json.dumps(x)",
    "from JSON": "import json; json.loads('[' * 10**6)",
    "isinstance": "t = int\nfor _ in range(10**6): t = (t,)\nisinstance(1, t)",
    "compile": "compile('1' + '+1' * 10**5, 'f', 'eval')",
    "both": f"{NESTED}def f(n): return max(map(f, [n - 1])) if n else x == y\nf(10_000)",
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_runaway_recursion_is_a_recursion_error_and_the_instance_lives(session, name):
    with pytest.raises(alongside.GuestError, match="RecursionError"):
        session.run(f"sys.setrecursionlimit(10**6)\n{RUNAWAYS[name]}")
    assert session.run("result = 1") == "1"


@pytest.mark.parametrize("link", ["[x]", "(x,)", "{0: x}", "Node(x)", "(lambda x: lambda: x)(x)"])
def test_a_chain_of_a_million_nodes_is_freed(session, link):
    code = f"""
import weakref
class Node:
    def __init__(self, next): self.next = next
x = Node(None)
last = weakref.ref(x)
for _ in range(10**6): x = {link}
del x
result = last()
"""
    assert session.run(code) == "None"


def test_returned_bytes_tensors_and_snapshots_do_not_pile_up(cluster, session):
    def memory_after(calls):
        for size in [100, MIB] * calls:
            session.zeros(size)
            session.echo(0, [bytes(size)])
            session.snapshot()
        return next(each for each in cluster.instances() if each.uid == alongside.uid(session))

    assert memory_after(10).memory_bytes == memory_after(100).memory_bytes


def test_bytes_are_limited_as_a_message_is_and_not_as_a_list(session):
    data = [random.Random(0).randbytes(5_000_000), b"", b"short"]
    assert session.echo(1, data) == (data, 1)
    with alongside.Cluster.local(max_message_size=MIB) as small:
        session = small.load(Session)().on(small.devices[0])
        for call in (lambda: session.echo(1, [bytes(2 * MIB)]), lambda: session.zeros(2 * MIB)):
            with pytest.raises(alongside.LimitError, match="message"):
                call()
        assert session.run("result = 1") == "1"


@pytest.mark.parametrize("first", [0, -1, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("length", [1, 10_000])
def test_numbers_cross_exactly(session, first, length):
    whole, real = [first] * length, [float("inf"), 5e-324, 0.1] * length
    assert session.numbers(whole, real) == (whole, real, first)


@pytest.mark.parametrize(
    ("method", "code"),
    [
        (
            "texts",
            "['abcdefghijklmnopqrstuvwxyz'[:n] for n in range(27)] + ['é', '日本', '🙂', '\\0']",
        ),
        ("texts", "['a', 'é' * 2000, 'b']"),
        ("integers", "[*range(-99, 99), 2**31, -2**31 - 1, 2**63 - 1, -2**63]"),
        ("floats", "[n / 7 for n in range(99)] + [-0.0, float('inf'), float('nan')]"),
        ("anything", "[None, True, False, 2**31 - 1, -2**31, -0.0, b'', b'ab', 'é', (1, [2])] * 9"),
        ("anything", "[[1, 2**31], [2**100], ['a', '\\ud800'], [bytes(40_000)], ['é' * 2000]]"),
        ("anything", "[" * 40 + "1" + "]" * 40),
    ],
)
def test_a_list_comes_back_as_it_was(session, method, code):
    assert repr(getattr(session, method)(code)) == repr(eval(code))


def test_one_odd_item_in_a_long_list_is_converted_or_refused(session):
    assert repr(session.integers("[0] * 99 + [True]")[-1]) == "1"
    assert repr(session.floats("[0.0] * 99 + [1]")[-1]) == "1.0"
    assert repr(session.numbers([1] * 99, [0.0] * 99 + [1])[1][-1]) == "1.0"
    for call, complaint in [
        (lambda: session.integers("[0] * 99 + [2**63]"), "does not fit 64 bits"),
        (lambda: session.integers("[0] * 99 + [1.5]"), "holds 1.5"),
        (lambda: session.texts("['a'] * 99 + ['\\ud800']"), "surrogates not allowed"),
        (lambda: session.texts("['a'] * 99 + [b'a']"), "holds b'a'"),
        (lambda: session.numbers([0] * 99 + [2**63], []), r"whole\[99\]"),
        (lambda: session.numbers([0] * 99 + [True], []), r"whole\[99\]"),
    ]:
        with pytest.raises(alongside.Error, match=complaint):
            call()


def test_an_interpreter_that_was_tampered_with_fails_only_its_own_instance(cluster, Loaded):
    generator = random.Random(0)
    replies = [b"", b"u\xff\xff\xff\x7f", b"u\1\0\0\0\xff", b"[\xff\xff\xff\x7f", b"u\0\0\0\0N"]
    replies += [bytes(generator.choices(b"NTFilgsu([\0\1\xff", k=9)) for _ in range(20)]
    for reply in replies:
        session = Loaded().on(cluster.devices[0])
        with pytest.raises(alongside.TrapError, match="malformed"):
            session.run(f"sys.modules['alongside._inside.bindings'].dumps = lambda _: {reply!r}")
    assert Loaded().on(cluster.devices[0]).run("result = 1") == "1"


def test_removal_runs_del_and_atexit_and_flushes_files(cluster, Loaded, tmp_path):
    with Loaded.options(write_dirs={"/out": tmp_path})("/out").on(cluster.devices[0]) as session:
        session.run("self.log.write('held by the object')")
        session.run("sys.kept = open('/out/kept', 'w'); sys.kept.write('held by a module')")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "del": "ran",
        "atexit": "ran",
        "log": "held by the object",
        "kept": "held by a module",
    }


def test_a_copied_generator_keeps_its_state_and_others_differ_in_each_instance(cluster, Loaded):
    seeded, *others = zip(*Loaded().on(cluster.devices).draw(), strict=True)
    assert seeded == (random.Random(42).random(),) * 2
    assert [len(set(draws)) for draws in others] == [2, 2]


def test_bfloat16_is_never_mistaken_for_its_bits(session):
    result = np.asarray(session.add_one(np.array([1, -2.5], ml_dtypes.bfloat16)))
    assert (result.dtype, result.tolist()) == (ml_dtypes.bfloat16, [2, -1.5])


def test_a_guest_has_its_objects_environment_and_none_of_the_builds(cluster, Loaded):
    session = Loaded.options(env={"A": "b=c"})().on(cluster.devices[0])
    assert session.run("import os; result = dict(os.environ)") == "{'A': 'b=c'}"


def test_a_traceback_names_the_users_file_and_line(session):
    with pytest.raises(alongside.GuestError) as caught:
        session.fail()
    assert caught.value.value.splitlines()[1:] == [
        f'  File "{__file__}", line {line_of(Session.fail)}, in fail',
        '    raise KeyError("on purpose")',
        "KeyError: 'on purpose'",
    ]


@pytest.mark.parametrize("asleep", [False, True])
def test_a_timeout_says_where_the_guest_was(cluster, Loaded, asleep):
    with pytest.raises(alongside.GuestTimeoutError) as caught:
        Loaded.options(timeout=0.2)().on(cluster.devices[0]).hang(asleep)
    frames = [line for line in str(caught.value).splitlines() if "File" in line]
    assert frames[0] == f'  File "{__file__}", line {line_of(Session.hang)}, in hang'
    spinning = [f'  File "{__file__}", line {line_of(spin, nth)}, in spin' for nth in (1, 2)]
    assert len(frames) == 1 if asleep else frames[1] in spinning


def test_what_a_guest_prints_and_logs_is_seen_without_setting_logging_up(python):
    script = f"""
        import sys; sys.path.insert(0, {str(pathlib.Path(__file__).parent)!r})
        import alongside, test_guest_python
        with alongside.Cluster.local(2) as cluster:
            cluster.load(test_guest_python.Session)().on(cluster.devices[1]).speak()
    """
    assert python(script).communicate() == ("[device 1] printed\n", "[device 1] logged\n")
