//! Reading Python's frames out of the memory of a guest that has been stopped.
//!
//! The offsets are those of CPython 3.14 on wasm32. The guest could have written anything there, so
//! every read is checked, and the text is bounded and made printable.

use alongside_protocol::printable;
use rayon::ThreadPoolBuilder;
use wasmtime::{Func, Instance, Module, Store, WasmCoreDump};

use crate::runtime::sandbox::Guest;

/// `(module (import "" "" (func)) (func (call 0)) (start 1))`
const CALLS_ITS_IMPORT: &[u8] = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x02\x05\x01\0\0\0\0\
    \x03\x02\x01\0\x08\x01\x01\x0a\x06\x01\x04\0\x10\0\x0b";

const MAX_FRAMES: usize = 20;
const MAX_NAME_CHARS: usize = 300;

/// Files of the code that calls the user's.
const HIDDEN: [&str; 2] = ["/0/alongside/", "<frozen importlib"];

const THREAD_FRAME: usize = 52;

const FRAME_CODE: usize = 0;
const FRAME_PREVIOUS: usize = 4;
const FRAME_INSTRUCTION: usize = 28;
const FRAME_OWNER: usize = 38;
/// From this owner on, a frame marks an entry from C, and runs no Python.
const OWNED_BY_INTERPRETER: u8 = 3;

const CODE_FIRST_LINE: usize = 44;
const CODE_FILENAME: usize = 80;
const CODE_NAME: usize = 84;
const CODE_LINE_TABLE: usize = 92;
const CODE_INSTRUCTIONS: usize = 128;

/// Of `bytes` and `str` alike.
const LENGTH: usize = 8;
const BYTES_DATA: usize = 16;
const TEXT_STATE: usize = 16;
const TEXT_ASCII_DATA: usize = 20;
const TEXT_OTHER_DATA: usize = 28;

/// The innermost frames as Python prints them, each after a line break.
pub(super) async fn read(store: &mut Store<Guest>, thread_state: u32) -> Option<String> {
    // Wasmtime shows a component's memories only in a core dump, which any failing module leaves.
    let (engine, thread) = (store.engine(), ThreadPoolBuilder::new().num_threads(1).build().ok()?);
    let module = thread.install(|| Module::from_binary(engine, CALLS_ITS_IMPORT)).ok()?;
    let failing = Func::wrap(&mut *store, || Err::<(), _>(wasmtime::format_err!("for a dump")));
    let error = Instance::new_async(&mut *store, &module, &[failing.into()]).await.err()?;
    let memory = Memory(error.downcast_ref::<WasmCoreDump>()?.memories().first()?.data(&*store));

    let first = memory.word(thread_state as usize, THREAD_FRAME);
    let frames = std::iter::successors(first, |frame| memory.word(*frame, FRAME_PREVIOUS));
    let frames = frames.take_while(|frame| *frame != 0).take(10 * MAX_FRAMES);
    let mut lines: Vec<_> =
        frames.filter_map(|frame| memory.frame(frame)).take(MAX_FRAMES).collect();
    lines.reverse();
    (!lines.is_empty()).then(|| lines.concat())
}

#[derive(Clone, Copy)]
struct Memory<'a>(&'a [u8]);

impl<'a> Memory<'a> {
    fn frame(self, frame: usize) -> Option<String> {
        if self.bytes(frame, FRAME_OWNER, 1)?[0] >= OWNED_BY_INTERPRETER {
            return None;
        }
        let code = self.word(frame, FRAME_CODE)? & !3; // The lowest bits are a tag.
        let filename = self.text(self.word(code, CODE_FILENAME)?)?;
        if HIDDEN.iter().any(|prefix| filename.starts_with(prefix)) {
            return None;
        }
        let name = self.text(self.word(code, CODE_NAME)?)?;
        let table = self.word(code, CODE_LINE_TABLE)?;
        let table = self.bytes(table, BYTES_DATA, self.word(table, LENGTH)?.min(1 << 20))?;
        let offset = self.word(frame, FRAME_INSTRUCTION)?.checked_sub(code + CODE_INSTRUCTIONS)?;
        let first = i64::try_from(self.word(code, CODE_FIRST_LINE)?).ok()?;
        let line = first + line_offset(table, offset / 2);
        Some(format!("\n  File \"{filename}\", line {line}, in {name}"))
    }

    fn text(self, object: usize) -> Option<String> {
        let state = self.bytes(object, TEXT_STATE, 1)?[0];
        let (width, is_ascii) = (usize::from(state >> 2 & 7).max(1), state & 1 << 6 != 0);
        let length = self.word(object, LENGTH)?.min(MAX_NAME_CHARS);
        let start = if is_ascii { TEXT_ASCII_DATA } else { TEXT_OTHER_DATA };
        let units = self.bytes(object, start, length * width)?.chunks(width);
        let point = |unit: &[u8]| unit.iter().rfold(0, |point, byte| point << 8 | u32::from(*byte));
        let text: String = units.filter_map(|unit| char::from_u32(point(unit))).collect();
        Some(printable(&text, MAX_NAME_CHARS))
    }

    fn word(self, object: usize, offset: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.bytes(object, offset, 4)?.first_chunk()?) as usize)
    }

    fn bytes(self, object: usize, offset: usize, length: usize) -> Option<&'a [u8]> {
        self.0.get(object..)?.get(offset..)?.get(..length)
    }
}

/// How far below its function's first line an instruction is, from a `co_linetable`.
///
/// Each entry starts with the only byte of it whose highest bit is set. That byte has the entry's
/// form in the next four bits, and in the lowest three one less than its number of instructions.
fn line_offset(table: &[u8], instruction: usize) -> i64 {
    let (mut lines, mut covered) = (0, 0);
    for entry in table.chunk_by(|_, next| *next < 0x80) {
        lines += match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        covered += usize::from(entry[0] & 7) + 1;
        if covered > instruction {
            break;
        }
    }
    lines
}

/// Groups of six bits, the lowest first, with a seventh bit for "more". The lowest bit is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(5).take_while(|byte| **byte & 64 != 0).count() + 1;
    let number = bytes.iter().take(length).rfold(0, |sum, byte| sum << 6 | i64::from(byte & 63));
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}
