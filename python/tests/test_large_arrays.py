"""Large arrays are borrowed or shared where that saves a copy. No program may be able to tell."""

import contextlib
import mmap
import os
import signal
import threading
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import alongside

LENGTH = 1 << 19


def numbers(start=0):
    return np.arange(start, start + LENGTH, dtype=np.float32)


@pytest.fixture(params=["embedded", "unix", "tcp"])
def anywhere(request, start_host, monkeypatch):
    if request.param == "embedded":
        made = alongside.Cluster.local(2)
    else:
        monkeypatch.setenv("ALONGSIDE_TOKEN", "a token for this test alone")
        listen = ["--listen", "tcp://127.0.0.1:0"] if request.param == "tcp" else []
        made = alongside.Cluster.connect(start_host("--devices", 2, *listen).address)
    with made:
        yield made


@pytest.fixture
def local_host(start_host):
    with alongside.Cluster.connect(start_host("--devices", 2).address) as made:
        yield made


class Keeper:
    def keep(self, x: alongside.Tensor) -> None:
        self.kept = x

    def keep_and_raise(self, x: alongside.Tensor) -> None:
        self.kept = x
        raise ValueError("kept")

    def kept_one(self) -> alongside.Tensor:
        return self.kept

    def firsts(self, x: alongside.Tensor, y: alongside.Tensor) -> list[float]:
        return [float(np.asarray(each)[0]) for each in (x, y)]

    def same(self, x: alongside.Tensor) -> alongside.Tensor:
        return x


def test_an_argument_that_the_guest_returns_is_not_the_callers_buffer(anywhere, guest):
    maybe = anywhere.load(guest("probe")).maybe.on(anywhere.devices)
    buffer, results = numbers(), []
    for start in range(3):
        buffer[:] = numbers(start)
        results.append(maybe(buffer, True))
    buffer[:] = 0
    for start, result in enumerate(results):
        assert np.array_equal(result, numbers(start))


def test_an_argument_that_the_guest_keeps_is_not_the_callers_buffer(anywhere, guest):
    walker = anywhere.load(guest("walker")).Walker(0, 0.0).on(anywhere.devices)
    buffer = numbers()
    walker.hold(buffer)
    buffer[:] = 0
    assert np.array_equal(walker.held(), numbers())


def test_a_python_guest_that_keeps_or_returns_an_argument_has_its_own(cluster):
    keeper = cluster.load(Keeper)().on(cluster.devices[0])
    buffer = numbers()
    keeper.keep(buffer)
    same = keeper.same(buffer)
    buffer[:] = numbers(1)
    assert np.array_equal(keeper.kept_one(), numbers())
    assert np.array_equal(same, numbers())

    with pytest.raises(ValueError, match="kept"):
        keeper.keep_and_raise(buffer)
    buffer[:] = 0
    assert np.array_equal(keeper.kept_one(), numbers(1))


def test_kept_arguments_count_once_for_all_devices_and_again_for_each_call(cluster, guest):
    walkers = [cluster.load(guest("walker")).Walker(0, 0.0).on(cluster.devices) for _ in range(3)]
    buffer = numbers()
    for walker in walkers:
        walker.hold(buffer)
    assert cluster.usage().array_memory_bytes // buffer.nbytes == 3


def test_a_submitted_argument_may_be_changed_at_once(anywhere, guest):
    probe = anywhere.load(guest("probe")).Probe("slow").on(anywhere.devices[0])
    buffer = numbers()
    future = probe.relay.submit(buffer, 50, [])
    buffer[:] = 0
    assert np.array_equal(future.result(), numbers())


def test_arguments_that_are_read_into_one_buffer_keep_their_own_values(cluster):
    buffer = numbers()

    class Lazy:
        def __init__(self, start):
            self.start = start

        def __array__(self, dtype=None, copy=None):
            buffer[:] = numbers(self.start)
            return buffer

    keeper = cluster.load(Keeper)().on(cluster.devices[0])
    assert keeper.firsts(Lazy(1), Lazy(2)) == [1, 2]


def test_the_memory_of_an_argument_can_be_unmapped_after_its_call(anywhere):
    copy = anywhere.load("example:copy").copy.on(anywhere.devices)
    for _ in range(50):
        memory = mmap.mmap(-1, 512 << 10)
        copy(np.frombuffer(memory, np.uint8))
        memory.close()
        assert memory.closed


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start
    signal.signal(signal.SIGINT, before)


