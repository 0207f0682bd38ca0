//! What Alongside's controller and its hosts say to each other.
//!
//! A controller sends [`Request`]s, each answered by one [`Response`], and [`Notice`]s, which are
//! not answered. A host acts on them in the order that they were sent, and reports what guests
//! print as [`OutputLine`]s. An embedded host is handed these as values; [`wire`] carries them
//! to the others.
//!
//! This crate is a part of `alongside`, which re-exports what users need. Its Rust API may change
//! in any release.

mod bounded;
mod call;
mod codec;
mod fault;
mod gate;
mod gpu;
mod ids;
mod limits;
mod message;
mod options;
mod output;
mod signature;
pub mod spin;
mod summary;
mod ty;
mod value;
pub mod wire;

pub use call::{Blueprint, Call, Facts, Like, Outcome, Produced, Returned, Target};
pub use codec::{Encoded, decode, encode};
pub use fault::{ErrorKind, Fault, Progress};
pub use gate::Gate;
pub use gpu::Gpu;
pub use ids::{ArrayId, CallId, ComponentId, Uid};
pub use limits::Limits;
pub use message::{Census, InstanceInfo, Notice, Piece, Request, Responder, Response};
pub use options::{Directory, Options};
pub use output::{OutputLine, OutputSink, Stream, printable};
pub use signature::{ClassSignature, Exports, Role, Signature, SnapshotExports};
pub use ty::{Definition, Member, Type};
pub use value::{Arguments, Layout, Operand, Value};
