//! The guests' classes behind C functions, which benches/peers/native.py calls by `ctypes`.
//!
//! A `Box` or a reference crosses as a plain pointer. What is made here lives until the process ends.

mod cartpole;
mod ordinary;
mod tables;

// At the root, since the guest names its own modules from there.
include!(concat!(env!("OUT_DIR"), "/moments/lib.rs"));
