"""`alongside.trace`. Durations are compared only with sleeps that must fit inside them."""

import collections
import contextlib
import itertools
import json
import threading

import numpy as np
import pytest

import alongside

SLEEP_MS = 60
SLEEP_US = SLEEP_MS * 1000


class Timeline:
    """A trace's spans in order of time, each with its `host`, `track`, `device` and `end`."""

    def __init__(self, path):
        self.path = path

    def read(self):
        events = json.loads(self.path.read_text(encoding="utf-8"))["traceEvents"]
        names = {it.get("tid", it["pid"]): it["args"]["name"] for it in events if it["ph"] == "M"}
        self.spans = sorted((it for it in events if it["ph"] == "X"), key=lambda it: it["ts"])
        ends = collections.defaultdict(float)
        for span in self.spans:
            span["host"], span["track"] = names[span["pid"]], names[span["tid"]]
            span["device"], span["end"] = int(span["track"].split()[1]), span["ts"] + span["dur"]
            assert ends[span["tid"]] <= span["ts"] <= span["end"], "a viewer would drop this span"
            ends[span["tid"]] = span["end"]
        return self

    def named(self, name, device=None):
        return [it for it in self.spans if it["name"] == name and device in (None, it["device"])]

    def calls(self):
        return collections.Counter(it["name"] for it in self.spans if it["cat"] == "call")


@pytest.fixture
def traced(tmp_path):
    @contextlib.contextmanager
    def block(name="calls.json"):
        timeline = Timeline(tmp_path / name)
        with alongside.trace(timeline.path):
            yield timeline
        timeline.read()

    return block


@pytest.fixture(params=["embedded", "remote"])
def anywhere(request, start_host):
    """Four devices, in this process or in two others, whose clocks have other origins."""
    if request.param == "embedded":
        made = alongside.Cluster.local(devices=4)
    else:
        made = alongside.Cluster.connect([start_host("--devices", 2).address for _ in range(2)])
    with made:
        yield made


@pytest.fixture
def prober(anywhere, guest):
    return anywhere.load(guest("probe")).Probe


def counter_on(cluster):
    return cluster.load("example:counter").Counter(0).on(cluster.devices)


def test_each_device_has_a_track_with_the_stages_of_each_call_in_order(anywhere, traced):
    counter = counter_on(anywhere)
    with traced() as timeline:
        assert [counter.add(1), counter.add(1)] == [[1] * 4, [2] * 4]
    counter.add(1)
    assert len({it["tid"] for it in timeline.named("counter.add")}) == 4
    for device in range(4):
        first, second = timeline.named("counter.add", device)
        (construct,) = timeline.named("construct", device)
        assert first["track"] == construct["track"] == f"device {device} calls"
        assert timeline.named("request", device)[0]["end"] <= construct["ts"]
        assert construct["end"] == first["ts"] < second["ts"]
        assert first["args"]["construct_us"] == pytest.approx(construct["dur"], abs=0.25)
        assert second["args"]["construct_us"] == 0
        assert (first["args"]["device"], first["args"]["uid"]) == (device, alongside.uid(counter))
        assert "estimated" not in first["args"]


def test_a_slow_device_shows_and_all_hosts_are_on_one_clock(anywhere, prober, traced):
    probe = prober("a").on(anywhere.devices)
    with traced() as timeline:
        for slow in range(4):
            probe.sleep(alongside.per_device([SLEEP_MS * (it == slow) for it in range(4)]))
    rounds = list(zip(*(timeline.named("probe.sleep", it) for it in range(4)), strict=True))
    assert all(spans[slow]["dur"] >= 0.99 * SLEEP_US for slow, spans in enumerate(rounds))
    assert rounds[1][0]["end"] <= timeline.named("answer", 0)[1]["ts"] >= rounds[1][1]["end"]
    for earlier, later in itertools.pairwise(rounds):
        assert max(it["end"] for it in earlier) <= min(it["ts"] for it in later)


