//! Numbers in XLA's buffers, whose types need not be the method's.

use alongside::{DType, Value};

use crate::data::Packed;

/// The number that `bytes` holds. The controller checks that it fits its parameter.
pub(crate) fn read(dtype: DType, bytes: &[u8]) -> Option<Value> {
    macro_rules! get {
        ($ty:ty) => {
            <$ty>::from_le_bytes(bytes.try_into().ok()?).into()
        };
    }
    Some(match dtype {
        DType::Bool => Value::Bool(bytes != [0]),
        DType::Int8 => Value::Int(get!(i8)),
        DType::Int16 => Value::Int(get!(i16)),
        DType::Int32 => Value::Int(get!(i32)),
        DType::Int64 => Value::Int(get!(i64)),
        DType::UInt8 => Value::Int(get!(u8)),
        DType::UInt16 => Value::Int(get!(u16)),
        DType::UInt32 => Value::Int(get!(u32)),
        DType::UInt64 => Value::Int(get!(u64)),
        DType::Float32 => Value::F32(get!(f32)),
        DType::Float64 => Value::F64(get!(f64)),
        _ => return None,
    })
}

/// Appends a number, if `dtype` can hold it. A float may be rounded, but not to 0 or infinity.
pub(crate) fn write(dtype: DType, number: &Value, bytes: &mut Packed) -> Option<()> {
    macro_rules! put {
        ($ty:ty, $number:expr) => {
            bytes.extend_from_slice(&<$ty>::try_from($number).ok()?.to_le_bytes())
        };
    }
    match (dtype, number) {
        (DType::Bool, &Value::Bool(number)) => bytes.push(number.into()),
        (DType::Int8, &Value::Int(number)) => put!(i8, number),
        (DType::Int16, &Value::Int(number)) => put!(i16, number),
        (DType::Int32, &Value::Int(number)) => put!(i32, number),
        (DType::Int64, &Value::Int(number)) => put!(i64, number),
        (DType::UInt8, &Value::Int(number)) => put!(u8, number),
        (DType::UInt16, &Value::Int(number)) => put!(u16, number),
        (DType::UInt32, &Value::Int(number)) => put!(u32, number),
        (DType::UInt64, &Value::Int(number)) => put!(u64, number),
        (DType::Float32, &Value::F32(number)) => bytes.extend_from_slice(&number.to_le_bytes()),
        (DType::Float32, &Value::F64(number)) => {
            bytes.extend_from_slice(&round(number)?.to_le_bytes())
        }
        (DType::Float64, &Value::F64(number)) => bytes.extend_from_slice(&number.to_le_bytes()),
        _ => return None,
    }
    Some(())
}

#[expect(clippy::cast_possible_truncation, reason = "what was lost is checked")]
fn round(wide: f64) -> Option<f32> {
    Some(wide as f32).filter(|narrow| {
        narrow.is_finite() == wide.is_finite() && (*narrow == 0.0) == (wide == 0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(dtype: DType, number: Value) -> Option<Value> {
        let mut bytes = Packed::new();
        write(dtype, &number, &mut bytes)?;
        assert_eq!(Some(bytes.len()), dtype.size_bytes());
        read(dtype, &bytes)
    }

    #[test]
    fn an_integer_is_narrowed_only_if_it_fits() {
        let limits: [(DType, i128, i128); 4] = [
            (DType::Int8, -128, 127),
            (DType::Int32, i32::MIN.into(), i32::MAX.into()),
            (DType::UInt32, 0, u32::MAX.into()),
            (DType::UInt64, 0, u64::MAX.into()),
        ];
        for (dtype, least, most) in limits {
            let tried =
                [least - 1, least, most, most + 1].map(|number| through(dtype, Value::Int(number)));
            assert_eq!(tried, [None, Some(Value::Int(least)), Some(Value::Int(most)), None]);
        }
    }

    #[test]
    fn a_float_is_rounded_but_never_to_zero_or_infinity() {
        let tried = [0.1, 1e300, 1e-300, f64::INFINITY];
        let expected = [Some(Value::F32(0.1)), None, None, Some(Value::F32(f32::INFINITY))];
        assert_eq!(tried.map(|number| through(DType::Float32, Value::F64(number))), expected);
    }
}
