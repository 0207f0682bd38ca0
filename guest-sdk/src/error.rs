//! The SDK's one error type.

use std::fmt;

/// Why a tensor or sharding could not do what was asked, such as read as another dtype.
///
/// Returned from an exported function, it reaches the caller as its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Lets `?` work in a function whose error is `String`.
impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.0
    }
}
