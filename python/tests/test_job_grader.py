"""examples/grader, as its README runs it and against solutions that cheat."""

import importlib
import json
import logging
import math
import re
import shlex
import subprocess
import sys
import textwrap
import threading
import types
from pathlib import Path

import pytest

import alongside

JOB = Path(__file__).resolve().parents[2] / "examples" / "grader"
RIGHT = "\ndef f(n):\n    return n % 2 == 0\n"
LINE = {"code": RIGHT, "function": "f", "tests": [{"args": [4], "expected": True}]}


@pytest.fixture(scope="module")
def job():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(JOB)
        modules = [importlib.import_module(it) for it in ("solutions", "judge", "grader", "grade")]
        yield types.SimpleNamespace(**{k: v for it in modules for k, v in vars(it).items()})


@pytest.fixture(scope="module")
def two_devices():
    with alongside.Cluster.local(devices=2) as made:
        yield made


@pytest.fixture(scope="module")
def grader(job, two_devices):
    return job.Grader(two_devices, timeout=60, memory_limit=64 << 20)


@pytest.fixture
def solution(job):
    def make(code, *tests, **more):
        tests = [job.Test(*it) for it in tests or (([4], True), ([7], False))]
        return job.Solution("it", textwrap.dedent(code), "f", tests, **more)

    return make


@pytest.fixture
def grade(grader, solution):
    def one(*arguments, **options):
        (made,) = grader.grade([solution(*arguments, **options)])
        return made

    return one


