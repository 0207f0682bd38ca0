//! The one error type.

use std::{fmt, io};

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::{ErrorKind, Fault, Progress, Signature, Type};
use serde::de::DeserializeOwned;

use crate::value::{self, Value};

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
///
/// It displays as all of that, on several lines where there is advice or a guest's backtrace.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    device: Option<Device>,
    class: Option<String>,
    method: Option<String>,
    backtrace: Option<String>,
    value: Option<(Value, Type)>,
    progress: Vec<(Device, Progress)>,
}

impl Error {
    /// An error of the caller's own, such as one for an `out_specs_fn` to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            help: None,
            device: None,
            class: None,
            method: None,
            backtrace: None,
            value: None,
            progress: Vec::new(),
        }))
    }

    /// What kind of thing went wrong, which also says what is still usable.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without the place, the advice or the backtrace.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The device that it came from. Where a call failed on several, this is the first of them.
    pub fn device(&self) -> Option<Device> {
        self.0.device
    }

    /// The class that was called.
    pub fn class(&self) -> Option<&str> {
        self.0.class.as_deref()
    }

    /// The method or function that was called.
    pub fn method(&self) -> Option<&str> {
        self.0.method.as_deref()
    }

    /// The guest's stack when it trapped, innermost first, a frame to a line.
    pub fn guest_backtrace(&self) -> Option<&str> {
        self.0.backtrace.as_deref()
    }

    /// For [`ErrorKind::GuestError`], the `err` that the guest returned, converted to `T`.
    pub fn guest_value<T: DeserializeOwned>(&self) -> Option<Result<T>> {
        self.0.value.as_ref().map(|(value, _)| value::convert(value.clone()))
    }

    /// The type of the [`guest_value`](Self::guest_value).
    #[doc(hidden)]
    pub fn guest_value_type(&self) -> Option<&Type> {
        self.0.value.as_ref().map(|(_, ty)| ty)
    }

    /// How far the call got on each of its devices. Empty if it was never sent.
    pub fn progress(&self) -> &[(Device, Progress)] {
        &self.0.progress
    }

    /// The error for a file that the caller named. It is a `limit` if the machine has run out of
    /// something, and otherwise the caller's mistake.
    #[doc(hidden)]
    pub fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        let kind = if is_shortage(error) { ErrorKind::Limit } else { ErrorKind::InvalidArgument };
        Self::new(kind, format!("{action}: {error}"))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn bad_result(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidResult, message)
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn prefixed(mut self, prefix: impl fmt::Display) -> Self {
        self.0.message = format!("{prefix}: {}", self.0.message);
        self
    }

    pub(crate) fn on(mut self, device: Device) -> Self {
        self.0.device = Some(device);
        self
    }

    pub(crate) fn in_class(mut self, class: Option<&str>) -> Self {
        self.0.class = class.map(Into::into);
        self
    }

    pub(crate) fn calling(mut self, signature: &Signature) -> Self {
        self.0.method = Some(signature.name.clone());
        self.in_class(signature.class.as_deref())
    }

    pub(crate) fn with_value(mut self, value: Option<(Value, Type)>) -> Self {
        self.0.value = value;
        self
    }

    pub(crate) fn with_progress(mut self, progress: Vec<(Device, Progress)>) -> Self {
        self.0.progress = progress;
        self
    }
}

/// Whether the machine lacks disk space, memory or descriptors.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge | OutOfMemory)
        || matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// The most devices, or things about them, that a message lists. `DeviceList` abridges at the same.
pub(crate) const MAX_LISTED: usize = 16;

/// Things for a message, with commas between them, and only the first few of many.
pub(crate) fn listed(mut things: impl Iterator<Item = String>) -> String {
    let shown = things.by_ref().take(MAX_LISTED).collect::<Vec<_>>().join(", ");
    match things.count() {
        0 => shown,
        more => format!("{shown}, and {more} more"),
    }
}

/// Devices for a message: `[0, 1]`, or the ends of a long list and its length. `None` if it is empty.
pub(crate) fn abridged(devices: impl Iterator<Item = Device>) -> Option<String> {
    let devices = DeviceList::new(devices).ok()?;
    Some(match devices.len() {
        ..=MAX_LISTED => format!("{devices:?}"),
        count => format!("{devices:?} ({count} devices)"),
    })
}

/// A number of things, for a message: `1 item`, `2 items`.
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, help, device, class, method, backtrace, progress, .. } = &*self.0;
        let name =
            [class, method].into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(".");
        match (name.as_str(), device) {
            ("", None) => write!(f, "{message}"),
            ("", Some(device)) => write!(f, "device {device}: {message}"),
            (name, None) => write!(f, "{name}: {message}"),
            (name, Some(device)) => write!(f, "{name} on device {device}: {message}"),
        }?;
        if progress.len() > 1 {
            let groups =
                [Progress::Failed, Progress::NeverStarted, Progress::Finished].map(|wanted| {
                    let alike = progress.iter().filter(|(_, got)| *got == wanted);
                    Some(format!("{wanted} on {}", abridged(alike.map(|(device, _)| *device))?))
                });
            write!(
                f,
                "\n  devices: {}",
                groups.into_iter().flatten().collect::<Vec<_>>().join("; ")
            )?;
        }
        if let Some(help) = help {
            write!(f, "\n  help: {help}")?;
        }
        if let Some(backtrace) = backtrace.as_ref().filter(|text| !text.is_empty()) {
            write!(f, "\n  guest backtrace:\n{backtrace}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let mut error = Self::new(fault.kind, fault.message);
        error.0.backtrace = fault.backtrace;
        if fault.in_constructor { error.prefixed("in the constructor") } else { error }
    }
}

#[doc(hidden)]
impl From<alongside_protocol::allocation::OutOfMemory> for Error {
    fn from(error: alongside_protocol::allocation::OutOfMemory) -> Self {
        Fault::from(error).into()
    }
}

impl From<alongside_arrays::Error> for Error {
    fn from(error: alongside_arrays::Error) -> Self {
        Fault::from(error).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_that_is_full_is_a_limit_and_a_wrong_path_is_not() {
        let kind = |code| Error::io("cannot write", &io::Error::from_raw_os_error(code)).kind();
        let full = [libc::ENOSPC, libc::EDQUOT, libc::EFBIG, libc::ENOMEM, libc::EMFILE];
        assert_eq!(full.map(kind), [ErrorKind::Limit; 5]);
        assert_eq!([libc::ENOENT, libc::EACCES].map(kind), [ErrorKind::InvalidArgument; 2]);
    }
}
