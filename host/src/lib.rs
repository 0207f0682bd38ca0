//! Runs Alongside's guests: one WebAssembly sandbox for each object on each device.
//!
//! A [`Host`] owns a worker thread for each device. Each controller opens a [`Session`] on it and
//! hands that the protocol's messages, itself or through a [`Server`].
//! A call passes through these modules:
//!
//! | Module | Its part |
//! |---|---|
//! | `session` | finds the call's devices |
//! | `device`, `store`, `lane` | finds the object's entry, or makes it, and queues the call there |
//! | `instance` | constructs on the first call, and remembers a failure |
//! | `sandbox` | runs guest code under its limits |
//! | `job`, `shards`, `gather` | keeps result tensors on the device, and replies once for all devices |
//!
//! This crate is a part of `alongside`. Its Rust API may change in any release.

mod budget;
mod cancel;
mod component;
mod config;
mod departures;
mod device;
mod directories;
mod engine;
mod gather;
pub mod gpu;
mod host;
mod instance;
mod job;
mod lane;
mod pace;
mod sandbox;
mod server;
mod session;
mod shards;
mod store;
mod ticker;
mod turn;
mod worker;

pub use config::Config;
pub use directories::Allowed;
pub use host::Host;
pub use server::{Certificate, Server, ServerConfig};
pub use session::Session;
pub use turn::Turn;
