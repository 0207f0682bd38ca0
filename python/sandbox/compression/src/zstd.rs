//! A status is the library's `size_t` as a signed number, so errors are negative.

use std::ffi::CStr;
use std::mem::transmute;
use std::ptr::null_mut;

use libzstd_rs_sys as z;

use crate::Step;
use crate::python::{
    Arguments, Outcome, Raised, capsule, integer, integers, invalid, out_of_memory, text,
};

// The second item of `ZstdDict.as_digested_dict` and `as_prefix`.
const DIGESTED: u64 = 0;
const PREFIX: u64 = 2;

#[derive(Clone, Copy)]
enum Context {
    Compress(*mut z::ZSTD_CCtx),
    Decompress(*mut z::ZSTD_DCtx),
}

pub struct Stream {
    context: Context,
    // The context may point into these two.
    digested: *mut z::ZSTD_CDict,
    dictionary: Option<Box<[u8]>>,
}

fn signed(status: usize) -> i64 {
    status as isize as i64
}

fn stream(arguments: &mut Arguments) -> Result<&mut Stream, Raised> {
    match arguments.stream(0)? {
        crate::Stream::Zstd(stream) => Ok(stream),
        _ => Err(invalid(c"not a Zstandard stream")),
    }
}

fn parameters(number: u64) -> (z::ZSTD_cParameter, z::ZSTD_dParameter) {
    // SAFETY: both are transparent wrappers of a `u32`, and the library refuses unknown values.
    unsafe { transmute::<[u32; 2], _>([number as u32; 2]) }
}

/// `zstd(compresses) -> stream`
pub fn open(arguments: &mut Arguments) -> Outcome {
    // SAFETY: they have no arguments.
    let context = unsafe {
        match arguments.integer(0)? {
            0 => z::ZSTD_createDCtx().as_mut().map(|raw| Context::Decompress(raw)),
            _ => z::ZSTD_createCCtx().as_mut().map(|raw| Context::Compress(raw)),
        }
    };
    let context = context.ok_or_else(out_of_memory)?;
    capsule(crate::Stream::Zstd(Stream { context, digested: null_mut(), dictionary: None }))
}

/// `zstd_set(stream, parameter, value) -> status`
pub fn set(arguments: &mut Arguments) -> Outcome {
    let (parameter, value) = (parameters(arguments.integer(1)?), arguments.integer(2)? as i32);
    // SAFETY: the context is alive, and the library checks the value.
    integer(signed(unsafe {
        match stream(arguments)?.context {
            Context::Compress(raw) => z::ZSTD_CCtx_setParameter(raw, parameter.0, value),
            Context::Decompress(raw) => z::ZSTD_DCtx_setParameter(raw, parameter.1, value),
        }
    }))
}

/// `zstd_load(stream, dictionary, use, level) -> status`, at most once.
pub fn load(arguments: &mut Arguments) -> Outcome {
    let content = arguments.buffer(1)?;
    let (usage, level) = (arguments.integer(2)?, arguments.integer(3)? as i32);
    let stream = stream(arguments)?;
    if stream.dictionary.is_some() {
        return Err(invalid(c"the stream has a dictionary already"));
    }
    let mut copy = Vec::new();
    copy.try_reserve_exact(content.bytes().len()).map_err(|_| out_of_memory())?;
    copy.extend_from_slice(content.bytes());
    let kept = stream.dictionary.insert(copy.into());
    let (start, size) = (kept.as_ptr().cast(), kept.len());
    // SAFETY: the context is alive, and the stream keeps both forms of the dictionary as long.
    integer(signed(unsafe {
        match (stream.context, usage) {
            (Context::Compress(raw), DIGESTED) => {
                stream.digested = z::ZSTD_createCDict(start, size, level);
                if stream.digested.is_null() {
                    return integer(-1);
                }
                z::ZSTD_CCtx_refCDict(raw, stream.digested)
            }
            (Context::Compress(raw), PREFIX) => z::ZSTD_CCtx_refPrefix(raw, start, size),
            (Context::Compress(raw), _) => z::ZSTD_CCtx_loadDictionary(raw, start, size),
            (Context::Decompress(raw), PREFIX) => z::ZSTD_DCtx_refPrefix(raw, start, size),
            (Context::Decompress(raw), _) => z::ZSTD_DCtx_loadDictionary(raw, start, size),
        }
    }))
}

