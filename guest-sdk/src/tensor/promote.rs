//! From `f32` to `f64`, which the compiler does not vectorize for WebAssembly by itself.

/// Appends `narrow` to `wide`.
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
pub(super) fn promote(wide: &mut Vec<f64>, narrow: &[f32]) {
    use std::arch::wasm32::{f64x2_promote_low_f32x4, v128_load64_zero, v128_store};

    // Each turn of a loop checks the guest's deadline, so a turn does many.
    let (groups, rest) = narrow.as_chunks::<32>();
    wide.reserve(narrow.len());
    for (from, to) in groups.iter().zip(wide.spare_capacity_mut().as_chunks_mut::<32>().0) {
        for (from, to) in from.as_chunks::<2>().0.iter().zip(to.as_chunks_mut::<2>().0) {
            // SAFETY: this reads the 8 bytes of one pair and writes the 16 of the other. Neither
            // instruction needs alignment.
            unsafe {
                let pair = f64x2_promote_low_f32x4(v128_load64_zero(from.as_ptr().cast()));
                v128_store(to.as_mut_ptr().cast(), pair);
            }
        }
    }
    // SAFETY: there was room for every group, so all of them have been written.
    unsafe { wide.set_len(wide.len() + groups.as_flattened().len()) };
    wide.extend(rest.iter().copied().map(f64::from));
}

/// Appends `narrow` to `wide`.
#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
pub(super) fn promote(wide: &mut Vec<f64>, narrow: &[f32]) {
    wide.extend(narrow.iter().copied().map(f64::from));
}
