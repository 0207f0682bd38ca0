//! The types of tensors' elements.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::{Error, Result, Shape};

/// The size of the offset that a string or bytes tensor has for each element.
pub(crate) const OFFSET_BYTES: usize = size_of::<u64>();

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    /// `bool`: one byte, 0 or 1.
    Bool,
    /// `i8`.
    Int8,
    /// `i16`.
    Int16,
    /// `i32`.
    Int32,
    /// `i64`.
    Int64,
    /// `u8`.
    UInt8,
    /// `u16`.
    UInt16,
    /// `u32`.
    UInt32,
    /// `u64`.
    UInt64,
    /// [`half::f16`].
    Float16,
    /// [`half::bf16`].
    BFloat16,
    /// `f32`.
    Float32,
    /// `f64`.
    Float64,
    /// [`num_complex::Complex32`]: two `f32`s.
    Complex64,
    /// [`num_complex::Complex64`]: two `f64`s.
    Complex128,
    /// UTF-8 text of any length.
    String,
    /// Byte strings of any length.
    Bytes,
}

impl DType {
    /// Every dtype, in the order of the guest contract.
    pub const ALL: [DType; 17] = [
        Self::Bool,
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::UInt8,
        Self::UInt16,
        Self::UInt32,
        Self::UInt64,
        Self::Float16,
        Self::BFloat16,
        Self::Float32,
        Self::Float64,
        Self::Complex64,
        Self::Complex128,
        Self::String,
        Self::Bytes,
    ];

    /// The dtype's name, which for numbers is NumPy's, such as `"float32"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::UInt8 => "uint8",
            Self::UInt16 => "uint16",
            Self::UInt32 => "uint32",
            Self::UInt64 => "uint64",
            Self::Float16 => "float16",
            Self::BFloat16 => "bfloat16",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Complex64 => "complex64",
            Self::Complex128 => "complex128",
            Self::String => "string",
            Self::Bytes => "bytes",
        }
    }

    /// The size of one element, or `None` for strings and bytes, whose elements vary.
    pub const fn size_bytes(self) -> Option<usize> {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 => Some(1),
            Self::Int16 | Self::UInt16 | Self::Float16 | Self::BFloat16 => Some(2),
            Self::Int32 | Self::UInt32 | Self::Float32 => Some(4),
            Self::Int64 | Self::UInt64 | Self::Float64 | Self::Complex64 => Some(8),
            Self::Complex128 => Some(16),
            Self::String | Self::Bytes => None,
        }
    }

    /// The size of a tensor of this dtype, or an error if no allocation could be so large. For
    /// strings and bytes it is the size of the offsets alone.
    #[doc(hidden)]
    pub fn tensor_bytes(self, shape: &Shape) -> Result<usize> {
        let element_bytes = self.size_bytes().unwrap_or(OFFSET_BYTES);
        shape
            .size()
            .checked_mul(element_bytes)
            .filter(|&total| isize::try_from(total).is_ok())
            .ok_or_else(|| Error::BytesOverflow { dtype: self, shape: shape.clone() })
    }

    /// What the address of a tensor's bytes must be a multiple of, to be viewed in place.
    pub(crate) fn alignment(self) -> usize {
        match self {
            Self::Complex64 => align_of::<f32>(),
            Self::Complex128 => align_of::<f64>(),
            _ => self.size_bytes().unwrap_or(1),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("dtype", &Self::ALL, Self::name, name)
    }
}

/// A Rust type that a tensor's bytes can be viewed as. It cannot be implemented elsewhere.
pub trait Element: Copy + Send + Sync + 'static + sealed::Cast {
    /// The dtype of a tensor of these.
    const DTYPE: DType;
}

mod sealed {
    /// Keeps `bytemuck` out of the public API. A cast from bytes panics unless they are aligned
    /// and valid, which a tensor's always are.
    pub trait Cast: Sized {
        fn to_raw(values: &[Self]) -> &[u8];
        fn from_raw(bytes: &[u8]) -> &[Self];
        fn from_raw_mut(bytes: &mut [u8]) -> &mut [Self];
    }
}

macro_rules! elements {
    ($casts:path: $($element:ty => $dtype:ident),*) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }

        const _: () = {
            use $casts as casts;

            impl sealed::Cast for $element {
                fn to_raw(values: &[Self]) -> &[u8] {
                    bytemuck::cast_slice(values)
                }

                fn from_raw(bytes: &[u8]) -> &[Self] {
                    // An empty slice's address is arbitrary.
                    if bytes.is_empty() { &[] } else { casts::cast_slice(bytes) }
                }

                fn from_raw_mut(bytes: &mut [u8]) -> &mut [Self] {
                    if bytes.is_empty() { &mut [] } else { casts::cast_slice_mut(bytes) }
                }
            }
        };
    )*};
}

elements! { bytemuck::checked: bool => Bool }
elements! { bytemuck:
    i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64,
    u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64,
    half::f16 => Float16, half::bf16 => BFloat16, f32 => Float32, f64 => Float64,
    num_complex::Complex32 => Complex64, num_complex::Complex64 => Complex128
}