def test_calls_that_are_submitted_together_wait_on_few_tracks(anywhere, prober, traced):
    probe = prober("a").on(anywhere.devices)
    with traced() as timeline:
        held = probe.sleep.submit(3_600_000)
        pushes = [probe.push.submit(it) for it in range(200)]
        anywhere.usage()  # Answered once the hosts have all of those.
        held.cancel()
        for push in pushes:
            with contextlib.suppress(alongside.PoisonedError):
                push.result()
    assert timeline.calls() == {"probe.sleep": 4, "probe.push": 800}
    tracks = collections.Counter({it["tid"]: it["track"] for it in timeline.spans}.values())
    assert (tracks["device 3 calls"], tracks["device 3 queue"]) == (1, 4)
    assert all(it["args"]["wait_us"] > 0 for it in timeline.named("probe.push"))


def test_a_call_waits_for_the_one_that_makes_its_input(anywhere, prober, traced):
    x = anywhere.put(np.arange(8.0), anywhere.devices)
    first, second = (prober(it).on(anywhere.devices) for it in "ab")
    with traced() as timeline:
        promising = first.relay.specialize(out_specs_fn=lambda spec: spec)
        second.relay(promising.submit(x, SLEEP_MS, []), 0, [])
    maker, taker = timeline.named("probe.relay", 2)
    assert taker["args"]["uid"] == alongside.uid(second)
    assert taker["ts"] >= maker["ts"] + 0.99 * SLEEP_US


def test_objects_that_share_a_device_overlap_on_tracks_of_their_own(cluster, probe, traced):
    probes = [probe.Probe("a").on(cluster.devices[0]) for _ in range(3)]
    with traced() as timeline:
        futures = [it.sleep.submit(3_600_000) for it in probes]
    for future in futures:
        future.cancel()
    assert len({it["tid"] for it in timeline.named("probe.sleep")}) == 3


def test_putting_and_reading_an_array_are_transfers(anywhere, traced):
    with traced() as timeline:
        np.asarray(anywhere.put(np.zeros(1 << 16, np.uint8), anywhere.devices[1]))
    assert [(it["name"], it["device"], it["args"]) for it in timeline.spans] == [
        ("put", 1, {"array_bytes": 1 << 16}),
        ("read", 1, {"array_bytes": 1 << 16}),
    ]


def test_failures_are_shown_on_their_own_devices(anywhere, prober, traced):
    probe = prober.options(timeout=SLEEP_MS / 1000)("a").on(anywhere.devices)
    with traced() as timeline:
        with pytest.raises(alongside.GuestError):
            prober("b").on(anywhere.devices).check([2])
        with pytest.raises(alongside.GuestTimeoutError):
            probe.sleep(3_600_000)
        with pytest.raises(alongside.PoisonedError):
            probe.push(1)
        with pytest.raises(alongside.GuestError):
            prober("refuse").on(anywhere.devices).log()

    def kinds(name):
        spans = sorted(timeline.named(name), key=lambda it: it["device"])
        return [it["args"].get("error", "").split(":")[0] for it in spans]

    assert kinds("probe.check") == ["", "", "guest-error", ""]
    assert (kinds("probe.sleep"), kinds("probe.push")) == (["timeout"] * 4, ["poisoned"] * 4)
    assert [it["dur"] for it in timeline.named("probe.push")] == [0] * 4
    assert all(it["dur"] == 0 < it["args"]["construct_us"] for it in timeline.named("probe.log"))


def test_the_block_does_not_wait_for_calls_and_shows_them_as_unfinished(anywhere, prober, traced):
    probe = prober("a").on(anywhere.devices[3])
    with traced() as timeline:
        running, waiting = probe.sleep.submit(3_600_000), probe.push.submit(1)
    assert not running.done()
    (sleep,), (push,) = timeline.named("probe.sleep"), timeline.named("probe.push")
    assert sleep["args"]["unfinished"]
    assert sleep["args"].keys() == {"device", "uid", "wait_us", "estimated", "unfinished"}
    assert (push["ts"], push["dur"], push["args"]["unfinished"]) == (sleep["end"], 0, True)
    waiting.cancel()
    running.cancel()


