//! The dtypes that tensors and safetensors have in common.

use std::io::Write;
use std::ops::Range;

use alongside_guest::half::{bf16, f16};
use alongside_guest::num_complex::Complex32;
use alongside_guest::{DType, Element, Tensor};
use anyhow::{Context, Result};
use safetensors::Dtype;

/// One dtype, as each side knows it.
#[derive(Clone, Copy)]
pub struct Storable {
    pub in_memory: DType,
    pub on_disk: Dtype,
    pub size_bytes: usize,
    /// Writes some elements of a tensor, and brings only those into the guest.
    pub copy: fn(&Tensor, Range<usize>, &mut dyn Write) -> Result<()>,
}

const ALL: [Storable; 14] = [
    pair::<bool>(Dtype::BOOL),
    pair::<i8>(Dtype::I8),
    pair::<i16>(Dtype::I16),
    pair::<i32>(Dtype::I32),
    pair::<i64>(Dtype::I64),
    pair::<u8>(Dtype::U8),
    pair::<u16>(Dtype::U16),
    pair::<u32>(Dtype::U32),
    pair::<u64>(Dtype::U64),
    pair::<f16>(Dtype::F16),
    pair::<bf16>(Dtype::BF16),
    pair::<f32>(Dtype::F32),
    pair::<f64>(Dtype::F64),
    pair::<Complex32>(Dtype::C64),
];

const fn pair<T: Element>(on_disk: Dtype) -> Storable {
    Storable {
        in_memory: T::DTYPE,
        on_disk,
        size_bytes: size_of::<T>(),
        copy: |tensor, range, out| {
            Ok(out.write_all(bytemuck::cast_slice(&tensor.read::<T>(range)?))?)
        },
    }
}

/// The dtype that NumPy calls `name`.
pub fn named(name: &str) -> Result<Storable> {
    let found = ALL.into_iter().find(|it| it.in_memory.to_string() == name);
    found.with_context(|| format!("safetensors has no dtype for {name}"))
}
