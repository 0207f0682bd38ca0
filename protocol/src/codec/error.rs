//! Why a message cannot be encoded or decoded.

use std::path::PathBuf;

use crate::Version;
use crate::allocation::OutOfMemory;

/// A feature that came after the version in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{feature} needs version {needed} of the protocol")]
pub struct Unsupported {
    /// What was asked for, in a user's words.
    pub feature: &'static str,
    /// The first version that has it.
    pub needed: Version,
}

/// Why a message cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// It needs a later version.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// It holds a case of another crate's enum, which has no place in any version yet.
    #[error("the protocol has no encoding for `{0}`")]
    NoLayout(Box<str>),
    /// It holds a path that is not text.
    #[error("the path {0:?} is not valid UTF-8")]
    PathNotUtf8(Box<PathBuf>),
    /// A number or a string could not be written.
    #[error(transparent)]
    Postcard(#[from] postcard::Error),
    /// There is no memory for its bytes.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

/// Why bytes are not a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They end too soon, or a number or a string in them is not valid.
    #[error("the bytes are damaged, or of another type ({0})")]
    Damaged(#[from] postcard::Error),
    /// They name a case that the version in use does not have.
    #[error("`{name}` has no case {tag} in version {version} of the protocol")]
    UnknownCase {
        /// The enum's name.
        name: &'static str,
        /// The number that was read.
        tag: u32,
        /// The version in use.
        version: Version,
    },
    /// This many bytes are left after the message.
    #[error("{0} bytes follow the end of the message")]
    TrailingBytes(usize),
    /// Reading on could exhaust the stack.
    #[error("its values are nested too deeply")]
    TooDeep,
    /// Its lists have more items than the reader allows.
    #[error("its lists have too many items")]
    TooManyItems,
    /// It refers to a buffer that did not come with it.
    #[error("the message's buffer {0} is missing or is used twice")]
    MissingBuffer(usize),
    /// It refers to a device list, mesh or sharding that it has not given.
    #[error("the message has no earlier {name} {index}")]
    MissingReference {
        /// The type's name.
        name: &'static str,
        /// The index that was read.
        index: usize,
    },
    /// It describes a tensor, mesh or sharding that cannot exist.
    #[error(transparent)]
    Invalid(Box<alongside_arrays::Error>),
    /// They may well be a message, but there is no memory for it.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

impl From<alongside_arrays::Error> for DecodeError {
    fn from(error: alongside_arrays::Error) -> Self {
        Self::Invalid(Box::new(error))
    }
}
