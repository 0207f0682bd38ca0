"""Forks, `fresh` and `scratch`, with Python guests."""

import importlib
import os
import random
import textwrap

import numpy as np
import pytest

import alongside

GRADER = "alongside._inside.grading.sandbox"


class Session:
    def __init__(self):
        self.names = {}

    def run(self, code, expression="None"):
        exec(code, self.names)
        return repr(eval(expression, self.names))


class Walker:
    def __init__(self):
        self.rng, self.place = np.random.default_rng(), np.zeros(100_000)

    def walk(self):
        self.place += self.rng.normal(size=self.place.shape)
        return float(self.place.sum()), float(np.random.random())


def session(cluster, **options):
    return cluster.load(Session).options(**options)().on(cluster.devices[0])


def test_a_fork_goes_on_with_what_no_pickle_could_hold(cluster):
    parent = session(cluster)
    parent.run(
        textwrap.dedent("""
        import random, sqlite3, time
        print("the streams are open")
        class Point: x = 1
        double = lambda x: 2 * x
        numbers = (n for n in range(10)); next(numbers)
        db = sqlite3.connect(":memory:"); db.execute("create table t as select 5 as n")
        time.sleep(0.05); began = time.monotonic()
        """)
    )
    child = alongside.fork(parent)
    state = "double(Point.x), next(numbers), db.execute('select n from t').fetchone()"
    assert child.run("Point.x = 4; db.execute('update t set n = 6')", state) == "(8, 1, (6,))"
    assert parent.run("", state) == "(2, 1, (5,))"
    assert parent.run("", "random.random()") == child.run("print()", "random.random()")
    assert child.run("", "time.monotonic() >= began") == "True"


def test_numpys_generators_start_equal_on_a_remote_host_too(start_host):
    with alongside.Cluster.connect([start_host("--devices", 2).address]) as cluster:
        parent = cluster.load(Walker)().on(cluster.devices)
        parent.walk()
        child = alongside.fork(parent)
        first, second = parent.walk()
        assert first != second
        assert child.walk() == [first, second]


@pytest.mark.parametrize("seed", range(2))
def test_forks_and_resets_at_random_answer_as_native_python_that_replayed(cluster, seed):
    draw = random.Random(seed)
    start = "import hashlib, random; random.seed(1); items = {}\n"
    changes = [
        "items[{n} % 7] = [random.random() for _ in range({n} % 3000)]",
        "items[{n} % 7] = str({n}) * ({n} % 400_000)",
        "items.pop({n} % 7, None)",
        "print({n})",
    ]
    digest = "hashlib.md5(repr(items).encode()).hexdigest(), random.random()"
    fresh, living = session(cluster, fresh=True), [(session(cluster), [start])]
    living[0][0].run(start, digest)
    for _ in range(30):
        obj, history = draw.choice(living)
        code = draw.choice(changes).format(n=draw.randrange(1 << 20))
        if draw.random() < 0.3:
            living.append((alongside.fork(obj), list(history)))
            continue
        if draw.random() < 0.3:
            obj, history, code = fresh, [], start + code
        history.append(code)
        replay = Session()
        assert obj.run(code, digest) == [replay.run(each, digest) for each in history][-1]


def test_an_open_file_is_refused_until_it_is_closed(cluster):
    parent = session(cluster, scratch=1 << 20)
    parent.run("file = open('/tmp/notes', 'w'); file.write('kept')")
    with pytest.raises(alongside.InvalidArgumentError, match="holds an open file"):
        alongside.fork(parent)
    parent.run("file.write(' whole'); file.close()")
    assert alongside.fork(parent).run("", "open('/tmp/notes').read()") == "'kept whole'"


def test_a_fork_lists_its_scratch_folder_as_its_parent_does(cluster):
    parent = session(cluster, scratch=1 << 20)
    parent.run("import os\nfor name in 'qwertyuiop': os.makedirs(f'/tmp/a/{name}')")
    for obj in (parent, alongside.fork(parent)):
        assert obj.run("", "''.join(os.listdir('/tmp/a'))") == "'eiopqrtuwy'"


