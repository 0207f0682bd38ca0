//! From what Wasmtime says to what a user needs to hear.

use std::fmt::Write;

use alongside_protocol::{ErrorKind, Fault, Limits, printable};
use wasmtime::component::ResourceTableError;
use wasmtime::{Error, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::guest::{MAX_HANDLES, MAX_WASI_HANDLES};

const MAX_FRAME_CHARS: usize = 300;

/// Why guest code did not give an answer.
pub(super) enum Failure {
    /// The cause is known, and so is what it means for the instance.
    Known(Fault),
    Instantiating(Error),
    Running(Error),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Known(fault)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Running(error)
    }
}

impl Failure {
    /// The failure of a call whose result is `expanded` item by item, or is not.
    pub(super) fn calling(error: Error, limits: &Limits, expanded: bool) -> Self {
        if !says(&error, "fuel allocated for hostcalls") {
            return Self::Running(error);
        }
        let too_large = |message: String| Fault::new(ErrorKind::Limit, message);
        Self::Known(if error.is::<WasmBacktrace>() {
            too_large("the guest passed the host too much data at once".into()).poisoning()
        } else if expanded {
            // The guest had returned, so its state is sound.
            limits.too_many_items().started()
        } else {
            let limit = bytesize::ByteSize(limits.message_bytes);
            let message = format!(
                "the result is over the host's limit of {limit} for a message; return a tensor"
            );
            too_large(message).started()
        })
    }

    /// Names the cause, given any growth that was refused and what the guest last wrote to stderr.
    pub(super) fn explain(self, refusal: Option<Fault>, last_words: &[String]) -> Fault {
        let error = match self {
            Self::Known(fault) => return fault,
            Self::Instantiating(error) if refusal.is_none() && !ran(&error) => {
                let message = format!("the host has no room for another instance: {error:#}");
                return Fault::new(ErrorKind::Limit, message);
            }
            Self::Instantiating(error) | Self::Running(error) => error,
        };
        let out_of = |limit: usize, what: &str| {
            Fault::new(
                ErrorKind::OutOfMemory,
                format!("the instance passed its limit of {limit} {what}"),
            )
        };
        let fault = if let Some(fault) = error.downcast_ref::<Fault>() {
            fault.clone()
        } else if let Some(I32Exit(status)) = error.downcast_ref() {
            trap(format!("the guest exited with status {status}"), last_words)
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            out_of(MAX_WASI_HANDLES, "open files, streams and other WASI handles")
        } else if says(&error, "store handle limit exceeded") {
            out_of(MAX_HANDLES, "handles")
        } else if let Some(panic) = panic_message(last_words) {
            // A panic that speaks of memory is how a guest reports the refusal; any other is its own.
            let about_memory =
                |_: &Fault| ["alloc", "memory"].iter().any(|it| panic.to_lowercase().contains(it));
            refusal.filter(about_memory).unwrap_or_else(|| Fault::new(ErrorKind::Trap, panic))
        } else {
            refusal.unwrap_or_else(|| {
                trap(printable(&error.root_cause().to_string(), 1000), last_words)
            })
        };
        Fault { backtrace: error.downcast_ref().map(backtrace), ..fault.poisoning() }
    }
}

/// For the errors whose types Wasmtime keeps private. Tests pin each of these texts.
fn says(error: &Error, text: &str) -> bool {
    error.chain().any(|cause| cause.to_string().contains(text))
}

fn ran(error: &Error) -> bool {
    error.is::<Trap>() || error.is::<WasmBacktrace>()
}

fn trap(mut message: String, last_words: &[String]) -> Fault {
    if let Some(line) = last_words.last() {
        _ = write!(message, "; the last line on its stderr was: {line}");
    }
    Fault::new(ErrorKind::Trap, message)
}

/// Rust writes `thread 'main' panicked at FILE:LINE:COLUMN:`, the message, and then a hint.
fn panic_message(last_words: &[String]) -> Option<String> {
    let (first, rest) = last_words.split_first()?;
    let (_, location) = first.split_once(super::transcript::PANIC_MARK)?;
    let message =
        rest.iter().map(String::as_str).take_while(|line| !line.starts_with("note: run with"));
    Some(format!("the guest panicked at {location} {}", message.collect::<Vec<_>>().join("\n")))
}

fn backtrace(trace: &WasmBacktrace) -> String {
    let frames = trace.frames().iter().enumerate().map(|(depth, frame)| {
        let name = match frame.func_name() {
            Some(name) => {
                printable(&format!("{:#}", rustc_demangle::demangle(name)), MAX_FRAME_CHARS)
            }
            None => format!("<function {}>", frame.func_index()),
        };
        format!("{depth:>4}: {name}")
    });
    frames.collect::<Vec<_>>().join("\n")
}