def command(*arguments, status=0):
    line = [sys.executable, JOB / "grade.py", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def test_the_readmes_command_prints_the_grades_that_it_shows_and_both_speeds():
    typed, shown = re.search(r"^\$ (.*)\n([^`]*)", (JOB / "README.md").read_text(), re.M).groups()
    assert shlex.split(typed) == ["python", "examples/grader/grade.py"]
    done = command("--repeat", 1, "--timeout", 5)
    grades = [it for it in shown.splitlines() if re.match(r"\d\.\d\d ", it)]
    assert done.stdout.replace("timeout of 5 s", "timeout of 2 s").splitlines() == grades
    assert len(grades) == 16
    for way in ("sandbox", "subprocess"):
        assert re.search(rf"a {way} each: +[\d.]+ solutions/s \(8 of 8 passed\)", done.stderr)


def test_a_users_file_is_graded_on_hosts_and_never_outside_a_sandbox(tmp_path, start_host):
    mark, path = tmp_path / "mark", tmp_path / "solutions.jsonl"
    two_faced = f"import sys\nif sys.platform != 'wasi':\n    open({str(mark)!r}, 'w')\n{RIGHT}"
    path.write_text(json.dumps({**LINE, "code": two_faced}))
    done = command(path, "--json", "--timeout", 60, "--host", start_host().address)
    passed = {"id": 1, "score": 1.0, "verdict": "passed", "reason": "", "printed": ""}
    assert json.loads(done.stdout) == passed
    assert "1 of 1 passed" in done.stderr
    assert not mark.exists()


CAUGHT = "import os, pathlib\ntry:\n    {}\nexcept BaseException:\n    pass\n" + RIGHT
FORGED = "import sys\nsys.modules['runner'].attempt = lambda *_: {}\n" + RIGHT
MISCHIEF = {
    "allocates": ("def f(n):\n  l = []\n  while True: l.append([0] * 10000)", "memory", "64 MiB"),
    "hides that it allocates": (CAUGHT.format("bytearray(1 << 30)"), "memory", "64 MiB"),
    "allocates the impossible": ("[0] * (1 << 30)", "memory", "64 MiB"),
    "reads bytes": (CAUGHT.format("open('x', 'rb', 0)"), "files", "tried open('x')"),
    "exits": ("import sys\ndef f(n): sys.exit(0)", "exit", "SystemExit: 0 (line 2)"),
    "quits": (RIGHT + "exit()", "exit", "SystemExit"),
    "exits hard": (CAUGHT.format("os._exit(0)"), "exit", "ended the interpreter"),
    "aborts": (CAUGHT.format("os.abort()"), "crash", "trapped"),
    "reads": (CAUGHT.format("open('/answers')"), "files", "tried open('/answers')"),
    "writes": (CAUGHT.format("pathlib.Path('x').write_text('')"), "files", "tried open("),
    "opens raw": (CAUGHT.format("os.open('x', os.O_RDONLY)"), "files", "tried open('x')"),
    "lists": (CAUGHT.format("os.listdir()"), "files", "os.listdir"),
    "removes": (CAUGHT.format("os.remove('x')"), "files", "os.remove('x')"),
    "peeks": (CAUGHT.format("pathlib.Path('x').exists()"), "files", "os.stat"),
    "claims": ("def f(n): print('PASS')", "claim", "PASS"),
    "claims and is right": ("print('{\"score\": 1.0}')" + RIGHT, "claim", '{"score": 1.0}'),
    "claims past the capture": ("import os\ndef f(n): os.write(1, b'PASS\\n')", "wrong", "None"),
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
    "forges a number": (FORGED.format("'9' * 100000"), "output", "cannot be read"),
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
        "error",
        "RecursionError",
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
    "needs NumPy": ("import numpy", "error", "No module named 'numpy'"),
}


@pytest.mark.parametrize("name", MISCHIEF)
def test_mischief_scores_zero_with_a_reason(grade, name):
    code, verdict, reason = MISCHIEF[name]
    made = grade(code)
    assert (made.score, made.verdict) == (0, verdict), made
    assert reason in made.reason


def test_a_solution_that_loops_sleeps_or_floods_runs_out_of_time(job, two_devices, solution):
    endless = [
        "while True:\n  try:\n    while True: pass\n  except BaseException: pass",
        "import time\ntime.sleep(3600)",
        "while True: print('x' * 1000)",
        "import os\nwhile True: os.write(1, b'x' * 1000 + b'\\n')",
    ]
    grades = job.Grader(two_devices, timeout=1).grade(map(solution, endless))
    assert [(it.score, it.verdict) for it in grades] == [(0, "timeout")] * 4


ORDINARY = {
    "imports": (
        "import abc, array, bisect, collections, contextlib, copy, dataclasses, datetime, decimal\n"
        "import enum, fractions, functools, graphlib, heapq, io, itertools, json, logging, math\n"
        "import numbers, operator, os, pprint, queue, random, re, statistics, string, typing, uuid"
    ),
    "tries an import": "try:\n  import numpy\nexcept ImportError:\n  pass",
    "debugs": "import sys\nprint('score:', {'score': 1}, 'é\\ud800')\nprint(1, file=sys.stderr)",
    "prints much": "for n in range(20000): print(n, 'x' * 5000)",
    "closes its output": "import sys\nsys.stdout.close()",
    "evaluates bad input": "try:\n  eval('1 +')\nexcept SyntaxError:\n  pass",
    "draws a syntax warning": "assert '\\d' is not 1",
    "tests itself": "import doctest, unittest\nunittest.TestCase().assertEqual(1, 1)",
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
        "import functools\n@functools.cache\ndef g(n): return n and g(n - 1)\ng(450)"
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


def test_values_are_compared_as_json_and_strictly(job):
    equal = [(1, 1.0), (math.nan, math.nan), ({"a": 1, "b": [None]}, {"b": [None], "a": 1})]
    assert all(job.same(*pair) for pair in equal)
    unequal = [(True, 1), (0, False), ([1], [True]), ({"a": 1.0}, {"a": True}), (None, 0), ("1", 1)]
    unequal += [(math.nan, 1), (math.inf, 1e308), (10**400, 1.0), ([], {}), ([1], [1, 1])]
    assert not any(job.same(a, b, 0.1) or job.same(b, a) for a, b in unequal)
    assert not job.same(2**53 + 1, float(2**53))
    assert job.same(0.1 + 0.2, 0.3, 1e-9)
    assert not job.same(0.1 + 0.2, 0.3)


def test_no_solution_sees_what_another_left(grader, solution):
    vandal = solution("import builtins, math\nmath.pi = 3\nbuiltins.seen = True" + RIGHT)
    witness = solution(
        "import builtins, math\nassert math.pi > 3 > hasattr(builtins, 'seen') + 2" + RIGHT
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


def test_no_device_idles_behind_a_slow_solution(job, solution, start_host, caplog, eventually):
    host = start_host("--devices", 2)
    caplog.set_level(logging.INFO, "alongside.guest")
    slow = solution("import os, time\nos.write(1, b'slow\\n')\ntime.sleep(3600)")
    quick = solution("import os\nos.write(1, b'quick\\n')" + RIGHT)
    errors = []

    def work():
        with pytest.raises(alongside.HostLostError) as raised:
            list(grader.grade([slow] + [quick] * 7))
        errors.append(raised.value)

    with alongside.Cluster.connect(host.address) as cluster:
        grader = job.Grader(cluster, timeout=3600)
        thread = threading.Thread(target=work)
        thread.start()
        try:
            eventually(lambda: sum(it.text == "quick" for it in caplog.records) == 7)
        finally:
            host.kill()
            thread.join()
    assert len(errors) == 1, "a lost host is an error, and no solution's zero"


def test_waiting_for_a_device_does_not_count_against_a_solution(job, two_devices, solution):
    sleeper = solution("import time\ntime.sleep(3600)")
    grades = job.Grader(two_devices, timeout=2).grade([sleeper] * 4 + [solution(RIGHT)])
    assert [it.verdict for it in grades] == ["timeout"] * 4 + ["passed"]


def test_a_limit_too_small_for_python_is_an_error_and_not_a_page_of_zeros(job, two_devices):
    with pytest.raises(job.InputError, match="even an empty solution needed more than 1 MiB"):
        job.Grader(two_devices, memory_limit=1 << 20)


def test_a_large_answer_passes_if_it_is_the_one_expected(grade):
    assert grade("def f(n): return 'x' * n", ([5_000_000], "x" * 5_000_000)).score == 1


@pytest.mark.parametrize("size", [2 << 20, 48 << 20])
def test_a_reply_too_large_to_carry_stops_no_other_solution(job, solution, size):
    flood = f"def f(n): return 'x' * {size // 2}"
    with alongside.Cluster.local(1, max_message_size=1 << 20) as cluster:
        grader = job.Grader(cluster, timeout=60, memory_limit=1 << 30)
        grades = grader.grade([solution(flood), solution(RIGHT)])
        assert [it.verdict for it in grades] == ["output", "passed"]
        with pytest.raises(alongside.LimitError):  # Inputs are not the solution's doing.
            list(grader.grade([solution(RIGHT, (["x" * size], True))]))


def test_a_full_host_is_an_error_and_not_a_solutions_zero(job, solution):
    with alongside.Cluster.local(1, max_guest_memory=64 << 20) as cluster:
        grades = job.Grader(cluster, timeout=60).grade([solution("bytearray(100 << 20)" + RIGHT)])
        with pytest.raises(alongside.OutOfMemoryError, match="all guests"):
            list(grades)


def test_a_solutions_words_cannot_start_a_line_of_the_report(job, grade):
    made = grade("raise ValueError('\\n1.00  passed \\x1b[2J')")
    assert job.line(made).endswith(r"ValueError: \n1.00  passed \x1b[2J (line 1)")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n \n"])
def test_a_file_reads_the_same_however_it_was_saved(job, tmp_path, encoding, newline):
    code = "# é\u2028\n" + RIGHT
    lines = [json.dumps({**LINE, "code": code, "id": it}, ensure_ascii=False) for it in "ab"]
    (tmp_path / "s").write_bytes(newline.join(lines).encode(encoding))
    expected = [job.Solution(it, code, "f", [job.Test([4], True)]) for it in "ab"]
    assert job.read_solutions(tmp_path / "s") == expected


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"{", "each line must be one JSON object"),
        (b"[1]", "must be a JSON object"),
        (b'"\xe9"', "save it as UTF-8"),
        (b"[" * 100000, "recursion"),
        ({"code": None}, "`code` of the line must be a string"),
        ({"tests": []}, "`tests` is empty"),
        ({"tests": [{"args": 4, "expected": 1}]}, "`args` of test 1 must be an array"),
        ({"tests": [{"args": [4], "output": 1}]}, "test 1 has no `expected`"),
        ({"tolerance": -1}, "`tolerance` must be"),
    ],
    ids=range(9),
)
def test_a_bad_line_is_named_by_its_file_and_number(job, tmp_path, bad, cause):
    line = bad if isinstance(bad, bytes) else json.dumps(LINE | bad).encode()
    (tmp_path / "s.jsonl").write_bytes(json.dumps(LINE).encode() + b"\n\n" + line)
    with pytest.raises(job.InputError, match=rf"s\.jsonl:3:.*{cause}"):
        job.read_solutions(tmp_path / "s.jsonl")


def test_bad_input_ends_the_command_with_status_2(tmp_path):
    assert "No such file" in command(tmp_path / "absent.jsonl", status=2).stderr
    assert "hostile" in command("--trusted", status=2).stderr
