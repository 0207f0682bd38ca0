//! A stand-in for NVIDIA's driver, with a GPU for each thread.
//!
//! It is as strict as the real one may be: no work is done before the stream is waited for, the
//! GPU's addresses mean nothing to the processor, and a copy needs a context. It cannot allocate.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::{mem, ptr};

use crate::cuda::driver::{Address, Driver, Opaque, Status};

pub(super) const STREAM: Opaque = ptr::without_provenance_mut(0x57);
const CONTEXT: Opaque = ptr::without_provenance_mut(0xC0);
const UNKNOWN: Status = 999;

thread_local! {
    static GPU: RefCell<Gpu> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Gpu {
    /// Each buffer, whose address is its position plus one.
    memory: Vec<Vec<u8>>,
    queue: Vec<Work>,
    contexts: usize,
    failing: Option<&'static str>,
}

enum Work {
    Kernel(usize, Vec<u8>),
    ToHost(usize, *mut u8),
    ToDevice(usize, *const u8),
}

pub(super) fn gpu<T>(work: impl FnOnce(&mut Gpu) -> T) -> T {
    GPU.with_borrow_mut(work)
}

impl Gpu {
    /// A buffer that holds rubbish until a kernel on the stream has filled it.
    pub(super) fn produce(&mut self, words: &[u32]) -> *mut u8 {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.push(vec![0xAA; bytes.len()]);
        self.queue.push(Work::Kernel(self.memory.len() - 1, bytes));
        ptr::without_provenance_mut(self.memory.len())
    }

    pub(super) fn read(&self, buffer: *mut u8) -> Vec<u32> {
        self.memory[buffer.addr() - 1]
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect()
    }

    pub(super) fn fail_next(&mut self, function: &'static str) {
        self.failing = Some(function);
    }

    pub(super) fn assert_at_rest(&self) {
        assert_eq!(self.contexts, 0, "a context was left current");
        assert!(
            self.queue.iter().all(|work| matches!(work, Work::Kernel(..))),
            "a copy was left queued"
        );
    }

    /// Checks a copy, and gives the position of its buffer.
    fn check_object(&self, buffer: Address, len: usize, stream: Opaque) -> usize {
        let nth = usize::try_from(buffer).unwrap() - 1;
        assert_eq!((stream, self.contexts, len), (STREAM, 1, self.memory[nth].len()));
        let is_idle = !self.queue.iter().any(|work| matches!(work, Work::Kernel(..)));
        assert!(is_idle, "a copy would block inside the driver, behind earlier work");
        nth
    }

    fn drain(&mut self) {
        for work in mem::take(&mut self.queue) {
            // SAFETY: the driver's caller keeps each copy's memory until it has waited for the stream.
            unsafe {
                match work {
                    Work::Kernel(nth, bytes) => self.memory[nth] = bytes,
                    Work::ToHost(nth, to) => {
                        to.copy_from(self.memory[nth].as_ptr(), self.memory[nth].len())
                    }
                    Work::ToDevice(nth, from) => {
                        from.copy_to(self.memory[nth].as_mut_ptr(), self.memory[nth].len())
                    }
                }
            }
        }
    }
}

fn attempt(function: &str, work: impl FnOnce(&mut Gpu)) -> Status {
    gpu(|gpu| match gpu.failing.take_if(|name| *name == function) {
        Some(_) => UNKNOWN,
        None => {
            work(gpu);
            0
        }
    })
}

unsafe extern "C" fn error_name(_: Status, name: *mut *const c_char) -> Status {
    // SAFETY: the caller gives a place to write.
    unsafe { *name = c"CUDA_ERROR_UNKNOWN".as_ptr() };
    0
}

unsafe extern "C" fn stream_context(stream: Opaque, context: *mut Opaque) -> Status {
    assert_eq!(stream, STREAM);
    // SAFETY: the caller gives a place to write.
    attempt("cuStreamGetCtx", |_| unsafe { *context = CONTEXT })
}

extern "C" fn push_context(context: Opaque) -> Status {
    assert_eq!(context, CONTEXT);
    attempt("cuCtxPushCurrent", |gpu| gpu.contexts += 1)
}

extern "C" fn pop_context(_: *mut Opaque) -> Status {
    attempt("cuCtxPopCurrent", |gpu| gpu.contexts -= 1)
}

extern "C" fn to_host(to: *mut c_void, from: Address, len: usize, stream: Opaque) -> Status {
    attempt("cuMemcpyDtoHAsync", |gpu| {
        gpu.queue.push(Work::ToHost(gpu.check_object(from, len, stream), to.cast()));
    })
}

extern "C" fn to_device(to: Address, from: *const c_void, len: usize, stream: Opaque) -> Status {
    attempt("cuMemcpyHtoDAsync", |gpu| {
        gpu.queue.push(Work::ToDevice(gpu.check_object(to, len, stream), from.cast()));
    })
}

extern "C" fn synchronize(stream: Opaque) -> Status {
    assert_eq!(stream, STREAM);
    gpu(Gpu::drain);
    attempt("cuStreamSynchronize", |_| {})
}

pub(super) fn driver() -> Driver {
    Driver {
        error_name,
        stream_context,
        push_context,
        pop_context,
        to_host,
        to_device,
        synchronize,
    }
}