/// `zstd_pledge(stream, size) -> status`
pub fn pledge(arguments: &mut Arguments) -> Outcome {
    let size = arguments.integer(1)?;
    let Context::Compress(raw) = stream(arguments)?.context else {
        return Err(invalid(c"the stream does not compress"));
    };
    // SAFETY: the context is alive.
    integer(signed(unsafe { z::ZSTD_CCtx_setPledgedSrcSize(raw, size) }))
}

/// `zstd_reset(stream) -> status` gives up the current frame.
pub fn reset(arguments: &mut Arguments) -> Outcome {
    let session = z::ZSTD_ResetDirective::ZSTD_reset_session_only;
    // SAFETY: the context is alive.
    integer(signed(unsafe {
        match stream(arguments)?.context {
            Context::Compress(raw) => z::ZSTD_CCtx_reset(raw, session),
            Context::Decompress(raw) => z::ZSTD_DCtx_reset(raw, session),
        }
    }))
}

/// `zstd_bounds(compresses, parameter) -> (status, lowest, highest)`
pub fn bounds(arguments: &mut Arguments) -> Outcome {
    let parameter = parameters(arguments.integer(1)?);
    let (status, lowest, highest) = if arguments.integer(0)? == 0 {
        let bounds = z::ZSTD_dParam_getBounds(parameter.1);
        (bounds.error, bounds.lowerBound, bounds.upperBound)
    } else {
        // SAFETY: it only reads its argument.
        let bounds = unsafe { z::ZSTD_cParam_getBounds(parameter.0) };
        (bounds.error, bounds.lowerBound, bounds.upperBound)
    };
    integers(&[signed(status), lowest.into(), highest.into()])
}

/// `zstd_frame(data) -> (compressed size or status, content size, dictionary id)`
pub fn frame(arguments: &mut Arguments) -> Outcome {
    let data = arguments.buffer(0)?;
    let (start, size) = (data.bytes().as_ptr().cast(), data.bytes().len());
    // SAFETY: each only reads the buffer.
    integers(&unsafe {
        [
            signed(z::ZSTD_findFrameCompressedSize(start, size)),
            z::ZSTD_getFrameContentSize(start, size) as i64,
            z::ZSTD_getDictID_fromFrame(start, size).into(),
        ]
    })
}

/// `zstd_train(output, samples, sizes) -> size or status`
pub fn train(arguments: &mut Arguments) -> Outcome {
    let (mut output, samples) = (arguments.writable_buffer(0)?, arguments.buffer(1)?);
    let sizes: Vec<_> = arguments.buffer(2)?.words().iter().map(|&size| size as usize).collect();
    if sizes.iter().map(|&size| size as u64).sum::<u64>() != samples.bytes().len() as u64 {
        return Err(invalid(c"The samples size tuple doesn't match the concatenation's size."));
    }
    let output = output.bytes_apart_from(&samples)?;
    let (start, room) = (output.as_mut_ptr().cast(), output.len());
    let (samples, count) = (samples.bytes().as_ptr().cast(), sizes.len() as u32);
    // SAFETY: each pointer comes with its length, and the sizes add up to that of the samples.
    integer(signed(unsafe {
        z::ZDICT_trainFromBuffer(start, room, samples, sizes.as_ptr(), count)
    }))
}

/// `zstd_error(status) -> str`
pub fn error(arguments: &mut Arguments) -> Outcome {
    let status = arguments.integer(0)? as usize;
    // SAFETY: the library gives a static C string for any status.
    text(unsafe { CStr::from_ptr(z::ZSTD_getErrorName(status)) })
}

impl Stream {
    pub fn step(&mut self, action: u32, input: &[u8], output: &mut [u8]) -> Step {
        let mut from = z::ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
        let mut to =
            z::ZSTD_outBuffer { dst: output.as_mut_ptr().cast(), size: output.len(), pos: 0 };
        // SAFETY: the context is alive, and the buffers are the two slices. It checks the action.
        let status = unsafe {
            match self.context {
                Context::Compress(raw) => z::ZSTD_compressStream2(raw, &mut to, &mut from, action),
                Context::Decompress(raw) => z::ZSTD_decompressStream(raw, &mut to, &mut from),
            }
        };
        Step { status: signed(status), read: from.pos, written: to.pos }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: each is freed once, the context first. A null dictionary is allowed.
        unsafe {
            match self.context {
                Context::Compress(raw) => z::ZSTD_freeCCtx(raw),
                Context::Decompress(raw) => z::ZSTD_freeDCtx(raw),
            };
            z::ZSTD_freeCDict(self.digested);
        }
    }
}