def test_a_lost_host_ends_its_calls_and_its_successor_has_a_clock_of_its_own(
    start_host, guest, traced
):
    host = start_host()
    with alongside.Cluster.connect(host.address) as cluster, traced() as timeline:
        prober = cluster.load(guest("probe")).Probe
        probe = prober("a").on(cluster.devices[0])
        probe.sleep(SLEEP_MS)
        lost = probe.spin.submit(3_600_000)
        host.kill()
        host.wait()
        with pytest.raises(alongside.HostLostError):
            lost.result()
        start_host("--listen", host.address)
        prober("b").on(cluster.devices[0]).sleep(SLEEP_MS)
    spin = timeline.named("probe.spin")[0]["args"]
    assert spin["error"].startswith("host-lost")
    assert spin.keys() == {"device", "uid", "wait_us", "estimated", "error"}
    assert [it["dur"] >= 0.9 * SLEEP_US for it in timeline.named("probe.sleep")] == [True, True]


def test_a_host_of_the_first_version_works_and_is_named_as_needing_an_upgrade(start_host, traced):
    old, new = start_host("--max-protocol-version", 1, "--devices", 1), start_host("--devices", 1)
    with alongside.Cluster.connect([old.address, new.address]) as cluster:
        counter = counter_on(cluster)
        with pytest.warns(RuntimeWarning, match="upgrade the host") as caught, traced() as timeline:
            results = [it.result() for it in [counter.add.submit(1) for _ in range(20)]]
    assert results[-1] == [20, 20]
    (warning,) = caught
    assert (old.address in str(warning.message), warning.filename) == (True, __file__)
    for device, host in enumerate([old, new]):
        spans = timeline.named("counter.add", device)
        seen = [(it["host"], it["tid"], "estimated" in it["args"]) for it in spans]
        assert seen == [(host.address, spans[0]["tid"], host is old)] * 20


def test_a_python_guests_calls_are_named_as_they_were_written(cluster, traced):
    class HTTPLoader_v2:
        def __init__(self):
            self.size = 2

        def nextBatch(self):
            return 1

        def größe(self):
            return self.size

        def rows(self):
            yield from range(3)

        def __call__(self):
            raise ValueError('"}]\\\n\x1b[2J' + "x" * 10_000)

    loader = cluster.load(HTTPLoader_v2)().on(cluster.devices[0])
    with traced() as timeline:
        assert (loader.nextBatch(), loader.größe(), loader.size) == (1, 2, 2)
        with loader.rows() as rows:
            assert next(rows) == 0
        with pytest.raises(alongside.GuestError):
            loader()
        alongside.fork(loader).snapshot()
    expected = {"nextBatch": 1, "größe": 1, "size": 1, "rows": 1, "rows (next)": 3}
    expected |= {"<close stream>": 1, "__call__": 1, "fork": 1, "snapshot": 1}
    assert timeline.calls() == {f"HTTPLoader_v2.{name}": n for name, n in expected.items()}
    error = timeline.named("HTTPLoader_v2.__call__")[0]["args"]["error"]
    assert '"}]\\' in error
    assert error.isprintable()
    assert len(error) < 300


def test_an_error_names_the_exception_however_long_its_traceback_is(cluster, traced):
    class Failing:
        def deep(self, depth):
            return self.deeper(depth - 1) if depth else {}["missing"]

        def deeper(self, depth):
            return self.deep(depth)

        def chained(self):
            try:
                self.deep(1)
            except KeyError as error:
                raise ValueError("two\nlines") from error

    failing = cluster.load(Failing)().on(cluster.devices[0])
    with traced() as timeline:
        for call in [lambda: failing.deep(0), lambda: failing.deep(60), failing.chained]:
            with pytest.raises(alongside.GuestError):
                call()
    assert [span["args"]["error"] for span in timeline.spans if span["cat"] == "call"] == [
        "guest-error: KeyError: 'missing'",
        "guest-error: KeyError: 'missing'",
        "guest-error: ValueError: two lines",
    ]


SHARED = []


def remember_it(value):
    SHARED.append(value)


def recall_all():
    return SHARED


def test_functions_that_share_a_sandbox_keep_their_own_names(cluster, traced):
    remember, recall = (cluster.load(it).on(cluster.devices[0]) for it in [remember_it, recall_all])
    with traced() as timeline:
        remember(1)
        assert recall() == [1]
    assert timeline.calls() == {"remember_it": 1, "recall_all": 1}


