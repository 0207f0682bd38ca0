import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from clusters import on_jax_processes, on_ray  # noqa: F401
from stores_kit import offline, s3, store  # noqa: F401

# Before JAX is imported, here or in a child process.
os.environ["JAX_PLATFORMS"] = os.environ.get("ALONGSIDE_TEST_PLATFORMS", "cpu")
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ.setdefault(
    "ALONGSIDE_CACHE_DIR", os.path.join(tempfile.gettempdir(), f"alongside-tests-{os.getuid()}")
)

from snippets_kit import new_guest  # noqa: F401

import alongside

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def guest():
    """The path of a compiled guest, by its name."""
    return lambda name: ROOT / "tests" / "fixtures" / f"{name}.wasm"


@pytest.fixture(scope="session")
def eventually():
    def wait(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.002)

    return wait


@pytest.fixture
def start_host():
    """Starts `alongside host` with these flags on a socket of its own, and gives the process,
    whose `address` is where it listens."""
    processes = []
    with tempfile.TemporaryDirectory() as folder:

        def start(*flags):
            listen = ["--listen", f"unix:{folder}/{len(processes)}.sock"]
            command = [sys.executable, "-m", "alongside", "host", *map(str, flags)]
            command += [] if "--listen" in flags else listen
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            processes.append(process)
            process.address = process.stdout.readline().removeprefix("listening on ").strip()
            assert process.address
            return process

        yield start
        for process in processes:
            process.kill()
            process.communicate()


@pytest.fixture
def cluster():
    with alongside.Cluster.local(devices=4) as made:
        yield made


@pytest.fixture
def beside():
    import jax

    with alongside.Cluster.beside(jax.devices()) as made:
        yield made


@pytest.fixture
def probe(cluster, guest):
    return cluster.load(guest("probe"))


@pytest.fixture(scope="session")
def python():
    """Starts a script in a new interpreter, with the fixtures' folder as `FIXTURES`."""

    def start(script, *arguments):
        prelude = f"FIXTURES = {str(ROOT / 'tests' / 'fixtures')!r}\n"
        command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(script), *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start
