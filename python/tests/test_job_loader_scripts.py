"""The text loader's scripts, on one machine and on both kinds of cluster."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from loader_kit import (
    EXAMPLE,
    GUESTS_BUILD,
    ROOT,
    encode,
    guest_file,
    load_text,
    sample_records,
    small_tokenizer_file,
    tokenizer_file,
)

SESSIONS = re.findall(r"```console\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)


def totals(output, epoch=0):
    """The records, tokens and checksum of an epoch, over all the runs that had a part of it."""
    pattern = rf"epoch {epoch}, .*: (\d+) records, (\d+) tokens, checksum (\w+)"
    records, tokens, checksums = zip(*re.findall(pattern, output), strict=True)
    checksum = sum(int(it, 16) for it in checksums) % 2**32
    return sum(map(int, records)), sum(map(int, tokens)), checksum


@pytest.fixture(scope="module")
def whole_epoch():
    """Those totals, by Hugging Face's library."""
    records = encode(tokenizer_file(), sample_records())
    marks = [
        (token + 1) * number * place
        for number, ids in enumerate(records, start=1)
        for place, token in enumerate(ids, start=1)
    ]
    return len(records), len(marks), sum(marks) % 2**32


@pytest.fixture
def command():
    ready = ["--guest", guest_file(), "--tokenizer", tokenizer_file(), "--epochs=1"]
    return lambda script, *flags: [sys.executable, EXAMPLE / script, *ready, *flags]


def joining(member):
    coordinator, count, index = member
    return f"--coordinator={coordinator}", f"--processes={count}", f"--process={index}"


@pytest.mark.parametrize("session", SESSIONS, ids=lambda it: re.search(r"\w+\.py", it)[0])
def test_the_readmes_commands_print_what_it_shows(session, whole_epoch, tmp_path):
    if "on_ray" in session and subprocess.run([ROOT / "scripts/offline", "true"]).returncode:
        pytest.skip("Ray needs a network namespace, and none can be made")
    for original in EXAMPLE.glob("*.py"):
        (tmp_path / original.name).symlink_to(original)

    lines = session.splitlines()
    script = [it.removeprefix("$ ") for it in lines if it.startswith("$ ")]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "CARGO_TARGET_DIR": str(GUESTS_BUILD), "XLA_FLAGS": ""}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(script)], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [it for it in lines if not it.startswith("$ ")]
    assert totals(done.stdout) == totals(done.stdout, epoch=1) == whole_epoch


@pytest.mark.parametrize("script", ["load_text.py", "load_distributed.py"])
def test_a_bad_line_ends_the_job_with_its_file_and_number(command, script, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "fine"}\n\n{"text": 7}\n')
    done = subprocess.run(command(script, tmp_path, "--devices=1"), capture_output=True, text=True)
    assert done.returncode == 1
    assert 'a.jsonl:3: the field "text" is not a string, but 7' in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("name", "cause"), [("no/file", "No such file"), ("", "it is a folder")])
def test_a_snapshot_that_could_not_be_saved_is_refused_before_the_run(name, cause, tmp_path):
    args = load_text.flags(None).parse_args([f"--save={tmp_path / name}"])
    with pytest.raises(ValueError, match=f"cannot save to .*: {cause}"):
        load_text.run(cluster=None, devices=[None], args=args)


def test_an_epoch_moves_between_clusters_and_gives_each_record_once(
    command, on_jax_processes, on_ray, whole_epoch, tmp_path
):
    saved = tmp_path / "loader.snapshot"
    save, resume = ("--steps=1", "--save", saved), ("--resume", saved)

    def distributed(*flags):
        script = command("load_distributed.py", "--rows=4", *flags)
        return "".join(on_jax_processes(lambda member: [*script, *joining(member)]))

    outputs = [distributed("--replicas=2", *save)]
    ray = command("load_on_ray.py", "--address=auto", "--devices=1", "--rows=6", *resume, *save)
    outputs.append(on_ray(*ray).stdout)
    # As many devices as on Ray, where the second needs a row that only the first had.
    outputs.append(distributed("--devices=1", *resume))
    assert all(0 < totals(it)[1] < whole_epoch[1] for it in outputs)
    assert totals("".join(outputs)) == whole_epoch


ONE_COPY_GOES_BAD = """
import pathlib, sys
import jax
import alongside
from text_loader import TextLoader

coordinator, count, index, guest, tokenizer, corpus = sys.argv[1:]
jax.distributed.initialize(
    coordinator, int(count), int(index), cluster_detection_method="deactivate"
)
file = pathlib.Path(corpus)
sound = file.read_bytes()
sharding = jax.NamedSharding(jax.make_mesh((2,), ("data",)), jax.P("data"))

def start(resume=None):
    return TextLoader(component, file, tokenizer, (2, 16), sharding, resume=resume)

def count_records(loader):
    global records
    for batch in loader:
        records += int(((batch.segments > 0) & (batch.positions == 0)).sum())

def with_one_copy_as(content, action, owner="1"):
    if index == owner:
        file.write_bytes(content)
    try:
        action()
    except (alongside.Error, ValueError) as error:
        print("raised", repr(str(error)))
    file.write_bytes(sound)

with alongside.Cluster.beside(jax.devices()) as cluster:
    component, records = cluster.load(guest), 0
    with_one_copy_as(b"A stale line.", start)
    with_one_copy_as(b"fine\\n\\xff", start, owner="0")  # The first device checks the first file.
    loader = start()
    loader.snapshot()  # The first batch is made by now.
    with_one_copy_as(sound.upper(), lambda: count_records(loader))
    count_records(start(loader.snapshot()))
    print("records", records)
"""


def test_a_fault_in_one_copy_is_raised_in_all_processes_and_loses_nothing(
    on_jax_processes, tmp_path
):
    def command(member):
        folder = shutil.copytree(EXAMPLE / "corpus", tmp_path / str(member.index))
        files = guest_file(), small_tokenizer_file(tmp_path), folder / "harbour.txt"
        return [sys.executable, "-c", ONE_COPY_GOES_BAD, *member, *files]

    for output in on_jax_processes(command, devices=1, cwd=EXAMPLE):
        stale, bad, changed = re.findall("raised (.*)", output)
        assert "the hosts differ in their copies of" in stale
        assert "harbour.txt:2: invalid UTF-8" in bad
        assert "harbour.txt: the file has changed" in changed
        assert output.endswith("records 12\n")
