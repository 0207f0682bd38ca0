//! Carries Alongside's messages over a socket, for hosts in other processes.
//!
//! A [`handshake`] agrees on a version of the protocol. Then each side does the same:
//!
//! ```text
//! message -> MessageEncoder -> SendQueue -> ConnectionWriter -> socket, or shared memory
//! message <- decode_message <- FrameDecoder <- ConnectionReader <-'
//! ```
//!
//! The reader and the writer fail once the peer has been silent, or has not read, for the length of
//! the [`Lease`]. docs/protocol.md has the format.
//!
//! This crate is a part of `alongside`. Its Rust API may change in any release.

mod address;
mod bounds;
mod decoder;
mod frame;
pub mod handshake;
mod lease;
mod order;
mod outgoing;
mod queue;
mod reader;
mod shared;
mod socket;
pub mod spin;
mod unread;
mod writer;

pub use address::Address;
pub use bounds::{Bounds, MAX_CALL_BYTES, MAX_CALLS, MessageTooLarge};
pub use decoder::FrameDecoder;
pub use frame::FrameError;
pub use lease::{InvalidLease, Lease};
pub use order::Order;
pub use outgoing::{Message, MessageEncoder, Outgoing, SendError, Side};
pub use queue::SendQueue;
pub use reader::{ConnectionReader, decode_message, split};
pub use shared::{SharedBuffer, SharedHeap};
pub use socket::{ByteStream, Socket};
pub use unread::Unread;
pub use writer::{ConnectionWriter, WriteHalf};
