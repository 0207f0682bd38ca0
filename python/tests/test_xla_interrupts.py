"""Ctrl-C and exit, while jitted calls run."""

import signal

import pytest

SETUP = """
    import ctypes, logging, os, signal, sys, threading, time
    logging.basicConfig()
    os.environ["PJRT_GPU_ENABLE_ASYNC_DISPATCH"] = str(int(sys.argv[1] == "async"))
    import alongside, jax
    jax.config.update("jax_cpu_enable_async_dispatch", sys.argv[1] == "async")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ctypes.pythonapi.PyOS_getsig.restype = ctypes.c_void_p
    pythons_handler = ctypes.pythonapi.PyOS_getsig(signal.SIGINT)
    cluster = alongside.Cluster.local()
    obj = cluster.load(FIXTURES + "/probe.wasm").Probe("x").on(cluster.devices[0])
    fns = obj.xla()

    def once_running(action):
        def wait():
            while (
                not cluster.instances()
                or ctypes.pythonapi.PyOS_getsig(signal.SIGINT) == pythons_handler
            ):
                time.sleep(0.01)
            action()
        threading.Thread(target=wait).start()

    def press():
        os.kill(os.getpid(), signal.SIGINT)

    def run(calls, millis):
        # Enough work that JAX does not choose to run it on the calling thread.
        def program(handle, x):
            each = (x @ x).sum().astype("int32") + millis
            return jax.lax.fori_loop(0, calls, lambda _, last: fns.sleep(last, each)[0], handle)
        return jax.jit(program)(fns.handle, jax.numpy.zeros((500, 500)))
"""


def lines_of(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode not in (-signal.SIGSEGV, -signal.SIGABRT), errors
    assert output, errors
    return output.splitlines()


@pytest.mark.parametrize(
    ("dispatch", "calls", "millis", "afterwards"),
    [
        ("async", 1, 10**9, "poisoned"),
        ("blocking", 1, 10**9, "poisoned"),
        ("blocking", 2**31 - 1, 0, None),
    ],
)
def test_ctrl_c_ends_a_program_of_one_long_call_or_many_brief_ones(
    python, dispatch, calls, millis, afterwards
):
    script = f"""
    # As a notebook does before each cell.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    once_running(press)
    try:
        run({calls}, {millis}).block_until_ready()
    except KeyboardInterrupt:
        print("interrupted")
    print(getattr(obj.label.submit().exception(), "kind", None))
    counter = cluster.load("example:counter").Counter(1).on(cluster.devices[0]).xla()
    print(jax.jit(counter.add)(counter.handle, 1)[1])
    """
    interrupted, kind, total = lines_of(python(SETUP + script, dispatch))
    assert (interrupted, total) == ("interrupted", "2")
    # On a busy machine even a brief call may be the one that is under way.
    assert kind in (str(afterwards), "poisoned")


def test_calls_go_on_after_an_idle_ctrl_c_and_through_one_that_the_program_handles(python):
    script = """
    sleep = jax.jit(fns.sleep)
    jax.block_until_ready(sleep(fns.handle, 0))
    try:
        press()
        time.sleep(600)
    except KeyboardInterrupt:
        jax.block_until_ready(sleep(fns.handle, 700))
    signal.signal(signal.SIGINT, lambda *_: print("handled"))
    once_running(press)
    jax.block_until_ready(sleep(fns.handle, 1500))
    print(obj.label())
    """
    assert sorted(lines_of(python(SETUP + script, "async"))) == ["handled", "x"]


def test_exit_does_not_wait_out_the_lease_of_a_stopped_host(python, start_host):
    script = """
    import jax, alongside, logging, os, signal, sys, time
    logging.basicConfig()
    os.environ["PJRT_GPU_ENABLE_ASYNC_DISPATCH"] = "1"
    cluster = alongside.Cluster.connect(sys.argv[1])
    fns = cluster.load(FIXTURES + "/probe.wasm").Probe("x").on(cluster.devices[0]).xla()
    program = jax.jit(lambda handle, x: fns.sleep(handle, (x @ x).sum().astype("int32")))
    program(fns.handle, jax.numpy.ones((500, 500)))
    while not cluster.instances():
        time.sleep(0.01)
    os.kill(int(sys.argv[2]), signal.SIGSTOP)
    print("stopped")
    """
    host = start_host("--lease", "1h")
    assert lines_of(python(script, host.address, str(host.pid))) == ["stopped"]
