//! The format on the wire, its decoder, and the order that messages leave in.

#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod allocations;
mod heaps;
mod hostile;
mod ordering;
mod recorded;
mod rings;
mod samples;
mod streams;
mod versions;
