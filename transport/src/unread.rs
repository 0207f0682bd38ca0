//! A message that arrived whole, but for which this process had no memory.

use std::io;

use alongside_protocol::Fault;
use alongside_protocol::allocation::OutOfMemory;

use crate::Side;

/// How much of such a message is kept: enough for its case and its number.
pub(crate) const START_BYTES: usize = 16;

/// A request or a response that could not be read. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {recipient} has no room for the message: {cause}")]
pub struct Unread {
    /// The request's number.
    pub number: u64,
    recipient: Side,
    cause: OutOfMemory,
}

impl Unread {
    /// The error for a message whose body begins with `start`. One that has no number cannot be
    /// failed alone.
    pub(crate) fn error(start: &[u8], recipient: Side, cause: OutOfMemory) -> io::Error {
        let kind = io::ErrorKind::OutOfMemory;
        // The cases of `ToHost::Request` and `ToController::Response`, in every version.
        match (recipient, postcard::take_from_bytes::<(u32, u64)>(start)) {
            (Side::Host, Ok(((1, number), _))) | (Side::Controller, Ok(((0, number), _))) => {
                io::Error::new(kind, Self { number, recipient, cause })
            }
            _ => io::Error::new(kind, cause),
        }
    }

    /// What [`decode_message`](crate::decode_message) could not read, or else its error.
    pub fn from_error(error: io::Error) -> io::Result<Self> {
        error.downcast()
    }

    /// The failure of its request.
    pub fn fault(self) -> Fault {
        Fault { message: self.to_string(), ..self.cause.into() }
    }
}