def test_a_rust_guests_stream_is_named_after_its_method(cluster, guest, traced):
    feed = cluster.load(guest("feed")).Feed().on(cluster.devices[0])
    with traced() as timeline:
        assert list(feed.numbers(2)) == [0, 1]
    assert set(timeline.calls()) == {"feed.numbers", "feed.numbers (next)", "feed.<close stream>"}


def test_calls_inside_jit_are_shown_though_it_was_compiled_before(cluster, traced):
    import jax

    fns = cluster.load("example:counter").Counter(0).on(cluster.devices[1]).xla()
    steps = jax.jit(lambda handle: jax.lax.scan(fns.add, handle, np.arange(10, dtype=np.int32)))
    jax.block_until_ready(steps(fns.handle))
    with traced() as timeline:
        jax.block_until_ready(steps(fns.handle))
    assert len(timeline.named("counter.add", 1)) == timeline.calls().total() == 10


def test_all_clusters_and_threads_are_covered_whenever_they_were_made(cluster, traced):
    def elsewhere():
        with alongside.Cluster.local(devices=1) as other:
            counter_on(other).add(1)

    with traced() as timeline:
        counter_on(cluster).add(1)
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
    hosts = collections.Counter(it["host"] for it in timeline.named("counter.add"))
    assert hosts == {"cluster 1: this process": 4, "cluster 2: this process": 1}


def test_traces_that_overlap_each_get_their_own_calls(cluster, traced):
    counter = counter_on(cluster).on(cluster.devices[0])
    with contextlib.ExitStack() as outer:
        first = outer.enter_context(traced("first.json"))
        counter.add(1)
        with traced("second.json") as second:
            counter.add(1)
            outer.close()
            counter.add(1)
            counter.add(1)
    assert (first.calls().total(), second.calls().total()) == (2, 3)


def test_an_exception_passes_and_the_file_is_written(cluster, tmp_path):
    def fail(path):
        with alongside.trace(path):
            counter_on(cluster).add(1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail(tmp_path / "calls.json")
    assert Timeline(tmp_path / "calls.json").read().calls() == {"counter.add": 4}
    with pytest.raises(KeyboardInterrupt), pytest.warns(RuntimeWarning, match="No space left"):
        fail("/dev/full")
    with pytest.raises(alongside.LimitError, match="No space left"), alongside.trace("/dev/full"):
        pass


def test_a_bad_path_fails_before_the_block(tmp_path, traced):
    (tmp_path / "calls.json").write_text("an older and longer file" * 100)
    with traced() as timeline:
        for path in [tmp_path / "missing" / "calls.json", tmp_path, "", "a\0b", timeline.path]:
            refused = pytest.raises(alongside.InvalidArgumentError, match="cannot write the trace")
            with refused, alongside.trace(path):
                pytest.fail("the block ran")
    assert timeline.spans == []
    with traced():
        pass


def test_an_earlier_file_stays_whole_until_the_block_ends(tmp_path, traced):
    earlier = "an earlier trace" * 100
    (tmp_path / "calls.json").write_text(earlier)
    with traced() as timeline:
        assert timeline.path.read_text() == earlier
    assert timeline.spans == []


def test_a_forked_child_leaves_the_file_to_its_parent(python, tmp_path):
    script = """
        import os, sys, alongside
        with alongside.Cluster.local(devices=1) as cluster, alongside.trace(sys.argv[1]):
            cluster.load("example:counter").Counter(0).on(cluster.devices).add(1)
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                assert os.path.getsize(sys.argv[1]) == 0
    """
    process = python(script, str(tmp_path / "calls.json"))
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert Timeline(tmp_path / "calls.json").read().calls() == {"counter.add": 1}


def test_a_long_trace_stops_growing_and_says_so(traced):
    with alongside.Cluster.local(devices=100) as cluster:
        with pytest.warns(RuntimeWarning, match="only the first 250000"), traced() as timeline:
            arrays = [cluster.put(np.zeros(100), cluster.devices).shape for _ in range(2510)]
        assert len(arrays) == 2510
    assert len(timeline.spans) == 250_000
