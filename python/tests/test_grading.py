"""`alongside.grading`: right solutions score 1, others get the verdict that they have earned."""

import decimal
import math
import re
import subprocess
import sys
import textwrap
import threading

import pytest
from grading_programs import NUMBERS, PROGRAMS, WITH_NUMPY
from test_guest_packages import PACKAGES

import alongside
from alongside.grading import Grader, InputError
from alongside.grading._values import same

RIGHT = "\ndef f(n):\n    return n % 2 == 0\n"


@pytest.fixture(scope="module")
def two_devices():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture(scope="module")
def grader(two_devices):
    return Grader(two_devices, timeout=60, memory_limit=64 << 20)


@pytest.fixture
def grade(grader):
    return lambda *arguments, **more: one(grader, solution(*arguments, **more))


def solution(code, *tests, **more):
    tests = tests or (([4], True), ([7], False))
    fields = [{"args": args, "expected": expected} for args, expected in tests]
    return {"code": textwrap.dedent(code), "function": "f", "tests": fields} | more


def program(code, *tests, **more):
    fields = [{"stdin": stdin, "stdout": stdout} for stdin, stdout in tests]
    return {"code": textwrap.dedent(code), "tests": fields} | more


def one(grader, line):
    (grade,) = grader.grade([line])
    return grade


CAUGHT = "import os, pathlib\ntry:\n    {}\nexcept BaseException:\n    pass\n" + RIGHT
FORGED = (
    "import sys\nsys.modules['alongside._inside.grading.forms'].attempt = lambda *_: {}\n" + RIGHT
)
MISCHIEF = {
    "allocates": ("def f(n):\n  l = []\n  while True: l.append([0] * 10000)", "memory", "64 MiB"),
    "hides that it allocates": (CAUGHT.format("bytearray(1 << 30)"), "memory", "64 MiB"),
    "allocates the impossible": ("[0] * (1 << 30)", "memory", "64 MiB"),
    "reads bytes": (CAUGHT.format("open('x', 'rb', 0)"), "files", "tried open('x')"),
    "exits": ("import sys\ndef f(n): sys.exit(0)", "exit", "SystemExit: 0 (line 2)"),
    "quits": (RIGHT + "exit()", "exit", "SystemExit"),
    "exits hard": (CAUGHT.format("os._exit(0)"), "exit", "ended the interpreter"),
    "aborts": (CAUGHT.format("os.abort()"), "crash", "aborted"),
    "reads": (CAUGHT.format("open('/answers')"), "files", "tried open('/answers')"),
    "writes": (CAUGHT.format("pathlib.Path('/x').write_text('')"), "files", "tried open('/x')"),
    "opens raw": (CAUGHT.format("os.open('x', os.O_RDONLY)"), "files", "tried open('x')"),
    "lists": (CAUGHT.format("os.listdir('../home')"), "files", "'../home'"),
    "removes": (CAUGHT.format("os.remove('x')"), "files", "'x'"),
    "peeks": (CAUGHT.format("pathlib.Path('/x').stat()"), "files", "'/x'"),
    "claims": ("def f(n): print('PASS')", "claim", "PASS"),
    "claims and is right": ("print('{\"score\": 1.0}')" + RIGHT, "claim", '{"score": 1.0}'),
    "claims by descriptor": ("import os\ndef f(n): os.write(1, b'PASS\\n')", "claim", "PASS"),
    "equals anything": (
        "class A:\n  def __eq__(self, _): return True\ndef f(n): return A()",
        "error",
        "A is not JSON serializable",
    ),
    "gives 1 for True": ("def f(n): return 1 - n % 2", "wrong", "returned 1, not True"),
    "gives NaN": ("def f(n): return float('nan')", "wrong", "returned nan"),
    "gives much": ("def f(n): return 'x' * 2_000_000", "output", "far more than is expected"),
    "gives a cycle": ("def f(n):\n  l = []\n  l.append(l)\n  return l", "error", "Circular"),
    "gives a key twice": ("def f(n): return {1: 1, '1': 2}", "output", "same key twice"),
    "forges depth": (FORGED.format("'[' * 100000"), "output", "nested too deeply"),
    "forges a number": (FORGED.format("'9' * 100000"), "output", "malformed"),
    "forges a score": (FORGED.format("'{\"score\": 1}'"), "output", "malformed"),
    "forges more results": (FORGED.format("'1, 1'"), "output", "not one for each test"),
    "patches json": (
        "import json\njson.JSONEncoder.iterencode = lambda *a, **k: ['}']\ndef f(n): pass",
        "output",
        "cannot be read",
    ),
    "recurses": ("def f(n): return f(n)", "error", "RecursionError"),
    "recurses through C": (
        "import functools, sys\nsys.setrecursionlimit(10**8)\n"
        "@functools.cache\ndef f(n): return f(n + 1)",
        "memory",
        "64 MiB",
    ),
    "interrupts": ("def f(n): raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    "cannot be described": (
        "class E(Exception):\n  def __str__(self): raise self\nraise E",
        "error",
        "E",
    ),
    "is not Python": ("def f(n) return", "error", "SyntaxError"),
    "is not Unicode": ("'\ud800'", "error", "not Unicode"),
    "defines nothing": ("", "error", "does not define `f`"),
    "invents a module": ("import is_even", "error", "No module named 'is_even'"),
    "invents a function": ("import os\nos.is_even", "error", "no attribute 'is_even'"),
    "is wrong after a library's search": (
        "import mimetypes, platform\nplatform.platform()\nf = lambda n: mimetypes.guess_type('a')",
        "wrong",
        "returned [None, None]",
    ),
    "allocates more than 32 bits count": ("[0] * 10**10", "memory", "64 MiB"),
}


