//! One visit from XLA: reading its call frame, and answering it.

use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use alongside::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::abi::{self, Api, CallFrame};
use crate::{invalid, malformed};

/// One of XLA's buffers, in the platform's own memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: *mut u8,
    pub(crate) len: usize,
}

// SAFETY: it is only an address. Whoever follows it answers for that.
unsafe impl Send for Span {}

pub(crate) type Spans = SmallVec<[Span; 4]>;

/// A frame that asks for a call.
pub(crate) struct Frame<'a> {
    raw: &'a mut CallFrame,
    api: &'static Api,
}

/// Answers a frame: with `execute`, unless XLA only asks about the handler. No panic gets out.
///
/// # Safety
///
/// `frame` must be the call frame that XLA gave a handler.
pub(crate) unsafe fn answer(
    frame: *mut c_void,
    execute: impl FnOnce(&mut Frame) -> Result<()>,
) -> *mut c_void {
    // SAFETY: the frame is this handler's alone until it returns. An extension of the metadata's
    // kind is the head of a `MetadataExtension`, and the table of functions is static.
    let mut frame = unsafe {
        let raw = &mut *frame.cast::<CallFrame>();
        if raw.extension_start.as_ref().is_some_and(|extension| extension.kind == abi::METADATA) {
            describe(&mut *(*raw.extension_start.cast::<abi::MetadataExtension>()).metadata);
            return ptr::null_mut();
        }
        Frame { api: &*raw.api, raw }
    };
    if frame.raw.stage != abi::EXECUTE {
        return ptr::null_mut();
    }
    contained(|| execute(&mut frame))
        .map_or_else(|error| raise(frame.api, &error), |()| ptr::null_mut())
}

fn describe(metadata: &mut abi::Metadata) {
    // The oldest version, which the widest range of runtimes accepts.
    metadata.api_version = abi::Version {
        struct_size: size_of::<abi::Version>(),
        extension_start: ptr::null_mut(),
        major_version: 0,
        minor_version: 1,
    };
    // A call waits for its stream, so it cannot be recorded in a command buffer.
    metadata.traits = 0;
}

/// Makes an error of a panic, which would abort the process if it reached XLA.
pub(crate) fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("no message");
        Err(Error::new(ErrorKind::HostLost, format!("Alongside's handler panicked: {text}")))
    })
}

fn raise(api: &Api, error: &Error) -> *mut c_void {
    let text = format!("{}: {error}", error.kind()).replace('\0', "\\0");
    let text = CString::new(text).unwrap_or_default();
    let mut args = abi::NewError {
        struct_size: size_of::<abi::NewError>(),
        extension_start: ptr::null_mut(),
        message: text.as_ptr(),
        errc: abi::ABORTED,
    };
    // SAFETY: the message ends in NUL, and XLA copies it.
    unsafe { (api.error_create)(&mut args) }
}

