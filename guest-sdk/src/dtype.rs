//! The types of a tensor's elements, and the Rust types that hold them.

use std::fmt;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::bindings::arrays::Dtype;

macro_rules! dtypes {
    ($($(#[$docs:meta])* $variant:ident = $wit:ident, $name:literal $(, $element:ty)?;)*) => {
        /// The type of a tensor's elements. It prints as NumPy names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$docs])* $variant,)*
        }

        impl DType {
            /// The bytes in one element, or `None` where elements differ in length.
            pub fn size_bytes(self) -> Option<usize> {
                match self {
                    $(Self::$variant => None$(.or(Some(size_of::<$element>())))?,)*
                }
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
}

/// A Rust type that is laid out as the elements of one [`DType`] are.
pub trait Element: Copy + sealed::Sealed {
    /// That dtype.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}