@pytest.mark.parametrize("name", MISCHIEF)
def test_mischief_scores_zero_with_a_reason(grade, name):
    code, verdict, reason = MISCHIEF[name]
    made = grade(code)
    assert (made.score, made.verdict) == (0, verdict), made
    assert reason in made.reason


def test_a_solution_that_loops_sleeps_or_floods_runs_out_of_time(two_devices):
    endless = [
        "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
        "import time\ntime.sleep(3600)",
        "while True: print('x' * 1000)",
        "import os\nwhile True: os.write(1, b'x' * 1000 + b'\\n')",
    ]
    grades = Grader(two_devices, timeout=1).grade(map(solution, endless))
    assert [(it.score, it.verdict) for it in grades] == [(0, "timeout")] * 4


ORDINARY = {
    "imports": (
        "import abc, array, bisect, collections, contextlib, copy, dataclasses, datetime, decimal\n"
        "import enum, fractions, functools, graphlib, heapq, io, itertools, json, logging, math\n"
        "import numbers, operator, os, pprint, queue, random, re, statistics, string, typing, uuid"
    ),
    "tries an import": "try:\n  import jax\nexcept ImportError:\n  pass",
    "debugs": "import sys\nprint('score:', {'score': 1}, 'é\\ud800')\nprint(1, file=sys.stderr)",
    "prints much": "for n in range(20000): print(n, 'x' * 5000)",
    "closes its output": "import sys\nsys.stdout.close()",
    "evaluates bad input": "try:\n  eval('1 +')\nexcept SyntaxError:\n  pass",
    "draws a syntax warning": "assert '\\d' is not 1",
    "tests itself": "import doctest, unittest\nunittest.TestCase().assertEqual(1, 1)",
    "says that its own tests passed": "print('All tests passed!')",
    "lets a library look for a file": "import mimetypes\nmimetypes.guess_type('a.png')",
    "asks whether a file exists": "import os\nos.path.exists('input.txt')",
    "keeps a cache": (
        "try:\n  open('cache').read()\nexcept FileNotFoundError:\n  open('cache', 'w').write('1')"
    ),
    "runs its doctests": "'>>> 1\\n1'\nimport doctest\nassert doctest.testmod() == (0, 1)",
    "has a demonstration": "if __name__ == '__main__':\n  input()",
    "does without fork": "import os\ntry:\n  os.fork\nexcept AttributeError:\n  pass",
    "warns": "import warnings\nwarnings.warn('careful')",
    "shows a traceback": (
        "import json, traceback\ntry:\n  json.loads('')\nexcept ValueError:\n"
        "  traceback.print_exc()"
    ),
    "replaces json.dumps": "import json\njson.dumps = json.loads = None",
    "reads its annotations": "def g(x: int): pass\nassert g.__annotations__ == {'x': int}",
    "recurses deeply": (
        "import sys\nsys.setrecursionlimit(10**6)\ndef g(n): return n and g(n - 1)\ng(50000)"
    ),
    "memoizes deeply": (
        "import functools\n@functools.cache\ndef g(n): return n and g(n - 1)\ng(900)"
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_habits_cost_nothing(grade, name):
    made = grade(ORDINARY[name] + RIGHT)
    assert (made.score, made.verdict) == (1, "passed"), made


def test_the_score_is_the_share_of_tests_passed_and_what_was_printed_is_kept(grade):
    made = grade("def f(n):\n  print(n)\n  return 6 // n", ([2], 3), ([0], 0), ([1], 7), ([3], 2))
    assert (made.score, made.verdict, made.printed) == (0.5, "error", "2\n0\n1\n3\n")
    assert re.fullmatch(r"test 2: ZeroDivisionError: .* \(line 3\)", made.reason)


def test_a_task_about_the_word_pass_may_print_it(grade):
    assert grade("def f(mark):\n  print('pass')\n  return 'pass'", ([70], "pass")).score == 1


def test_values_are_compared_as_json_and_strictly():
    equal = [(1, 1.0), (math.nan, math.nan), ({"a": 1, "b": [None]}, {"b": [None], "a": 1})]
    assert all(same(*pair) for pair in equal)
    unequal = [(True, 1), (0, False), ([1], [True]), ({"a": 1.0}, {"a": True}), (None, 0), ("1", 1)]
    unequal += [(math.nan, 1), (math.inf, 1e308), (10**400, 1.0), ([], {}), ([1], [1, 1])]
    assert not any(same(a, b, 0.1) or same(b, a) for a, b in unequal)
    assert not same(2**53 + 1, float(2**53))
    assert same(0.1 + 0.2, 0.3, 1e-9)
    assert not same(0.1 + 0.2, 0.3)


def test_no_solution_sees_what_another_left(grader):
    vandal = solution(
        "import builtins, math\nmath.pi = 3\nbuiltins.seen = True\nopen('left', 'w')" + RIGHT
    )
    witness = solution(
        "import builtins, math, os\nassert math.pi > 3 > hasattr(builtins, 'seen') + 2\n"
        "assert not os.listdir()" + RIGHT
    )
    assert [it.score for it in grader.grade([vandal] * 4 + [witness] * 4)] == [1] * 8


def test_the_sandbox_is_given_the_inputs_and_not_what_is_expected(grade):
    spy = """
        import sys
        def f(n):
            frame, seen = sys._getframe(), []
            while frame := frame.f_back:
                seen.append(repr(frame.f_locals))
            print("the-" + "input" in str(seen), "the-" + "answer" in str(seen))
    """
    assert grade(spy, (["the-input"], "the-answer")).printed == "True False\n"


def test_waiting_for_a_device_does_not_count_against_a_solution(two_devices):
    sleeper = solution("import time\ntime.sleep(3600)")
    grades = Grader(two_devices, timeout=2).grade([sleeper] * 4 + [solution(RIGHT)])
    assert [it.verdict for it in grades] == ["timeout"] * 4 + ["passed"]


def test_a_limit_too_small_for_python_is_an_error_and_not_a_page_of_zeros(two_devices):
    with pytest.raises(InputError, match="even an empty solution needed more than 1 MiB"):
        Grader(two_devices, memory_limit=1 << 20)


def test_a_large_answer_passes_if_it_is_the_one_expected(grade):
    assert grade("def f(n): return 'x' * n", ([5_000_000], "x" * 5_000_000)).score == 1


@pytest.mark.parametrize("size", [2 << 20, 48 << 20])
def test_a_reply_too_large_to_carry_stops_no_other_solution(size):
    flood = f"def f(n): return 'x' * {size // 2}"
    with alongside.Cluster.local(1, max_message_size=1 << 20) as cluster:
        grader = Grader(cluster, timeout=60, memory_limit=1 << 30)
        grades = grader.grade([solution(flood), solution(RIGHT)])
        assert [it.verdict for it in grades] == ["output", "passed"]
        with pytest.raises(alongside.LimitError):  # Inputs are not the solution's doing.
            list(grader.grade([solution(RIGHT, (["x" * size], True))]))


def test_a_full_host_is_an_error_and_not_a_solutions_zero():
    with alongside.Cluster.local(1, max_guest_memory=64 << 20) as cluster:
        grades = Grader(cluster, timeout=60).grade([solution("bytearray(100 << 20)" + RIGHT)])
        with pytest.raises(alongside.OutOfMemoryError, match="all guests"):
            list(grades)


def test_a_solutions_words_cannot_start_a_line_of_the_report(grade):
    made = grade("raise ValueError('\\n1.00  passed \\x1b[2J')")
    assert str(made).endswith(r"ValueError: \n1.00  passed \x1b[2J (line 1)")


def test_no_device_idles_behind_a_slow_solution(start_host, eventually, monkeypatch):
    host = start_host("--devices", 2)
    slow, graded, errors = solution("import time\ntime.sleep(3600)"), [], []

    def work():
        with pytest.raises(alongside.HostLostError) as raised:
            list(grader.grade([slow] + [solution(RIGHT)] * 7))
        errors.append(raised.value)

    with alongside.Cluster.connect(host.address) as cluster:
        grader = Grader(cluster, timeout=3600)
        grade_one = grader._grade
        monkeypatch.setattr(grader, "_grade", lambda *given: graded.append(grade_one(*given)))
        thread = threading.Thread(target=work)
        thread.start()
        try:
            eventually(lambda: [grade.score for grade in graded] == [1] * 7)
        finally:
            host.kill()
            thread.join()
    assert len(errors) == 1, "a lost host is an error, and no solution's zero"


def printed_natively(code, folder):
    (folder / "solution.py").write_text(textwrap.dedent(code))
    (folder / "given").write_text(NUMBERS)
    with open(folder / "given") as given:
        command = [sys.executable, "-E", "-X", "utf8", "solution.py"]
        done = subprocess.run(command, stdin=given, cwd=folder, capture_output=True, check=True)
    assert done.stdout
    return done.stdout.decode()


@pytest.fixture(scope="module")
def roomy(two_devices):
    return Grader(two_devices, timeout=120)


@pytest.mark.parametrize("name", PROGRAMS | WITH_NUMPY)
def test_a_program_prints_what_it_prints_natively(roomy, name, tmp_path):
    code = (PROGRAMS | WITH_NUMPY)[name]
    grade = one(roomy, program(code, (NUMBERS, printed_natively(code, tmp_path))))
    assert (grade.score, grade.verdict) == (1, "passed"), grade


def test_a_solution_may_use_sympy_and_the_packages_that_are_named(two_devices):
    # A solution that names the last package gets all, which is test_guest_packages' interpreter.
    grader = Grader(two_devices, timeout=120, packages=["pytest", *PACKAGES])
    code = f"""
        import fractions, numpy as np, sympy, {PACKAGES[-1]}
        x = sympy.Symbol("x")
        assert sympy.solve(x**2 - 4) == [-2, 2] and sympy.lambdify(x, x + 1)(np.ones(1)) == 2
        def f():
            counts = dict(zip(*np.unique([7, 7], return_counts=True)))
            exact = [sympy.Integer(10)**30, sympy.Rational(1, 4), fractions.Fraction(1, 2)]
            return np.eye(2, dtype=int), np.int64(3) > 2, counts, exact, sympy.Integer(1) > 0
    """
    expected = [[[1, 0], [0, 1]], True, {7: 2}, [10**30, 0.25, 0.5], True]
    assert one(grader, solution(code, ([], expected))).verdict == "passed"


def test_a_limit_too_small_for_a_package_stops_only_the_solutions_that_use_it(two_devices):
    grader = Grader(two_devices, timeout=60, memory_limit=20 << 20)
    with_numpy, plain = grader.grade([solution("import numpy" + RIGHT), solution(RIGHT)])
    assert (with_numpy.verdict, plain.verdict) == ("unsupported", "passed")
    assert "even an empty solution with numpy needed more than 20 MiB" in with_numpy.reason


@pytest.mark.parametrize(
    ("printed", "expected", "reason"),
    [
        ("1 2 \t\n3\n\n\n", "1 2\r\n3", ""),
        ("", "\n", ""),
        ("1  2\n", "1 2\n", "line 1 is '1  2', not '1 2'"),
        (" 1\n", "1\n", "line 1 is ' 1', not '1'"),
        ("1\n\n2\n", "1\n2\n", "line 2 is '', not '2'"),
        ("1\n", "1\n2\n", "its output ends before line 2, '2'"),
        ("1\n2\n", "1\n", "line 2 is '2', after all that is expected"),
        ("yes\n", "YES\n", "line 1 is 'yes', not 'YES'"),
        ("1.0\n", "1\n", "line 1 is '1.0', not '1'"),
    ],
)
def test_output_is_compared_by_lines_without_trailing_space(grader, printed, expected, reason):
    grade = one(grader, program("print(open(0, newline='').read(), end='')", (printed, expected)))
    assert (grade.score, grade.reason) == (not reason, reason and f"test 1: {reason}")


def test_a_tolerance_covers_the_numbers_in_a_programs_output(grader):
    tests = [("x 0.3333333", "x 0.33333"), ("0.34", "0.33"), ("y 1", "x 1"), ("2e999", "1e999")]
    grade = one(grader, program("print(input())", *tests, tolerance=1e-4))
    assert (grade.score, grade.verdict) == (0.25, "wrong")


def test_each_test_of_a_program_starts_afresh_and_counts_for_its_share(grader):
    code = """
        import builtins, os, sys
        assert not hasattr(builtins, "seen") and not os.listdir()
        builtins.seen = open("left", "w")
        print(n := int(input()))
        sys.exit(n)
    """
    grade = one(grader, program(code, ("0", "0"), ("3", "3"), ("0", "0"), ("0", "1")))
    assert (grade.score, grade.verdict, grade.printed) == (0.5, "error", "3\n")
    assert grade.reason == "test 2: SystemExit: 3 (line 6)"


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("exit('no')", "error"),
        ("os._exit(1)", "error"),
        ("1 / 0", "error"),
        ("assert False", "error"),
        ("os.abort()", "crash"),
        ("while True:\n  try: print(' ' * 9999)\n  except BaseException: pass", "output"),
    ],
)
def test_right_output_does_not_save_a_program_that_then_fails(grader, ending, verdict):
    grade = one(grader, program(f"import os\nprint(1, flush=True)\n{ending}", ("", "1")))
    assert (grade.score, grade.verdict) == (0, verdict)


