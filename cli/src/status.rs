//! Exit statuses.

use alongside::ErrorKind;

/// How the command ended. Of several failures, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Status {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    /// What a shell reports for a process that SIGINT ended.
    Interrupted = 130,
}

impl Status {
    pub(crate) fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref().map(alongside::Error::kind) {
            Some(ErrorKind::InvalidArgument | ErrorKind::InvalidComponent) => Self::BadInput,
            _ => Self::Failed,
        }
    }
}

/// An error in what the user typed, or in a file that they named.
pub(crate) fn bad_input(message: impl Into<String>) -> alongside::Error {
    alongside::Error::new(ErrorKind::InvalidArgument, message)
}
