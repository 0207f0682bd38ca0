//! `example:cartpole`.

use std::hint::black_box;
use std::slice;

use alongside_guest::environment::{Autoreset, Batch, Settings};

mod guest {
    include!(concat!(env!("OUT_DIR"), "/cartpole/lib.rs"));
}

type CartPoles = Batch<guest::CartPole>;

#[unsafe(no_mangle)]
extern "C" fn cartpole_new(count: u32) -> Box<CartPoles> {
    let batch = Batch::new(count, Autoreset::NextStep, Settings::default());
    Box::new(batch.expect("the default parameters are valid"))
}

/// # Safety
///
/// `actions` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn cartpole_step(batch: &mut CartPoles, actions: *const u8, length: usize) {
    // SAFETY: the caller promises as much.
    let actions = unsafe { slice::from_raw_parts(actions, length) };
    black_box(batch.step(actions).expect("the actions are valid"));
}

/// # Safety
///
/// `frame` must point to `length` bytes that nothing else refers to.
#[unsafe(no_mangle)]
unsafe extern "C" fn cartpole_observe(batch: &CartPoles, frame: *mut u8, length: usize) {
    // SAFETY: the caller promises as much.
    unsafe { slice::from_raw_parts_mut(frame, length) }.copy_from_slice(&batch.observe());
}
