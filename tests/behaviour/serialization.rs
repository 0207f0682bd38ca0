//! Devices, meshes, shardings and specs as bytes.

use std::sync::Arc;

use alongside::ErrorKind::{InvalidArgument, Limit};
use alongside::{AxisType, Device, DeviceList, MemoryKind, Mesh, Shape, Sharding, Spec, partition};
use alongside_protocol::{
    Arguments, ArrayId, Call, CallId, Layout, Operand, Request, Uid, Value, Version, decode, encode,
};
use testkit::Rig;

use crate::expect::error;
use crate::samples::{D0, D1, D2, D3, float_spec, function, on_square, ramp, shape, split, square};

/// Built anew each time, so that only its value makes it equal to another.
fn marked_mesh() -> Mesh {
    Mesh::new([D0, D1, D2, D3], [("a-telltale-name", 2), ("y", 2)]).unwrap()
}

fn count_marks(bytes: &[u8]) -> usize {
    String::from_utf8_lossy(bytes).matches("a-telltale-name").count()
}

#[test]
fn devices_meshes_shardings_and_specs_come_back_equal_in_another_cluster() {
    let (rig, other) = (Rig::new(4), Rig::new(4));
    let mesh = square().with_axis_types([AxisType::Explicit, AxisType::Manual]).unwrap();
    let named = Sharding::named(mesh.clone(), partition![None, ("y", "x")]).unwrap();
    let shardings = vec![
        Sharding::single(D2).with_memory_kind(MemoryKind::UnpinnedHost),
        split(&rig),
        Sharding::ragged(rig.devices().clone(), vec![0, 3, 0, 1]).unwrap(),
        named.clone().with_memory_kind(MemoryKind::PinnedHost),
    ];
    let spec = float_spec(&[1, 4]).with_weak_type(true).with_sharding(named).unwrap();
    let value = (D3, rig.devices().clone(), mesh, shardings, spec);
    let decoded: (Device, DeviceList, Mesh, Vec<Sharding>, Spec) =
        other.decode(&rig.encode(&value).unwrap()).unwrap();
    assert_eq!(decoded, value);
}

#[test]
fn decoding_names_a_device_that_the_cluster_lacks() {
    let bytes = Rig::new(4).encode(&on_square(partition!["x"])).unwrap();
    error(Rig::new(3).decode::<Sharding>(&bytes), InvalidArgument, &["device 3"]);
}

#[test]
fn decoding_goes_through_the_validating_constructors() {
    let rig = Rig::new(2);
    let mut twice = rig.encode(rig.devices()).unwrap();
    *twice.iter_mut().rfind(|id| **id == 1).unwrap() = 0;
    error(rig.decode::<DeviceList>(&twice), InvalidArgument, &["device 0 appears twice"]);
    error(rig.decode::<Mesh>(&rig.encode(&77).unwrap()), InvalidArgument, &["of another type"]);
    let huge = rig.encode(&vec![1_u64 << 40; 2]).unwrap();
    error(rig.decode::<Shape>(&huge), InvalidArgument, &["overflows"]);
    let whole = rig.encode(&split(&rig)).unwrap();
    error(rig.decode::<Sharding>(&whole[..whole.len() - 1]), InvalidArgument, &["decoded"]);
}

#[test]
fn an_array_cannot_be_encoded() {
    let rig = Rig::new(1);
    let x = rig.put(ramp(&[1]), D0).unwrap();
    error(rig.encode(&x), InvalidArgument, &["`Array`", "arguments or result"]);
}

#[test]
fn an_equal_mesh_is_encoded_once() {
    let shardings = [partition!["y"], partition![None, "y"], partition!["y"]]
        .map(|spec| Sharding::named(marked_mesh(), spec).unwrap());
    assert_eq!(count_marks(&Rig::new(4).encode(&(marked_mesh(), shardings)).unwrap()), 1);
}

fn call(values: Vec<Value>, operands: Vec<Operand>) -> Request {
    Request::Call(Call {
        id: CallId(1),
        uid: Uid(2),
        blueprint: None,
        function: 0,
        arguments: Arc::new(Arguments { values, operands }),
        targets: Vec::new(),
        promised: None,
        ride_along_bytes: 0,
        fork: None,
    })
}

#[test]
fn a_call_with_1000_arrays_on_one_mesh_carries_it_once() {
    let operand = |id| {
        let sharding = Sharding::named(marked_mesh(), partition!["y"]).unwrap();
        let layout = Layout { shape: shape(&[8]), sharding, weak_type: false };
        Operand::Array(ArrayId::Put(id), Arc::new(layout))
    };
    let values = vec![Value::Items((0..1000).map(Value::Tensor).collect())];
    let request = call(values, (0..1000).map(operand).collect());
    let encoded = encode(&request, Version::NEWEST).unwrap();
    assert_eq!(count_marks(&encoded.body), 1);
    assert!(encoded.body.len() < 16 * 1000, "{} bytes", encoded.body.len());
    assert_eq!(decode::<Request>(encoded, Version::NEWEST, u64::MAX).unwrap(), request);
}

#[test]
fn a_packed_list_travels_beside_the_message_without_a_copy() {
    let numbers = ramp(&[100_000]).bytes().clone();
    let encoded =
        encode(&call(vec![Value::Packed(numbers.clone())], Vec::new()), Version::NEWEST).unwrap();
    assert!(encoded.body.len() < 64, "{} bytes", encoded.body.len());
    assert_eq!(Vec::from_iter(encoded.bulk.iter().map(|it| it.as_ptr())), [numbers.as_ptr()]);
}

#[test]
fn a_list_of_numbers_costs_a_message_only_their_bytes() {
    let rig = Rig::configured(1, |config| config.limits.message_bytes = 41_000);
    let echo = function(&rig, "echo-floats").on(D0);
    let numbers = vec![0.5_f32; 10_000];
    assert_eq!(echo.call::<Vec<f32>>((&numbers,)).wait().unwrap(), numbers);
    error(echo.call::<Vec<f32>>((vec![0.5_f32; 10_300],)).wait(), Limit, &[]);
}
