"""An image is built once, and an edit builds and compiles nothing."""

import os
import pathlib
import subprocess
import sys
import threading

import pytest

import alongside
from alongside._builder import cache, image
from alongside._builder.progress import Progress

SCRIPT = """\
import sys, alongside
STEP = {step}
class Counter:
    def add(self, x: int) -> int:
        return x + STEP * {step}
with alongside.Cluster.connect(sys.argv[1]) if sys.argv[1:] else alongside.Cluster.local() as c:
    print(c.load(Counter)().on(c.devices[0]).add(1))
"""


def entries():
    root = pathlib.Path(os.environ["ALONGSIDE_CACHE_DIR"])
    return {*root.glob("python/*.wasm"), *root.glob("compiled/*.cwasm")}


@pytest.mark.parametrize("remote", [False, True])
def test_an_edit_builds_and_compiles_nothing(tmp_path, start_host, remote):
    command = [sys.executable, tmp_path / "script.py", *([start_host().address] if remote else [])]

    def run(step):
        command[1].write_text(SCRIPT.format(step=step))
        return subprocess.run(command, capture_output=True, text=True, check=True)

    assert run(1).stdout == "2\n"
    before, edited = entries(), run(3)
    assert (edited.stdout, edited.stderr, entries()) == ("10\n", "", before)


@pytest.fixture
def builds(monkeypatch):
    """Counts builds, and makes each at once. Every other test runs a real one's image."""
    made = []
    monkeypatch.setattr(image, "_build", lambda *_: made.append(1) or b"an image")
    return made


def test_those_who_need_an_image_at_once_build_it_once_and_say_so(tmp_path, builds, capsys):
    barrier = threading.Barrier(4)

    def build():
        barrier.wait()
        image.build([], cache.Cache(tmp_path), Progress("Loading"))

    threads = [threading.Thread(target=build) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(builds) == 1
    assert "alongside: Building Python for guests...\n" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [lambda _: b"", lambda it: it[:-1], lambda it: b"A" + it[1:]])
def test_a_damaged_image_is_made_again(tmp_path, builds, damage):
    sound = image.build([], cache.Cache(tmp_path), Progress("Loading"))
    (entry,) = tmp_path.glob("python/*.wasm")
    entry.write_bytes(damage(entry.read_bytes()))
    assert image.build([], cache.Cache(tmp_path), Progress("Loading")) == sound
    assert len(builds) == 2


def test_a_host_of_the_first_protocol_version_gets_the_class_built_in(start_host):
    class Counter:
        def add(self, x: int) -> int:
            return x + 1

        def each(self, *items):
            yield from items

    with alongside.Cluster.connect(start_host("--max-protocol-version", 1).address) as cluster:
        assert not cluster._context.native.can_bind()
        counter = cluster.load(Counter)().on(cluster.devices[0])
        assert (counter.add(1), list(counter.each({"a": 2**70}))) == (2, [{"a": 2**70}])
