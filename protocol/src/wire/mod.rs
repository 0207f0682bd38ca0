//! Messages over a byte stream, for hosts in other processes. docs/protocol.md has the format.
//!
//! After a [`handshake`], each side puts messages in an [`Outbox`], which a [`Courier`] drains into
//! the stream, and takes the other side's from an [`Inbox`]. Both fail once the peer has been silent,
//! or has not read, for the length of the lease.

mod address;
mod courier;
mod decoder;
mod envelope;
mod frame;
pub mod handshake;
mod inbox;
mod lease;
mod order;
mod outbox;
mod ring;
mod socket;
mod token;

pub use address::Address;
pub use courier::{Courier, Writer};
pub use decoder::{Bounds, Decoder};
pub use envelope::{ToController, ToHost};
pub use frame::FrameError;
pub use inbox::{Inbox, open, split};
pub use lease::Lease;
pub use order::Order;
pub use outbox::{Outbox, Outgoing};
pub use socket::{Socket, Stream};
pub use token::Token;

/// A controller has at most this many calls unanswered, over all of its objects.
pub const MAX_CALLS: u32 = 1 << 16;

/// Their arguments take at most this much, but for one call that is larger by itself.
pub const MAX_CALL_BYTES: u64 = 4 << 30;
