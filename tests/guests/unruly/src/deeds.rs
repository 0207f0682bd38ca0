//! How each deed is done.

use std::ffi::{CString, c_char, c_int};
use std::hint::black_box;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::time::Duration;
use std::{env, fs, iter, mem, process, thread};

use alongside_guest::__private::arrays::{self, TensorBuilder};
use alongside_guest::Tensor;
use wasi::clocks::monotonic_clock;
use wasi::filesystem::preopens;
use wasi::io::poll::poll;
use wasi::random::{insecure, random};

use crate::unruly::Deed;

const MIB: usize = 1 << 20;

pub(crate) fn attempt(deed: &Deed) -> io::Result<String> {
    match deed {
        Deed::Nothing => {}
        Deed::Spin => loop {
            black_box(());
        },
        Deed::Sleep => thread::sleep(Duration::from_secs(3600)),
        Deed::Recurse => return Ok(recurse(0).to_string()),
        Deed::Panic => panic!("asked to panic"),
        Deed::Exit(code) => process::exit(*code),
        Deed::Allocate => hoard(|| Ok(vec![1_u8; MIB]))?,
        Deed::HoardTensors => {
            hoard(|| Ok(Tensor::from_elements(&[MIB], iter::repeat_n(1_u8, MIB))))?
        }
        Deed::HoardHandles => hoard(|| Ok(monotonic_clock::subscribe_duration(3_600_000_000_000)))?,
        Deed::HoardEmptyTensors => hoard(|| Ok(empty_tensor()))?,
        Deed::HoardFiles(path) => hoard(|| fs::File::open(path))?,
        Deed::Flood(bytes) => {
            flood(io::stdout(), *bytes)?;
            flood(io::stderr(), *bytes)?;
        }
        Deed::ReadFile(path) => return fs::read_to_string(path),
        Deed::WriteFile(path) => fs::write(path, "written")?,
        Deed::Connect(port) => drop(TcpStream::connect((Ipv4Addr::LOCALHOST, *port))?),
        Deed::Listen => drop(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?),
        Deed::SendUdp(port) => {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            socket.send_to(b"sent", (Ipv4Addr::LOCALHOST, *port))?;
        }
        Deed::ReadEnv(name) => return env::var(name).map_err(io::Error::other),
        Deed::ReadStdin => return io::read_to_string(io::stdin()),
        Deed::Nap(millis) => thread::sleep(Duration::from_millis(*millis)),
        Deed::Fill => {
            let mut memory = vec![0_u8; 16 * MIB];
            loop {
                black_box(&mut memory).fill(1);
            }
        }
        Deed::Poll(times) => {
            let ready = monotonic_clock::subscribe_duration(0);
            return Ok(poll(&vec![&ready; *times as usize]).len().to_string());
        }
        Deed::HoardListings(path) => {
            // A listing of the C library's would take guest memory, and a descriptor too.
            let directories = preopens::get_directories();
            let (directory, _) = directories.iter().find(|(_, name)| name == path).unwrap();
            hoard(|| directory.read_directory().map_err(io::Error::other))?
        }
        Deed::List(path) => {
            let name =
                |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
            let mut names = fs::read_dir(path)?.map(name).collect::<io::Result<Vec<_>>>()?;
            names.sort();
            return Ok(names.join(","));
        }
        Deed::OpenFiles((path, count)) => {
            (0..*count).map(|_| fs::File::open(path)).collect::<io::Result<Vec<_>>>()?;
        }
        Deed::Random(bytes) => return Ok(variety(&random::get_random_bytes(*bytes))),
        Deed::InsecureRandom(bytes) => {
            return Ok(variety(&insecure::get_insecure_random_bytes(*bytes)));
        }
        Deed::NapUntil(millis) => {
            monotonic_clock::subscribe_instant(monotonic_clock::now() + millis * 1_000_000).block();
        }
    }
    Ok(String::new())
}

/// Takes the address of no local, so that its frames use WebAssembly's own stack and none of the
/// one that Rust keeps in linear memory.
#[inline(never)]
fn recurse(depth: u64) -> u64 {
    match depth {
        u64::MAX => 0,
        // The optimizer can turn an addition after a call into a loop, but not this.
        _ => recurse(depth + 1).rotate_left(7) ^ depth,
    }
}

fn hoard<T>(mut make: impl FnMut() -> io::Result<T>) -> io::Result<()> {
    loop {
        mem::forget(black_box(make()?));
    }
}

fn variety(bytes: &[u8]) -> String {
    let mut seen = [false; 256];
    bytes.iter().for_each(|byte| seen[usize::from(*byte)] = true);
    format!("{} {}", bytes.len(), seen.iter().filter(|seen| **seen).count())
}

fn flood(mut output: impl Write, bytes: u64) -> io::Result<()> {
    let line = format!("{:x<63}\n", "flood ");
    for (block, total) in [(line.repeat(64), bytes / 2), ("y".repeat(4096), bytes - bytes / 2)] {
        for start in (0..total).step_by(block.len()) {
            let left = usize::try_from(total - start).unwrap_or(usize::MAX);
            output.write_all(&block.as_bytes()[..left.min(block.len())])?;
        }
    }
    output.flush()
}

/// The standard library has no stable way to make a link on WASI, but its C library does.
pub(crate) fn symlink(target: &str, link: &str) -> io::Result<()> {
    unsafe extern "C" {
        fn symlink(target: *const c_char, link: *const c_char) -> c_int;
    }
    let (target, link) = (CString::new(target)?, CString::new(link)?);
    // SAFETY: the declaration is POSIX's, and both strings end in NUL and outlive the call.
    match unsafe { symlink(target.as_ptr(), link.as_ptr()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Bypasses the SDK, whose tensors take guest memory that could run out before the handles do.
fn empty_tensor() -> arrays::Tensor {
    TensorBuilder::finish(TensorBuilder::new(arrays::Dtype::Uint8, &[0], None))
}
