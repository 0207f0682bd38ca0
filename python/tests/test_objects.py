import gc
import inspect
import logging
import pickle
import pydoc
import threading
import weakref

import pytest

import alongside


def test_state_persists_and_is_separate_for_each_device(cluster):
    counter = cluster.load("example:counter").Counter(5).on(cluster.devices)
    assert counter.add(1) == [6, 6, 6, 6]
    assert counter.on(cluster.devices[0]).add(1) == 7
    assert counter.on(cluster.devices[:1]).add(1) == [8]
    assert counter.add(alongside.per_device([1, 2, 3, 4])) == [9, 8, 9, 10]


def test_arguments_can_be_given_by_keyword(cluster, probe):
    counter = cluster.load("example:counter").Counter(start=5).on(cluster.devices[0])
    assert counter.add(amount=2) == 7
    assert probe.narrow.on(cluster.devices[0])(1, b=0.5) == (1, 0.5)
    with pytest.raises(alongside.InvalidArgumentError, match="did you mean `amount`"):
        counter.add(amuont=2)
    with pytest.raises(alongside.InvalidArgumentError, match="given twice"):
        counter.add(1, amount=2)
    with pytest.raises(TypeError, match="expected 1 argument, but got 2"):
        counter.add(1, 2)


def test_a_class_shows_its_methods_signatures_and_docs(cluster):
    component = cluster.load("example:moments")
    moments = component.Moments()
    assert dir(component) == ["Moments"]
    assert {"update", "count", "mean", "variance", "normalize"} <= set(dir(moments))
    assert str(inspect.signature(moments.normalize)) == "(rows: Array) -> Array"
    assert str(inspect.signature(component.Moments.mean)) == "(self) -> list[float]"
    assert str(inspect.signature(cluster.load("example:counter").Counter)) == "(start: int)"
    assert moments.mean.__doc__
    for shown in (component.Moments, moments, moments.mean, component):
        text = pydoc.render_doc(shown, renderer=pydoc.plaintext)
        assert "mean(" in text
    assert moments.mean.__doc__.splitlines()[0] in pydoc.render_doc(component.Moments)


def test_an_object_has_no_public_names_but_those_that_guests_cannot_have():
    reserved = {"on", "close", "xla", "snapshot", "restore", "options", "handle"}
    assert {name for name in dir(alongside.Object) if not name.startswith("_")} <= reserved
    assert not [name for name in vars(alongside.Component) if not name.startswith("_")]


def test_a_reserved_name_takes_an_underscore_and_stays_reachable(cluster, guest):
    component = cluster.load(guest("names"))
    door = component.RevolvingDoor(from_=3).on(cluster.devices[0])
    assert (door.close_(), door["close"](), door.lambda_(in_=2)) == ("shut", "shut", 5)
    assert component.options_.on(cluster.devices[0])() == component.Span(from_=1, to=2)
    door.close()
    with pytest.raises(alongside.DeletedError):
        door.close_()


def test_a_misspelt_name_gets_the_nearest(cluster):
    component = cluster.load("example:counter")
    with pytest.raises(AttributeError, match="did you mean `Counter`"):
        _ = component.Conuter
    with pytest.raises(alongside.InvalidArgumentError, match="did you mean `add`"):
        _ = component.Counter(0).ad
    assert not hasattr(component.Counter(0), "snapshots")


def test_a_qualified_name_settles_a_clash_and_static_methods_need_no_object(cluster, guest):
    plain, device = cluster.load(guest("plain")), cluster.devices[0]
    with pytest.raises(alongside.InvalidArgumentError, match="several interfaces"):
        _ = plain.Tally
    assert {plain[f"{side}#side"].on(device)() for side in ("left", "right")} == {"left", "right"}
    assert plain["left#tally"] is not plain["right#tally"]
    assert plain.Account.currency.on(device)() == plain.Account(1).on(device).currency()


def test_a_call_with_no_devices_says_how_to_name_them(cluster):
    counter = cluster.load("example:counter").Counter(5)
    with pytest.raises(alongside.InvalidArgumentError, match=r"\.on\("):
        counter.add(1)
    with pytest.raises(alongside.InvalidArgumentError, match="expected a device"):
        counter.on(2)
    with pytest.raises(alongside.InvalidArgumentError, match="no device 9"):
        counter.on(alongside.Device(9)).add(1)
    assert counter.add.specialize(devices=cluster.devices[:2])(1) == [6, 6]


def test_the_last_reference_removes_an_object_with_no_collection(cluster, probe, eventually):
    gc.disable()
    try:
        obj = probe.Probe("kept").on(cluster.devices[:2])
        label, alive = obj.label, weakref.ref(obj)
        expected = [(device, alongside.uid(obj), "probe") for device in cluster.devices[:2]]
        del obj
        assert alive() is None
        assert label() == ["kept", "kept"]
        assert [(it.device, it.uid, it.class_) for it in cluster.instances()] == expected
        del label
        eventually(lambda: not cluster.instances())
    finally:
        gc.enable()


def test_an_object_in_a_cycle_is_removed_by_the_collector(cluster, probe, eventually):
    obj = probe.Probe("looped").on(cluster.devices)
    obj.label()
    obj.itself = obj
    del obj
    gc.collect()
    eventually(lambda: cluster.usage().store_entries == 0)


