//! Conversions to and from the `ndarray` crate.

use ndarray::{Array, ArrayBase, ArrayView, ArrayViewD, ArrayViewMut, Data, Dimension};

use super::{Tensor, share};
use crate::{Buffer, Element, Error, Result, Shape};

impl Tensor {
    /// Copies an array with any strides.
    pub fn from_ndarray<T: Element, D: Dimension>(array: ArrayView<'_, T, D>) -> Result<Self> {
        if let Some(values) = array.as_slice() {
            return Self::from_slice(array.shape(), values);
        }
        let shape = Shape::new(array.shape().iter().copied())?;
        let mut buffer = Buffer::default();
        buffer.resize(T::DTYPE.tensor_bytes(&shape)?)?;
        ArrayViewMut::from_shape(array.raw_dim(), T::from_raw_mut(&mut buffer))
            .expect("the buffer has the array's size")
            .assign(&array);
        Ok(Self::of_valid(T::DTYPE, shape, buffer.freeze()))
    }

    /// Views the elements in place, or gives an error if they are not `T`s.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        let view = ArrayViewD::from_shape(&self.shape[..], self.as_slice()?);
        Ok(view.expect("a shape has the same limits as an ndarray's"))
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> TryFrom<&ArrayBase<S, D>> for Tensor {
    type Error = Error;

    fn try_from(array: &ArrayBase<S, D>) -> Result<Self> {
        Self::from_ndarray(array.view())
    }
}

impl<T: Element, D: Dimension> TryFrom<ArrayView<'_, T, D>> for Tensor {
    type Error = Error;

    fn try_from(array: ArrayView<'_, T, D>) -> Result<Self> {
        Self::from_ndarray(array)
    }
}

/// Takes the array's memory without a copy if it is in row-major order.
impl<T: Element, D: Dimension> TryFrom<Array<T, D>> for Tensor {
    type Error = Error;

    fn try_from(array: Array<T, D>) -> Result<Self> {
        if !array.is_standard_layout() {
            return Self::from_ndarray(array.view());
        }
        let shape = Shape::new(array.shape().iter().copied())?;
        // An array that was sliced in place covers only part of its vector.
        let (values, first) = array.into_raw_vec_and_offset();
        let start = first.unwrap_or(0) * size_of::<T>();
        let bytes = share(values).slice(start..start + shape.size() * size_of::<T>());
        Ok(Self::of_valid(T::DTYPE, shape, bytes))
    }
}
