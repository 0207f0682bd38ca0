//! What holds for every dtype and sharding.

use alongside::{Array, DType, Device, DeviceList, Mesh, PartitionSpec, Shape, Sharding, Tensor};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use testkit::Rig;

use crate::samples::shape;

const DEVICES: u32 = 6;

/// Any kind of sharding that fits `lengths`.
fn sharding_for(lengths: Vec<usize>) -> impl Strategy<Value = Sharding> {
    let order = Just(Vec::from_iter((0..DEVICES).map(Device::new))).prop_shuffle();
    // For a mesh, the array's axis that each of its own tries to split.
    let choices = (order, 1..=DEVICES as usize, 0..7, [0..4_usize, 0..4], any::<bool>());
    choices.prop_map(move |(order, count, kind, targets, reversed)| {
        let list = DeviceList::new(order[..count].iter().copied()).unwrap();
        match (kind, lengths.first()) {
            (0, _) => Sharding::single(order[0]),
            (1, _) => Sharding::replicated(list),
            (2, Some(_)) => Sharding::split(list),
            (3, Some(&rows)) => {
                let all_on_the_last = (1..=count).map(|nth| if nth == count { rows } else { 0 });
                Sharding::ragged(list, all_on_the_last.collect()).unwrap()
            }
            _ => {
                let axes = [("x", 2), ("y", 3)];
                let mut dims = vec![Vec::new(); lengths.len()];
                for ((name, size), target) in axes.into_iter().zip(targets) {
                    if lengths.get(target).is_some_and(|length| length % size == 0) {
                        dims[target].push(name);
                    }
                }
                if reversed {
                    dims.iter_mut().for_each(|names| names.reverse());
                }
                Sharding::named(Mesh::new(order, axes).unwrap(), PartitionSpec::new(dims)).unwrap()
            }
        }
    })
}

/// A tensor whose elements mostly differ.
fn patterned(dtype: DType, shape: &Shape) -> Tensor {
    let text = (0..shape.size()).map(|nth| format!("é{nth}").repeat(nth % 3));
    let pattern = match dtype {
        DType::Bool => vec![0, 1, 1, 0, 1],
        DType::Float4E2M1Fn | DType::Int4 | DType::UInt4 => (0..16).collect(),
        _ => (0..251).collect(),
    };
    let bytes = pattern.into_iter().cycle().take(dtype.tensor_bytes(shape).unwrap());
    let tensor = match dtype {
        DType::String => Tensor::from_strings(shape, text),
        DType::Bytes => Tensor::from_byte_strings(shape, text),
        _ => Tensor::from_bytes(dtype, shape.clone(), bytes.collect()),
    };
    tensor.unwrap()
}

#[test]
fn putting_copying_and_resharding_keep_the_value_for_every_dtype_and_sharding() {
    let rig = Rig::new(DEVICES as usize);
    let copy = rig.guest("copy").function("copy").unwrap();
    let cases = vec(select(&[0, 1, 2, 3, 5, 6, 6, 6][..]), 0..4).prop_flat_map(|lengths| {
        (Just(shape(&lengths)), sharding_for(lengths.clone()), sharding_for(lengths))
    });
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let has_narrow = rig.protocol_version() >= alongside_protocol::Version::V2;
    let identity = |(shape, first, second): (Shape, Sharding, Sharding)| {
        for dtype in DType::KNOWN.iter().copied().filter(|dtype| has_narrow || !dtype.is_narrow()) {
            let whole = patterned(dtype, &shape);
            let put = rig.put(&whole, &first)?;
            let copied: Array = copy.call((&put,)).wait()?;
            prop_assert_eq!(copied.spec(), put.spec());
            let resharded = rig.put(&copied, &second)?;
            for array in [put, copied, resharded] {
                prop_assert_eq!(&array.read()?, &whole);
            }
        }
        Ok(())
    };
    runner.run(&cases, identity).unwrap();
}
