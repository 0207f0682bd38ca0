"""Time, memory and messages follow the work that was asked for."""

import asyncio
import gc
import os
import resource
import subprocess
import sys
import threading
import weakref

import pytest

import alongside

HOUR = 3_600_000

MEMORY = """
    import alongside, logging, time
    logging.basicConfig()
    def mib(figure):
        lines = open("/proc/self/status").read().splitlines()
        return next(int(line.split()[1]) >> 10 for line in lines if line.startswith(figure))
"""


def finish(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.splitlines(), errors


def test_devices_are_made_once_and_each_list_is_the_callers_own(cluster):
    mine = cluster.devices
    mine.reverse()
    assert cluster.devices == [0, 1, 2, 3]
    assert cluster.devices[3] is mine[0] is cluster.addressable_devices[3]


def test_an_arrays_shards_are_made_once_and_do_not_outlive_it(cluster, eventually):
    array = cluster.put([1, 2, 3, 4], cluster.devices)
    assert array.shards.pop() is array.shards[3]
    del array
    eventually(lambda: cluster.usage().shards == 0)


def test_an_await_that_was_given_up_holds_nothing(cluster, probe):
    future = probe.Probe("x").on(cluster.devices[0]).sleep.submit(HOUR)

    async def give_up():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(future, 0.001)
        return weakref.ref(asyncio.get_running_loop())

    loop = asyncio.run(give_up())
    gc.collect()
    assert loop() is None
    assert future.cancel()
    assert future.exception().kind == "cancelled"


def test_many_callbacks_on_one_call_each_run_once_in_order(cluster, probe):
    future = probe.Probe("x").on(cluster.devices[0]).sleep.submit(HOUR)
    ran, ended = [], threading.Event()
    for nth in range(20_000):
        future.add_done_callback(lambda _, nth=nth: ran.append(nth))
    future.add_done_callback(lambda _: ended.set())
    future.cancel()
    assert ended.wait(120)
    assert ran == [*range(20_000)]


def test_an_embedded_device_takes_a_small_part_of_a_megabyte(python):
    script = """
    with alongside.Cluster.local(1) as warm:
        warm.load("example:counter").Counter(0).on(warm.devices).add(1)
        before = mib("VmRSS")
        with alongside.Cluster.local(128) as cluster:
            cluster.load("example:counter").Counter(0).on(cluster.devices).add(1)
            print(mib("VmRSS") - before)
    """
    (grown,), _ = finish(python(MEMORY + script))
    assert int(grown) < 64


def test_a_list_for_many_devices_is_expanded_once(python):
    script = """
    import numpy as np
    with alongside.Cluster.local(16) as cluster:
        probe = cluster.load(FIXTURES + "/probe.wasm").Probe("x").on(cluster.devices)
        x, items = cluster.put(np.ones(16), cluster.devices), np.full(250_000, 99, np.uint32)
        probe.label()
        before, idle = mib("VmRSS"), cluster.instances()
        future = probe.relay.submit(x, 10**9, items)
        while any(a.memory_bytes == b.memory_bytes for a, b in zip(idle, cluster.instances())):
            time.sleep(0.01)
        print(mib("VmRSS") - before)
        future.cancel()
        items[-1] = 3
        own = type(probe)("y").on(cluster.devices).check.submit(items).per_device()
        print([nth for nth, result in enumerate(own) if result != nth])
    """
    (grown, refusing), _ = finish(python(MEMORY + script))
    # 10 MB for the host's copy, and 1 MB in each guest.
    assert (int(grown) < 60, refusing) == (True, "[3]"), grown


@pytest.mark.parametrize("asking", ["usage", "instances"])
def test_ctrl_c_interrupts_a_question_to_a_stopped_host(python, start_host, asking):
    script = f"""
    import alongside, os, signal, sys, threading, time
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cluster = alongside.Cluster.connect(sys.argv[1])
    os.kill(int(sys.argv[2]), signal.SIGSTOP)
    while open(f"/proc/{{sys.argv[2]}}/stat").read().rpartition(") ")[2][0] != "T":
        time.sleep(0.01)
    sent = cluster.traffic().messages_sent
    def press():
        while cluster.traffic().messages_sent == sent:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=press).start()
    try:
        cluster.{asking}()
    except KeyboardInterrupt:
        print("interrupted")
    os.kill(int(sys.argv[2]), signal.SIGCONT)
    """
    host = start_host("--lease", "1h")
    assert finish(python(script, host.address, str(host.pid)))[0] == ["interrupted"]


def test_a_file_that_cannot_grow_is_a_limit(python, tmp_path):
    script = """
    import alongside, resource, sys
    with alongside.Cluster.local() as cluster:
        saved = cluster.load("example:counter").Counter(0).on(cluster.devices).snapshot()
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))
    for path in sys.argv[1:]:
        try:
            alongside.save_snapshot(saved, path)
        except alongside.Error as error:
            print(error.kind)
    """
    kinds, _ = finish(python(script, tmp_path / "saved", tmp_path / "absent" / "saved"))
    assert (kinds, os.listdir(tmp_path)) == (["limit", "invalid-argument"], [])


def test_a_host_with_no_descriptors_left_says_so_and_serves_once_it_has_some(start_host):
    host = start_host()
    with alongside.Cluster.connect(host.address) as first:
        held = {*map(int, os.listdir(f"/proc/{host.pid}/fd"))}
        lowest_free = min({*range(len(held) + 1)} - held)
        limits = resource.prlimit(host.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(host.pid, resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        for _ in range(2):
            with pytest.raises(alongside.LimitError, match="the host has no file descriptors left"):
                alongside.Cluster.connect(host.address)
        assert first.instances() == []
        resource.prlimit(host.pid, resource.RLIMIT_NOFILE, limits)
        alongside.Cluster.connect(host.address).close()


def test_a_failure_on_many_devices_takes_few_lines(python, guest):
    script = """
    import alongside
    with alongside.Cluster.local(100) as cluster:
        crash = cluster.load(FIXTURES + "/probe.wasm").crash
        print(crash.on(cluster.devices).submit().exception())
    """
    error, printed = finish(python(script))
    run = ["run", guest("probe"), "--devices", "100", "--call", "crash()"]
    command = subprocess.run([sys.executable, "-m", "alongside", *run], capture_output=True)
    assert "  devices: failed on [0, 1, 2, 3, 4, 5, 6, 7, …, 99] (100 devices)" in error
    for text in printed, command.stderr.decode():
        copies = [line for line in text.splitlines() if "] asked to crash" in line]
        assert len(copies) == 9, text
        assert sum("further devices' copies" in line for line in copies) == 1


def test_a_log_that_was_set_up_gets_every_devices_lines(guest, caplog):
    with alongside.Cluster.local(20) as cluster:
        cluster.load(guest("probe")).crash.on(cluster.devices).submit().exception()
    assert sum(message.endswith("] asked to crash") for message in caplog.messages) == 20


def test_a_snapshot_is_copied_once_on_its_way_to_python_and_not_on_its_way_to_a_file(
    python, tmp_path
):
    script = """
    import sys
    def peak_of(work):
        open("/proc/self/clear_refs", "w").write("5")
        before, result = mib("VmRSS"), work()
        print(mib("VmHWM") - before)
        return result
    with alongside.Cluster.local() as cluster:
        stash = cluster.load(FIXTURES + "/stash.wasm").Stash(b"").on(cluster.devices[0])
        stash.resize(64 << 20)
        future = stash.snapshot.submit()
        while not future.done():
            time.sleep(0.01)
        saved = peak_of(future.result)
        peak_of(lambda: alongside.save_snapshot(saved, sys.argv[1]))
    """
    (taking, saving), _ = finish(python(MEMORY + script, tmp_path / "saved"))
    assert (int(taking) < 96, int(saving) < 32) == (True, True), (taking, saving)
