//! From what Wasmtime says to what a user needs to hear.

use std::fmt::Write;

use alongside_protocol::allocation::OutOfMemory;
use alongside_protocol::{ErrorKind, Fault, printable};
use wasmtime::component::ResourceTableError;
use wasmtime::{Error, PoolConcurrencyLimitError, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::backtrace;
use super::guest::MAX_HANDLES;
use super::limiter::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};
use crate::runtime::capability::stdio::StderrTail;
use crate::runtime::capability::wasi::MAX_WASI_HANDLES;

const MAX_CAUSE_CHARS: usize = 1000;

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

impl From<OutOfMemory> for Failure {
    fn from(error: OutOfMemory) -> Self {
        Self::Known(error.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Running(error)
    }
}

impl Failure {
    /// The failure of a call, which is `too_large` if its result used up Wasmtime's fuel.
    pub(super) fn calling(error: Error, too_large: impl FnOnce() -> Fault) -> Self {
        if !says(&error, "fuel allocated for hostcalls") {
            Self::Running(error)
        } else if ran(&error) {
            let message =
                "the guest passed one of the host's functions more data than a message holds";
            Self::Running(error.context(Fault::new(ErrorKind::OutOfMemory, message)))
        } else {
            // The guest had returned, so its state is sound, and Wasmtime lets it be entered again.
            Self::Known(too_large().started())
        }
    }

    /// Whether the guest exited with the status 0.
    pub(super) fn is_clean_exit(&self) -> bool {
        matches!(self, Self::Running(error) if matches!(error.downcast_ref(), Some(I32Exit(0))))
    }

    /// Names the cause, given any growth that was refused and what the guest last wrote to stderr.
    pub(super) fn explain(self, refusal: Option<Fault>, stderr_tail: &StderrTail) -> Fault {
        let error = match self {
            Self::Known(fault) => return fault,
            Self::Instantiating(error) if refusal.is_none() && !ran(&error) => {
                return uninstantiable(&error);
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
            trap(format!("the guest exited with status {status}"), stderr_tail)
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            out_of(MAX_WASI_HANDLES, "open files, streams and other WASI handles")
        } else if says(&error, "store handle limit exceeded") {
            out_of(MAX_HANDLES, "handles")
        } else if let Some(panic) = stderr_tail.panic_message() {
            // A panic that speaks of memory is how a guest reports the refusal; any other is its own.
            let about_memory = |_: &Fault| {
                ["alloc", "memory"].iter().any(|word| panic.to_lowercase().contains(word))
            };
            refusal.filter(about_memory).unwrap_or_else(|| Fault::new(ErrorKind::Trap, panic))
        } else {
            let cause = printable(&error.root_cause().to_string(), MAX_CAUSE_CHARS);
            let cause = cause.trim_start_matches("wasm trap: ");
            refusal.unwrap_or_else(|| trap(format!("the guest trapped: {cause}"), stderr_tail))
        };
        Fault { backtrace: error.downcast_ref().map(backtrace::describe), ..fault.poisoning() }
    }
}

fn uninstantiable(error: &Error) -> Fault {
    let message = if error.is::<PoolConcurrencyLimitError>() {
        format!("the process has no room for another instance ({error}); close some objects")
    } else if says(error, "resource limit exceeded") {
        format!(
            "the component needs more than an instance may have, which is {MAX_MEMORIES} memories, \
             {MAX_TABLES} tables and {MAX_CORE_INSTANCES} core instances: {error}"
        )
    } else {
        format!("the system has no room for another instance: {error:#}")
    };
    Fault::new(ErrorKind::Limit, message)
}

/// For the errors whose types Wasmtime keeps private. Tests pin each of these texts.
fn says(error: &Error, text: &str) -> bool {
    error.chain().any(|cause| cause.to_string().contains(text))
}

fn ran(error: &Error) -> bool {
    error.is::<Trap>() || error.is::<WasmBacktrace>()
}

fn trap(mut message: String, stderr_tail: &StderrTail) -> Fault {
    if let Some(line) = stderr_tail.last_line() {
        _ = write!(message, "; the last line on its stderr was: {line}");
    }
    Fault::new(ErrorKind::Trap, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a guest made by componentize-py 0.25 fails after it has printed `exception`.
    fn python_failure(exception: &str, refusal: Option<Fault>) -> Fault {
        let stderr = format!(
            "earlier output\nTraceback (most recent call last):\n  File \"a.py\", line 1\n\
             {exception}\nthread '<unnamed>' (1) panicked at runtime/src/lib.rs:1280:25:\n\
             Python function threw an unexpected exception\nnote: run with `RUST_BACKTRACE=1`"
        );
        let mut stderr_tail = StderrTail::default();
        stderr.lines().for_each(|line| stderr_tail.remember(line.into()));
        Failure::Running(Trap::UnreachableCodeReached.into()).explain(refusal, &stderr_tail)
    }

    #[test]
    fn an_uncaught_python_exception_is_a_trap_that_quotes_its_traceback() {
        let fault = python_failure("KeyError: 'a'", None);
        let expected = "the guest raised an exception:\nTraceback (most recent call last):\n  \
                        File \"a.py\", line 1\nKeyError: 'a'";
        assert_eq!((fault.kind, &*fault.message), (ErrorKind::Trap, expected));
    }

    #[test]
    fn a_refused_growth_is_blamed_for_pythons_memory_error_and_for_no_other() {
        let refusal = || Some(Fault::new(ErrorKind::OutOfMemory, "refused"));
        assert_eq!(python_failure("MemoryError", refusal()).kind, ErrorKind::OutOfMemory);
        assert_eq!(python_failure("KeyError: 'a'", refusal()).kind, ErrorKind::Trap);
    }
}
