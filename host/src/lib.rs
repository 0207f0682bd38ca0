//! Runs Alongside's guests: one WebAssembly sandbox for each object on each device.
//!
//! A [`Host`] owns a worker thread for each device. Each controller opens a [`Session`] on it, and
//! hands that session the protocol's messages, directly or through a [`Server`].
//!
//! The crate is made of layers. Each uses only those below it.
//!
//! | Layer | Holds |
//! |---|---|
//! | `server` | listening, admission and metrics |
//! | `session` | one controller's objects, shards and calls |
//! | `schedule` | the workers, each instance's queue, and the choice of the thread that runs a call |
//! | `runtime` | the engine, compiling, one sandbox, and the capabilities that guests import |
//! | `limits` | budgets, and waiting for room in them |
//!
//! This crate is a part of `alongside`. Its Rust API may change in any release.

mod config;
pub mod gpu;
mod limits;
mod runtime;
mod schedule;
mod server;
mod session;

pub use config::Config;
pub use runtime::{Allowed, behind_trap_handler, compile_for_parent, compile_in_children};
pub use schedule::ReadyWork;
pub use server::{Certificate, Server, ServerConfig};
pub use session::{Host, Session};
