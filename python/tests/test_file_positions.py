"""A guest's reads, writes and seeks give what they give outside, in any order."""

import os
import random

import pytest


def exercise(path, mode, buffering, seed):
    draw, seen = random.Random(seed), []
    with open(path, "wb") as file:
        file.write(draw.randbytes(300_000))
    with open(path, mode, buffering) as file, open(path, "ab", 0) as other:
        steps = [
            lambda size: file.read(size),
            lambda size: file.write(draw.randbytes(size)),
            lambda size: file.seek(size),
            lambda size: file.seek(draw.choice([0, -size]), os.SEEK_END),
            lambda size: file.seek(0, os.SEEK_CUR),
            lambda size: file.tell(),
            lambda size: os.pread(file.fileno(), size, 1),
            lambda size: other.write(b"more"),
        ]
        for _ in range(150):
            step, size = draw.choice(steps), draw.choice([1, 7, 5000, 200_000, 1_200_000])
            try:
                result = step(size)
            except OSError:
                result = "failed"
            if mode != "rb":  # What a buffer holds depends on the version of Python.
                file.flush()
            seen.append((len(result), result[::997]) if isinstance(result, bytes) else result)
    with open(path, "rb") as file:
        return seen, file.read()


def follow(path):
    with open(path, "w") as log, open(path) as reader:
        lines = [reader.readline()]
        for line in ("one\n", "two\n"):
            print(line, end="", file=log, flush=True)
            lines += [reader.readline(), reader.readline()]
        return lines


@pytest.fixture
def sandboxed(cluster, tmp_path):
    def load(function):
        return cluster.load(function).options(write_dirs={"/data": tmp_path}).on(cluster.devices[0])

    return load


@pytest.mark.parametrize("buffering", [0, 4096])
@pytest.mark.parametrize("mode", ["rb", "r+b", "w+b", "a+b"])
def test_a_file_has_one_position(sandboxed, tmp_path, mode, buffering):
    for seed in range(2):
        expected = exercise(tmp_path / "native", mode, buffering, seed)
        seen, content = sandboxed(exercise)("/data/guest", mode, buffering, seed)
        assert seen == expected[0]
        assert content == expected[1]


def test_a_file_can_be_followed_as_it_grows(sandboxed):
    assert sandboxed(follow)("/data/log") == ["", "one\n", "", "two\n", ""]