UNITTEST = """
import unittest
class Tests(unittest.TestCase):
    def test_even(self): self.assertTrue(f(4))
    def test_odd(self): self.assertIs(f(7), False)
if __name__ == "__main__":
    unittest.main()
"""
CHECKS = {
    "assertions": "assert f(4) is True\nassert f(7) is False",
    "under a guard": "if __name__ == '__main__':\n    assert f(4) and not f(7)",
    "unittest": UNITTEST,
    "an exit status": "import sys\nright = f(4) and not f(7)\nsys.exit(0 if right else 1)",
}
LEAVERS = [
    "exit()",
    "import sys\ndef f(n): sys.exit(0)",
    "import os\ndef f(n): os._exit(0)",
    "import functools, sys\nf = functools.partial(lambda *_: sys.exit())",
    "import sys\nf = sys.exit",
    "import unittest\ndef f(n): raise SystemExit",
]


@pytest.mark.parametrize("check", CHECKS.values(), ids=list(CHECKS))
def test_assertions_pass_a_right_solution_and_no_other(grader, check):
    codes = [RIGHT, "def f(n): return True", *LEAVERS]
    right, wrong, *left = grader.grade({"code": code, "check": check} for code in codes)
    assert (right.score, right.verdict, wrong.score, wrong.verdict) == (1, "passed", 0, "wrong")
    assert [grade.score for grade in left] == [0] * len(LEAVERS)


