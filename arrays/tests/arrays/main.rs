//! Tests of the public API, in one binary so that they link once.

#![cfg(test)]

mod buffer;
mod handoff;
mod jax;
mod picture;
mod properties;
mod samples;
mod serialization;
mod sharding;
mod tensor;
