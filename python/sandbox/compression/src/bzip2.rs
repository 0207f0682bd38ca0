use libbz2_rs_sys as bz;

use crate::Step;
use crate::python::{Arguments, Outcome, capsule, out_of_memory};

pub struct Stream {
    // The library remembers this address.
    raw: Box<bz::bz_stream>,
    compresses: bool,
}

/// `bzip2(level) -> stream`, which decompresses if the level is 0.
pub fn open(arguments: &mut Arguments) -> Outcome {
    let level = arguments.integer(0)?.min(9) as i32;
    // SAFETY: the library asks for a stream of zeros, and the stream stays at its address.
    let (raw, status) = unsafe {
        let mut raw = Box::new(std::mem::zeroed());
        let status = match level {
            0 => bz::BZ2_bzDecompressInit(&mut *raw, 0, 0),
            _ => bz::BZ2_bzCompressInit(&mut *raw, level, 0, 0),
        };
        (raw, status)
    };
    if status != bz::BZ_OK {
        return Err(out_of_memory());
    }
    capsule(crate::Stream::Bzip2(Stream { raw, compresses: level > 0 }))
}

impl Stream {
    pub fn step(&mut self, action: u32, input: &[u8], output: &mut [u8]) -> Step {
        let raw = &mut *self.raw;
        (raw.next_in, raw.avail_in) = (input.as_ptr().cast(), input.len() as u32);
        (raw.next_out, raw.avail_out) = (output.as_mut_ptr().cast(), output.len() as u32);
        // SAFETY: the stream was initialized for this direction, and points at the two slices.
        let status = unsafe {
            match self.compresses {
                true => bz::BZ2_bzCompress(raw, action.min(2) as i32),
                false => bz::BZ2_bzDecompress(raw),
            }
        };
        Step {
            status: status.into(),
            read: input.len() - raw.avail_in as usize,
            written: output.len() - raw.avail_out as usize,
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream was initialized for this direction, and is ended once.
        unsafe {
            match self.compresses {
                true => bz::BZ2_bzCompressEnd(&mut *self.raw),
                false => bz::BZ2_bzDecompressEnd(&mut *self.raw),
            };
        }
    }
}
