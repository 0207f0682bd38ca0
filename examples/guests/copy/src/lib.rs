//! The smallest function on tensors, and a measure of what moving data through a guest costs. Try
//! it with:
//!
//! ```sh
//! alongside run example:copy --devices 4 --call 'copy("rows.npy")' --out copied
//! ```

/// Copies tensors through the guest's memory.
#[alongside_guest::component]
mod copy {
    use alongside_guest::Tensor;

    /// Reads every byte of `x` into the guest, and returns a new tensor like it. Any dtype will do.
    pub fn copy(x: &Tensor) -> Tensor {
        Tensor::like(x)
            .with_bytes(x.dtype(), x.shape(), x.as_bytes())
            .expect("a tensor's bytes fit its own dtype and shape")
    }
}

#[cfg(test)]
mod tests {
    use alongside_guest::Tensor;
    use alongside_guest::num_complex::Complex64;

    use super::copy::copy;

    #[test]
    fn a_copy_has_the_same_dtype_shape_and_bytes() {
        for x in [
            Tensor::from_slice(&[2, 2], &[1.5_f32, -0.0, f32::NAN, 4.0]),
            Tensor::from_slice(&[2], &[true, false]),
            Tensor::from_slice::<i64>(&[0, 3], &[]),
            Tensor::scalar(Complex64::new(1.0, -1.0)),
            Tensor::from_strings(&[3], &["größe", "", "x"]),
            Tensor::from_byte_strings(&[1, 1], &[b"\xff\0"]),
        ] {
            let y = copy(&x);
            assert_eq!((y.dtype(), y.shape(), y.as_bytes()), (x.dtype(), x.shape(), x.as_bytes()));
        }
    }
}
