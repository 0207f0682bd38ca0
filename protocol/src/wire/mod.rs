//! Messages over a byte stream, for hosts in other processes. docs/protocol.md has the format.
//!
//! After a [`handshake`], each side puts messages in an [`Outbox`], which [`send_all`] drains into
//! the stream, and takes the other side's from an [`Inbox`]. Both fail once the peer has been silent,
//! or has not read, for the length of the lease.

mod address;
mod decoder;
mod envelope;
mod frame;
pub mod handshake;
mod order;
mod outbox;
mod stream;
mod token;

pub use address::Address;
pub use decoder::{Bounds, Decoder};
pub use envelope::{ToController, ToHost};
pub use frame::FrameError;
pub use order::Order;
pub use outbox::{Outbox, Outgoing};
pub use stream::{Inbox, Lease, Socket, Writer, open, send_all, split};
pub use token::Token;

/// A controller has at most this many calls unanswered, over all of its objects.
pub const MAX_CALLS: u32 = 1 << 16;

/// Their arguments take at most this much, but for one call that is larger by itself.
pub const MAX_CALL_BYTES: u64 = 4 << 30;
