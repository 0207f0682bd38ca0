//! Memory that both ends of a Unix socket have mapped.
//!
//! It is one file, which the host makes for this connection alone. It holds a `ring` for each
//! direction, through which any large message can pass. From version 2 it also holds a `heap` for
//! each direction, where a tensor can be read in place.

mod heap;
mod ring;

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use alongside_protocol::Version;
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::process::{Resource, getrlimit};

use self::heap::HEAP_BYTES;
pub(crate) use self::heap::PeerHeap;
pub use self::heap::{SharedBuffer, SharedHeap};
use self::ring::RING_BYTES;
pub(crate) use self::ring::{RingReader, RingWriter, SLOT_BYTES};
use crate::Side;

const RINGS_BYTES: usize = 2 * RING_BYTES;
const WITH_HEAPS_BYTES: usize = RINGS_BYTES + 2 * HEAP_BYTES;

/// What `statfs` calls memory in ordinary pages. One of huge pages may fail to supply a page.
const TMPFS_MAGIC: fs::FsWord = 0x0102_1994;

/// One connection's shared memory, as one of its ends uses it.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    pub(crate) reader: RingReader,
    pub(crate) writer: RingWriter,
    pub(crate) heaps: Option<(PeerHeap, SharedHeap)>,
}

impl SharedMemory {
    /// A host's, and the file for its controller.
    pub(crate) fn create(version: Version) -> io::Result<(Self, OwnedFd)> {
        let has_heaps = version >= Version::V2 && is_unlimited(Resource::Fsize);
        let size_bytes = if has_heaps { WITH_HEAPS_BYTES } else { RINGS_BYTES };
        let file = fs::memfd_create("alongside", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::ftruncate(&file, size_bytes as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok((Self::map(&file, Side::Host, has_heaps)?, file))
    }

    /// A controller's, unless the host could take the file's pages away, which raises `SIGBUS`.
    pub(crate) fn open(file: impl AsFd) -> io::Result<Self> {
        if fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK)
            && let Ok(size_bytes @ (RINGS_BYTES | WITH_HEAPS_BYTES)) =
                usize::try_from(fs::fstat(&file)?.st_size)
            && fs::fstatfs(&file)?.f_type == TMPFS_MAGIC
        {
            return Self::map(file, Side::Controller, size_bytes == WITH_HEAPS_BYTES);
        }
        Err(io::Error::other("the file is not sealed memory of a known size"))
    }

    fn map(file: impl AsFd, side: Side, has_heaps: bool) -> io::Result<Self> {
        // Of each pair, the one that the host reads comes first.
        let (read, written) = if side == Side::Host { (0, 1) } else { (1, 0) };
        let map = |offset: usize, length| {
            MmapOptions::new().offset(offset as u64).len(length).map_raw(file.as_fd().as_raw_fd())
        };
        let rings = Arc::new(map(0, RINGS_BYTES)?);
        let heaps = || -> io::Result<Arc<MmapRaw>> {
            let memory = map(RINGS_BYTES, 2 * HEAP_BYTES)?;
            memory.advise(Advice::DontDump)?;
            Ok(Arc::new(memory))
        };
        // Under `ulimit -v`, sandboxes have better uses for the addresses.
        let heaps = (has_heaps && is_unlimited(Resource::As)).then(heaps).and_then(Result::ok);
        Ok(Self {
            reader: RingReader::new(rings.clone(), read * RING_BYTES),
            writer: RingWriter::new(rings, written * RING_BYTES),
            heaps: heaps.map(|memory| {
                let theirs = PeerHeap::new(memory.clone(), read * HEAP_BYTES, side);
                (theirs, SharedHeap::new(memory, written * HEAP_BYTES))
            }),
        })
    }
}

fn is_unlimited(resource: Resource) -> bool {
    getrlimit(resource).current.is_none()
}
