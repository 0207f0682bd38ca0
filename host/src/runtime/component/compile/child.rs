//! The child's end of compiling. Its standard input is a socket, and numbers are 8 bytes each.
//!
//! | From | What |
//! |---|---|
//! | the parent | whether the layout is compact, and the child's limits on memory and on time |
//! | the child | its engine's hash |
//! | the parent | the component's length and bytes |
//! | the child | the number of an outcome, and the length and bytes of the code or of a message |

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use alongside_protocol::{ErrorKind, allocation};
use rustix::process::{self, Resource, Rlimit, Signal};
use wasmtime::Engine;

use super::{compile_here, engine_hash};
use crate::runtime::engine::{Layout, Stack};

pub(super) const COMPILED: u64 = 0;
pub(super) const INVALID: u64 = 1;
pub(super) const NO_MEMORY: u64 = 2;

/// Compiles one component for the host that started this process, which it puts under limits.
pub fn compile_for_parent() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // If the machine runs out first, the kernel should end this process and not the job.
    _ = fs::write("/proc/self/oom_score_adj", "1000");
    let layout = if read_number(&mut socket)? == 0 { Layout::Full } else { Layout::Compact };
    lower(Resource::Data, read_number(&mut socket)?)?;
    lower(Resource::Cpu, read_number(&mut socket)?)?;
    lower(Resource::Core, 0)?;

    // The code is the same for any size of stack.
    let engine = Engine::new(&layout.config(Stack::Small)).map_err(io::Error::other)?;
    socket.write_all(&engine_hash(&engine).to_le_bytes())?;
    let bytes = read_bytes(&mut socket)?;
    let (outcome, answer) = match compile_here(&engine, &bytes) {
        Ok(code) => (COMPILED, code),
        Err(fault) if fault.kind == ErrorKind::Limit => (NO_MEMORY, fault.message.into()),
        Err(fault) => (INVALID, fault.message.into()),
    };
    socket.write_all(&outcome.to_le_bytes())?;
    write_bytes(&mut socket, &answer)
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Rlimit { current: Some(limit), ..process::getrlimit(resource) };
    Ok(process::setrlimit(resource, limit)?)
}

pub(super) fn read_number(source: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

pub(super) fn read_bytes(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = read_number(source)?;
    let mut bytes = allocation::vec(length.try_into().unwrap_or(usize::MAX))
        .map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
    let found = source.take(length).read_to_end(&mut bytes)?;
    if found as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

pub(super) fn write_bytes(sink: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(&(bytes.len() as u64).to_le_bytes())?;
    sink.write_all(bytes)
}
