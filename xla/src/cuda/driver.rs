//! NVIDIA's driver, which is loaded at run time so that one build serves every machine.
//!
//! The signatures and the symbols' versions are those of `cuda.h` in CUDA 12.9.

use std::ffi::{CStr, c_char, c_int, c_ulonglong, c_void};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::LazyLock;

use alongside::{Error, ErrorKind, Result};
use libloading::Library;

pub(super) type Status = c_int;
pub(super) type Address = c_ulonglong;
/// A `CUstream` or a `CUcontext`.
pub(super) type Opaque = *mut c_void;

pub(super) struct Driver {
    pub(super) error_name: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    pub(super) stream_context: unsafe extern "C" fn(Opaque, *mut Opaque) -> Status,
    pub(super) push_context: unsafe extern "C" fn(Opaque) -> Status,
    pub(super) pop_context: unsafe extern "C" fn(*mut Opaque) -> Status,
    pub(super) to_host: unsafe extern "C" fn(*mut c_void, Address, usize, Opaque) -> Status,
    pub(super) to_device: unsafe extern "C" fn(Address, *const c_void, usize, Opaque) -> Status,
    pub(super) synchronize: unsafe extern "C" fn(Opaque) -> Status,
}

impl Driver {
    pub(super) fn nvidia() -> Result<&'static Self> {
        static NVIDIA: LazyLock<Result<Driver>> = LazyLock::new(|| Driver::load("libcuda.so.1"));
        NVIDIA.as_ref().map_err(Error::clone)
    }

    pub(super) fn load(name: &str) -> Result<Self> {
        // SAFETY: the library is NVIDIA's driver, which XLA has loaded and initialized, and each
        // symbol has the signature that its field gives. It is never unloaded.
        let load = || unsafe {
            let library = ManuallyDrop::new(Library::new(name)?);
            Ok(Self {
                error_name: *library.get(c"cuGetErrorName")?,
                stream_context: *library.get(c"cuStreamGetCtx")?,
                push_context: *library.get(c"cuCtxPushCurrent_v2")?,
                pop_context: *library.get(c"cuCtxPopCurrent_v2")?,
                to_host: *library.get(c"cuMemcpyDtoHAsync_v2")?,
                to_device: *library.get(c"cuMemcpyHtoDAsync_v2")?,
                synchronize: *library.get(c"cuStreamSynchronize")?,
            })
        };
        load().map_err(|error: libloading::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::new(ErrorKind::HostLost, format!("NVIDIA's driver cannot be loaded: {cause}"))
        })
    }

    pub(super) fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: it writes a static string through the pointer, or null for an unknown status.
        let name = unsafe {
            (self.error_name)(status, &mut name);
            if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
        };
        let message = format!("{function} failed with {} ({status})", name.to_string_lossy());
        Err(Error::new(ErrorKind::HostLost, message))
    }
}
