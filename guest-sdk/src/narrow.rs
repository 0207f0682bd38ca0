//! The values of the float8 and 4-bit dtypes.

use crate::DType;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    /// A sign, an exponent and a mantissa, from the high bits to the low.
    Float {
        exponent_bits: u8,
        mantissa_bits: u8,
        bias: u8,
        special: Special,
    },
    PowerOfTwo,
    Int4,
    UInt4,
}

/// Which bits stand for something other than a finite number.
#[derive(Clone, Copy)]
pub(crate) enum Special {
    /// The largest exponent is for infinities and NaNs.
    Ieee,
    /// The largest magnitude is NaN.
    LargestIsNan,
    NegativeZeroIsNan,
    Nothing,
}

impl Format {
    /// `None` for any other dtype.
    pub(crate) fn of(dtype: DType) -> Option<Self> {
        let float = |exponent_bits, mantissa_bits, bias, special| Self::Float {
            exponent_bits,
            mantissa_bits,
            bias,
            special,
        };
        Some(match dtype {
            DType::Float8E3M4 => float(3, 4, 3, Special::Ieee),
            DType::Float8E4M3 => float(4, 3, 7, Special::Ieee),
            DType::Float8E4M3B11Fnuz => float(4, 3, 11, Special::NegativeZeroIsNan),
            DType::Float8E4M3Fn => float(4, 3, 7, Special::LargestIsNan),
            DType::Float8E4M3Fnuz => float(4, 3, 8, Special::NegativeZeroIsNan),
            DType::Float8E5M2 => float(5, 2, 15, Special::Ieee),
            DType::Float8E5M2Fnuz => float(5, 2, 16, Special::NegativeZeroIsNan),
            DType::Float8E8M0Fnu => Self::PowerOfTwo,
            DType::Float4E2M1Fn => float(2, 1, 1, Special::Nothing),
            DType::Int4 => Self::Int4,
            DType::UInt4 => Self::UInt4,
            _ => return None,
        })
    }

    /// The largest byte that is an element.
    pub(crate) fn largest_byte(self) -> u8 {
        match self {
            Self::Float { exponent_bits, mantissa_bits, .. } => {
                u8::MAX >> (7 - exponent_bits - mantissa_bits)
            }
            Self::PowerOfTwo => u8::MAX,
            Self::Int4 | Self::UInt4 => 0x0f,
        }
    }

    pub(crate) fn value(self, byte: u8) -> f64 {
        match self {
            Self::Float { exponent_bits, mantissa_bits, bias, special } => {
                let largest = self.largest_byte() >> 1;
                let (negative, magnitude) = (byte > largest, byte & largest);
                let one = 1 << mantissa_bits;
                let (exponent, mantissa) = (magnitude / one, magnitude % one);
                let size = match special {
                    Special::Ieee if exponent + 1 == 1 << exponent_bits => {
                        if mantissa == 0 {
                            f64::INFINITY
                        } else {
                            f64::NAN
                        }
                    }
                    Special::LargestIsNan if magnitude == largest => f64::NAN,
                    Special::NegativeZeroIsNan if negative && magnitude == 0 => f64::NAN,
                    _ => {
                        let digits = if exponent == 0 { mantissa } else { one + mantissa };
                        f64::from(digits) * power_of_two(exponent.max(1), bias + mantissa_bits)
                    }
                };
                if negative { -size } else { size }
            }
            Self::PowerOfTwo if byte == u8::MAX => f64::NAN,
            Self::PowerOfTwo => power_of_two(byte, 127),
            Self::Int4 => f64::from((byte << 4).cast_signed() >> 4),
            Self::UInt4 => f64::from(byte),
        }
    }
}

/// 2 to the power of `exponent - bias`, exactly.
fn power_of_two(exponent: u8, bias: u8) -> f64 {
    f64::from_bits((1023 + u64::from(exponent) - u64::from(bias)) << 52)
}
