//! What holds for every dtype, shape and sharding.

use std::fmt::Debug;

use alongside_arrays::{
    AxisType, DType, Device, MemoryKind, Mesh, PartitionSpec, Region, Shape, Sharding, Spec,
    Tensor, message,
};
use ndarray::{ArrayD, Slice};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::samples::{devices, send, shape};

fn shuffled(count: usize) -> impl Strategy<Value = Vec<u32>> {
    Just((0..).step_by(3).take(count).collect::<Vec<_>>()).prop_shuffle()
}

fn on_a_list() -> impl Strategy<Value = (Sharding, Shape)> {
    let lengths = (vec(0..4_usize, 1..6), vec(0..4_usize, 0..3));
    lengths.prop_flat_map(|(rows, rest)| {
        let whole = shape(&[&[rows.iter().sum()][..], &rest].concat());
        (shuffled(rows.len()), 0..4_usize).prop_map(move |(ids, kind)| {
            let devices = devices(ids);
            match kind {
                0 => (Sharding::single(devices[0]), shape(&rest)),
                1 => (Sharding::replicated(devices), shape(&rest)),
                2 => (Sharding::split(devices), whole.clone()),
                _ => (Sharding::ragged(devices, rows.clone()).unwrap(), whole.clone()),
            }
        })
    })
}

fn on_a_mesh() -> impl Strategy<Value = (Sharding, Shape)> {
    let axis_type = select(&[AxisType::Auto, AxisType::Explicit, AxisType::Manual][..]);
    // Each mesh axis has a size, a type, and an array axis that it splits if there is one.
    let axes = vec((1..4_usize, axis_type, 0..4_usize), 0..4);
    let shard = vec(select(&[0, 1, 1, 2, 2, 3, 3_usize][..]), 0..4);
    (axes, shard).prop_flat_map(|(axes, shard)| {
        let order = Just((0..axes.len()).collect::<Vec<_>>()).prop_shuffle();
        (shuffled(axes.iter().map(|axis| axis.0).product()), order).prop_map(move |(ids, order)| {
            let names = ["x", "y", "z"];
            let mesh = Mesh::new(&devices(ids), names.into_iter().zip(axes.iter().map(|a| a.0)));
            let mesh = mesh.unwrap().with_axis_types(axes.iter().map(|axis| axis.1)).unwrap();
            let (mut dims, mut lengths) = (vec![Vec::new(); shard.len()], shard.clone());
            for (name, (size, _, dim)) in order.iter().map(|&i| (names[i], axes[i])) {
                if dim < dims.len() {
                    dims[dim].push(name);
                    lengths[dim] *= size;
                }
            }
            (Sharding::named(mesh, PartitionSpec::new(dims)).unwrap(), shape(&lengths))
        })
    })
}

/// A sharding, and a shape that it fits.
fn sharded() -> impl Strategy<Value = (Sharding, Shape)> {
    let kind = select(&[MemoryKind::Device, MemoryKind::PinnedHost, MemoryKind::UnpinnedHost][..]);
    (prop_oneof![on_a_list(), on_a_mesh()], kind)
        .prop_map(|((sharding, shape), kind)| (sharding.with_memory_kind(kind), shape))
}

/// A tensor whose elements mostly differ.
fn patterned(dtype: DType, shape: &Shape) -> Tensor {
    let text = (0..shape.size()).map(|i| format!("é{i}").repeat(i % 3));
    match dtype {
        DType::String => Tensor::from_strings(shape, text),
        DType::Bytes => Tensor::from_byte_strings(shape, text),
        _ => {
            let pattern = match dtype {
                DType::Bool => vec![0, 1, 1, 0, 1],
                DType::Float4E2M1Fn | DType::Int4 | DType::UInt4 => (0..16).collect(),
                _ => (0..251).collect(),
            };
            let bytes = pattern.into_iter().cycle().take(dtype.tensor_bytes(shape).unwrap());
            Tensor::from_bytes(dtype, shape.clone(), bytes.collect())
        }
    }
    .unwrap()
}

fn first_replica(sharding: &Sharding, shape: &Shape) -> Vec<Region> {
    let first = sharding.devices().iter().filter(|&&device| sharding.replica_id(device) == Some(0));
    first.map(|&device| sharding.region(shape, device).unwrap()).collect()
}

