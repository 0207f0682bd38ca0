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
    /// 3 bits of exponent and 4 of mantissa, with infinities.
    #[serde(rename = "float8_e3m4")]
    Float8E3M4,
    /// 4 bits of exponent and 3 of mantissa, with infinities.
    #[serde(rename = "float8_e4m3")]
    Float8E4M3,
    /// As `float8_e4m3fnuz`, with an exponent bias of 11.
    #[serde(rename = "float8_e4m3b11fnuz")]
    Float8E4M3B11Fnuz,
    /// 4 bits of exponent and 3 of mantissa, with no infinities.
    #[serde(rename = "float8_e4m3fn")]
    Float8E4M3Fn,
    /// 4 bits of exponent and 3 of mantissa, with no infinities or negative zero.
    #[serde(rename = "float8_e4m3fnuz")]
    Float8E4M3Fnuz,
    /// 5 bits of exponent and 2 of mantissa, with infinities.
    #[serde(rename = "float8_e5m2")]
    Float8E5M2,
    /// 5 bits of exponent and 2 of mantissa, with no infinities or negative zero.
    #[serde(rename = "float8_e5m2fnuz")]
    Float8E5M2Fnuz,
    /// A power of two, as the scale of a block of numbers.
    #[serde(rename = "float8_e8m0fnu")]
    Float8E8M0Fnu,
    /// 2 bits of exponent and 1 of mantissa, in the low half of a byte.
    #[serde(rename = "float4_e2m1fn")]
    Float4E2M1Fn,
    /// -8 to 7, as two's complement in the low half of a byte.
    Int4,
    /// 0 to 15, in a byte.
    UInt4,
}

impl DType {
    /// Every dtype but the float8 and 4-bit ones. Its length is a part of its type, so it never
    /// grows; [`KNOWN`](Self::KNOWN) does.
    pub const ALL: [DType; 17] = *Self::KNOWN.first_chunk().expect("they come first");

    /// Every dtype, in the order of the guest contract. Later versions may add more.
    pub const KNOWN: &[DType] = &[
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
        Self::Float8E3M4,
        Self::Float8E4M3,
        Self::Float8E4M3B11Fnuz,
        Self::Float8E4M3Fn,
        Self::Float8E4M3Fnuz,
        Self::Float8E5M2,
        Self::Float8E5M2Fnuz,
        Self::Float8E8M0Fnu,
        Self::Float4E2M1Fn,
        Self::Int4,
        Self::UInt4,
    ];

    /// The dtype's name, which for numbers is NumPy's or `ml_dtypes`', such as `"float32"`.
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
            Self::Float8E3M4 => "float8_e3m4",
            Self::Float8E4M3 => "float8_e4m3",
            Self::Float8E4M3B11Fnuz => "float8_e4m3b11fnuz",
            Self::Float8E4M3Fn => "float8_e4m3fn",
            Self::Float8E4M3Fnuz => "float8_e4m3fnuz",
            Self::Float8E5M2 => "float8_e5m2",
            Self::Float8E5M2Fnuz => "float8_e5m2fnuz",
            Self::Float8E8M0Fnu => "float8_e8m0fnu",
            Self::Float4E2M1Fn => "float4_e2m1fn",
            Self::Int4 => "int4",
            Self::UInt4 => "uint4",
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
            Self::Float8E3M4
            | Self::Float8E4M3
            | Self::Float8E4M3B11Fnuz
            | Self::Float8E4M3Fn
            | Self::Float8E4M3Fnuz
            | Self::Float8E5M2
            | Self::Float8E5M2Fnuz
            | Self::Float8E8M0Fnu
            | Self::Float4E2M1Fn
            | Self::Int4
            | Self::UInt4 => Some(1),
        }
    }

    /// Whether it is a float8 or 4-bit dtype. An element of one takes a byte, and has no Rust type.
    #[doc(hidden)]
    pub const fn is_narrow(self) -> bool {
        matches!(self.size_bytes(), Some(1))
            && !matches!(self, Self::Bool | Self::Int8 | Self::UInt8)
    }

    /// Whether all bytes of the right length are valid elements, so that they need no checking.
    #[doc(hidden)]
    pub const fn takes_any_bytes(self) -> bool {
        !matches!(
            self,
            Self::Bool | Self::Float4E2M1Fn | Self::Int4 | Self::UInt4 | Self::String | Self::Bytes
        )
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
        find_by_name("dtype", Self::KNOWN, Self::name, name)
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
