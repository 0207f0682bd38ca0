//! Failures, as a host reports them.

use std::fmt;

use alongside_arrays::Tensor;
use serde::{Deserialize, Serialize};

use crate::Value;

/// What went wrong. It displays in kebab-case, as `invalid-argument`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file is not a component, or it imports something that the host lacks.
    InvalidComponent,
    /// A name, value, device or file is wrong. Nothing ran.
    InvalidArgument,
    /// The results do not fit their specs, each other, or the Rust type asked for. The instance lives.
    InvalidResult,
    /// The guest returned WIT's `err`. The instance lives, unless its constructor did.
    GuestError,
    /// The guest panicked, trapped or exited. The instance is poisoned.
    Trap,
    /// The guest ran past its timeout. The instance is poisoned.
    Timeout,
    /// The call was cancelled. The instance is poisoned if the call had started.
    Cancelled,
    /// The guest passed its memory limit, or the host's for all guests. The instance is poisoned.
    OutOfMemory,
    /// An earlier call had made the instance unusable.
    Poisoned,
    /// The object, array or cluster has been closed or deleted.
    Deleted,
    /// The host does not allow it.
    Denied,
    /// One of the host's limits was reached. Nothing else is harmed.
    Limit,
    /// The host cannot be reached, or has lost what it held.
    HostLost,
}

impl ErrorKind {
    /// The kind's name in kebab-case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidComponent => "invalid-component",
            Self::InvalidArgument => "invalid-argument",
            Self::InvalidResult => "invalid-result",
            Self::GuestError => "guest-error",
            Self::Trap => "trap",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::OutOfMemory => "out-of-memory",
            Self::Poisoned => "poisoned",
            Self::Deleted => "deleted",
            Self::Denied => "denied",
            Self::Limit => "limit",
            Self::HostLost => "host-lost",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How far a call got on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Progress {
    /// No guest code ran for it.
    NeverStarted,
    /// It started, or may have, and failed.
    Failed,
    /// It ran to its end and gave a result.
    Finished,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeverStarted => "never started",
            Self::Failed => "failed",
            Self::Finished => "finished",
        })
    }
}

/// A failure on a host.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The cause, for people. It does not repeat the device, class or method.
    pub message: String,
    /// How far the call got.
    pub progress: Progress,
    /// Whether the instance is unusable now.
    pub poisoned: bool,
    /// Whether it was the constructor that failed.
    pub in_constructor: bool,
    /// The guest's stack, innermost first, a frame to a line.
    pub backtrace: Option<String>,
    /// The `err` that the guest returned, and the tensors that it points to.
    pub value: Option<Box<(Value, Vec<Tensor>)>>,
}

impl Fault {
    /// A failure before any guest code ran.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            progress: Progress::NeverStarted,
            poisoned: false,
            in_constructor: false,
            backtrace: None,
            value: None,
        }
    }

    /// Marks that guest code ran, or may have.
    pub fn started(self) -> Self {
        Self { progress: Progress::Failed, ..self }
    }

    /// Marks that guest code ran, and left the instance unusable.
    pub fn poisoning(self) -> Self {
        Self { poisoned: true, ..self.started() }
    }
}

impl From<alongside_arrays::Error> for Fault {
    fn from(error: alongside_arrays::Error) -> Self {
        let kind =
            if error.is_out_of_memory() { ErrorKind::Limit } else { ErrorKind::InvalidArgument };
        Self::new(kind, error.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