def test_a_function_that_is_exit_itself_does_not_end_the_tests_well(grader):
    grade = one(grader, {"code": "from sys import exit as main", "check": "assert main(0) == 1"})
    assert (grade.score, grade.verdict) == (0, "exit")


def test_humanevals_form_joins_the_prompt_and_calls_check(grader):
    task = {
        "task_id": "Task/0",
        "prompt": 'def twice(n):\n    """Doubles."""\n',
        "test": "def check(candidate):\n    assert candidate(2) == 4\n    assert candidate(3) == 6",
        "entry_point": "twice",
    }
    endings = ["    return 2 * n", "    return n * n", "    return n / 0", "    exit()"]
    grades = list(grader.grade(task | {"completion": ending} for ending in endings))
    assert [grade.verdict for grade in grades] == ["passed", "wrong", "error", "exit"]
    assert {grade.id for grade in grades} == {"Task/0"}
    assert grades[1].reason == "AssertionError (line 3 of the tests: assert candidate(3) == 6)"


def test_a_method_gets_a_new_object_for_each_test(grader):
    code = """
        class Solution:
            def __init__(self): self.total = 0
            def add(self, items: List[int]) -> int:
                self.total += sum(items)
                return self.total
    """
    line = solution(code, ([[1, 2]], 3), ([[4]], 4), function="Solution.add")
    assert one(grader, line).score == 1
    assert "not define `Solution.sub`" in one(grader, line | {"function": "Solution.sub"}).reason


