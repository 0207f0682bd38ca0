//! Assertions about errors.

use std::fmt::Debug;

use alongside::{Call, Error, ErrorKind, Result, Value};

/// Asserts that `result` is an error of this kind whose text has each of `parts`.
#[track_caller]
pub(crate) fn error<T: Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = result.expect_err("this should fail");
    // With `--nocapture`, the suite doubles as a gallery of messages.
    println!("{error:?}");
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
    error
}

/// Makes a call, and asserts that it fails as in [`error`].
#[track_caller]
pub(crate) fn failure(call: Call<Value>, kind: ErrorKind, parts: &[&str]) -> Error {
    error(call.wait(), kind, parts)
}

/// Asserts that a call is an `invalid-argument` error, and is never sent.
#[track_caller]
pub(crate) fn refusal(call: Call<Value>, parts: &[&str]) -> Error {
    error(call.submit(), ErrorKind::InvalidArgument, parts)
}
