//! What Alongside's controller and its hosts say to each other.
//!
//! A controller sends [`Request`]s, each answered by one [`Response`], and [`Notice`]s, which are
//! not answered. A host acts on them in the order that they were sent, and reports what guests
//! print as [`OutputLine`]s. An embedded host is handed these as values. For any other,
//! [`encode`] turns them into bytes, in the [`Version`] that both sides speak, and the crate
//! `alongside-transport` carries those.
//!
//! This crate is a part of `alongside`, which re-exports what users need. Its Rust API may change
//! in any release.

mod admission;
pub mod allocation;
mod call;
mod codec;
mod envelope;
mod fault;
mod gate;
mod gpu;
mod ids;
mod limits;
mod message;
mod nesting;
mod options;
mod origin;
mod output;
pub mod portable;
mod reply;
mod signature;
mod store_url;
mod summary;
pub mod sync;
mod timing;
mod token;
mod ty;
mod value;
mod version;

pub use admission::{Admission, Hello, Welcome};
pub use call::{Blueprint, Call, Like, Outcome, Produced, Rank, Returned, Target};
pub use codec::{DecodeError, EncodeError, Encoded, Unsupported, Wire, decode, encode};
pub use envelope::{ToController, ToHost};
pub use fault::{ErrorKind, Fault, Progress};
pub use gate::Gate;
pub use gpu::Gpu;
pub use ids::{ArrayId, CallId, ComponentId, Uid};
pub use limits::Limits;
pub use message::{Binding, Census, InstanceInfo, Notice, Piece, Request, Response};
pub use options::{Directory, InvalidOptions, Options, StoreDirectory};
pub use origin::Origin;
pub use output::{OutputLine, OutputSink, Stream, printable};
pub use reply::{FromFault, Reply, abandoned};
pub use signature::{ClassSignature, Exports, Role, Signature, SnapshotExports};
pub use store_url::{StoreService, StoreUrl};
pub use timing::{Clock, DeviceTiming, Timing};
pub use token::Token;
pub use ty::{Definition, Member, Type};
pub use value::{Arguments, Layout, Operand, Value};
pub use version::Version;
