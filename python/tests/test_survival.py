"""Nothing that a guest or a full machine does takes the process down."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import alongside

MIB = 1 << 20

CAP = """
    import os, resource, sys
    import numpy as np
    import alongside

    def cap(spare):
        with open("/proc/self/statm") as statm:
            limit = int(statm.read().split()[0]) * resource.getpagesize() + spare
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))

    def refused(call):
        try:
            call()
        except alongside.LimitError:
            return True
        return False
"""

TRAPS = """
    import ctypes, faulthandler, resource, signal, sys, time
    from faulthandler import disable, enable
    import alongside
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    exec(sys.argv[1])
    cluster = alongside.Cluster.local(1)
    Counter = cluster.load("example:counter").Counter

    def trap():
        try:
            Counter(2**31 - 1).on(cluster.devices[0]).add(1)
        except alongside.TrapError:
            print("trapped")

    trap()
    exec(sys.argv[2])
    trap()
    print("about to crash", file=sys.stderr)
    ctypes.string_at(0)
"""


def finish(process, status=0):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return output.splitlines(), errors


def cap(process, spare):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0])
    limit = pages * resource.getpagesize() + spare
    resource.prlimit(process.pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    ("before", "after", "reports"),
    [
        ("", "", 0),
        ("", "faulthandler.enable()", 1),
        ("enable()", "", 1),
        ("enable()", "disable()", 0),
        ("enable()", "disable(); trap(); enable(file=sys.stderr)", 1),
        # A handler from elsewhere is noticed by the time that guests have been idle.
        ("enable()", "signal.signal(signal.SIGILL, signal.SIG_DFL); time.sleep(1)", 1),
    ],
)
def test_a_trap_is_an_error_and_only_a_real_crash_reaches_faulthandler(
    python, before, after, reports
):
    lines, errors = finish(python(TRAPS, before, after), -signal.SIGSEGV)
    assert lines == ["trapped"] * (2 + after.count("trap()"))
    before_crash, after_crash = errors.split("about to crash")
    assert "Fatal Python error" not in before_crash
    assert after_crash.count("Fatal Python error: Segmentation fault") == reports


def test_faulthandler_can_be_switched_while_another_thread_traps(python):
    script = """
        import faulthandler, threading, alongside
        cluster = alongside.Cluster.local(2)
        Counter = cluster.load("example:counter").Counter
        futures = [Counter(2**31 - 1).on(cluster.devices).add.submit(1) for _ in range(200)]
        while not all(future.done() for future in futures):
            faulthandler.enable()
            faulthandler.disable()
        print({type(future.exception()).__name__ for future in futures})
    """
    lines, errors = finish(python(script))
    assert lines == ["{'TrapError'}"]
    assert "Fatal Python error" not in errors


@pytest.mark.parametrize("remote", [False, True])
def test_a_value_that_cannot_be_allocated_fails_its_own_call(python, start_host, remote):
    script = """
    addresses = sys.argv[1:]
    cluster = alongside.Cluster.connect(addresses) if addresses else alongside.Cluster.local(1)
    device = cluster.devices[0]
    unruly = cluster.load(FIXTURES + "/unruly.wasm").Unruly("nothing", "nothing").on(device)
    stash = cluster.load(FIXTURES + "/stash.wasm").Stash(b"").on(device)
    echo = cluster.load(FIXTURES + "/probe.wasm").echo_floats.on(device)
    unruly.ping(), stash.resize(200 << 20), echo([])
    array = cluster.put(np.zeros(300 << 20, np.uint8), cluster.devices)
    text, floats = "x" * (200 << 20), [1.0] * 3_900_000
    cap(100 << 20)
    calls = [
        lambda: unruly.huge_string(200 << 20),
        lambda: unruly.huge_bytes(200 << 20),
        lambda: unruly.huge_list(3_900_000),
        lambda: unruly.attempt(("read-env", text)),
        lambda: echo(floats),
        stash.snapshot,
    ]
    if addresses:
        calls.append(lambda: np.asarray(array))
    print([nth for nth, call in enumerate(calls) if not refused(call)])
    print(unruly.ping(), stash.size() >> 20, echo([1.5]))
    """
    lines, _ = finish(python(CAP + script, *([start_host().address] if remote else [])))
    assert lines == ["[]", "2 200 [1.5]"]


def test_a_wrong_argument_is_refused_without_being_copied(python):
    script = """
    cluster = alongside.Cluster.local(1)
    device = cluster.devices[0]
    unruly = cluster.load(FIXTURES + "/unruly.wasm").Unruly("nothing", "nothing").on(device)
    echo = cluster.load(FIXTURES + "/probe.wasm").echo.on(device)
    text, fields = "x" * (200 << 20), dict.fromkeys(map(str, range(2_000_000)))
    cap(100 << 20)
    for call, value in [(echo, fields), (echo, {text: 1}), (unruly.attempt, (text, 1))]:
        try:
            call(value)
        except alongside.InvalidArgumentError:
            print("refused")
    """
    assert finish(python(CAP + script))[0] == ["refused"] * 3


def test_a_request_that_a_host_has_no_memory_for_fails_alone(start_host, guest):
    host = start_host()
    with alongside.Cluster.connect(host.address) as cluster:
        Probe = cluster.load(guest("probe")).Probe
        old, new = (Probe(label).on(cluster.devices[0]) for label in "ab")
        old.push(1)
        cap(host, 100 * MIB)
        with pytest.raises(alongside.LimitError, match="the host has no room"):
            cluster.put(np.zeros(300 * MIB, np.uint8), cluster.devices)
        for probe, size in (old, 200), (old, 70), (new, 200):
            with pytest.raises(alongside.LimitError, match="cannot allocate"):
                probe.say("x" * size * MIB)
        assert (old.log(), new.label()) == ([1], "b")


def test_lists_that_are_too_long_are_refused_before_they_are_converted(guest):
    class Endless:
        def __len__(self):
            return 101

        def __getitem__(self, index):
            raise AssertionError("it was read")

    class Unread:
        def __float__(self):
            raise AssertionError("it was converted")

    with alongside.Cluster.local(2, max_list_items=100) as cluster:
        probe = cluster.load(guest("probe"))
        echo = probe.echo_floats.on(cluster.devices)
        for floats in [Unread()] * 101, Endless(), range(10**12):
            with pytest.raises(alongside.LimitError, match="limit of 100 items"):
                echo(floats)
        each = [[1.0] * 100, [2.0] * 100]
        assert echo(alongside.per_device(each)) == each
        assert probe.echo_bytes.on(cluster.devices[0])([7] * 101) == b"\7" * 101


def costly_component(count=4000):
    """One function with `count` locals that stay live across as many loops."""

    def number(value):
        rest, low = divmod(value, 128)
        return bytes([low | 128]) + number(rest) if rest else bytes([low])

    def section(kind, content):
        return bytes([kind]) + number(len(content)) + content

    locals_ = [number(nth + 1) for nth in range(count)]
    body = b"\x01" + number(count) + b"\x7f"
    body += b"".join(b"\x20\x00\x41\x01\x6a\x22\x00\x21" + local for local in locals_)
    body += b"\x03\x40\x20\x00\x0d\x00\x0b" * count
    body += b"\x20\x00" + b"".join(b"\x20" + local + b"\x73" for local in locals_) + b"\x0b"
    module = b"\0asm\1\0\0\0" + section(1, b"\x01\x60\x01\x7f\x01\x7f") + section(3, b"\x01\x00")
    module += section(7, b"\x01\x01f\x00\x00") + section(10, b"\x01" + number(len(body)) + body)
    return b"\0asm\x0d\0\x01\0" + section(1, module)


def children(process):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == process.pid:
                found.append(int(stat.parent.name))
        except OSError:
            pass
    return found


def test_a_component_that_is_too_costly_to_compile_fails_its_own_load(start_host, eventually):
    host = start_host()
    with alongside.Cluster.connect(host.address) as cluster, ThreadPoolExecutor() as threads:
        counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
        counter.add(1)
        loading = threads.submit(cluster.load, costly_component())
        eventually(lambda: children(host))
        [child] = children(host)
        eventually(lambda: resource.prlimit(child, resource.RLIMIT_CPU)[0] == 120)
        assert 0 < resource.prlimit(child, resource.RLIMIT_DATA)[0] < 2100 * MIB
        # Reaching the whole of that limit would take a minute.
        resource.prlimit(child, resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))
        with pytest.raises(alongside.LimitError, match=r"too costly to compile.*of memory"):
            loading.result()
        assert counter.add(1) == 2


def test_compiling_ends_when_nobody_waits_for_it(python, start_host, eventually, tmp_path):
    host = start_host()
    (tmp_path / "costly.wasm").write_bytes(costly_component())
    script = "import sys, alongside; alongside.Cluster.connect(sys.argv[1]).load(sys.argv[2])"
    controller = python(script, host.address, tmp_path / "costly.wasm")
    eventually(lambda: children(host))
    # Stopped, it cannot end by itself.
    os.kill(children(host)[0], signal.SIGSTOP)
    controller.kill()
    controller.communicate()
    eventually(lambda: not children(host))


@pytest.mark.skipif(
    int(Path("/proc/sys/vm/max_map_count").read_text()) > 65530,
    reason="filling a higher limit on mappings takes too long",
)
def test_a_host_with_many_devices_refuses_instances_while_it_has_mappings_left(start_host):
    host = start_host("--devices", 1024, "--max-instances", 12288)
    with alongside.Cluster.connect(host.address) as cluster:
        Counter = cluster.load("example:counter").Counter
        counters = [Counter(0).on(cluster.devices) for _ in range(12)]
        with pytest.raises(alongside.LimitError, match="max_map_count"):
            [counter.add(1) for counter in counters]
        assert len(Path(f"/proc/{host.pid}/maps").read_text().splitlines()) < 65530 - 1000
        cluster.load("example:copy")
        assert counters[0].add(1) == [2] * 1024


def test_a_closed_cluster_keeps_neither_its_pool_nor_its_threads(python):
    script = """
        import os, time, alongside
        def count():
            return len(open("/proc/self/maps").readlines()), len(os.listdir("/proc/self/task"))
        mappings, threads = count()
        with alongside.Cluster.local(64, max_instances=5000) as cluster:
            counter = cluster.load("example:counter").Counter(0).on(cluster.devices)
            counter.add(1)
            assert count()[0] > mappings + 10_000
        while count()[0] > mappings + 1000 or count()[1] > threads + 8:
            time.sleep(0.01)
    """
    finish(python(script))


@pytest.mark.parametrize("devices", [4, 32])
def test_a_job_runs_in_4_gb_of_addresses(root, devices):
    calls = ["--call", f'update("{root}/examples/data/wine.npy")', "--call", "mean()", "--json"]
    run = [sys.executable, "-m", "alongside", "run", "example:moments", "--new", "moments()"]
    run += ["--devices", str(devices), "--memory-limit", "64MiB", *calls]
    capped = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *run]
    outputs = [subprocess.check_output(command, timeout=300) for command in (capped, run)]
    assert outputs[0] == outputs[1]


def test_under_a_limit_on_addresses_memory_grows_and_a_guest_is_still_checked(python):
    script = """
    cap(3 << 30)
    cluster = alongside.Cluster.local(1)
    stash = cluster.load(FIXTURES + "/stash.wasm").Stash(b"kept").on(cluster.devices[0])
    stash.resize(200 << 20), stash.resize(4)
    print(stash.contents())
    Unruly = cluster.load(FIXTURES + "/unruly.wasm").Unruly.options(memory_limit=64 << 20)
    for deed in "recurse", "allocate":
        unruly = Unruly("nothing", "nothing").on(cluster.devices[0])
        print(type(unruly.act.submit(deed).exception()).__name__)
    many = [Unruly("nothing", "nothing").on(cluster.devices[0]) for _ in range(200)]
    print(refused(lambda: [unruly.ping() for unruly in many]), len(bytes(32 << 20)) >> 20)
    """
    lines, _ = finish(python(CAP + script))
    assert lines == ["b'kept'", "TrapError", "OutOfMemoryError", "True 32"]


def test_a_forked_child_makes_a_cluster_while_its_parents_threads_call_and_trap(python):
    script = """
        import os, signal, threading, alongside
        cluster = alongside.Cluster.local(2, max_instances=256)
        Counter = cluster.load("example:counter").Counter

        def work(start):
            while True:
                for future in [Counter(start).on(cluster.devices).add.submit(1) for _ in range(50)]:
                    future.exception()

        for start in 1, 2**31 - 1:
            threading.Thread(target=work, args=[start], daemon=True).start()
        for nth in range(50):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                with alongside.Cluster.local(2, max_instances=256) as own:
                    totals = own.load("example:counter").Counter(1).on(own.devices).add(1)
                os._exit(totals != [2, 2])
            assert os.waitpid(child, 0)[1] == 0, nth
        os._exit(0)
    """
    finish(python(script))
