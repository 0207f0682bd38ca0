//! The layouts of tensors, meshes and shardings. Each is decoded through its validating constructor.
//!
//! What has no note is version 1, and must never change.

use std::collections::HashMap;
use std::hash::Hash;

use alongside_arrays::{
    AxisType, DType, Device, DeviceList, Error, MemoryKind, Mesh, MeshAxis, PartitionSpec, Shape,
    Sharding, ShardingConstructor, Spec, Tensor,
};
use smallvec::SmallVec;

use super::containers::decode_bytes;
use super::containers::{INDEX, INLINE};
use super::layout::cases;
use super::{DecodeError, Decoder, EncodeError, Encoder, Wire};

cases! {
    DType {
        0 => Bool,
        1 => Int8,
        2 => Int16,
        3 => Int32,
        4 => Int64,
        5 => UInt8,
        6 => UInt16,
        7 => UInt32,
        8 => UInt64,
        9 => Float16,
        10 => BFloat16,
        11 => Float32,
        12 => Float64,
        13 => Complex64,
        14 => Complex128,
        15 => String,
        16 => Bytes,
        17 => Float8E3M4 [needs V2, "the dtype float8_e3m4"],
        18 => Float8E4M3 [needs V2, "the dtype float8_e4m3"],
        19 => Float8E4M3B11Fnuz [needs V2, "the dtype float8_e4m3b11fnuz"],
        20 => Float8E4M3Fn [needs V2, "the dtype float8_e4m3fn"],
        21 => Float8E4M3Fnuz [needs V2, "the dtype float8_e4m3fnuz"],
        22 => Float8E5M2 [needs V2, "the dtype float8_e5m2"],
        23 => Float8E5M2Fnuz [needs V2, "the dtype float8_e5m2fnuz"],
        24 => Float8E8M0Fnu [needs V2, "the dtype float8_e8m0fnu"],
        25 => Float4E2M1Fn [needs V2, "the dtype float4_e2m1fn"],
        26 => Int4 [needs V2, "the dtype int4"],
        27 => UInt4 [needs V2, "the dtype uint4"],
        _ => NoLayout,
    }
    AxisType {
        0 => Auto,
        1 => Explicit,
        2 => Manual,
        _ => NoLayout,
    }
    MemoryKind {
        0 => Device,
        1 => PinnedHost,
        2 => UnpinnedHost,
        _ => NoLayout,
    }
    ShardingConstructor {
        0 => Single(device),
        1 => Split(devices),
        2 => Ragged { devices, lengths },
        3 => Named { mesh, spec },
    }
}

impl Wire for Device {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.id().encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        u32::decode(decoder).map(Self::new)
    }
}

impl Wire for Shape {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.list(self)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self::new(per_axis(decoder, usize::decode)?)?)
    }
}

impl Wire for Tensor {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.dtype().encode(encoder)?;
        self.shape().encode(encoder)?;
        self.bytes().encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        let (dtype, shape): (DType, _) = Wire::decode(decoder)?;
        Ok(Self::from_bytes(dtype, shape, decode_bytes(decoder, dtype.takes_any_bytes())?)?)
    }
}

impl Wire for Spec {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.dtype().encode(encoder)?;
        self.shape().encode(encoder)?;
        self.sharding().cloned().encode(encoder)?;
        self.weak_type().encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        let mut spec = Self::new(DType::decode(decoder)?, Shape::decode(decoder)?);
        if let Some(sharding) = Wire::decode(decoder)? {
            spec = spec.with_sharding(sharding)?;
        }
        Ok(spec.with_weak_type(bool::decode(decoder)?))
    }
}

impl Wire for MeshAxis {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.primitive(self.name())?;
        self.size().encode(encoder)?;
        self.axis_type().encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        let (name, size) = Wire::decode(decoder)?;
        Ok(Self::new(name, size, AxisType::decode(decoder)?))
    }
}

impl Wire for PartitionSpec {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.list(self.dims())
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        per_axis(decoder, |decoder| per_axis(decoder, String::decode)).map(Self::new)
    }
}

/// Reads a list that has an item for each axis. One that is too long is refused unread.
fn per_axis<T>(
    decoder: &mut Decoder<'_>,
    decode: fn(&mut Decoder<'_>) -> Result<T, DecodeError>,
) -> Result<SmallVec<[T; 4]>, DecodeError> {
    match decoder.count()? {
        rank if rank > Shape::MAX_RANK => Err(Error::TooManyAxes { rank }.into()),
        rank => (0..rank).map(|_| decode(decoder)).collect(),
    }
}

/// A type whose equal values a message gives once, and then refers to by index.
///
/// Each has a table of its own and none contains itself, so both sides number the values alike.
trait Interned: Clone + Eq + Hash {
    const NAME: &str;

    fn encoded(encoder: &mut Encoder) -> &mut HashMap<Self, usize>;
    fn decoded<'d>(decoder: &'d mut Decoder<'_>) -> &'d mut Vec<Self>;
}

macro_rules! interned {
    ($($name:ident in $table:ident),*) => {$(
        impl Interned for $name {
            const NAME: &str = stringify!($name);

            fn encoded(encoder: &mut Encoder) -> &mut HashMap<Self, usize> {
                &mut encoder.$table
            }

            fn decoded<'d>(decoder: &'d mut Decoder<'_>) -> &'d mut Vec<Self> {
                &mut decoder.$table
            }
        }
    )*};
}

interned!(DeviceList in device_lists, Mesh in meshes, Sharding in shardings);

fn encode_once<T: Interned>(
    value: &T,
    encoder: &mut Encoder,
    in_full: impl FnOnce(&mut Encoder) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let table = T::encoded(encoder);
    let next = table.len();
    let index = *table.entry(value.clone()).or_insert(next);
    if index == next {
        encoder.tag(INLINE)?;
        in_full(encoder)
    } else {
        encoder.tag(INDEX)?;
        index.encode(encoder)
    }
}

fn decode_once<T: Interned>(
    decoder: &mut Decoder<'_>,
    in_full: impl FnOnce(&mut Decoder<'_>) -> Result<T, DecodeError>,
) -> Result<T, DecodeError> {
    match decoder.tag()? {
        INLINE => in_full(decoder).inspect(|value| T::decoded(decoder).push(value.clone())),
        INDEX => {
            let index = usize::decode(decoder)?;
            let earlier = T::decoded(decoder).get(index).cloned();
            earlier.ok_or(DecodeError::MissingReference { name: T::NAME, index })
        }
        tag => Err(decoder.unknown_case(T::NAME, tag)),
    }
}

impl Wire for DeviceList {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encode_once(self, encoder, |encoder| encoder.list(self))
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decode_once(decoder, |decoder| Ok(Self::new(decoder.list()?)?))
    }
}

impl Wire for Mesh {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encode_once(self, encoder, |encoder| {
            self.devices().encode(encoder)?;
            encoder.list(self.axes())
        })
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decode_once(decoder, |decoder| {
            let devices = DeviceList::decode(decoder)?;
            let axes = per_axis(decoder, MeshAxis::decode)?;
            Ok(Self::from_parts(devices, axes.into_iter().collect())?)
        })
    }
}

impl Wire for Sharding {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encode_once(self, encoder, |encoder| {
            (ShardingConstructor::of(self), self.memory_kind()).encode(encoder)
        })
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decode_once(decoder, |decoder| {
            let sharding = ShardingConstructor::decode(decoder)?.build()?;
            Ok(sharding.with_memory_kind(MemoryKind::decode(decoder)?))
        })
    }
}
