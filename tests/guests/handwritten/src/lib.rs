//! Uses the host's WIT package through plain wit-bindgen, without the SDK.

// Native linkers refuse the names of the exports.
#![cfg(target_arch = "wasm32")]

use bindings::alongside::guest::arrays::{Dtype, Sharding, Tensor, TensorBuilder};
use bindings::{Guest, Misuse};

mod bindings {
    wit_bindgen::generate!({
        path: ["../../../wit", "wit"],
        world: "example:handwritten/handwritten",
        generate_all,
    });
}

struct Component;

bindings::export!(Component with_types_in bindings);

impl Guest for Component {
    fn double(x: &Tensor) -> Tensor {
        assert_eq!(x.dtype(), Dtype::Float32);
        let mut bytes = x.read(0, x.size_bytes());
        for element in bytes.as_chunks_mut().0 {
            *element = (2.0 * f32::from_le_bytes(*element)).to_le_bytes();
        }
        build(Dtype::Float32, &x.shape(), Some(x), &bytes)
    }

    fn shard_of(sharding: &Sharding) -> (Option<u32>, u32) {
        (sharding.shard_number(), sharding.shard_count())
    }

    fn misbuild(how: Misuse) -> Tensor {
        match how {
            Misuse::TooFewBytes => build(Dtype::Float32, &[4], None, &[0; 15]),
            Misuse::TooManyBytes => build(Dtype::Float32, &[4], None, &[0; 17]),
            Misuse::BadBool => build(Dtype::Bool, &[3], None, &[0, 1, 2]),
            Misuse::BadOffsets => build(Dtype::String, &[3], None, &ragged(&[2, 1, 3], b"abc")),
            Misuse::BadUtf8 => build(Dtype::String, &[1], None, &ragged(&[2], b"\xff\xfe")),
            Misuse::OverflowingShape => build(Dtype::Float32, &[1 << 40, 1 << 40], None, &[]),
            Misuse::HugeShape => build(Dtype::Uint8, &[1 << 40], None, &[0]),
        }
    }
}

fn build(dtype: Dtype, shape: &[u64], like: Option<&Tensor>, bytes: &[u8]) -> Tensor {
    let builder = TensorBuilder::new(dtype, shape, like);
    for chunk in bytes.chunks(32 << 20) {
        builder.append(chunk);
    }
    TensorBuilder::finish(builder)
}

fn ragged(ends: &[u64], contents: &[u8]) -> Vec<u8> {
    ends.iter().flat_map(|end| end.to_le_bytes()).chain(contents.iter().copied()).collect()
}