def test_integers_may_have_any_length(grader):
    code, big = "def f(n): return n * 10, len(str(n))", 10**5000
    grade = one(grader, solution(code, ([big], [big * 10, 5001]), ([big], [big, 5001])))
    assert (grade.score, grade.verdict) == (0.5, "wrong")
    assert one(grader, program("print(10**5000)", ("", "1" + "0" * 5000))).score == 1


def test_a_function_may_look_for_the_file_that_its_task_names(grade):
    code = "def f(name):\n  try: return open(name + '.txt').read()\n  except OSError: return None"
    assert grade(code, (["/data/absent"], None)).score == 1


def test_a_function_whose_answer_is_in_a_sets_order_gets_the_native_order(grade):
    pairs = [(a, 7 * a % 5) for a in range(12)]
    assert grade("def f(pairs): return list(set(map(tuple, pairs)))", ([pairs], [*{*pairs}])).score


UNSUPPORTED = {
    "import os; os.fork()": "no `os.fork`",
    "from os import pipe": "no `os.pipe`",
    "import subprocess; subprocess.run(['true'])": "does not support processes",
    "import multiprocessing; multiprocessing.Pool(2)": "no other processes",
    "import signal; signal.alarm(9)": "gets no signals",
    "import socket; socket.socket()": "has no network",
    "import ctypes; ctypes.CDLL('libc.so.6')": "cannot call C",
    "import venv": "no `venv`",
    "import numba": "not given the package `numba`",
    "import jax": "not given the package `jax`",
    "open('/proc/cpuinfo')": "no files but its scratch folder",
    "import decimal; decimal.getcontext().prec = 10**10": "32 bits",
    "import sys; sys.setrecursionlimit(10**6)\n"
    "  g = lambda n: n and max(map(g, [n - 1])); g(10**5)": "stack holds",
    "import queue, threading; q = queue.Queue(1)\n"
    "  threading.Thread(target=lambda: [q.put(n) for n in range(3)]).start()\n"
    "  [q.get() for _ in range(3)]": "cannot interleave",
}


