//! Assertions about errors and futures.

use std::pin::Pin;
use std::task::{Context, Waker};

use alongside::{Error, ErrorKind, Result};

/// Asserts an error of this kind whose message holds `text`. `--nocapture` shows it as a user sees it.
#[track_caller]
pub(crate) fn fails<T>(result: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let Err(error) = result else { panic!("expected {kind} with {text:?}, but it succeeded") };
    println!("{error:?}");
    assert!(
        error.kind() == kind && error.message().contains(text),
        "expected {kind} with {text:?}, but got {error:?}"
    );
    error
}

/// Polls a future once, and says whether it is still waiting.
pub(crate) fn is_waiting(future: Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_pending()
}
