//! Passing a call's arrays on before they exist.

use alongside::ErrorKind::{Cancelled, Deleted, InvalidArgument, InvalidResult, Trap};
use alongside::{Array, Progress, Specialization, partition};
use testkit::Rig;

use crate::expect::error;
use crate::gate::Gate;
use crate::samples::{
    D0, D1, NOWHERE, float_spec, floats, function, on_square, probe, promising, ramp,
};

#[test]
fn a_chain_is_submitted_whole_while_its_first_call_still_waits() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[2, 2]), on_square(partition!["x", "y"])).unwrap();
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a"));
    gate.hold(&object);
    let relay = promising(&object.method("relay").unwrap());
    let first = relay.call::<Array>((&x, 0, NOWHERE)).submit().unwrap();
    let promised = first.arrays().unwrap()[0].clone();
    assert_eq!(promised.spec(), x.spec());
    let second = promising(&function(&rig, "scale")).call::<Array>((&promised, 10.0));
    let second = second.submit().unwrap();
    let third = function(&rig, "add").call((&second.arrays().unwrap()[0], &x)).submit().unwrap();
    assert!(!first.is_done() && !third.is_done());

    // Calls that have been submitted need none of these.
    promised.delete();
    drop((first, second, x, gate));
    assert_eq!(floats(&third.wait().unwrap()), [0.0, 11.0, 22.0, 33.0]);
}

#[test]
fn a_promised_array_is_the_result_and_reading_it_waits() {
    let rig = Rig::new(2);
    let x = rig.put(ramp(&[4]), rig.devices()).unwrap();
    let pending = promising(&function(&rig, "scale")).call::<Array>((x, 2.0)).submit().unwrap();
    let promised = pending.arrays().unwrap()[0].clone();
    assert_eq!(floats(&promised), [0.0, 2.0, 4.0, 6.0]);
    assert_eq!(pending.wait().unwrap(), promised);
}

#[test]
fn without_out_specs_no_array_is_promised() {
    let rig = Rig::new(1);
    let pending = function(&rig, "unlike").on(D0).call::<Array>((ramp(&[1]),)).submit().unwrap();
    error(pending.arrays(), InvalidArgument, &["`out_specs_fn`"]);
}

#[test]
fn a_failure_reaches_its_dependants_on_its_own_device_with_its_first_cause() {
    let rig = Rig::new(2);
    {
        let x = rig.put(ramp(&[2]), rig.devices()).unwrap();
        let (source, sink) = (probe(&rig, "source"), probe(&rig, "sink"));
        let first = promising(&source.method("relay").unwrap()).call::<Array>((x, 0, [1]));
        let first = first.submit().unwrap();
        let second = promising(&function(&rig, "unlike"));
        let second = second.call::<Array>((&first.arrays().unwrap()[0],)).submit().unwrap();
        let middle = &second.arrays().unwrap()[0];
        let third = sink.call::<Array>("relay", (middle, 0, NOWHERE)).submit().unwrap();

        let own = third.per_device::<Array>();
        assert_eq!(floats(own[0].as_ref().unwrap()), [0.0]);
        let cause = ["`probe.relay` failed on device 1", "asked to panic on device 1"];
        let failed = error(third.wait(), Trap, &cause);
        assert_eq!(failed.progress(), [(D0, Progress::Finished), (D1, Progress::NeverStarted)]);
        assert!(!failed.to_string().contains("unlike"), "only the first cause matters");
        error(middle.read(), Trap, &cause);
        let lengths: Vec<u64> = sink.on(rig.devices()).call("push", (0,)).wait().unwrap();
        assert_eq!(lengths, [1, 1]);
    }
    rig.assert_empties();
}

#[test]
fn a_broken_promise_fails_its_dependants() {
    let rig = Rig::new(2);
    let wrong = Specialization::new().out_specs_fn(|_| Ok(vec![float_spec(&[8])]));
    let fill = function(&rig, "fill").on(rig.devices()).specialize(wrong).unwrap();
    let first = fill.call::<Array>(([3], 0.0)).submit().unwrap();
    let second = function(&rig, "unlike").call::<Array>((&first.arrays().unwrap()[0],));
    error(second.wait(), InvalidResult, &["`fill` failed", "float32[3]"]);
}

#[test]
fn cancelling_the_head_of_a_chain_strands_nothing() {
    let rig = Rig::new(2);
    {
        let gate = Gate::new(&rig);
        let keeper = rig.guest("probe").class("keeper").unwrap().create((gate.array(),)).unwrap();
        let constructing = keeper.on(rig.devices()).call::<Vec<f64>>("sum", ()).submit().unwrap();
        let calling = function(&rig, "unlike").call::<Array>((gate.array(),)).submit().unwrap();
        drop(gate);
        error(constructing.wait(), Cancelled, &["`probe.relay` failed"]);
        error(calling.wait(), Cancelled, &["`probe.relay` failed"]);
    }
    rig.assert_empties();
}

#[test]
fn deleting_a_promised_array_harms_no_call_that_has_it_and_leaves_nothing() {
    let rig = Rig::new(2);
    {
        let x = rig.put(ramp(&[2]), rig.devices()).unwrap();
        let (gate, object) = (Gate::new(&rig), probe(&rig, "a"));
        gate.hold(&object);
        let relay = promising(&object.method("relay").unwrap());
        let first = relay.call::<Array>((&x, 0, NOWHERE)).submit().unwrap();
        let promised = &first.arrays().unwrap()[0];
        let second = function(&rig, "scale").call::<Array>((promised, 2.0)).submit().unwrap();
        promised.delete();
        drop(gate);
        assert_eq!(floats(&rig.put(second.wait().unwrap(), D0).unwrap()), [0.0, 2.0]);
        error(first.wait().unwrap().read(), Deleted, &[]);
    }
    rig.assert_empties();
}

#[test]
fn a_constructor_that_waits_for_a_promised_array_gets_it_or_its_failure() {
    let rig = Rig::new(2);
    {
        let x = rig.put(ramp(&[4]), rig.devices()).unwrap();
        let (gate, object) = (Gate::new(&rig), probe(&rig, "a"));
        gate.hold(&object);
        let relay = promising(&object.method("relay").unwrap());
        let first = relay.call::<Array>((&x, 0, [0])).submit().unwrap();
        let keeper = rig.guest("probe").class("keeper").unwrap();
        let keeper = keeper.create((&first.arrays().unwrap()[0],)).unwrap().on(rig.devices());
        let sums = keeper.call::<Vec<f64>>("sum", ()).submit().unwrap();
        drop((first, gate));
        assert_eq!(sums.per_device::<f64>().remove(1).unwrap(), 5.0);
        error(sums.wait(), Trap, &["asked to panic on device 0"]);
        let again = keeper.on(D0).call::<f64>("sum", ()).wait().unwrap_err();
        assert!(again.message().contains("asked to panic on device 0"), "{again}");
    }
    rig.assert_empties();
}
