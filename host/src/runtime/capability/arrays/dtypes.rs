//! The `dtype` of each version of the interface, which is all that they differ in.

use alongside_arrays::DType;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Lower};

/// One version's `dtype`.
pub(super) trait WitDType: Lift + Lower + Copy + Send + Sync + 'static {
    const INTERFACE: &str;

    fn of(dtype: DType) -> Result<Self>;
    fn dtype(self) -> DType;
}

/// Each version lists only the cases that it adds to the one before.
macro_rules! versions {
    ([$($earlier:tt)*] $version:ident $interface:literal { $($added:tt)* } $($later:tt)*) => {
        version!($version $interface $($earlier)* $($added)*);
        versions!([$($earlier)* $($added)*] $($later)*);
    };
    ([$($earlier:tt)*]) => {};
}

macro_rules! version {
    ($version:ident $interface:literal $($case:ident $name:literal,)*) => {
        #[derive(Clone, Copy, ComponentType, Lift, Lower)]
        #[component(enum)]
        #[repr(u8)]
        pub(super) enum $version {
            $(#[component(name = $name)] $case),*
        }

        impl WitDType for $version {
            const INTERFACE: &str = $interface;

            fn of(dtype: DType) -> Result<Self> {
                match dtype {
                    $(DType::$case => Ok(Self::$case),)*
                    other => wasmtime::bail!("this guest cannot be given a tensor of {other}"),
                }
            }

            fn dtype(self) -> DType {
                match self {
                    $(Self::$case => DType::$case),*
                }
            }
        }
    };
}

versions! {
    []
    Original "alongside:guest/arrays@1.0.0" {
        Bool "bool", Int8 "int8", Int16 "int16", Int32 "int32", Int64 "int64",
        UInt8 "uint8", UInt16 "uint16", UInt32 "uint32", UInt64 "uint64",
        Float16 "float16", BFloat16 "bfloat16", Float32 "float32", Float64 "float64",
        Complex64 "complex64", Complex128 "complex128", String "string", Bytes "bytes",
    }
    WithNarrow "alongside:guest/arrays@1.1.0" {
        Float8E3M4 "float8-e3m4", Float8E4M3 "float8-e4m3",
        Float8E4M3B11Fnuz "float8-e4m3b11fnuz", Float8E4M3Fn "float8-e4m3fn",
        Float8E4M3Fnuz "float8-e4m3fnuz", Float8E5M2 "float8-e5m2",
        Float8E5M2Fnuz "float8-e5m2fnuz", Float8E8M0Fnu "float8-e8m0fnu",
        Float4E2M1Fn "float4-e2m1fn", Int4 "int4",
        UInt4 "uint4",
    }
}
