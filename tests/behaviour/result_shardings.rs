//! Which sharding a result gets.

use alongside::ErrorKind::InvalidResult;
use alongside::{Array, ArraySource, Sharding, Specialization, Tensor, partition, per_device};
use serde_json::{Value as Json, json};
use testkit::Rig;

use crate::expect::failure;
use crate::samples::{
    D0, D1, float_spec, floats, function, on_square, promising, ramp, replicated, shape, split,
    vector,
};

#[test]
fn a_result_has_the_sharding_of_the_argument_that_it_was_made_like() {
    let rig = Rig::new(4);
    let scale = function(&rig, "scale").on(rig.pick(&[3, 1, 0, 2]));
    for spec in [partition!["y", "x"], partition![None, ("y", "x")], partition!["x"], partition![]]
    {
        let source = ArraySource::from(ramp(&[2, 4])).with_weak_type(true);
        let x = rig.put(source, on_square(spec)).unwrap();
        let result: Array = scale.call((&x, 1.0)).wait().unwrap();
        assert_eq!((result.spec(), floats(&result)), (x.spec(), floats(&x)));
    }
}

#[test]
fn a_result_like_an_argument_may_have_another_shape() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[4, 2]), on_square(partition!["y", None])).unwrap();
    let sums: Array = function(&rig, "row-sums").call((x,)).wait().unwrap();
    assert_eq!(sums.sharding(), &on_square(partition!["y"]));
    assert_eq!(floats(&sums), [1.0, 5.0, 9.0, 13.0]);
}

#[test]
fn a_result_like_a_whole_tensor_is_replicated() {
    let rig = Rig::new(2);
    let scale = function(&rig, "scale").on(rig.devices());
    let result: Array = scale.call((ramp(&[2]), 3.0)).wait().unwrap();
    assert_eq!((result.sharding(), floats(&result)), (&replicated(&rig), vec![0.0, 3.0]));
}

#[test]
fn other_shards_are_joined_in_device_order_and_may_differ_in_length() {
    let rig = Rig::new(3);
    let fill = function(&rig, "fill").on(rig.pick(&[2, 0, 1]));
    let arguments = (per_device([[1, 2], [0, 2], [2, 2]]), per_device([1.0, 2.0, 3.0]));
    let joined: Array = fill.call(arguments).wait().unwrap();
    assert_eq!(joined.shape(), &shape(&[3, 2]));
    assert_eq!(floats(&joined), [1.0, 1.0, 3.0, 3.0, 3.0, 3.0]);
    let again: Array = function(&rig, "unlike").call((&joined,)).wait().unwrap();
    assert_eq!((again.spec(), floats(&again)), (joined.spec(), floats(&joined)));
}

#[test]
fn scalars_are_stacked_whatever_the_arguments_sharding() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[2, 2]), on_square(partition!["y", "x"])).unwrap();
    let totals: Array = function(&rig, "total").call((x,)).wait().unwrap();
    assert_eq!(totals.read().unwrap(), Tensor::from_slice(&[4], &[0.0, 2.0, 1.0, 3.0]).unwrap());
    let alone: Array = function(&rig, "total").on(D0).call((ramp(&[3]),)).wait().unwrap();
    assert_eq!(alone.read().unwrap(), Tensor::scalar(3.0));
}

#[test]
fn a_stacked_scalar_reaches_the_next_guest_as_a_row_of_its_array() {
    let rig = Rig::new(2);
    let fill = function(&rig, "fill").on(rig.devices());
    let promise = Specialization::new().out_specs_fn(|_| Ok(vec![float_spec(&[2])]));
    for fill in [fill.specialize(promise).unwrap(), fill] {
        let stacked: Array = fill.call(([0; 0], per_device([1.0, 2.0]))).wait().unwrap();
        let places: Vec<Json> = function(&rig, "place-of").call((&stacked,)).wait().unwrap();
        let expected = json!({"whole-shape": [2], "offset": [1], "shape": [1], "replica": 0});
        assert_eq!(places[1], expected);
        assert_eq!(stacked.shards()[1].data().unwrap(), vector(&[2.0]));
    }
}

#[test]
fn a_join_that_could_scramble_or_repeat_data_is_refused() {
    let rig = Rig::new(4);
    let (unlike, advice) = (function(&rig, "unlike"), ["`like`", "`out_specs_fn`"]);
    for spec in
        [partition![], partition!["x"], partition![None, ("x", "y")], partition![("y", "x")]]
    {
        let x = rig.put(ramp(&[4, 4]), on_square(spec)).unwrap();
        failure(unlike.call((&x,)), InvalidResult, &advice);
        assert_eq!(floats(&promising(&unlike).call((&x,)).wait().unwrap()), floats(&x));
    }
    let x = rig.put(ramp(&[4]), [D0, D1]).unwrap();
    failure(unlike.on([D1, D0]).call((&x,)), InvalidResult, &advice);
    let reversed = rig.put(&x, [D1, D0]).unwrap();
    failure(function(&rig, "unlike-pair").call((&x, reversed)), InvalidResult, &advice);
}

#[test]
fn a_join_that_keeps_the_order_is_allowed() {
    let rig = Rig::new(4);
    let pair = function(&rig, "unlike-pair");
    let rows = rig.put(ramp(&[4, 2]), on_square(partition![("x", "y")])).unwrap();
    let weights = rig.put(ramp(&[2]), replicated(&rig)).unwrap();
    let joined: Array = pair.call((&rows, weights)).wait().unwrap();
    assert_eq!((joined.sharding(), floats(&joined)), (&split(&rig), floats(&rows)));
    let alone = rig.put(ramp(&[2]), Sharding::single(D1)).unwrap();
    assert_eq!(floats(&pair.call((&alone, &alone)).wait().unwrap()), [0.0, 1.0]);
}

#[test]
fn replicas_that_differ_are_an_error() {
    let rig = Rig::new(4);
    let stamp = function(&rig, "stamp");
    let x = rig.put(ramp(&[2]), on_square(partition!["x"])).unwrap();
    let parts = ["devices 0 and 1", "replicas", "float32[1] on devices [0, 1, 2, 3]"];
    failure(stamp.call((&x,)), InvalidResult, &parts);
    failure(promising(&stamp).call((&x,)), InvalidResult, &parts);
    failure(stamp.on([D0, D1]).call((ramp(&[1]),)), InvalidResult, &["replicas"]);
}
