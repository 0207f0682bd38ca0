//! Compiling in a child process, which has limits and is ended when nobody waits for it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, Stdio};
use std::sync::OnceLock;

use alongside_protocol::{ErrorKind, Fault};
use bytesize::ByteSize;
use rustix::process::{Resource, getrlimit};
use wasmtime::Engine;

use super::child::{COMPILED, INVALID, read_bytes, read_number, write_bytes};
use super::{Wanted, engine_hash, invalid};
use crate::limits::machine_memory_bytes;
use crate::runtime::engine::Layout;

const BASE_MEMORY_BYTES: u64 = 2 << 30;
const MEMORY_PER_BYTE: u64 = 64;

/// Of a core's time, over all threads.
const BASE_SECONDS: u64 = 120;
const SECONDS_PER_MIB: u64 = 20;

static COMMAND: OnceLock<(OsString, Vec<OsString>)> = OnceLock::new();

/// Has all hosts of this process compile by running `program`, which must call
/// [`compile_for_parent`](super::compile_for_parent) from this same build. The first call counts.
pub fn compile_in_children(program: OsString, arguments: Vec<OsString>) {
    _ = COMMAND.set((program, arguments));
}

/// A running child, which is ended when this is dropped.
struct Child<'a> {
    process: process::Child,
    socket: UnixStream,
    wanted: Wanted<'a>,
    memory_bytes: u64,
    seconds: u64,
}

/// `None` if no child can be started.
pub(super) fn compile(
    engine: &Engine,
    layout: Layout,
    bytes: &[u8],
    wanted: Wanted<'_>,
) -> Option<Result<Vec<u8>, Fault>> {
    let (program, arguments) = COMMAND.get()?;
    let started = Child::start(Command::new(program).args(arguments), bytes.len() as u64, wanted);
    match started.and_then(|mut child| child.greet(engine, layout).map(|()| child)) {
        Ok(child) => Some(child.compile(bytes)),
        Err(error) => wanted.check().err().map(Err).or_else(|| {
            tracing::warn!(?program, %error, "cannot start a compiler; compiling in this process");
            None
        }),
    }
}

impl<'a> Child<'a> {
    fn start(command: &mut Command, size_bytes: u64, wanted: Wanted<'a>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(Wanted::INTERVAL))?;
        socket.set_write_timeout(Some(Wanted::INTERVAL))?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // A group of its own, so that Ctrl-C is the program's to act on.
        let process = command.process_group(0).spawn()?;
        let memory_bytes = BASE_MEMORY_BYTES + MEMORY_PER_BYTE * size_bytes;
        let within = |resource, limit: u64| getrlimit(resource).current.unwrap_or(limit).min(limit);
        Ok(Self {
            process,
            socket,
            wanted,
            memory_bytes: within(Resource::Data, memory_bytes.min(machine_memory_bytes() / 4 * 3)),
            seconds: within(Resource::Cpu, BASE_SECONDS + SECONDS_PER_MIB * (size_bytes >> 20)),
        })
    }

    fn greet(&mut self, engine: &Engine, layout: Layout) -> io::Result<()> {
        let numbers = [(layout == Layout::Compact).into(), self.memory_bytes, self.seconds];
        self.write_all(numbers.map(u64::to_le_bytes).as_flattened())?;
        match read_number(self)? == engine_hash(engine) {
            true => Ok(()),
            false => Err(io::Error::other("it is of another build")),
        }
    }

    fn compile(mut self, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
        let answer = write_bytes(&mut self, bytes)
            .and_then(|()| Ok((read_number(&mut self)?, read_bytes(&mut self)?)));
        self.wanted.check()?;
        let memory =
            format!("its {} of memory, or what `ulimit -v` leaves", ByteSize(self.memory_bytes));
        let limit = match answer {
            Ok((COMPILED, code)) => return Ok(code),
            Ok((INVALID, why)) => return Err(invalid(String::from_utf8_lossy(&why))),
            Ok(_) => memory,
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                return Err(Fault::new(ErrorKind::Limit, error.to_string()));
            }
            Err(_) => match self.end() {
                Some(libc::SIGXCPU) => format!("its {} s of a core's time", self.seconds),
                Some(libc::SIGKILL) => "the system would give it, and was killed".into(),
                Some(signal @ (libc::SIGTERM | libc::SIGINT | libc::SIGHUP)) => {
                    let message = format!("the compiler was stopped by signal {signal}");
                    return Err(Fault::new(ErrorKind::Cancelled, message));
                }
                _ => memory,
            },
        };
        let size = ByteSize(bytes.len() as u64);
        let message = format!(
            "the component ({size}) is too costly to compile: the compiler needed more than \
             {limit}; optimize it, or split its largest functions"
        );
        Err(Fault::new(ErrorKind::Limit, message))
    }

    /// Gives the signal that it died of.
    fn end(&mut self) -> Option<i32> {
        // Where the program reaps all children itself, the id may be another's by now.
        if self.process.try_wait().ok()?.is_none() {
            _ = self.process.kill();
        }
        self.process.wait().ok()?.signal()
    }

    /// Repeats `step` while it times out. The socket's end is no sure sign of the child's, since a
    /// fork of this process may hold the child's end too.
    fn persist<T>(&mut self, mut step: impl FnMut(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        loop {
            let is_alive = matches!(self.process.try_wait(), Ok(None));
            match step(&self.socket) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && is_alive => {
                    self.wanted.check().map_err(io::Error::other)?;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Read for Child<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.persist(|mut socket| socket.read(buffer))
    }
}

impl Write for Child<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.persist(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        self.end();
    }
}