def test_an_array_may_be_changed_after_ctrl_c_though_its_host_has_not_read_it(
    start_host, guest, ctrl_c
):
    host = start_host("--devices", 1)
    with alongside.Cluster.connect(host.address) as cluster:
        walker = cluster.load(guest("walker")).Walker(0, 0.0).on(cluster.devices[0])
        walker.hold(np.ones(1, np.float32))
        too_large_to_share = np.ones(65 << 20, np.float32)
        host.send_signal(signal.SIGSTOP)
        ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            walker.hold(too_large_to_share)
        too_large_to_share[:] = 2
        host.send_signal(signal.SIGCONT)
        with contextlib.suppress(alongside.PoisonedError):  # If the cancel found it running.
            assert np.asarray(walker.held()).max() == 1


def test_ctrl_c_ends_a_call_that_has_borrowed_an_array(cluster, guest, ctrl_c):
    probe = cluster.load(guest("probe")).Probe("slow").on(cluster.devices[0])
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        probe.relay(numbers(), 600_000, [])
    assert cluster.usage().calls == 0


def test_results_that_are_held_keep_their_values_beyond_the_shared_memory(local_host):
    copy = local_host.load("example:copy").copy.on(local_host.devices[0])
    buffer = np.empty(20 << 20, np.uint8)
    held = []
    for nth in range(32):
        buffer[:] = nth
        result = np.asarray(copy(buffer))
        held += [(nth, result)] * (nth % 2)
    local_host.close()
    assert all(result.min() == result.max() == nth for nth, result in held)


def test_a_local_hosts_result_is_read_in_place_from_memory_that_is_used_again(local_host):
    copy = local_host.load("example:copy").copy.on(local_host.devices[0])
    addresses = {np.asarray(copy(numbers(start))).ctypes.data for start in range(50)}
    lines = Path("/proc/self/maps").read_text().splitlines()
    shared = [line.split()[0].split("-") for line in lines if "memfd:alongside" in line]
    assert len(addresses) <= 4
    assert all(any(int(a, 16) <= it < int(b, 16) for a, b in shared) for it in addresses)


def test_an_idle_connection_gives_back_most_of_its_shared_memory(local_host):
    def shared_mib():
        status = Path("/proc/self/status").read_text()
        return int(status.partition("RssShmem:")[2].split()[0]) >> 10

    copy = local_host.load("example:copy").copy.on(local_host.devices[0])
    before = shared_mib()
    assert np.asarray(copy(np.ones(200 << 20, np.uint8))).min() == 1
    deadline = time.monotonic() + 30
    while shared_mib() - before > 140:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert np.asarray(copy(np.full(100 << 20, 2, np.uint8))).min() == 2


def test_a_forked_child_keeps_a_result_that_its_parent_drops(python, start_host):
    script = """
        import os, sys
        import numpy as np
        import alongside

        cluster = alongside.Cluster.connect(sys.argv[1])
        copy = cluster.load("example:copy").copy.on(cluster.devices[0])
        full = lambda value: np.full(4 << 20, value, np.uint8)
        result, (wait, go) = np.asarray(copy(full(1))), os.pipe()
        if (child := os.fork()) == 0:
            os.read(wait, 1)
            os._exit(int(result.max()))
        del result
        later = [np.asarray(copy(full(2))) for _ in range(4)]
        os.write(go, b"!")
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    out, err = python(script, start_host("--devices", 1).address).communicate()
    assert out == "1\n", err


@pytest.mark.parametrize("dtype", [bool, np.int8, ">f4", np.complex64, "U3"])
def test_large_arrays_of_any_dtype_and_order_come_back_equal(anywhere, dtype):
    copy = anywhere.load("example:copy").copy.on(anywhere.devices[0])
    array = (np.arange(1 << 18 if dtype == "U3" else 1 << 21) % 3).astype(dtype).reshape(512, -1)
    for given in (array, array.T):
        assert np.array_equal(np.asarray(copy(given)), given)


def test_a_jax_argument_can_be_donated_afterwards_and_so_can_a_result(beside, guest):
    double = jax.jit(lambda x: x * 2, donate_argnums=0)
    given = jax.numpy.asarray(numbers()) + 0
    result = beside.load(guest("probe")).maybe(given, True)
    assert np.array_equal(double(given), numbers() * 2)
    for _ in range(2):
        assert np.array_equal(double(result.to_jax()), numbers() * 2)
    assert np.array_equal(result, numbers())
