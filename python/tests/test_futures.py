import asyncio
import threading

import numpy as np
import pytest

import alongside

HOUR = 3_600_000


def test_submitted_calls_keep_their_order_and_their_results(cluster):
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
    futures = [counter.add.submit(amount=1) for _ in range(100)]
    assert [it.result() for it in reversed(futures)] == list(range(100, 0, -1))
    assert (futures[0].result(), futures[0].exception(), futures[0].cancel()) == (1, None, False)


def test_a_future_can_time_out_and_be_cancelled(cluster, probe):
    future = probe.Probe("x").on(cluster.devices).sleep.submit(HOUR)
    with pytest.raises(TimeoutError):
        future.result(timeout=0.01)
    assert (future.done(), future.cancel()) == (False, True)
    assert future.exception().kind == "cancelled"


def test_each_devices_own_result_or_error_can_be_had(cluster, probe):
    own = probe.Probe("x").on(cluster.devices[:2]).check.submit([1]).per_device()
    assert (own[0], type(own[1]), own[1].value.code) == (0, alongside.GuestError, 1)


def test_gather_means_the_same_in_a_job_of_one_process(cluster, probe):
    checking = probe.Probe("x").on(cluster.devices[:2]).check
    assert checking.submit([]).gather() == [0, 1]
    with pytest.raises(alongside.GuestError) as caught:
        checking.submit([1]).gather()
    assert caught.value.device == 1
    rows = cluster.put([1.0, 2.0, 3.0], cluster.devices[:2])
    assert probe.summarize.submit(rows).gather() == [(2, None), (1, None)]


def test_awaiting_leaves_the_event_loop_free(cluster, probe):
    async def main():
        asleep = probe.Probe("a").on(cluster.devices).sleep.submit(HOUR)
        waiting = asyncio.ensure_future(asleep)
        awake = probe.Probe("b").on(cluster.devices[0])
        assert await asyncio.gather(*(awake.push.submit(n) for n in range(20))) == [*range(1, 21)]
        assert not waiting.done()
        asleep.cancel()
        with pytest.raises(alongside.CancelledError):
            await waiting

    asyncio.run(main())


def test_other_threads_run_while_a_call_waits(cluster, probe, eventually):
    obj, errors = probe.Probe("x").on(cluster.devices[0]), []
    blocker = obj.spin.submit(HOUR)

    def call():
        with pytest.raises(alongside.PoisonedError) as raised:
            obj.label()
        errors.append(raised.value)

    thread = threading.Thread(target=call)
    thread.start()
    eventually(lambda: cluster.usage().calls == 2 and cluster.instances())
    blocker.cancel()
    thread.join()
    assert len(errors) == 1


def test_a_chain_is_submitted_whole_before_its_first_call_ends(cluster, probe):
    x = cluster.put(np.arange(8, dtype="f4"), cluster.devices)
    gate = probe.Probe("gate").on(cluster.devices)
    relay = gate.relay.specialize(out_specs_fn=lambda x: x)
    scale = probe.scale.specialize(out_specs_fn=lambda x: x)
    held = relay.submit(x, HOUR, [])
    stranded = scale.submit(scale.submit(held, 2).arrays()[0], 3)
    held.cancel()
    with pytest.raises(alongside.CancelledError, match=r"probe\.relay"):
        stranded.result()
    last = scale.submit(scale.submit(x, 2), 3).result()
    assert cluster.traffic().array_bytes_received == 0
    assert np.asarray(last).tolist() == list(range(0, 48, 6))