def test_what_imports_write_is_written_for_each_fresh_call(cluster, tmp_path, monkeypatch):
    start = "import os\nif os.path.isdir('/written'): open('/written/log', 'w').close()\n"
    (tmp_path / "truncating.py").write_text(start)
    monkeypatch.syspath_prepend(tmp_path)

    truncating = importlib.import_module("truncating")

    def run():
        with open("/written/log", "a") as log:
            log.write("x")
        return truncating.__name__

    options = {"fresh": True, "write_dirs": {"/written": tmp_path}}
    loaded = cluster.load(run).options(**options).on(cluster.devices[0])
    for _ in range(3):
        loaded()
        assert (tmp_path / "log").read_text() == "x"


def test_only_objects_can_be_forked(cluster):
    with pytest.raises(alongside.InvalidArgumentError, match="not the class `Session`"):
        alongside.fork(cluster.load(Session))


def test_scratch_is_removed_with_its_instance_however_deep(start_host, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with alongside.Cluster.connect([start_host().address]) as cluster:
        obj = session(cluster, scratch=64 << 20)
        obj.run("import os, tempfile\nos.mkdir('/tmp/a')")
        assert obj.run("", "tempfile.gettempdir()") == "'/tmp'"
        wrap = "os.mkdir('/tmp/b'); os.rename('/tmp/a', '/tmp/b/a'); os.rename('/tmp/b', '/tmp/a')"
        obj.run(f"for _ in range(3000): {wrap}")
        assert len(list(tmp_path.iterdir())) == 1
        obj.close()
        assert not list(tmp_path.iterdir())


def test_a_fresh_call_finds_nothing_of_the_last(cluster):
    obj = session(cluster, fresh=True, scratch=1 << 20)
    look = "import builtins, json, os, sys"
    found = """
        (hasattr(builtins, 'left'), json.dumps(1), os.environ.get('LEFT'), os.listdir('/tmp'),
         'wave' in sys.modules, sys.getrecursionlimit(), os.getcwd())
    """.strip()
    untouched = obj.run(look, found)
    spoil = """
        import wave
        builtins.left = json.dumps = os.environ['LEFT'] = 'x'
        os.mkdir('/tmp/left'); os.chdir('/tmp/left'); os.open('file', os.O_CREAT | os.O_WRONLY)
        sys.setrecursionlimit(5000)
    """
    for more in ["", "builtins.large = bytes(50 << 20)", "os.close(1)", ""]:
        obj.run(look + textwrap.dedent(spoil) + more)
        assert obj.run(look, found) == untouched


def test_files_that_a_fresh_call_leaves_open_are_closed(cluster, tmp_path):
    (tmp_path / "a").touch()
    obj = session(cluster, fresh=True, read_dirs={"/data": tmp_path})
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(3):
        assert obj.run("import os; [os.open('/data/a', os.O_RDONLY) for _ in range(200)]") == "None"
        assert len(os.listdir("/proc/self/fd")) < before + 10


@pytest.mark.parametrize(
    ("at_import", "distinct", "imports"),
    [
        ("draw = lambda: (random.random(), np.random.random())", 4, 1),
        (f"import sys\nif sys.platform == 'wasi': import {GRADER}\ndraw = lambda: 0", 1, 1),
        ("draw = lambda own=random.Random(3): own.random()", 1, 1),
        ("random.seed(3); draw = lambda: random.random()", 1, 4),
        ("np.random.seed(3); draw = lambda: np.random.random()", 1, 4),
        ("draw = lambda own=np.random.default_rng(): own.random()", 4, 4),
        ("import time; draw = lambda own=random.Random(time.time_ns()): own.random()", 4, 4),
        ("draw = lambda drawn=random.random(): drawn", 4, 4),
    ],
)
def test_fresh_calls_draw_as_new_instances_would_and_import_once_where_they_can(
    cluster, tmp_path, monkeypatch, caplog, at_import, distinct, imports
):
    name = f"drawing{abs(hash(at_import))}"
    source = f"import random\nimport numpy as np\nprint('imported')\n{at_import}\n"
    (tmp_path / f"{name}_module.py").write_text(source)
    caller = f"import {name}_module as module\ndef sample():\n    return repr(module.draw())\n"
    (tmp_path / f"{name}.py").write_text(caller)
    monkeypatch.syspath_prepend(tmp_path)
    function = cluster.load(importlib.import_module(name).sample)
    sample = function.options(fresh=True).on(cluster.devices[0])
    with caplog.at_level("INFO"):
        assert len({sample() for _ in range(4)}) == distinct
    assert caplog.text.count("imported") == imports
