//! Runs the Rust in the manuals as doctests.

#[doc = include_str!("../../docs/arrays.md")]
mod arrays {}

#[doc = include_str!("../../docs/rust.md")]
mod rust {}

#[doc = include_str!("../../docs/snapshots.md")]
mod snapshots {}

#[doc = include_str!("../../docs/environments.md")]
mod environments {}
