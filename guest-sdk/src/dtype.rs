//! The types of a tensor's elements, and the Rust types that hold them.

use std::fmt;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::bindings::arrays::Dtype;
use crate::narrow;

macro_rules! dtypes {
    ($($(#[$docs:meta])* $variant:ident = $wit:ident, $name:literal $(, $element:ty)?;)*) => {
        /// The type of a tensor's elements. It prints as NumPy names it.
        ///
        /// An element of a float8 or 4-bit dtype takes a byte, and has no Rust type. Read it with
        /// [`to_f64`](crate::Tensor::to_f64) or [`as_bytes`](crate::Tensor::as_bytes).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$docs])* $variant,)*
        }

        impl DType {
            /// The bytes in one element, or `None` where elements differ in length.
            pub fn size_bytes(self) -> Option<usize> {
                let of_element = match self {
                    $(Self::$variant => None$(.or(Some(size_of::<$element>())))?,)*
                };
                of_element.or(narrow::Format::of(self).map(|_| 1))
            }

            #[cfg(feature = "serde")]
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn lift(dtype: Dtype) -> Self {
                match dtype {
                    $(Dtype::$wit => Self::$variant,)*
                }
            }

            pub(crate) fn lower(self) -> Dtype {
                match self {
                    $(Self::$variant => Dtype::$wit,)*
                }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }

        $($(
            impl sealed::Sealed for $element {}

            impl Element for $element {
                const DTYPE: DType = DType::$variant;
            }
        )?)*
    };
}

dtypes! {
    /// `bool`.
    Bool = Bool, "bool", bool;
    /// `i8`.
    Int8 = Int8, "int8", i8;
    /// `i16`.
    Int16 = Int16, "int16", i16;
    /// `i32`.
    Int32 = Int32, "int32", i32;
    /// `i64`.
    Int64 = Int64, "int64", i64;
    /// `u8`.
    UInt8 = Uint8, "uint8", u8;
    /// `u16`.
    UInt16 = Uint16, "uint16", u16;
    /// `u32`.
    UInt32 = Uint32, "uint32", u32;
    /// `u64`.
    UInt64 = Uint64, "uint64", u64;
    /// [`half::f16`].
    Float16 = Float16, "float16", f16;
    /// [`half::bf16`].
    BFloat16 = Bfloat16, "bfloat16", bf16;
    /// `f32`.
    Float32 = Float32, "float32", f32;
    /// `f64`.
    Float64 = Float64, "float64", f64;
    /// A pair of `f32`: [`num_complex::Complex32`].
    Complex64 = Complex64, "complex64", Complex32;
    /// A pair of `f64`: [`num_complex::Complex64`].
    Complex128 = Complex128, "complex128", Complex64;
    /// UTF-8 text of any length.
    String = String, "string";
    /// Byte strings of any length.
    Bytes = Bytes, "bytes";
    /// 3 bits of exponent and 4 of mantissa, with infinities.
    Float8E3M4 = Float8E3m4, "float8_e3m4";
    /// 4 bits of exponent and 3 of mantissa, with infinities.
    Float8E4M3 = Float8E4m3, "float8_e4m3";
    /// As `float8_e4m3fnuz`, with an exponent bias of 11.
    Float8E4M3B11Fnuz = Float8E4m3b11fnuz, "float8_e4m3b11fnuz";
    /// 4 bits of exponent and 3 of mantissa, with no infinities.
    Float8E4M3Fn = Float8E4m3fn, "float8_e4m3fn";
    /// 4 bits of exponent and 3 of mantissa, with no infinities or negative zero.
    Float8E4M3Fnuz = Float8E4m3fnuz, "float8_e4m3fnuz";
    /// 5 bits of exponent and 2 of mantissa, with infinities.
    Float8E5M2 = Float8E5m2, "float8_e5m2";
    /// 5 bits of exponent and 2 of mantissa, with no infinities or negative zero.
    Float8E5M2Fnuz = Float8E5m2fnuz, "float8_e5m2fnuz";
    /// A power of two, as the scale of a block of numbers.
    Float8E8M0Fnu = Float8E8m0fnu, "float8_e8m0fnu";
    /// 2 bits of exponent and 1 of mantissa, in the low half of a byte.
    Float4E2M1Fn = Float4E2m1fn, "float4_e2m1fn";
    /// -8 to 7, as two's complement in the low half of a byte.
    Int4 = Int4, "int4";
    /// 0 to 15, in a byte.
    UInt4 = Uint4, "uint4";
}

impl DType {
    /// Whether its elements are real floating-point numbers, of any width.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::BFloat16 | Self::Float32 | Self::Float64)
            || narrow::Format::of(self).is_some() && !matches!(self, Self::Int4 | Self::UInt4)
    }
}

/// A Rust type that is laid out as the elements of one [`DType`] are.
pub trait Element: Copy + sealed::Sealed {
    /// That dtype.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}
