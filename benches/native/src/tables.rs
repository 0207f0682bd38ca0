//! `example:moments`, and the tables that it takes.

use std::slice;

use alongside_guest::Tensor;

use crate::moments::Moments;

/// Copies a table of `float32`.
///
/// # Safety
///
/// `elements` must point to `rows * columns` of them.
#[unsafe(no_mangle)]
unsafe extern "C" fn table_new(elements: *const f32, rows: usize, columns: usize) -> Box<Tensor> {
    // SAFETY: the caller promises as much.
    let elements = unsafe { slice::from_raw_parts(elements, rows * columns) };
    Box::new(Tensor::from_slice(&[rows, columns], elements))
}

#[unsafe(no_mangle)]
extern "C" fn moments_new() -> Box<Moments> {
    Box::new(Moments::new())
}

#[unsafe(no_mangle)]
extern "C" fn moments_update(moments: &mut Moments, rows: &Tensor) {
    moments.update(rows);
}

#[unsafe(no_mangle)]
extern "C" fn moments_count(moments: &Moments) -> u64 {
    moments.count()
}

#[unsafe(no_mangle)]
extern "C" fn moments_variance(moments: &Moments, column: usize) -> f64 {
    moments.variance()[column]
}
