//! Serialization, plain and within a message.

use std::panic::catch_unwind;

use alongside_arrays::{
    DType, Device, DeviceList, Mesh, PartitionSpec, Region, Shape, Sharding, Spec, Tensor, message,
    partition,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};

use crate::samples::{devices, on_square, send, shape, square};

fn refusal<T: DeserializeOwned>(json: Value) -> String {
    from_value::<T>(json).err().expect("the value is invalid").to_string()
}

#[test]
fn outside_a_message_json_is_readable() {
    assert_eq!(
        to_value(Sharding::split(devices([1, 0]))).unwrap(),
        json!({"layout": {"split": [1, 0]}, "memory_kind": "device"})
    );
    assert_eq!(
        to_value(Tensor::scalar(258_u16)).unwrap(),
        json!({"dtype": "uint16", "shape": [], "bytes": [2, 1]})
    );
}

#[test]
fn decoding_goes_through_the_constructors() {
    assert!(refusal::<DeviceList>(json!([1, 1])).contains("twice"));
    assert!(refusal::<Shape>(json!([u64::MAX, 2])).contains("overflows"));
    assert!(refusal::<Region>(json!([{"start": 2, "end": 1}])).contains("before it starts"));
    assert!(refusal::<Mesh>(json!({"devices": [0, 1], "axes": []})).contains("cannot form"));
    let tensor = json!({"dtype": "bool", "shape": [], "bytes": [2]});
    assert!(refusal::<Tensor>(tensor).contains("0 or 1"));

    let spec = Spec::new(DType::Bool, shape(&[2])).with_sharding(on_square(partition!["x"]));
    let mut spec = to_value(spec.unwrap()).unwrap();
    spec["shape"] = json!([3]);
    assert!(refusal::<Spec>(spec.clone()).contains("not divisible"));
    spec["sharding"]["layout"]["named"]["spec"] = json!([["q"]]);
    assert!(refusal::<Spec>(spec).contains(r#"names the axis "q""#));
}

#[test]
fn a_thousand_shardings_carry_their_mesh_once() {
    let sharding = |i: usize| {
        let mesh = Mesh::new(&devices(0..64), [("the axis", 64)]).unwrap();
        Sharding::named(mesh, PartitionSpec::new(vec![[""; 0]; i % 4])).unwrap()
    };
    let shardings: Vec<_> = (0..1000).map(sharding).collect();
    let (body, _) = message::write(|| postcard::to_stdvec(&shardings).unwrap());
    assert_eq!(body.windows(8).filter(|window| window == b"the axis").count(), 1);
    assert!(body.len() < 2200, "{} bytes", body.len());
    assert_eq!(send(&shardings, Some(64)), Ok(shardings));
}

#[test]
fn an_unknown_device_is_an_error_that_names_it() {
    let why = "unknown device 3: the cluster's device ids are below 3".to_owned();
    assert_eq!(send::<Mesh>(&square(), Some(3)), Err(why.clone()));
    assert_eq!(send::<Sharding>(&Sharding::single(Device::new(3)), Some(3)), Err(why));
}

#[test]
fn large_tensors_travel_beside_the_message_uncopied_and_once() {
    let tensors = [4095, 4096].map(|size| Tensor::from_vec(&[size], vec![7_u8; size]).unwrap());
    let (body, bulk) = message::write(|| postcard::to_stdvec(&tensors).unwrap());
    assert_eq!(bulk.iter().map(|bytes| bytes.len()).collect::<Vec<_>>(), [4096]);

    let decode = || postcard::from_bytes::<[Tensor; 2]>(&body);
    let received = message::read(None, bulk.clone(), decode).unwrap();
    assert_eq!(received, tensors);
    assert_eq!(received[1].bytes().as_ptr(), tensors[1].bytes().as_ptr());

    let why = "the message's buffer 0 is missing or is used twice".to_owned();
    assert_eq!(message::read(None, Vec::new(), decode), Err(why.clone()));
    assert_eq!(message::read(None, bulk, || decode().and_then(|_| decode())), Err(why));
}

#[test]
fn a_reference_to_nothing_is_an_error() {
    let decoded = message::read(None, Vec::new(), || from_value::<Mesh>(json!({"Index": 0})));
    assert_eq!(decoded, Err("the message has no earlier Mesh 0".to_owned()));
}

#[test]
fn a_scope_ends_with_its_closure_even_on_a_panic() {
    let encode = || to_value(devices([4])).unwrap();
    let ((first, nested, second), _) = message::write(|| {
        let (first, nested) = (encode(), message::write(encode).0);
        catch_unwind(|| message::write(|| panic!("in a nested scope"))).unwrap_err();
        (first, nested, encode())
    });
    assert_eq!([first, nested], [json!({"Inline": [4]}), json!({"Inline": [4]})]);
    assert_eq!(second, json!({"Index": 0}));
    assert_eq!(encode(), json!([4]));
}

#[test]
fn a_list_of_too_many_axes_is_refused_before_its_end_is_read() {
    let long = |item: Value| [vec![item; 65], vec![json!("never read"), json!(0)]].concat();
    let axis = json!({"name": "", "size": 1, "axis_type": "Auto"});
    let expected = Shape::new([1; 67]).unwrap_err().to_string();
    assert_eq!(refusal::<PartitionSpec>(json!(long(json!([])))), expected);
    assert_eq!(refusal::<PartitionSpec>(json!([long(json!(""))])), expected);
    assert_eq!(refusal::<Mesh>(json!({"devices": [0], "axes": long(axis)})), expected);
}

#[test]
fn a_sharding_that_could_not_be_read_back_cannot_be_made() {
    let mesh = Mesh::new([Device::new(0)], [("x", 1)]).unwrap();
    let named = |rank| Sharding::named(mesh.clone(), PartitionSpec::new(vec![[""; 0]; rank]));
    let longest = named(64).unwrap();
    assert_eq!(from_value::<Sharding>(to_value(&longest).unwrap()).unwrap(), longest);
    assert!(named(65).is_err());
}
