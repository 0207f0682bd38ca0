//! The pages of a memory that have been written to. No other needs copying.
//!
//! An instance's memory starts as a private mapping of its component's data, followed by zeros. The
//! kernel gives it a page of its own at the first write, and /proc/self/pagemap says which those are.

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use alongside_protocol::allocation;
use alongside_protocol::sync::PerProcess;
use rustix::mm::{Advice, madvise};
use rustix::param::page_size;

use crate::runtime::engine::Layout;
use crate::runtime::sandbox::yield_now;

/// How much is copied before other guests get a turn.
const PIECE_BYTES: usize = 8 << 20;

/// How much a [`SavedMemory`] keeps of the pages that calls write to.
const MOST_LEARNED_BYTES: usize = 4 << 20;

/// Makes a memory equal to another of the same component and size.
pub(super) async fn copy(layout: Layout, from: &[u8], to: &mut [u8]) {
    let [theirs, ours] = [from, to].map(|memory| written(layout, memory));
    let either: Vec<_> = theirs.into_iter().zip(ours).map(|(theirs, ours)| theirs | ours).collect();
    let mut copied = 0;
    for run in runs(&either) {
        for (from, to) in from[run.clone()].chunks(PIECE_BYTES).zip(to[run].chunks_mut(PIECE_BYTES))
        {
            if to.len() > 2 * page_size() {
                populate(to);
            }
            to.copy_from_slice(from);
            copied += to.len();
            if copied >= PIECE_BYTES {
                copied = 0;
                yield_now().await;
            }
        }
    }
}

/// A memory as it once was.
pub(super) struct SavedMemory {
    layout: Layout,
    /// For each page, where `bytes` has it. One that is not there was as a new instance has it.
    places: Vec<Option<usize>>,
    bytes: Vec<u8>,
    most_bytes: usize,
}

impl SavedMemory {
    /// `None` if there is no room for it.
    pub(super) fn of(layout: Layout, memory: &[u8]) -> Option<Self> {
        let written = written(layout, memory);
        let most_bytes = runs(&written).map(|run| run.len()).sum::<usize>() + MOST_LEARNED_BYTES;
        let (places, bytes) = (vec![None; written.len()], allocation::vec(most_bytes).ok()?);
        let mut saved = Self { layout, places, bytes, most_bytes };
        runs(&written).for_each(|run| saved.keep(memory, run));
        Some(saved)
    }

    pub(super) fn size_bytes(&self) -> usize {
        self.most_bytes
    }

    /// Puts back a memory of the same component and size.
    ///
    /// The next call will write to much the same pages as the last. So those are kept too, since
    /// copying a page takes far less time than a fault.
    pub(super) fn restore(&mut self, memory: &mut [u8]) -> io::Result<()> {
        let mut unknown = written(self.layout, memory);
        let pages = memory.chunks_mut(page_size()).zip(&self.places).zip(&mut unknown);
        for ((page, place), is_unknown) in pages {
            if let Some(place) = *place {
                page.copy_from_slice(&self.bytes[place..][..page.len()]);
                *is_unknown = false;
            }
        }
        for run in runs(&unknown) {
            let pages = &mut memory[run.clone()];
            // SAFETY: these whole pages are borrowed mutably, and stay mapped. Only their contents
            // change, to those of a new instance.
            unsafe { madvise(pages.as_mut_ptr().cast(), pages.len(), Advice::LinuxDontNeed) }?;
            if self.bytes.len() + run.len() <= self.most_bytes {
                self.keep(memory, run);
            }
        }
        Ok(())
    }

    fn keep(&mut self, memory: &[u8], run: Range<usize>) {
        for start in run.step_by(page_size()) {
            self.places[start / page_size()] = Some(self.bytes.len());
            self.bytes.extend_from_slice(&memory[start..][..page_size()]);
        }
    }
}

/// Whether each page may differ from a new instance's.
pub(super) fn written(layout: Layout, memory: &[u8]) -> Vec<bool> {
    static PAGEMAP: PerProcess<Pagemap> = PerProcess::new();
    // A compact memory moves as it grows, and then no longer maps its component's data.
    let pagemap = PAGEMAP.get().0.as_ref().filter(|_| layout == Layout::Full);
    let known = pagemap.and_then(|pagemap| read(pagemap, memory).ok());
    known.unwrap_or_else(|| vec![true; memory.len() / page_size()])
}

/// It is used only where it can be opened, and is right about a page that was just written.
struct Pagemap(Option<File>);

impl Default for Pagemap {
    fn default() -> Self {
        let sample = black_box(vec![1; page_size()]);
        let is_right = |file: &File| read(file, &sample).is_ok_and(|written| written == [true]);
        Self(File::open("/proc/self/pagemap").ok().filter(is_right))
    }
}

fn read(pagemap: &File, memory: &[u8]) -> io::Result<Vec<bool>> {
    const PRESENT: u64 = 1 << 63;
    const SWAPPED: u64 = 1 << 62;
    const OF_A_FILE: u64 = 1 << 61;

    let mut entries = vec![[0; size_of::<u64>()]; memory.len() / page_size()];
    let offset = memory.as_ptr().addr() / page_size() * size_of::<u64>();
    pagemap.read_exact_at(entries.as_flattened_mut(), offset as u64)?;
    let is_own = |entry: u64| entry & (PRESENT | SWAPPED) != 0 && entry & OF_A_FILE == 0;
    Ok(entries.into_iter().map(u64::from_ne_bytes).map(is_own).collect())
}

/// The bytes of each run of marked pages.
pub(super) fn runs(marked: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    marked.chunk_by(bool::eq).filter_map(move |run| {
        let start = end;
        end += run.len() * page_size();
        run[0].then_some(start..end)
    })
}

/// Takes the faults of many pages at once, where the kernel can.
pub(super) fn populate(pages: &mut [u8]) {
    // SAFETY: this changes no contents.
    _ = unsafe { madvise(pages.as_mut_ptr().cast(), pages.len(), Advice::LinuxPopulateWrite) };
}
