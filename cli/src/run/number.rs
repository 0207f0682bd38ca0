//! Numbers, which are never narrowed in silence.

use std::ops::RangeInclusive;

use alongside::Value;
use alongside::wit::Type;

/// `text` as a `ty`. A fraction may be rounded, but not to 0 or infinity; an integer must be exact.
pub(super) fn parse(text: &str, ty: &Type) -> Option<Value> {
    let (value, wide) = match ty {
        Type::F32 => text.parse().map(|it| (Value::F32(it), f64::from(it))).ok()?,
        Type::F64 => text.parse().map(|it| (Value::F64(it), it)).ok()?,
        _ => {
            return text
                .parse()
                .ok()
                .filter(|it| range(ty).is_some_and(|range| range.contains(it)))
                .map(Value::Int);
        }
    };
    let digits = text.split(['e', 'E']).next()?;
    let kept = if text.ends_with("inf") || text == "nan" {
        true
    } else if text.contains(['.', 'e', 'E']) {
        wide.is_finite() && (wide != 0.0) == digits.contains(|digit| matches!(digit, '1'..='9'))
    } else {
        format!("{wide:.0}") == text
    };
    kept.then_some(value)
}

/// The values of an integer type.
pub(super) fn range(ty: &Type) -> Option<RangeInclusive<i128>> {
    let bits = 8 * ty.dtype()?.size_bytes()?;
    match ty {
        Type::S8 | Type::S16 | Type::S32 | Type::S64 => {
            Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)
        }
        Type::U8 | Type::U16 | Type::U32 | Type::U64 => Some(0..=(1 << bits) - 1),
        _ => None,
    }
}
