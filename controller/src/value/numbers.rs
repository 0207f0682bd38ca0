//! Numbers, which are never narrowed in silence, and lists of them, which travel packed.

use std::ops::RangeInclusive;

use alongside_protocol::{self as protocol, Type};

use super::Value;

/// The values of an integer type.
pub(super) fn range(ty: &Type) -> Option<RangeInclusive<i128>> {
    macro_rules! range {
        ($ty:ty) => {
            <$ty>::MIN.into()..=<$ty>::MAX.into()
        };
    }
    Some(match ty {
        Type::S8 => range!(i8),
        Type::S16 => range!(i16),
        Type::S32 => range!(i32),
        Type::S64 => range!(i64),
        Type::U8 => range!(u8),
        Type::U16 => range!(u16),
        Type::U32 => range!(u32),
        Type::U64 => range!(u64),
        _ => return None,
    })
}

/// `value` as a number of type `ty`, if it is one. A float may be rounded, but not to 0 or infinity.
pub(super) fn fit(value: &Value, ty: &Type) -> Option<protocol::Value> {
    match (value, ty) {
        (Value::F32(number), Type::F32) => Some(protocol::Value::F32(*number)),
        (Value::F64(number), Type::F32) => {
            let rounded = round(*number);
            let kept =
                rounded.is_finite() == number.is_finite() && (rounded == 0.0) == (*number == 0.0);
            kept.then_some(protocol::Value::F32(rounded))
        }
        (_, Type::F32) => exact_f64(value).and_then(exact_f32).map(protocol::Value::F32),
        (_, Type::F64) => exact_f64(value).map(protocol::Value::F64),
        (Value::Int(number), _) => {
            match range(ty).filter(|range| range.contains(number))?.start() {
                0 => u64::try_from(*number).ok().map(protocol::Value::Unsigned),
                _ => i64::try_from(*number).ok().map(protocol::Value::Signed),
            }
        }
        _ => None,
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the cast back is the check")]
pub(super) fn exact_f64(value: &Value) -> Option<f64> {
    match *value {
        Value::F32(number) => Some(number.into()),
        Value::F64(number) => Some(number),
        Value::Int(number) => {
            let float = number as f64;
            (float as i128 == number && number != i128::MAX).then_some(float)
        }
        _ => None,
    }
}

pub(super) fn exact_f32(value: f64) -> Option<f32> {
    Some(round(value)).filter(|rounded| f64::from(*rounded) == value || value.is_nan())
}

#[expect(clippy::cast_possible_truncation, reason = "each caller checks what was lost")]
fn round(value: f64) -> f32 {
    value as f32
}

/// Appends a number that [`fit`] made to a packed list of `width`-byte items.
pub(super) fn pack(number: &protocol::Value, width: usize, packed: &mut Vec<u8>) {
    match number {
        protocol::Value::Signed(number) => packed.extend(&number.to_le_bytes()[..width]),
        protocol::Value::Unsigned(number) => packed.extend(&number.to_le_bytes()[..width]),
        protocol::Value::F32(number) => packed.extend(number.to_le_bytes()),
        protocol::Value::F64(number) => packed.extend(number.to_le_bytes()),
        _ => {}
    }
}

/// The items of a packed list, if `item` is a type of number wider than `u8`, or `s8`.
pub(super) fn unpack(packed: &[u8], item: &Type) -> Option<Vec<Value>> {
    macro_rules! unpack {
        ($case:ident, $number:ty) => {
            packed
                .as_chunks()
                .0
                .iter()
                .map(|chunk| Value::$case(<$number>::from_le_bytes(*chunk).into()))
                .collect()
        };
    }
    Some(match item {
        Type::S8 => unpack!(Int, i8),
        Type::S16 => unpack!(Int, i16),
        Type::S32 => unpack!(Int, i32),
        Type::S64 => unpack!(Int, i64),
        Type::U16 => unpack!(Int, u16),
        Type::U32 => unpack!(Int, u32),
        Type::U64 => unpack!(Int, u64),
        Type::F32 => unpack!(F32, f32),
        Type::F64 => unpack!(F64, f64),
        _ => return None,
    })
}
