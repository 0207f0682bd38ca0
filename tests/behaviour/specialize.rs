//! Fixing a callable's specs and devices.

use alongside::ErrorKind::{InvalidArgument, InvalidResult};
use alongside::{Array, Callable, DType, Error, Spec, Specialization, Tensor, partition};
use testkit::Rig;

use crate::expect::{error, failure, refusal};
use crate::samples::{
    D0, D1, NOWHERE, counter, float_spec, floats, function, on_square, probe, ramp, replicated,
    shape, split,
};

fn taking(callable: &Callable, specs: impl IntoIterator<Item = Spec>) -> Callable {
    callable.specialize(Specialization::new().in_specs(specs)).unwrap()
}

fn giving(callable: &Callable, specs: &[Spec]) -> Callable {
    let specs = specs.to_vec();
    callable.specialize(Specialization::new().out_specs_fn(move |_| Ok(specs.clone()))).unwrap()
}

#[test]
fn specialize_gives_a_new_callable_on_the_same_object() {
    let rig = Rig::new(2);
    let object = counter(&rig, 0);
    let add = object.method("add").unwrap();
    let placed = add.specialize(Specialization::new().devices(D1)).unwrap();
    assert_eq!(placed.call::<i32>((1,)).wait().unwrap(), 1);
    assert_eq!(object.on(rig.devices()).call::<Vec<i32>>("add", (1,)).wait().unwrap(), [1, 2]);
    refusal(add.call((1,)), &["no devices"]);
}

#[test]
fn setting_a_field_twice_is_an_error() {
    let rig = Rig::new(2);
    let unlike = function(&rig, "unlike");
    type Set = fn(Specialization) -> Specialization;
    let fields: [(&str, Set); 3] = [
        ("`in_specs`", |it| it.in_specs([float_spec(&[2])])),
        ("`out_specs_fn`", |it| it.out_specs_fn(|specs| Ok(specs.to_vec()))),
        ("`devices`", |it| it.devices(D0)),
    ];
    let mut all = unlike.clone();
    for (name, set) in fields {
        all = all.specialize(set(Specialization::new())).unwrap();
        error(all.specialize(set(Specialization::new())), InvalidArgument, &["unlike", name]);
        error(unlike.specialize(set(set(Specialization::new()))), InvalidArgument, &[name]);
    }
    refusal(all.on(D1).call((ramp(&[2]),)), &["`devices`"]);
    assert_eq!(floats(&all.call((ramp(&[2]),)).wait().unwrap()), [0.0, 1.0]);
}

#[test]
fn arguments_are_checked_against_in_specs() {
    let rig = Rig::new(2);
    let sharded = float_spec(&[4]).with_sharding(split(&rig)).unwrap();
    let add = taking(&function(&rig, "add"), [float_spec(&[4]), sharded]);
    let put = |tensor: Tensor| rig.put(tensor, rig.devices()).unwrap();
    let (x, ints) = (put(ramp(&[4])), put(Tensor::from_slice(&[4], &[0_i32; 4]).unwrap()));
    assert_eq!(floats(&add.call((&x, &x)).wait().unwrap()), [0.0, 2.0, 4.0, 6.0]);
    refusal(add.call((&ints, &x)), &["add", "`a`", "float32[4]", "int32[4]"]);
    refusal(add.call((&x, put(ramp(&[6])))), &["`b`", "float32[4]", "float32[6]"]);
    refusal(add.call((&x, rig.put(&x, [D1, D0]).unwrap())), &["`b`", "[0, 1]", "[1, 0]", "`put`"]);
    refusal(add.call((&x, ramp(&[4]))), &["`b`", "sharding"]);
    let one_spec = taking(&function(&rig, "add"), [float_spec(&[4])]);
    refusal(one_spec.call((&x, &x)), &["1 spec,", "2 tensors"]);
}

#[test]
fn results_are_checked_against_out_specs_and_the_instance_lives() {
    let rig = Rig::new(2);
    let (object, x) = (probe(&rig, "a"), rig.put(ramp(&[4]), rig.devices()).unwrap());
    let relay = object.method("relay").unwrap();
    for (specs, parts) in [
        (vec![float_spec(&[6])], ["float32[2]", "float32[3]"]),
        (vec![Spec::new(DType::Int32, shape(&[4]))], ["float32[2]", "int32[2]"]),
        (vec![float_spec(&[4]); 2], ["2 specs", "1 tensor"]),
        (vec![], ["0 specs", "1 tensor"]),
    ] {
        failure(giving(&relay, &specs).call((&x, 0, NOWHERE)), InvalidResult, &parts);
    }
    assert_eq!(floats(&relay.call((&x, 0, NOWHERE)).wait().unwrap()), floats(&x));
    assert_eq!(rig.printed("construct a"), [0, 1]);
}

#[test]
fn out_specs_fn_sees_the_arguments_specs_and_may_refuse_them() {
    let rig = Rig::new(2);
    let (x, whole) = (rig.put(ramp(&[4]), rig.devices()).unwrap(), ramp(&[3]));
    let expected = [x.spec(), float_spec(&[3]).with_sharding(replicated(&rig)).unwrap()];
    let picky = Specialization::new().out_specs_fn(move |specs| {
        assert_eq!(specs, expected);
        Err(Error::new(InvalidArgument, "these will not do"))
    });
    let pair = function(&rig, "unlike-pair").specialize(picky).unwrap();
    refusal(pair.call((&x, whole)), &["unlike-pair", "these will not do"]);
}

#[test]
fn out_specs_must_fit_the_calls_devices() {
    let rig = Rig::new(4);
    let fill = function(&rig, "fill").on([D0, D1]);
    let elsewhere = float_spec(&[2]).with_sharding(on_square(partition!["x"])).unwrap();
    refusal(giving(&fill, &[elsewhere]).call(([1], 0.0)), &["[0, 1, 2, 3]", "[0, 1]"]);
    refusal(giving(&fill, &[float_spec(&[])]).call(([0; 0], 0.0)), &["`out_specs_fn`", "scalar"]);
}

#[test]
fn out_specs_fn_overrides_what_a_result_was_made_like() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[4, 1]), rig.devices()).unwrap();
    let spec = float_spec(&[2, 2]).with_sharding(on_square(partition!["y", "x"])).unwrap();
    let scale = giving(&function(&rig, "scale"), std::slice::from_ref(&spec));
    let result: Array = scale.call((x, 1.0)).wait().unwrap();
    assert_eq!((result.spec(), floats(&result)), (spec, vec![0.0, 2.0, 1.0, 3.0]));
}
