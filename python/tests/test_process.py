import signal

import numpy as np
import pytest

import alongside

SETUP = """
    import logging, os, sys, threading, time
    import alongside
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    if len(sys.argv) > 1:
        cluster = alongside.Cluster.connect(sys.argv[1:])
    else:
        cluster = alongside.Cluster.local(2)
    Probe = cluster.load(FIXTURES + "/probe.wasm").Probe
    obj = Probe("x").on(cluster.devices[0])
"""

# Waits until the main thread is past the first line of the function with this name.
WAIT_UNTIL_IN = """
    def wait_until_in(name):
        while True:
            frame = sys._current_frames()[threading.main_thread().ident]
            if frame.f_code.co_name == name and frame.f_lineno > frame.f_code.co_firstlineno:
                return
            time.sleep(0.01)
"""


@pytest.fixture(params=["embedded", "remote"])
def addresses(request, start_host):
    return [start_host("--devices", 2).address] if request.param == "remote" else []


def finish(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.splitlines()


def test_exit_runs_destructors_and_logs_them(python, addresses):
    lines = finish(python(SETUP + "    obj.label()", *addresses))
    assert lines == ["[device 0] construct x", "[device 0] destruct x"]


def test_exit_does_not_hang_on_a_thread_that_waits_for_an_endless_call(python):
    script = """
    obj.label()
    busy = Probe("busy").on(cluster.devices[1])
    threading.Thread(target=lambda: busy.spin.submit(10**9).exception(), daemon=True).start()
    while len(cluster.instances()) < 2:
        time.sleep(0.01)
    """
    assert "[device 0] destruct x" in finish(python(SETUP + script))


@pytest.mark.parametrize(
    ("waiting", "inside"),
    [("obj.spin(10**9)", "call"), ("obj.sleep.submit(10**9).result()", "result")],
)
def test_ctrl_c_cancels_the_call(python, addresses, waiting, inside):
    script = f"""
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The call constructs the instance, so it is running once the constructor has printed.
    constructed = threading.Event()
    logging.getLogger("alongside.guest").addFilter(lambda _: constructed.set())
    def announce():
        constructed.wait()
        wait_until_in({inside!r})
        print("running")
    def call():
        {waiting}
    threading.Thread(target=announce).start()
    try:
        call()
    except KeyboardInterrupt:
        print(obj.label.submit().exception())
    """
    process = python(SETUP + WAIT_UNTIL_IN + script, *addresses)
    assert "running\n" in iter(process.stdout.readline, "")
    process.send_signal(signal.SIGINT)
    assert "failed (cancelled)" in finish(process)[0]


def test_ctrl_c_interrupts_a_submit_that_waits_for_room(python):
    script = """
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    futures = [obj.sleep.submit(10**9) for _ in range(4096)]
    def interrupt():
        wait_until_in("submit")
        os.kill(os.getpid(), signal.SIGINT)
    try:
        threading.Thread(target=interrupt).start()
        obj.sleep.submit(1)
    except KeyboardInterrupt:
        print("calls:", cluster.usage().calls)
    futures[0].cancel()
    """
    assert "calls: 4096" in finish(python(SETUP + WAIT_UNTIL_IN + script))


def test_a_forked_child_gets_a_clear_error_and_leaves_the_parents_objects(python, addresses):
    script = """
    obj.push(1)
    array = cluster.put([1, 2], cluster.devices)
    def sockets():
        links = [f"/proc/self/fd/{it}" for it in os.listdir("/proc/self/fd")]
        return {os.readlink(it) for it in links if os.path.exists(it)} & before
    before = {os.path.realpath(f"/proc/self/fd/{it}").rpartition("/")[2] for it in range(3, 99)}
    connections = {it for it in sockets() if it.startswith("socket:")}
    if os.fork() == 0:
        for use in (lambda: obj.push(2), lambda: array.__array__(), cluster.instances):
            try:
                use()
            except alongside.Error as error:
                print("child:", "fork" in str(error))
        print("closed:", len(connections - sockets()))
        with alongside.Cluster.local() as own:
            print("own:", own.load("example:counter").Counter(1).on(own.devices).add(1))
        obj.close()
        del obj, array
        sys.exit(0)
    assert os.wait()[1] == 0
    print("parent:", obj.log(), array.__array__().tolist())
    """
    assert finish(python(SETUP + script, *addresses)) == [
        "[device 0] construct x",
        *["child: True"] * 3,
        f"closed: {len(addresses)}",
        "own: [2]",
        "parent: [1] [1, 2]",
        "[device 0] destruct x",
    ]


def test_a_future_keeps_no_socket_open_and_closes_no_file_of_a_forked_child(python, start_host):
    script = """
    import gc
    def sockets():
        links = [f"/proc/self/fd/{it}" for it in range(3, 99)]
        return sum("socket:" in os.path.realpath(it) for it in links)
    future, ended = obj.sleep.submit(50), threading.Event()
    future.add_done_callback(lambda _: ended.set())
    ended.wait()
    before = sockets()
    cluster.close()
    while sockets() >= before:
        time.sleep(0.01)
    if os.fork() == 0:
        files = [os.open(os.devnull, os.O_WRONLY) for _ in range(20)]
        del future
        gc.collect()
        print("written:", sum(os.write(it, b"x") for it in files), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
    """
    assert finish(python(SETUP + script, start_host().address))[-1] == "written: 20"


def test_the_memory_of_a_large_array_goes_back_to_the_system(python):
    script = """
    import numpy as np
    def resident_mib():
        return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
    values, before = np.ones(300 << 20, np.uint8), resident_mib()
    array = cluster.put(values, cluster.devices[0])
    held = resident_mib() - before
    del array
    print(held > 250, resident_mib() - before < 50)
    """
    assert finish(python(SETUP + script)) == ["True True"]


def test_heartbeats_need_no_gil(python, start_host):
    script = """
    import ctypes
    obj.push(1)
    ctypes.PyDLL(None).sleep(3)  # which holds the GIL
    print(obj.push(2))
    """
    assert "2" in finish(python(SETUP + script, start_host("--lease", "1s").address))


def test_jax_is_imported_only_by_those_who_use_it(python):
    script = """
    cluster.put([1.0, 2.0], cluster.devices).__array__()
    print("jax" in sys.modules)
    """
    assert finish(python(SETUP + script)) == ["False"]


def test_remote_hosts_serve_in_the_order_of_their_addresses(start_host, monkeypatch):
    monkeypatch.setenv("ALONGSIDE_TOKEN", "secret")
    hosts = [start_host("--listen", "tcp://127.0.0.1:0", "--devices", n) for n in (1, 2)]
    addresses = [host.address for host in hosts]
    with pytest.raises(alongside.DeniedError):
        alongside.Cluster.connect(addresses, token="wrong")
    with alongside.Cluster.connect(addresses, token="secret") as cluster:
        assert [*map(cluster.address, cluster.devices)] == [addresses[0], *[addresses[1]] * 2]
        values = np.arange(300_000)
        copied = cluster.load("example:copy").copy(cluster.put(values, cluster.devices))
        assert np.array_equal(copied, values)
        counter = cluster.load("example:counter").Counter(5).on(cluster.devices)
        hosts[0].kill()
        hosts[0].wait()
        own = counter.add.submit(1).per_device()
        assert (own[0].kind, own[1:]) == ("host-lost", [6, 6])


def test_a_call_that_prints_can_be_made_while_a_message_is_being_logged(python):
    script = """
    taken = threading.Event()
    logging.getLogger("alongside.guest").addFilter(lambda record: taken.set() or True)
    class Lazy:
        def __str__(self):
            future = obj.label.submit()
            taken.wait()
            return future.result()
    logging.info("label: %s", Lazy())
    """
    assert finish(python(SETUP + script))[:2] == ["label: x", "[device 0] construct x"]


def test_a_callback_that_exits_does_not_stop_later_ones(python):
    script = """
    obj.label.submit().add_done_callback(lambda _: sys.exit())
    ended = threading.Event()
    obj.sleep.submit(1).add_done_callback(lambda _: ended.set())
    ended.wait()
    """
    assert "a callback or a logging filter failed" in finish(python(SETUP + script))
