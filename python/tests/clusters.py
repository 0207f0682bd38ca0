"""Fixtures that run a command on each kind of cluster, all on this machine."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
OFFLINE = ROOT / "scripts" / "offline"
PATIENCE_SECONDS = 600


@pytest.fixture(scope="module")
def on_ray():
    """Runs a command whose `ray.init()` joins a cluster of two nodes, and gives its
    `CompletedProcess`. The nodes have no CPUs for tasks, and nothing has a network but loopback."""
    tried = subprocess.run([OFFLINE, "true"], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"Ray needs a network namespace, and none can be made: {tried.stderr.strip()}")

    keep = [OFFLINE, sys.executable, Path(__file__).with_name("two_ray_nodes.py")]
    with subprocess.Popen(keep, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as nodes:

        def run(*command, cwd=ROOT, check=True):
            command = list(map(str, command))
            print(json.dumps([command, str(cwd), PATIENCE_SECONDS]), file=nodes.stdin, flush=True)
            reply = nodes.stdout.readline()
            assert reply, "the Ray cluster has ended"
            done = subprocess.CompletedProcess(command, *json.loads(reply))
            assert not (check and done.returncode), done.stdout + done.stderr
            return done

        yield run


class Member(NamedTuple):
    """The first three arguments of `jax.distributed.initialize`."""

    coordinator: str
    count: int
    index: int


@pytest.fixture(scope="session")
def on_jax_processes():
    """Runs `command(member)` in each process of a JAX job on loopback, each with `devices` CPU
    devices, and gives their standard outputs. All must succeed."""

    def run(command, *, processes=2, devices=2, cwd=ROOT):
        coordinator = _free_address()
        env = {
            **os.environ,
            "JAX_PLATFORMS": "cpu",
            "JAX_COORDINATOR_BIND_ADDRESS": coordinator,
            "XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}",
        }
        with contextlib.ExitStack() as stack:
            job, files = [], []
            for index in range(processes):
                out, err = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
                words = list(map(str, command(Member(coordinator, processes, index))))
                process = subprocess.Popen(words, cwd=cwd, env=env, stdout=out, stderr=err)
                stack.enter_context(process)
                stack.callback(process.kill)
                job.append(process)
                files.append((out, err))
            statuses = _wait_for_all_or_a_failure(job)
            texts = [(_read(out), _read(err)) for out, err in files]
        report = "".join(f"\n-- process {nth}\n{out}{err}" for nth, (out, err) in enumerate(texts))
        assert statuses == [0] * processes, report
        return [out for out, _ in texts]

    return run


def _free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def _wait_for_all_or_a_failure(job):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        statuses = [process.poll() for process in job]
        if any(statuses) or None not in statuses or time.monotonic() > deadline:
            return statuses
        time.sleep(0.05)


def _read(file):
    file.seek(0)
    return file.read()
