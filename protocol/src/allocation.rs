//! Allocations whose size a value decides. One that fails must fail its request, where Rust's own
//! would abort the process.

use std::hint::black_box;

use bytesize::ByteSize;

use crate::{ErrorKind, Fault};

/// A process that lacks less than this cannot go on in any case.
const SMALL_BYTES: usize = 256 << 10;

/// The process could not get this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the process cannot allocate {} of memory; pass less at once, or raise its limit on memory",
    ByteSize(*.0 as u64)
)]
pub struct OutOfMemory(pub usize);

impl From<OutOfMemory> for Fault {
    fn from(error: OutOfMemory) -> Self {
        Self::new(ErrorKind::Limit, error.to_string())
    }
}

/// An empty vector with room for `count` items.
#[inline]
pub fn vec<T>(count: usize) -> Result<Vec<T>, OutOfMemory> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| lacking::<T>(count))?;
    Ok(items)
}

/// Makes room for `count` more items.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, count: usize) -> Result<(), OutOfMemory> {
    items.try_reserve(count).map_err(|_| lacking::<T>(items.len().saturating_add(count)))
}

/// A copy of `text`.
#[inline]
pub fn string(text: &str) -> Result<String, OutOfMemory> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len()).map_err(|_| OutOfMemory(text.len()))?;
    copy.push_str(text);
    Ok(copy)
}

/// Fails unless `count` items could be allocated now. It goes before work that cannot report a
/// failure itself: another library's, or many small allocations.
#[inline]
pub fn check<T>(count: usize) -> Result<(), OutOfMemory> {
    if count.saturating_mul(size_of::<T>()) >= SMALL_BYTES {
        // The compiler would otherwise leave out an allocation that nothing uses.
        black_box(vec::<T>(count)?);
    }
    Ok(())
}

fn lacking<T>(count: usize) -> OutOfMemory {
    OutOfMemory(count.saturating_mul(size_of::<T>()))
}