def test_a_with_block_closes_its_object_and_guests_output_is_logged(cluster, probe, caplog):
    caplog.set_level(logging.INFO, "alongside.guest")
    with probe.Probe("%s").on(cluster.devices[2]) as obj:
        obj.say("a\x1bb")
        assert caplog.messages == ["[device 2] construct %s", "[device 2] a\\u{1b}b"]
    assert (caplog.records[-1].device, caplog.records[-1].text) == (2, "destruct %s")
    obj.close()
    with pytest.raises(alongside.DeletedError):
        obj.label()


def test_a_destructors_failure_after_a_drop_is_logged(cluster, probe, caplog, eventually):
    probe.Probe("panic-on-drop").on(cluster.devices[0]).label()
    eventually(lambda: any("removal failed" in it.message for it in caplog.records))


def test_errors_have_a_kind_a_device_and_each_devices_progress(cluster, probe):
    obj = probe.Probe("x").on(cluster.devices[:2])
    with pytest.raises(alongside.GuestError) as refused:
        obj.check([1])
    error = pickle.loads(pickle.dumps(refused.value))
    assert (error.kind, error.device, error.method) == ("guest-error", cluster.devices[1], "check")
    assert error.value.code == 1
    assert list(error.progress.values()) == ["finished", "failed"]
    with pytest.raises(alongside.TrapError, match="panicked at") as trapped:
        obj.panic_on([0])
    assert "panic-on" in trapped.value.guest_backtrace
    with pytest.raises(alongside.PoisonedError) as poisoned:
        obj.label()
    assert list(poisoned.value.progress.values()) == ["never-started", "finished"]
    with pytest.raises(alongside.InvalidComponentError):
        cluster.load(b"not a component")


def test_options_limit_a_class_and_leave_the_original_alone(cluster, guest, tmp_path):
    unruly, device = cluster.load(guest("unruly")), cluster.devices[0]
    (tmp_path / "a.txt").write_text("read me")
    limited = unruly.Unruly.options(timeout=5, memory_limit=32 << 20, restart=True)
    granted = limited.options(read_dirs={"/data": tmp_path}, env={"NAME": "value"})
    obj = granted("nothing", "nothing").on(device)
    assert obj.act(("read-file", "/data/a.txt")) == "read me"
    assert obj.act({"read_env": "NAME"}) == "value"
    with pytest.raises(alongside.OutOfMemoryError):
        obj.act("allocate")
    assert obj.ping() == 1
    with pytest.raises(alongside.GuestError):
        limited("nothing", "nothing").on(device).attempt(("read-file", "/data/a.txt"))
    with pytest.raises(alongside.GuestTimeoutError):
        unruly.act.on(device).options(timeout=0.05)("spin")


def test_functions_share_an_instance_unless_they_are_fresh(cluster, probe):
    bump = probe.bump.on(cluster.devices[0])
    assert [bump(), bump(), bump.options(fresh=True)(), bump()] == [1, 2, 1, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time_limit": 1}, "no option `time_limit`"),
        ({"timeout": -1}, "number of seconds"),
        ({"memory_limit": "1GiB"}, "`memory_limit` cannot be '1GiB'"),
        ({"memory_limit": 5 << 30}, "at most 4 GiB"),
        ({"read_dirs": ["/data"]}, "`read_dirs` cannot be"),
    ],
)
def test_a_bad_option_is_named(probe, options, cause):
    with pytest.raises(alongside.InvalidArgumentError, match=cause):
        probe.Probe.options(**options)("x")


def test_a_hosts_limits_can_be_set():
    cluster = alongside.Cluster.local(2, max_instances=1)
    with pytest.raises(alongside.LimitError, match="1 live instance"):
        cluster.load("example:counter").Counter(0).on(cluster.devices).add(1)
    with pytest.raises(alongside.InvalidArgumentError, match="no setting `max_instance`"):
        alongside.Cluster.local(max_instance=1)
    with pytest.raises(alongside.InvalidArgumentError, match="from 1 to"):
        alongside.Cluster.local(0)


def test_threads_share_an_object_and_lose_no_call(cluster):
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[:2])
    seen = []
    threads = [
        threading.Thread(target=lambda: seen.extend(counter.add(1) for _ in range(50)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == [[n, n] for n in range(1, 201)]


def test_an_out_specs_fn_that_refers_to_its_owner_keeps_nothing_alive(cluster, probe, eventually):
    class Stage:
        def __init__(self):
            relay = probe.Probe("stage").relay.specialize(out_specs_fn=self.specs)
            self.relay = relay.on(cluster.devices[0])

        def specs(self, x):
            return x

    stage = Stage()
    gc.collect()
    assert stage.relay([1.0], 0, []).shape == (1,)
    del stage
    gc.collect()
    eventually(lambda: not cluster.instances())


@pytest.mark.parametrize("values", [3, {0: 5, 1: 6}, {5, 6}, "ab"])
def test_per_device_refuses_what_is_not_a_list_of_values(values):
    with pytest.raises(alongside.InvalidArgumentError, match="in the devices' order, not a"):
        alongside.per_device(values)


def test_a_lone_path_for_a_list_of_them_is_refused(tmp_path):
    with pytest.raises(alongside.InvalidArgumentError, match="it must be a list of paths"):
        alongside.Cluster.local(allow_read=str(tmp_path))
