//! Where a call runs, and what a guest can ask about that.

use alongside::ErrorKind::InvalidArgument;
use alongside::{Array, AxisType, Device, MemoryKind, Mesh, Sharding, Specialization, partition};
use serde_json::{Value as Json, json};
use testkit::Rig;

use crate::expect::{error, refusal};
use crate::samples::{
    Batch, D0, D1, D2, D3, Facts, facts, floats, function, on_square, probe, ramp, square, vector,
};

#[test]
fn a_call_runs_on_the_devices_that_on_or_specialize_names() {
    let rig = Rig::new(4);
    let method = probe(&rig, "a").method("facts").unwrap();
    let specialized = method.specialize(Specialization::new().devices([D3, D1])).unwrap();
    for callable in [method.on([D3, D1]), specialized] {
        assert_eq!(
            callable.call::<Vec<Facts>>(()).wait().unwrap(),
            [facts(3, 0, 2), facts(1, 1, 2)]
        );
    }
    assert_eq!(rig.printed("construct a"), [1, 3]);
}

#[test]
fn a_call_with_no_devices_says_how_to_name_them() {
    let rig = Rig::new(1);
    refusal(probe(&rig, "a").call("label", ()), &["probe.label", ".on(", "specialize"]);
    refusal(function(&rig, "unlike").call((ramp(&[2]),)), &["no devices"]);
}

#[test]
fn unknown_repeated_and_missing_devices_are_errors() {
    let rig = Rig::new(2);
    let (object, x) = (probe(&rig, "a"), ramp(&[2]));
    for (devices, cause) in [
        (vec![D0, Device::new(9)], "no device 9"),
        (vec![D1, D1], "device 1 appears twice"),
        (vec![], "at least one device"),
    ] {
        refusal(object.on(&devices).call("label", ()), &[cause]);
        error(rig.put(&x, &devices), InvalidArgument, &[cause]);
    }
    error(rig.device(2), InvalidArgument, &["no device 2"]);
    error(rig.put(&x, on_square(partition![])), InvalidArgument, &["no device 2"]);
    refusal(function(&rig, "describe-mesh").on(D0).call((square(),)), &["`mesh`", "no device 2"]);
    // A wrong `on` is not the object's first.
    assert_eq!(
        object.on([D1, D0]).call::<Vec<Facts>>("born", ()).wait().unwrap()[0],
        facts(1, 0, 2)
    );
}

#[test]
fn each_device_gets_its_own_shard_whatever_order_an_array_lists_them_in() {
    let rig = Rig::new(2);
    let a = rig.put(vector(&[0.0, 2.0]), [D0, D1]).unwrap();
    let b = rig.put(vector(&[4.0, 8.0]), [D1, D0]).unwrap();
    let sum: Array = function(&rig, "add").call((&a, &b)).wait().unwrap();
    assert_eq!((floats(&sum), sum.sharding()), (vec![8.0, 6.0], a.sharding()));
}

#[test]
fn unnamed_devices_take_the_first_arrays_order() {
    let rig = Rig::new(3);
    let a = rig.put(vector(&[1.0, 2.0]), [D2, D0]).unwrap();
    let b = rig.put(vector(&[10.0, 20.0]), [D0, D2]).unwrap();
    let sum_all = function(&rig, "sum-all");
    let sums = |parts: [&Array; 2]| -> Vec<f64> {
        sum_all.call((Batch { name: "both", parts: parts.to_vec(), extra: None },)).wait().unwrap()
    };
    assert_eq!((sums([&a, &b]), sums([&b, &a])), (vec![21.0, 12.0], vec![12.0, 21.0]));
}

#[test]
fn array_arguments_must_cover_the_calls_devices_exactly() {
    let rig = Rig::new(3);
    let (add, pair) = (function(&rig, "add"), rig.put(ramp(&[2]), [D0, D1]).unwrap());
    let other = rig.put(ramp(&[2]), [D1, D2]).unwrap();
    refusal(add.on(rig.devices()).call((&pair, &pair)), &["`a`", "[0, 1]", "[0, 1, 2]", "help"]);
    refusal(add.on(D0).call((&pair, &pair)), &["`a`", "[0, 1]", "[0]"]);
    refusal(add.call((&pair, &other)), &["`b`", "[1, 2]", "[0, 1]"]);
}

#[test]
fn an_array_of_another_cluster_is_refused_until_it_is_put() {
    let (rig, other) = (Rig::new(1), Rig::new(1));
    let (foreign, unlike) = (other.put(ramp(&[2]), D0).unwrap(), function(&rig, "unlike"));
    refusal(unlike.call((&foreign,)), &["`x`", "another cluster", "`put`"]);
    let copy = unlike.call((rig.put(&foreign, D0).unwrap(),)).wait().unwrap();
    assert_eq!(floats(&copy), [0.0, 1.0]);
}

#[test]
fn a_guest_sees_a_mesh_and_its_own_place_in_it() {
    let rig = Rig::new(4);
    let mesh = Mesh::new([D3, D1], [("data", 1), ("model", 2)]).unwrap();
    let mesh = mesh.with_axis_types([AxisType::Manual, AxisType::Explicit]).unwrap();
    let seen: Json = function(&rig, "describe-mesh").on([D1, D0]).call((mesh,)).wait().unwrap();
    let axes = json!([
        {"name": "data", "size": 1, "kind": "manual"},
        {"name": "model", "size": 2, "kind": "explicit"},
    ]);
    let at = |place: Json| json!({"axes": axes, "devices": [3, 1], "coordinates": place});
    assert_eq!(seen, json!([at(json!([0, 1])), at(Json::Null)]));
}

#[test]
fn a_guest_asks_a_sharding_for_its_shards_number_and_the_count() {
    let rig = Rig::new(5);
    let sharding = on_square(partition!["y"]).with_memory_kind(MemoryKind::PinnedHost);
    let describe = function(&rig, "describe-sharding").on(rig.devices());
    let seen: Vec<Json> = describe.call((sharding, [6])).wait().unwrap();
    let each = |field: &str| seen.iter().map(|it| it[field].clone()).collect::<Json>();
    assert_eq!(each("shard-number"), json!([0, 1, 0, 1, null]));
    assert_eq!(each("replica"), json!([0, 0, 1, 1, null]));
    assert_eq!(each("shard-count"), json!([2, 2, 2, 2, 2]));
    assert_eq!(
        (&seen[0]["memory-kind"], &seen[0]["spec"]),
        (&json!("pinned-host"), &json!([["y"]]))
    );
}

#[test]
fn a_guest_can_return_the_sharding_of_its_shard() {
    let rig = Rig::new(4);
    let x = rig.put(ramp(&[2, 2]), on_square(partition!["y", "x"])).unwrap();
    let seen: Vec<Option<Sharding>> = function(&rig, "sharding-of").call((&x,)).wait().unwrap();
    assert_eq!(seen, vec![Some(x.sharding().clone()); 4]);
}