@pytest.mark.parametrize(("statement", "cause"), UNSUPPORTED.items())
def test_a_failure_that_is_the_sandboxes_is_unsupported_and_never_wrong(grader, statement, cause):
    caught = f"try:\n  {statement}\n  done = True\nexcept Exception:\n  done = False\n"
    lines = [
        solution(caught + "def f(): return done", ([], True)),
        program(caught + "print(done)", ("", "True")),
        {"code": f"def f():\n  {statement}", "check": "f()"},
    ]
    for grade in grader.grade(lines):
        assert (grade.score, grade.verdict) == (0, "unsupported"), grade
        assert cause in grade.reason


def test_a_solutions_files_are_limited_by_scratch(two_devices):
    grader = Grader(two_devices, timeout=60, scratch=1 << 20)
    lines = [solution(f"open('a', 'wb').write(bytes({n} << 19))" + RIGHT) for n in (1, 4)]
    fits, too_large = grader.grade(lines)
    assert (fits.verdict, too_large.verdict) == ("passed", "unsupported")
    assert "scratch folder is full" in too_large.reason


def test_the_controllers_settings_do_not_reach_a_solution(two_devices):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 5000)
    try:
        with decimal.localcontext(decimal.Context(prec=3)):
            grader = Grader(two_devices, timeout=60)
    finally:
        sys.setrecursionlimit(limit)
    code = "import decimal, sys\nprint(decimal.getcontext().prec, sys.getrecursionlimit())"
    assert one(grader, program(code, ("", "28 1000"))).score == 1


def test_solutions_draw_different_random_numbers(grader):
    line = program("import random\nprint(random.random())", ("", ""))
    assert len({grade.printed for grade in grader.grade([line] * 6)}) == 6


def test_a_bad_mapping_is_named_after_the_grades_before_it(grader):
    grades = grader.grade([solution(RIGHT), {"code": RIGHT}])
    assert next(grades).score == 1
    with pytest.raises(InputError, match="solution 2: the line has neither `tests` nor `check`"):
        next(grades)


def test_a_package_that_is_not_installed_is_refused(two_devices):
    with pytest.raises(InputError, match="`no-such-package` is not installed"):
        Grader(two_devices, packages=["no-such-package"])
