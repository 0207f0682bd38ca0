"""Runs NumPy's own tests in a guest: `numpy_suite.py FOLDER [TESTS...]`. See scripts/test-numpy.

The guest notes each test in a file as it starts and ends. After a trap or a timeout, a new guest
goes on from the next test.
"""

from __future__ import annotations

import collections
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import alongside

SUITES = ["_core/tests", "linalg/tests", "fft/tests", "random/tests"]
# Later versions of Hypothesis are not all Python.
TOOLS = ["pytest==8.4.2", "hypothesis==6.142.2"]
CALL_SECONDS, TEST_SECONDS = 600, 120
OUTCOMES = ["passed", "skipped", "xfailed", "failed", "ended"]

Runner = Callable[[str, str, list[str]], object]


@alongside.colocated(packages=["numpy", "pytest", "hypothesis"])
def run_file(file: str, journal: str, done: list[str]) -> None:
    """Runs the tests of `file` that are not `done`, as `numpy.test()` would."""
    import importlib
    import json
    import os
    import sys

    os.chdir("/tmp")
    sys.argv = ["pytest"]
    pytest = importlib.import_module("pytest")
    root, skipped = importlib.import_module("numpy").__path__[0], set(done)
    # On WebAssembly NumPy skips its tests of floating-point flags and of files, which should pass.
    vars(importlib.import_module("numpy.testing"))["IS_WASM"] = "multithreading" in file

    def note(test: str, outcome: str, detail: str = "") -> None:
        with open(journal, "a") as lines:
            lines.write(json.dumps([test, outcome, detail]) + "\n")

    class Notes:
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            items[:] = [item for item in items if item.nodeid not in skipped]

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                note(file, report.outcome, report.longreprtext)

        def pytest_runtest_logstart(self, nodeid: str) -> None:
            note(nodeid, "started")

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.when == "call" or not report.passed:
                outcome = "xfailed" if hasattr(report, "wasxfail") else report.outcome
                note(report.nodeid, outcome, report.longreprtext if report.failed else "")

    options = ["-m", "not slow", "--assert=plain", "--capture=sys", "--tb=short", "--no-summary"]
    options += ["-qq", "--rootdir", root, "-W", "error", "-W", "ignore::PendingDeprecationWarning"]
    # Python 3.14 brings these, from Hypothesis and from `ctypes`.
    options += ["-W", "ignore:It looks like `register_random`", "-W", "ignore:Due to '_pack_'"]
    for plugin in ("cacheprovider", "faulthandler", "logging", "debugging", "hypothesispytest"):
        options += ["-p", f"no:{plugin}"]
    with open("/tmp/output", "w") as sys.stdout:
        status = pytest.main([*options, "--basetemp=/tmp/tests", f"{root}/{file}"], [Notes()])
    if status not in (0, 1, 2, 5):
        note(file, "failed", f"pytest ended with {status!r}")


def outcomes_of(file: str, runner: Runner, scratch: Path) -> dict[str, tuple[str, str]]:
    """Each test's outcome, with its traceback or with what ended its guest."""
    outcomes: dict[str, tuple[str, str]] = {}
    journal = scratch / "journal"
    while True:
        journal.write_text("")
        failure = None
        try:
            runner(file, "/tmp/journal", list(outcomes))
        except alongside.Error as error:
            failure = error
        notes = [json.loads(line) for line in journal.read_text().splitlines()]
        outcomes.update({test: (how, detail) for test, how, detail in notes})
        if failure is None:
            return outcomes
        if not notes:
            return {**outcomes, file: ("ended", str(failure))}
        last, how, _ = notes[-1]
        if failure.kind == "timeout" and time.time() - journal.stat().st_mtime < TEST_SECONDS:
            if how == "started":  # The call ran out of time, and not this test.
                del outcomes[last]
        else:
            outcomes[last] = ("ended", str(failure))


def run_all(numpy: Path, wanted: list[str], runner: Runner, folder: Path) -> None:
    totals: dict[str, collections.Counter[str]] = {}
    with (folder / "failures.txt").open("w") as failures:
        for name in wanted:
            paths = sorted((numpy / name).glob("test_*.py")) or [numpy / name]
            for file in (str(path.relative_to(numpy)) for path in paths):
                outcomes = outcomes_of(file, runner, folder / "tmp")
                counts = collections.Counter(how for how, _ in outcomes.values())
                totals[name] = totals.get(name, collections.Counter()) + counts
                print(f"{file}: {dict(counts)}", flush=True)
                for test, (how, detail) in outcomes.items():
                    if how in ("failed", "ended"):
                        print(f"==== {test} {how}\n{detail}\n", file=failures, flush=True)
    print(f"\n| Tests | {' | '.join(OUTCOMES)} |\n|{'---|' * (1 + len(OUTCOMES))}")
    for name, counts in totals.items():
        print(f"| {name} | {' | '.join(f'{counts[how]:,}' for how in OUTCOMES)} |")
    print(f"\nThe failures are in {failures.name}")


def numpy_with_its_tests(cache: Path) -> Path:
    """Builds NumPy as `alongside packages add` does, and puts all of it in the store of `cache`."""
    from alongside._packages import changes, numpy_port, sdists, toolchain

    home = changes.home()
    tools = toolchain.fetch(home)
    wheel = sdists.wheel_of("numpy", numpy_port.LATEST, tools, home)
    os.environ["ALONGSIDE_CACHE_DIR"] = str(cache)
    return changes.install(wheel, tools, keep_tests=True).folder / "numpy"


def main(folder: Path, wanted: list[str]) -> None:
    numpy = numpy_with_its_tests(folder / "cache")
    tools, scratch = folder / "tools", folder / "tmp"
    if not tools.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-qt", tools, *TOOLS], check=True)
    sys.path.insert(0, str(tools))
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    with alongside.Cluster.local(devices=1) as cluster:
        guest = cluster.load(run_file).options(
            timeout=CALL_SECONDS,
            memory_limit=3 << 30,
            write_dirs={"/tmp": scratch},
            fresh=True,
        )
        run_all(numpy, wanted, guest.on(cluster.devices[0]), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SUITES)