fn assert_round_trips<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let (to_json, to_postcard) = (serde_json::to_vec::<T>, postcard::to_stdvec::<T>);
    assert_eq!(&serde_json::from_slice::<T>(&to_json(value).unwrap()).unwrap(), value);
    assert_eq!(&postcard::from_bytes::<T>(&to_postcard(value).unwrap()).unwrap(), value);
    assert_eq!(&send::<T>(value, None).unwrap(), value);
    let (json, bulk) = message::write(|| to_json(value).unwrap());
    assert_eq!(&message::read(None, bulk, || serde_json::from_slice::<T>(&json)).unwrap(), value);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_shards_of_each_replica_tile_the_array((sharding, shape) in sharded()) {
        let replicas = sharding.devices().len() / sharding.shard_count();
        let mut holders = vec![ArrayD::<u8>::zeros(&shape[..]); replicas];
        for &device in sharding.devices() {
            let region = sharding.region(&shape, device).unwrap();
            holders[sharding.replica_id(device).unwrap()]
                .slice_each_axis_mut(|axis| Slice::from(region.ranges()[axis.axis.0].clone()))
                .mapv_inplace(|count| count + 1);
        }
        prop_assert!(holders.iter().flatten().all(|&count| count == 1));
    }

    #[test]
    fn shards_are_numbered_in_row_major_order((sharding, shape) in sharded()) {
        let corner_of = |&device: &Device| {
            let region = sharding.region(&shape, device).unwrap();
            let corner: Vec<_> = region.ranges().iter().map(|range| range.start).collect();
            (sharding.shard_number(device).unwrap(), corner)
        };
        let mut shards: Vec<_> = sharding.devices().iter().map(corner_of).collect();
        shards.sort();
        shards.dedup();
        prop_assert!(shards.iter().map(|shard| shard.0).eq(0..sharding.shard_count()));
        prop_assert!(shape.size() == 0 || shards.is_sorted_by_key(|shard| &shard.1));
    }

    #[test]
    fn a_slice_holds_what_ndarray_selects((sharding, shape) in sharded()) {
        let whole = patterned(DType::Int32, &shape);
        let view = whole.view::<i32>().unwrap();
        for region in first_replica(&sharding, &shape) {
            let part = view.slice_each_axis(|a| Slice::from(region.ranges()[a.axis.0].clone()));
            prop_assert_eq!(whole.slice(&region), Tensor::from_ndarray(part));
        }
    }

    #[test]
    fn slicing_then_assembling_is_the_identity((sharding, shape) in sharded()) {
        for &dtype in DType::KNOWN {
            let whole = patterned(dtype, &shape);
            let pieces: Vec<_> = first_replica(&sharding, &shape)
                .into_iter()
                .rev()
                .map(|region| (region.clone(), whole.slice(&region).unwrap()))
                .collect();
            prop_assert_eq!(Tensor::assemble(dtype, &shape, &pieces), Ok(whole));
        }
    }

    #[test]
    fn fitting_an_arrays_own_shards_gives_the_array((sharding, shape) in sharded()) {
        let shard_on = |&device| sharding.region(&shape, device).unwrap().shape();
        let shards: Vec<_> = sharding.devices().iter().map(shard_on).collect();
        prop_assert_eq!(sharding.fit(&shards), Ok((sharding, shape)));
    }

    #[test]
    fn every_picture_is_drawn_in_closed_boxes((sharding, shape) in sharded()) {
        for picture in [sharding.picture(&shape).unwrap(), sharding.to_string()] {
            prop_assert!(picture.ends_with('┘'));
            prop_assert_eq!(picture.matches('┌').count(), picture.matches('┘').count());
        }
    }

    #[test]
    fn serialization_round_trips(
        (sharding, shape) in sharded(),
        (other, _) in sharded(),
        dtype in select(DType::KNOWN),
        weak_type: bool,
    ) {
        let spec = Spec::new(dtype, shape.clone()).with_weak_type(weak_type);
        assert_round_trips(&(
            (spec.clone(), spec.with_sharding(sharding.clone()).unwrap()),
            (other.clone(), sharding.clone(), other),
            (sharding.mesh().cloned(), sharding.devices().clone()),
            (first_replica(&sharding, &shape), patterned(dtype, &shape)),
        ));
    }

    #[test]
    fn a_damaged_message_is_refused_or_still_valid(
        (sharding, shape) in sharded(),
        dtype in select(DType::KNOWN),
        damage in vec((0..64_usize, any::<u8>()), 1..3),
    ) {
        let value = (sharding, patterned(dtype, &shape));
        let (mut body, bulk) = message::write(|| postcard::to_stdvec(&value).unwrap());
        for (index, byte) in damage {
            let index = index % body.len();
            body[index] = byte;
        }
        match message::read(None, bulk, || postcard::from_bytes::<(Sharding, Tensor)>(&body)) {
            Ok(value) => assert_round_trips(&value),
            Err(why) => prop_assert!(!why.is_empty()),
        }
    }
}