impl Frame<'_> {
    /// The key of the call's [`Site`](crate::Site).
    pub(crate) fn site(&self) -> Result<i64> {
        let abi::Attributes { size, types, attrs, .. } = self.raw.attrs;
        // SAFETY: both lists have `size` items, and each attribute is what its type says.
        unsafe {
            if size == 1 && *types == abi::SCALAR && (**attrs).dtype == abi::S64 {
                return Ok((**attrs).value.read_unaligned());
            }
        }
        Err(malformed("attributes"))
    }

    /// The operands, and the results after the handle, which passes through in place.
    pub(crate) fn buffers(&self) -> Result<(Spans, Spans)> {
        match (spans(&self.raw.args), spans(&self.raw.rets)) {
            (Some(operands), Some(results))
                if !results.is_empty() && operands.first() == results.first() =>
            {
                Ok((operands, Spans::from_slice(&results[1..])))
            }
            _ => Err(malformed("buffers")),
        }
    }

    /// A number that all devices of this run of the program share.
    pub(crate) fn run(&self) -> Result<i64> {
        let mut args = abi::GetRun {
            struct_size: size_of::<abi::GetRun>(),
            extension_start: ptr::null_mut(),
            ctx: self.raw.ctx,
            run_id: 0,
        };
        if self.api.struct_size < size_of::<Api>() {
            return Err(invalid("this version of XLA is too old for a call on several devices"));
        }
        // SAFETY: the table is long enough to have the entry, and the context is this frame's.
        granted("the run's id", unsafe { (self.api.run_id_get)(&mut args) })?;
        Ok(args.run_id)
    }

    /// The `CUstream` that the call's buffers are ordered on.
    pub(crate) fn stream(&self) -> Result<*mut c_void> {
        let mut args = abi::GetStream {
            struct_size: size_of::<abi::GetStream>(),
            extension_start: ptr::null_mut(),
            ctx: self.raw.ctx,
            stream: ptr::null_mut(),
        };
        // SAFETY: the context is this frame's.
        granted("the stream", unsafe { (self.api.stream_get)(&mut args) })?;
        Ok(args.stream)
    }

    /// Tells XLA that the call goes on after the handler returns, which must then be with `Ok`.
    /// The buffers stay valid until the promise is settled.
    pub(crate) fn defer(&mut self) -> Result<Promise> {
        let mut args = future(ptr::null_mut());
        // SAFETY: it only writes the new future into `args`.
        granted("a future", unsafe { (self.api.future_create)(&mut args) })?;
        self.raw.future = args.future;
        Ok(Promise { api: self.api, future: args.future })
    }
}

/// The end of a deferred call, which XLA waits for.
#[must_use]
pub(crate) struct Promise {
    api: &'static Api,
    future: *mut c_void,
}

// SAFETY: XLA's futures exist to be settled from other threads, and its table never changes.
unsafe impl Send for Promise {}

impl Promise {
    /// Ends the call. XLA may run the rest of its program on this thread before this returns.
    pub(crate) fn settle(self, outcome: Result<()>) {
        // SAFETY: XLA keeps a future until it is settled, which `self` allows only once. It takes
        // over the error.
        unsafe {
            match outcome {
                Ok(()) => (self.api.future_set_available)(&mut future(self.future)),
                Err(error) => (self.api.future_set_error)(&mut abi::FailFuture {
                    struct_size: size_of::<abi::FailFuture>(),
                    extension_start: ptr::null_mut(),
                    future: self.future,
                    error: raise(self.api, &error),
                }),
            };
        }
    }
}

fn future(future: *mut c_void) -> abi::Future {
    abi::Future { struct_size: size_of::<abi::Future>(), extension_start: ptr::null_mut(), future }
}

fn granted(what: &str, error: *mut c_void) -> Result<()> {
    if error.is_null() { Ok(()) } else { Err(invalid(format!("XLA did not give {what}"))) }
}

fn spans(buffers: &abi::Buffers) -> Option<Spans> {
    // SAFETY: both lists have `size` items, an item of the type `BUFFER` points to a buffer, and a
    // buffer has `rank` dimensions.
    unsafe {
        let each =
            items(buffers.types, buffers.size).iter().zip(items(buffers.items, buffers.size));
        each.map(|(&kind, &buffer)| {
            let buffer = (kind == abi::BUFFER).then(|| &*buffer)?;
            let mut dims = items(buffer.dims, buffer.rank).iter();
            let len = dims.try_fold(abi::width(buffer.dtype)?, |len, &dim| {
                len.checked_mul(dim.try_into().ok()?)
            })?;
            Some(Span { start: buffer.data, len })
        })
        .collect()
    }
}

/// A list of XLA's, whose pointer may be null if it is empty.
///
/// # Safety
///
/// `start` must point to `count` items that nothing changes during `'a`.
pub(crate) unsafe fn items<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count @ 1..) => unsafe { slice::from_raw_parts(start, count) },
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let literal = contained::<()>(|| panic!("plain")).unwrap_err();
        let formatted = contained::<()>(|| panic!("{}", literal.message().len())).unwrap_err();
        assert_eq!(literal.message(), "Alongside's handler panicked: plain");
        assert_eq!(formatted.message(), "Alongside's handler panicked: 35");
    }
}
