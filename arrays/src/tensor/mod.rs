//! Immutable values in host memory.

mod assemble;
mod borrowed;
mod ndarray;
mod strings;

use std::fmt;
use std::marker::PhantomData;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::borrowed::Loan;
use self::strings::Strings;
use crate::{Buffer, DType, Element, Error, Region, Result, Shape, handoff, message};

/// An immutable array in host memory. Clones share their bytes.
///
/// The bytes hold the elements in row-major order, little-endian, with no padding. For strings and
/// bytes, they start with one `u64` for each element, and the elements' contents follow, end to
/// end; each `u64` says where its element ends, counted from the start of the contents. A 4-bit element
/// takes a byte, whose high half is zero.
///
/// Tensors are equal if their dtypes, shapes and bytes are, so a NaN equals itself.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    /// Valid and aligned for the dtype.
    bytes: Bytes,
    loan: Loan,
}

impl Tensor {
    /// Checks `bytes` against the dtype and shape. They are copied only if they are misaligned.
    pub fn from_bytes(dtype: DType, shape: Shape, mut bytes: Bytes) -> Result<Self> {
        let (expected, found) = (dtype.tensor_bytes(&shape)?, bytes.len());
        let fixed_size = dtype.size_bytes().is_some();
        if found < expected || (fixed_size && found > expected) {
            return Err(Error::ByteCount { dtype, shape, expected, found });
        }
        match dtype {
            DType::Bool => check_bools(&bytes)?,
            DType::Float4E2M1Fn | DType::Int4 | DType::UInt4 => check_four_bits(dtype, &bytes)?,
            DType::String | DType::Bytes => strings::check(dtype, &shape, &bytes)?,
            _ => {}
        }
        if !bytes.as_ptr().addr().is_multiple_of(dtype.alignment()) {
            bytes = Buffer::copy_of(&bytes)?;
        }
        Ok(Self::of_valid(dtype, shape, bytes))
    }

    /// Copies `values`, which are in row-major order.
    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let shape = shape_holding(shape, values.len())?;
        Ok(Self::of_valid(T::DTYPE, shape, Buffer::copy_of(T::to_raw(values))?))
    }

    /// Takes `values`, which are in row-major order, without copying them.
    pub fn from_vec<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Self> {
        let shape = shape_holding(shape, values.len())?;
        Ok(Self::of_valid(T::DTYPE, shape, share(values)))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::of_valid(T::DTYPE, Shape::scalar(), share([value]))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The bytes, laid out as [described above](Tensor).
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The elements in row-major order, or an error if they are not `T`s.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_dtype(T::DTYPE)?;
        Ok(T::from_raw(&self.bytes))
    }

    /// The same elements under another shape of the same size, without a copy.
    pub fn reshape(&self, shape: Shape) -> Result<Tensor> {
        let found = self.shape.size();
        if shape.size() != found {
            return Err(Error::ElementCount { shape, found });
        }
        Ok(Self { dtype: self.dtype, shape, bytes: self.bytes.clone(), loan: self.loan.clone() })
    }

    /// The part that lies in `region`.
    ///
    /// A contiguous part of a numeric tensor is not copied, so it keeps all of this tensor's bytes
    /// alive.
    pub fn slice(&self, region: &Region) -> Result<Tensor> {
        region.check_within(&self.shape)?;
        let shape = region.shape();
        if shape == self.shape {
            return Ok(self.clone());
        }
        let mut runs = region.runs(&self.shape);
        let bytes = match self.dtype.size_bytes() {
            None => Strings::of(self).gather(runs, shape.size())?,
            Some(width) if runs.len() <= 1 => runs
                .next()
                .map(|run| self.bytes.slice(run.start * width..run.end * width))
                .unwrap_or_default(),
            Some(width) => {
                let mut buffer = Buffer::with_capacity(shape.size() * width)?;
                let source: &[u8] = &self.bytes;
                for run in runs {
                    buffer.extend_from_slice(&source[run.start * width..run.end * width])?;
                }
                buffer.freeze()
            }
        };
        let loan = if self.is_borrowed() { Loan::new() } else { Loan::NONE };
        Ok(Self { dtype: self.dtype, shape, bytes, loan })
    }

    fn of_valid(dtype: DType, shape: Shape, bytes: Bytes) -> Self {
        Self { dtype, shape, bytes, loan: Loan::NONE }
    }

    fn check_dtype(&self, expected: DType) -> Result<()> {
        if self.dtype != expected {
            return Err(Error::WrongDType { expected, found: self.dtype });
        }
        Ok(())
    }
}

fn shape_holding(lengths: &[usize], found: usize) -> Result<Shape> {
    let shape = Shape::new(lengths.iter().copied())?;
    if shape.size() != found {
        return Err(Error::ElementCount { shape, found });
    }
    Ok(shape)
}

fn check_bools(bytes: &[u8]) -> Result<()> {
    match first_above(1, bytes) {
        Some(index) => Err(Error::InvalidBool { index, byte: bytes[index] }),
        None => Ok(()),
    }
}

fn check_four_bits(dtype: DType, bytes: &[u8]) -> Result<()> {
    match first_above(0x0f, bytes) {
        Some(index) => Err(Error::InvalidFourBits { dtype, index, byte: bytes[index] }),
        None => Ok(()),
    }
}

/// The index of the first byte that is above `mask`, which is one less than a power of two.
fn first_above(mask: u8, bytes: &[u8]) -> Option<usize> {
    // A fold vectorizes, where a search that can stop early does not.
    if bytes.iter().fold(0, |bits, byte| bits | byte) <= mask {
        return None;
    }
    bytes.iter().position(|&byte| byte > mask)
}

/// The bytes of `values`, which stay where they are.
fn share<T: Element>(values: impl AsRef<[T]> + Send + 'static) -> Bytes {
    struct Owner<V, T>(V, PhantomData<T>);

    impl<V: AsRef<[T]>, T: Element> AsRef<[u8]> for Owner<V, T> {
        fn as_ref(&self) -> &[u8] {
            T::to_raw(self.0.as_ref())
        }
    }

    Bytes::from_owner(Owner(values, PhantomData))
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}{}, {} bytes)", self.dtype, self.shape, self.bytes.len())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor", deny_unknown_fields)]
struct Plain {
    dtype: DType,
    shape: Shape,
    #[serde(with = "message::bulk")]
    bytes: Bytes,
}

impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { dtype, shape, bytes, .. } = self.clone();
        handoff::serialize(handoff::TENSOR, self, &Plain { dtype, shape, bytes }, serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        handoff::deserialize(handoff::TENSOR, deserializer, |Plain { dtype, shape, bytes }| {
            Self::from_bytes(dtype, shape, bytes)
        })
    }
}
