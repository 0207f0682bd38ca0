//! Reading tensors: whole, which keeps the bytes, or a range at a time, which does not.

use std::fmt;
use std::ops::{Deref, Range};

use half::{bf16, f16};
use ndarray::{ArrayView, ArrayViewD, Dimension};

use super::promote::promote;
use super::{Buffer, Tensor, layout};
use crate::narrow::Format;
use crate::{DType, Element, Error};

/// How many elements are converted for each call to the host, so that they stay in the cache.
const BATCH_ELEMENTS: usize = 16 << 10;

/// Reading. Elements come in row-major order.
impl Tensor {
    /// The bytes: little-endian elements with no padding. Strings and byte strings have a `u64` for
    /// each element, which says where it ends in the contents that follow.
    pub fn as_bytes(&self) -> &[u8] {
        self.buffer()
    }

    /// The elements.
    ///
    /// # Errors
    ///
    /// If the dtype is not that of `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], Error> {
        self.expect_dtype(T::DTYPE)?;
        Ok(self.buffer().elements())
    }

    /// The elements as an `ndarray` view: `x.view::<f32, Ix2>()`, or `IxDyn` for any rank.
    ///
    /// # Errors
    ///
    /// If the dtype is not that of `T`, or the rank not that of `D`.
    pub fn view<T: Element, D: Dimension>(&self) -> Result<ArrayView<'_, T, D>, Error> {
        let shape = self.shape();
        if let Some(rank) = D::NDIM.filter(|&rank| rank != shape.len()) {
            return Err(Error(format!("expected a tensor of rank {rank}, got shape {shape:?}")));
        }
        ArrayViewD::from_shape(shape, self.as_slice()?)
            .and_then(ArrayView::into_dimensionality)
            .map_err(|error| Error(format!("no view has the shape {shape:?}: {error}")))
    }

    /// The elements of a tensor of strings.
    ///
    /// # Errors
    ///
    /// If it has another dtype.
    pub fn strings(&self) -> Result<Vec<&str>, Error> {
        self.expect_dtype(DType::String)?;
        let text = |bytes| str::from_utf8(bytes).map_err(|error| Error(error.to_string()));
        self.byte_strings()?.into_iter().map(text).collect()
    }

    /// The elements of a tensor of byte strings, or of strings.
    ///
    /// # Errors
    ///
    /// If it has another dtype.
    pub fn byte_strings(&self) -> Result<Vec<&[u8]>, Error> {
        if self.dtype() != DType::String {
            self.expect_dtype(DType::Bytes)?;
        }
        layout::split(self.len(), self.as_bytes())
    }

    /// Some of the elements. Only these are copied into the guest, so a tensor can be larger than
    /// the guest's memory.
    ///
    /// # Errors
    ///
    /// If the dtype is not that of `T`, or the range is not inside the tensor.
    pub fn read<T: Element>(&self, range: Range<usize>) -> Result<Elements<'_, T>, Error> {
        self.expect_dtype(T::DTYPE)?;
        self.expect_inside(&range)?;
        Ok(self.elements(range))
    }

    /// The caller has checked the range, and that the elements can be viewed as `T`.
    fn elements<T: Element>(&self, range: Range<usize>) -> Elements<'_, T> {
        let size = size_of::<T>();
        Elements(match self.0.bytes.get() {
            // Only the range is cast, as the cast checks every `bool`.
            Some(bytes) => Held::Lent(bytemuck::checked::cast_slice(
                &bytes[range.start * size..range.end * size],
            )),
            None => {
                let [offset, length] = [range.start, range.len()].map(|n| n as u64 * size as u64);
                Held::Owned(Buffer::new(self.host().read(offset, length)))
            }
        })
    }

    /// The elements of any real dtype as `f64`. `true` is 1, and integers beyond 2⁵³ are rounded.
    ///
    /// # Errors
    ///
    /// If the dtype is complex, or strings of either kind.
    pub fn to_f64(&self) -> Result<Vec<f64>, Error> {
        self.read_f64(0..self.len())
    }

    /// Some of the elements, as [`to_f64`](Self::to_f64) gives them.
    ///
    /// # Errors
    ///
    /// If the dtype is not real, or the range is not inside the tensor.
    pub fn read_f64(&self, range: Range<usize>) -> Result<Vec<f64>, Error> {
        match self.dtype() {
            DType::Bool => self.widen::<bool>(range, f64::from),
            DType::Int8 => self.widen::<i8>(range, f64::from),
            DType::Int16 => self.widen::<i16>(range, f64::from),
            DType::Int32 => self.widen::<i32>(range, f64::from),
            DType::Int64 => self.widen(range, |value: i64| value as f64),
            DType::UInt8 => self.widen::<u8>(range, f64::from),
            DType::UInt16 => self.widen::<u16>(range, f64::from),
            DType::UInt32 => self.widen::<u32>(range, f64::from),
            DType::UInt64 => self.widen(range, |value: u64| value as f64),
            DType::Float16 => self.widen(range, f16::to_f64),
            DType::BFloat16 => self.widen(range, bf16::to_f64),
            DType::Float32 => self.in_batches(range, promote),
            DType::Float64 => self.widen(range, |value: f64| value),
            dtype => match Format::of(dtype) {
                Some(format) => self.widen(range, |byte| format.value(byte)),
                None => Err(Error(format!("expected a tensor of real numbers, got {dtype}"))),
            },
        }
    }

    fn widen<T: Element>(
        &self,
        range: Range<usize>,
        widen: impl Fn(T) -> f64,
    ) -> Result<Vec<f64>, Error> {
        self.in_batches(range, |values, batch| values.extend(batch.iter().copied().map(&widen)))
    }

    fn in_batches<T: Element>(
        &self,
        range: Range<usize>,
        append: impl Fn(&mut Vec<f64>, &[T]),
    ) -> Result<Vec<f64>, Error> {
        self.expect_inside(&range)?;
        let mut values = Vec::with_capacity(range.len());
        for start in range.clone().step_by(BATCH_ELEMENTS) {
            let end = range.end.min(start.saturating_add(BATCH_ELEMENTS));
            append(&mut values, &self.elements(start..end));
        }
        Ok(values)
    }

    fn buffer(&self) -> &Buffer {
        self.0.bytes.get_or_init(|| {
            let handle = self.host();
            Buffer::new(handle.read(0, handle.size_bytes()))
        })
    }

    fn expect_dtype(&self, expected: DType) -> Result<(), Error> {
        match self.dtype() {
            dtype if dtype == expected => Ok(()),
            dtype => Err(Error(format!("expected a tensor of {expected}, got {dtype}"))),
        }
    }

    fn expect_inside(&self, range: &Range<usize>) -> Result<(), Error> {
        let count = self.len();
        if range.start <= range.end && range.end <= count {
            return Ok(());
        }
        Err(Error(format!("the range {range:?} is not inside a tensor of {count} elements")))
    }
}

/// The elements that [`Tensor::read`] gives. It dereferences to a slice.
pub struct Elements<'a, T>(Held<'a, T>);

enum Held<'a, T> {
    Lent(&'a [T]),
    Owned(Buffer),
}

impl<T: Element> Deref for Elements<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Held::Lent(elements) => elements,
            Held::Owned(buffer) => buffer.elements(),
        }
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for Elements<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
