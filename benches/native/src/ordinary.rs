//! The guest in benches/kernels.

use std::slice;

include!(concat!(env!("OUT_DIR"), "/kernels/lib.rs"));

use self::kernels::Kernels;

/// # Safety
///
/// `input` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn kernels_new(input: *const u8, length: usize) -> Box<Kernels> {
    // SAFETY: the caller promises as much.
    Box::new(Kernels::new(unsafe { slice::from_raw_parts(input, length) }.to_vec()))
}

#[unsafe(no_mangle)]
extern "C" fn kernels_hashing(kernels: &Kernels) -> f64 {
    kernels.hashing()
}

#[unsafe(no_mangle)]
extern "C" fn kernels_parsing(kernels: &Kernels) -> f64 {
    kernels.parsing()
}

#[unsafe(no_mangle)]
extern "C" fn kernels_matmul(kernels: &Kernels) -> f64 {
    kernels.matmul()
}
