//! Making tensors. Each constructor hands its bytes to the host at once, in one copy.

use ndarray::{ArrayRef, Dimension};

use super::{Sink, Tensor, layout};
use crate::{DType, Element, Error};

/// How much is gathered from an iterator for each call to the host: enough to make the call's cost
/// vanish, and little enough to stay in the cache.
const BATCH_BYTES: usize = 64 << 10;

const UNLIKE: Like<'static> = Like(None);

/// Constructors. They take elements in row-major order, and all but [`from_bytes`](Self::from_bytes)
/// panic if their number does not fit the shape.
impl Tensor {
    /// Starts a tensor that the controller will give the sharding of `model`, an argument. Its
    /// dtype and shape may differ. Results that are like nothing are joined along their first axis.
    ///
    /// ```
    /// # use alongside_guest::Tensor;
    /// # let x = Tensor::from_slice(&[2, 2], &[1, 2, 3, 4]);
    /// let sums = Tensor::like(&x).with_slice(&[2], &[3, 7]);
    /// # assert_eq!(sums.shape(), [2]);
    /// ```
    pub fn like(model: &Self) -> Like<'_> {
        Like(Some(model))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::from_slice(&[], &[value])
    }

    /// A tensor of these elements.
    #[track_caller]
    pub fn from_slice<T: Element>(shape: &[usize], elements: &[T]) -> Self {
        UNLIKE.with_slice(shape, elements)
    }

    /// A tensor of these elements, which are then freed.
    #[track_caller]
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Self {
        UNLIKE.with_vec(shape, elements)
    }

    /// A tensor of the elements of an iterator. The guest never holds all of them at once.
    #[track_caller]
    pub fn from_elements<T: Element>(
        shape: &[usize],
        elements: impl IntoIterator<Item = T>,
    ) -> Self {
        UNLIKE.with_elements(shape, elements)
    }

    /// A tensor with the shape and elements of an `ndarray` array or view, whatever its strides.
    pub fn from_array<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Self {
        UNLIKE.with_array(array)
    }

    /// A tensor of dtype [`String`](DType::String).
    #[track_caller]
    pub fn from_strings(shape: &[usize], strings: &[impl AsRef<str>]) -> Self {
        UNLIKE.with_strings(shape, strings)
    }

    /// A tensor of dtype [`Bytes`](DType::Bytes).
    #[track_caller]
    pub fn from_byte_strings(shape: &[usize], strings: &[impl AsRef<[u8]>]) -> Self {
        UNLIKE.with_byte_strings(shape, strings)
    }

    /// A tensor of any dtype, from bytes laid out as [`as_bytes`](Self::as_bytes) gives them.
    ///
    /// # Errors
    ///
    /// If the bytes are not those of a tensor of this dtype and shape.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self, Error> {
        UNLIKE.with_bytes(dtype, shape, bytes)
    }
}

/// Makes a tensor that is [like](Tensor::like) another.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Like<'a>(Option<&'a Tensor>);

impl Like<'_> {
    /// As [`Tensor::from_slice`].
    #[track_caller]
    pub fn with_slice<T: Element>(self, shape: &[usize], elements: &[T]) -> Tensor {
        check_count(shape, elements.len() as u64);
        self.with_checked_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements))
    }

    /// As [`Tensor::from_vec`].
    #[track_caller]
    pub fn with_vec<T: Element>(self, shape: &[usize], elements: Vec<T>) -> Tensor {
        self.with_slice(shape, &elements)
    }

    /// As [`Tensor::from_elements`].
    #[track_caller]
    pub fn with_elements<T: Element>(
        self,
        shape: &[usize],
        elements: impl IntoIterator<Item = T>,
    ) -> Tensor {
        let expected = expected_count(shape);
        let mut sink = Sink::new(T::DTYPE, shape, self.0);
        let (mut elements, mut batch, mut count) = (elements.into_iter(), Vec::new(), 0);
        loop {
            batch.clear();
            batch.extend(elements.by_ref().take(BATCH_BYTES / size_of::<T>()));
            if batch.is_empty() {
                check_count(shape, count);
                return sink.finish();
            }
            count += batch.len() as u64;
            assert!(count <= expected, "the shape {shape:?} holds {expected} elements, not more");
            sink.append(bytemuck::cast_slice(&batch));
        }
    }

    /// As [`Tensor::from_array`].
    pub fn with_array<T: Element, D: Dimension>(self, array: &ArrayRef<T, D>) -> Tensor {
        match array.as_slice() {
            Some(elements) => self.with_slice(array.shape(), elements),
            None => self.with_elements(array.shape(), array.iter().copied()),
        }
    }

    /// As [`Tensor::from_strings`].
    #[track_caller]
    pub fn with_strings(self, shape: &[usize], strings: &[impl AsRef<str>]) -> Tensor {
        self.with_ragged(DType::String, shape, strings.iter().map(|it| it.as_ref().as_bytes()))
    }

    /// As [`Tensor::from_byte_strings`].
    #[track_caller]
    pub fn with_byte_strings(self, shape: &[usize], strings: &[impl AsRef<[u8]>]) -> Tensor {
        self.with_ragged(DType::Bytes, shape, strings.iter().map(AsRef::as_ref))
    }

    /// As [`Tensor::from_bytes`].
    ///
    /// # Errors
    ///
    /// If the bytes are not those of a tensor of this dtype and shape.
    pub fn with_bytes(self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor, Error> {
        layout::check(dtype, shape, bytes)?;
        Ok(self.with_checked_bytes(dtype, shape, bytes))
    }

    fn with_checked_bytes(self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Tensor {
        let mut sink = Sink::new(dtype, shape, self.0);
        sink.append(bytes);
        sink.finish()
    }

    #[track_caller]
    fn with_ragged<'s>(
        self,
        dtype: DType,
        shape: &[usize],
        elements: impl ExactSizeIterator<Item = &'s [u8]> + Clone,
    ) -> Tensor {
        check_count(shape, elements.len() as u64);
        let mut sink = Sink::new(dtype, shape, self.0);
        let ends = elements.clone().scan(0, |end, element| {
            *end += element.len() as u64;
            Some(*end)
        });
        sink.append(bytemuck::cast_slice(&ends.collect::<Vec<u64>>()));

        // Short elements share a call, which costs more than copying them.
        let mut batch = Vec::new();
        for element in elements {
            if batch.len() + element.len() > BATCH_BYTES {
                sink.append(&batch);
                batch.clear();
            }
            if element.len() > BATCH_BYTES {
                sink.append(element);
            } else {
                batch.extend_from_slice(element);
            }
        }
        sink.append(&batch);
        sink.finish()
    }
}

#[track_caller]
fn expected_count(shape: &[usize]) -> u64 {
    let Some(count) = layout::element_count(shape) else {
        panic!("the size of the shape {shape:?} overflows");
    };
    count
}

#[track_caller]
fn check_count(shape: &[usize], count: u64) {
    let expected = expected_count(shape);
    assert!(count == expected, "the shape {shape:?} holds {expected} elements, not {count}");
}
