//! Runs the Rust in the manuals as doctests.

#[doc = include_str!("../../docs/reference/rust-arrays.md")]
mod arrays {}

#[doc = include_str!("../../docs/guides/rust-program.md")]
mod rust {}

#[doc = include_str!("../../docs/reference/snapshots.md")]
mod snapshots {}

#[doc = include_str!("../../docs/guides/rust-environment.md")]
mod environments {}
