//! What objects, calls and arrays promise, tested through real guests.

#![cfg(test)]

mod arguments;
mod arrays;
mod chaining;
mod devices;
mod expect;
mod failures;
mod foreign;
mod functions;
mod gate;
mod iterators;
mod jax;
mod lifetime;
mod moments;
mod objects;
mod order;
mod properties;
mod result_shardings;
mod results;
mod runtimes;
mod samples;
mod serialization;
mod snapshots;
mod specialize;
mod traffic;
