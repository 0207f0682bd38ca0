"""`python -m alongside.grading`, the files that it reads, and examples/grader."""

import gzip
import itertools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from alongside.grading import Grade, InputError, Solution, pass_at_k, read_solutions

JOB = Path(__file__).resolve().parents[2] / "examples" / "grader"
RIGHT = "\ndef f(n):\n    return n % 2 == 0\n"
LINE = {"code": RIGHT, "function": "f", "tests": [{"args": [4], "expected": True}]}
TASK = {"prompt": "def f(n):\n", "test": "def check(f): assert f(1) == 1", "entry_point": "f"}


def command(*arguments, status=0, start=("-m", "alongside.grading")):
    line = [sys.executable, *start, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def test_the_readmes_command_prints_the_grades_that_it_shows_and_both_speeds():
    typed, shown = re.search(r"^\$ (.*)\n([^`]*)", (JOB / "README.md").read_text(), re.M).groups()
    assert shlex.split(typed) == ["python", "examples/grader/grade.py"]
    done = command("--repeat", 1, "--timeout", 5, start=[JOB / "grade.py"])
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


def write(path, lines):
    data = "".join(json.dumps(line) + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def test_samples_are_joined_with_their_problems_and_give_pass_at_k(tmp_path):
    problems = write(tmp_path / "problems.jsonl.gz", [TASK | {"task_id": name} for name in "ab"])
    returned = {"a": "nnn0", "b": "n000"}
    samples = [
        {"task_id": name, "completion": f" return {value}"}
        for name in returned
        for value in returned[name]
    ]
    path = write(tmp_path / "samples.jsonl.gz", samples)
    done = command(path, "--problems", problems, "--k", "1,2,5", "--timeout", 60)
    assert [line.split()[:3] for line in done.stdout.splitlines()][2:5] == [
        ["1.00", "passed", "a"],
        ["0.00", "wrong", "a"],
        ["1.00", "passed", "b"],
    ]
    for text in ("4 of 8 passed", "4 wrong", "pass@1: 0.5000", "pass@2: 0.7500", "has only 4"):
        assert text in done.stderr
    assert "`--problems`" in command(path, status=2).stderr
    with pytest.raises(InputError, match=r"samples\.jsonl\.gz:5: .* has no task 'b'"):
        read_solutions(path, write(problems, [TASK | {"task_id": "a"}]))


def test_trusted_solutions_of_every_form_are_also_timed_in_subprocesses(tmp_path):
    program = {"code": "print(input())", "tests": [{"stdin": "1", "stdout": "1"}]}
    lines = [LINE, program, {"code": RIGHT, "check": "assert f(2)"}, TASK | {"completion": " pass"}]
    done = command(write(tmp_path / "s", lines), "--trusted", "--repeat", 1, "--timeout", 60)
    assert done.stderr.count("solutions/s (3 of 4 passed)") == 2


def test_pass_at_k_is_the_share_of_choices_that_hold_a_pass():
    grades = [Grade(1, score, "") for score in (1, 0, 0.5, 1, 0, 0)]
    for k in range(1, 7):
        choices = list(itertools.combinations(grades, k))
        share = sum(any(grade.score == 1 for grade in each) for each in choices) / len(choices)
        assert pass_at_k([grades], k) == pytest.approx(share)
    with pytest.raises(ValueError, match="6 samples, not 7"):
        pass_at_k([grades], 7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n \n"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, pack):
    code = "# é\u2028\n" + RIGHT
    lines = [json.dumps({**LINE, "code": code, "id": it}, ensure_ascii=False) for it in "ab"]
    (tmp_path / "s").write_bytes(pack(newline.join(lines).encode(encoding)))
    expected = [Solution(it, it, code, "function", "f", (([4], True),)) for it in "ab"]
    assert read_solutions(tmp_path / "s") == expected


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
        ({"function": "a.b.c"}, "must be a `name` or a `Class.method`"),
        ({"function": None}, "`function` of the line must be a string"),
        ({"function": None, "tests": [{"stdin": "", "stdout": 1}]}, "`stdout` of test 1 must be"),
        ({"check": "assert f(2)"}, "both `check` and `tests`"),
        ({"tests": None, "check": "def test():\n  assert f(2)"}, "`check` runs no test"),
        ({"tests": None, "check": " "}, "`check` runs no test"),
    ],
    ids=range(15),
)
def test_a_bad_line_is_named_by_its_file_and_number(tmp_path, bad, cause):
    line = bad if isinstance(bad, bytes) else json.dumps(LINE | bad).encode()
    (tmp_path / "s.jsonl").write_bytes(json.dumps(LINE).encode() + b"\n\n" + line)
    with pytest.raises(InputError, match=rf"s\.jsonl:3:.*{cause}"):
        read_solutions(tmp_path / "s.jsonl")


def test_a_damaged_gzip_file_is_named(tmp_path):
    path = write(tmp_path / "s.gz", [LINE])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"s\.gz is a damaged gzip file"):
        read_solutions(path)


def test_a_file_may_hold_long_integers_and_the_empty_columns_of_a_table(tmp_path):
    line = json.dumps(LINE | {"check": None, "completion": None, "id": None})
    (tmp_path / "s").write_text(line.replace("[4]", f"[{'9' * 5000}]"))
    assert read_solutions(tmp_path / "s")[0].tests == (([10**5000 - 1], True),)


def test_bad_input_ends_the_command_with_status_2(tmp_path):
    assert "No such file" in command(tmp_path / "absent.jsonl", status=2).stderr
    assert "hostile" in command("--trusted", status=2, start=[JOB / "grade.py"]).stderr
