use std::ptr::null_mut;

use xz_core::common::{
    alone_decoder::lzma_alone_decoder,
    alone_encoder::lzma_alone_encoder,
    auto_decoder::lzma_auto_decoder,
    common::{lzma_code, lzma_end, lzma_get_check},
    filter_decoder::lzma_raw_decoder,
    filter_encoder::lzma_raw_encoder,
    stream_decoder::lzma_stream_decoder,
    stream_encoder::lzma_stream_encoder,
};
use xz_core::lzma::lzma_encoder_presets::lzma_lzma_preset;
use xz_core::types::{
    LZMA_FILTER_DELTA, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2, LZMA_OK, LZMA_OPTIONS_ERROR,
    LZMA_TELL_ANY_CHECK, LZMA_TELL_NO_CHECK, LZMA_VLI_UNKNOWN, lzma_filter, lzma_options_lzma,
    lzma_stream,
};

use crate::Step;
use crate::python::{Arguments, Outcome, capsule, integer, integers, invalid};

// The values of `lzma.FORMAT_*`.
const AUTO: u64 = 0;
const XZ: u64 = 1;
const ALONE: u64 = 2;
const RAW: u64 = 3;

pub struct Stream(lzma_stream);

/// The options of any filter. The words are `lzma_options_delta` or `lzma_options_bcj`.
#[repr(C)]
union Options {
    lzma: lzma_options_lzma,
    words: [u32; 2],
}

/// A filter is ten words: two of its id, then its options in the order that `preset` gives.
fn filter(words: &[u32; 10]) -> (u64, Options) {
    let id = u64::from(words[0]) | u64::from(words[1]) << 32;
    // SAFETY: the options are integers and raw pointers, which may all be zero.
    let mut lzma: lzma_options_lzma = unsafe { std::mem::zeroed() };
    let mut options = Options { lzma };
    match id {
        LZMA_FILTER_LZMA1 | LZMA_FILTER_LZMA2 => {
            [_, _, lzma.dict_size, lzma.lc, lzma.lp, lzma.pb, _, lzma.nice_len, _, lzma.depth] =
                *words;
            (lzma.mode, lzma.mf) = (words[6] as _, words[8] as _);
            options.lzma = lzma;
        }
        LZMA_FILTER_DELTA => options.words = [0, words[2]],
        _ => options.words = [words[2], 0],
    }
    (id, options)
}

/// `xz(compresses, format, check, memory_limit, filters) -> stream`, or the status if it failed.
pub fn open(arguments: &mut Arguments) -> Outcome {
    let (compresses, format) = (arguments.integer(0)? != 0, arguments.integer(1)?);
    let (check, limit) = (arguments.integer(2)? as _, arguments.integer(3)?);
    let words = arguments.buffer(4)?.words();
    let mut options: Vec<_> = words.as_chunks().0.iter().map(filter).collect();
    let filters: Vec<_> = (options.iter_mut())
        .map(|(id, options)| (*id, std::ptr::from_mut(options).cast()))
        .chain([(LZMA_VLI_UNKNOWN, null_mut())])
        .map(|(id, options)| lzma_filter { id, options })
        .collect();
    let flags = LZMA_TELL_ANY_CHECK | LZMA_TELL_NO_CHECK;
    // SAFETY: the library asks for a stream of zeros, which may move. The filters end with their
    // marker, each points at options of its own kind, and the library copies them.
    let (stream, status) = unsafe {
        let mut stream = Stream(std::mem::zeroed());
        let raw = &mut stream.0;
        let status = match (compresses, format) {
            (true, XZ) => lzma_stream_encoder(raw, filters.as_ptr(), check),
            (true, ALONE) if filters[0].id == LZMA_FILTER_LZMA1 => {
                lzma_alone_encoder(raw, filters[0].options.cast())
            }
            (true, RAW) => lzma_raw_encoder(raw, filters.as_ptr()),
            (false, AUTO) => lzma_auto_decoder(raw, limit, flags),
            (false, XZ) => lzma_stream_decoder(raw, limit, flags),
            (false, ALONE) => lzma_alone_decoder(raw, limit),
            (false, RAW) => lzma_raw_decoder(raw, filters.as_ptr()),
            _ => LZMA_OPTIONS_ERROR,
        };
        (stream, status)
    };
    match status {
        LZMA_OK => capsule(crate::Stream::Xz(stream)),
        _ => integer(status.into()),
    }
}

/// `xz_check(stream) -> int`, once `step` has said that it is known.
pub fn check(arguments: &mut Arguments) -> Outcome {
    match arguments.stream(0)? {
        crate::Stream::Xz(stream) => integer(lzma_get_check(&stream.0).into()),
        _ => Err(invalid(c"not an xz stream")),
    }
}

/// `xz_preset(preset) -> (dict_size, lc, lp, pb, mode, nice_len, mf, depth)`, or `()` if unknown.
pub fn preset(arguments: &mut Arguments) -> Outcome {
    let preset = arguments.integer(0)? as u32;
    // SAFETY: the options may all be zero, and the library only writes to them.
    let (lzma, failed) = unsafe {
        let mut lzma: lzma_options_lzma = std::mem::zeroed();
        let failed = lzma_lzma_preset(&mut lzma, preset);
        (lzma, failed)
    };
    let (mode, finder) = (lzma.mode as _, lzma.mf as _);
    let words =
        [lzma.dict_size, lzma.lc, lzma.lp, lzma.pb, mode, lzma.nice_len, finder, lzma.depth];
    let values = words.map(i64::from);
    integers(if failed == 0 { &values } else { &[] })
}

impl Stream {
    pub fn step(&mut self, action: u32, input: &[u8], output: &mut [u8]) -> Step {
        let raw = &mut self.0;
        (raw.next_in, raw.avail_in) = (input.as_ptr(), input.len());
        (raw.next_out, raw.avail_out) = (output.as_mut_ptr(), output.len());
        // SAFETY: the stream is initialized and points at the two slices. It checks the action.
        let status = unsafe { lzma_code(raw, action as _) };
        Step {
            status: status.into(),
            read: input.len() - raw.avail_in,
            written: output.len() - raw.avail_out,
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is initialized or all zeros, and is ended once.
        unsafe { lzma_end(&mut self.0) }
    }
}
