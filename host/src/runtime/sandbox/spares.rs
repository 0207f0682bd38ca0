//! Sandboxes whose instances have ended, kept for the next call of a `fresh` object or the next
//! fork of a forked one. Copying a state into one costs far less than making a sandbox.
//!
//! A spare is no instance to the user: it holds no files or handles, counts towards no limit on
//! memory, and goes whenever an instance needs its place.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use alongside_protocol::sync::Mutex;

use super::Sandbox;
use super::state::Baseline;

const MOST_SPARES: usize = 256;
const MOST_FOR_ONE_FAMILY: usize = 2;

/// One host's spares, of which the least recently used go first.
pub(crate) struct Spares {
    most_bytes: u64,
    families: AtomicU64,
    /// Each with the number of its family.
    spares: Mutex<VecDeque<(u64, Spare)>>,
}

/// Those that may use each other's spares: on one device, the calls of a `fresh` object, or an
/// object and all of its forks. Their spares go when this is dropped.
pub(crate) struct Family {
    all: Arc<Spares>,
    number: u64,
}

pub(super) struct Spare {
    /// A `fresh` object has one.
    pub(super) baseline: Option<Box<Baseline>>,
    /// A `fresh` object has none if its last call failed, or made it larger.
    pub(super) sandbox: Option<Idle>,
}

/// A sandbox that has been suspended.
pub(super) struct Idle {
    pub(super) sandbox: Box<Sandbox>,
    pub(super) memory_bytes: usize,
    /// Its memory and all else that it will be charged for again.
    pub(super) charged_bytes: usize,
}

impl Spares {
    pub(crate) fn new(most_bytes: u64) -> Arc<Self> {
        Arc::new(Self { most_bytes, families: AtomicU64::new(0), spares: Mutex::default() })
    }

    pub(crate) fn family(self: &Arc<Self>) -> Arc<Family> {
        Arc::new(Family { all: self.clone(), number: self.families.fetch_add(1, Relaxed) })
    }

    /// Drops the oldest, if there is any. That is done on this thread, as the caller needs its place.
    pub(super) fn make_room(&self) -> bool {
        let oldest = self.spares.lock().pop_front();
        oldest.is_some()
    }
}

impl Family {
    pub(super) fn take(&self) -> Option<Spare> {
        let mut spares = self.all.spares.lock();
        let position = spares.iter().rposition(|(family, _)| *family == self.number)?;
        spares.remove(position).map(|(_, spare)| spare)
    }

    pub(super) fn has_room(&self) -> bool {
        let spares = self.all.spares.lock();
        spares.iter().filter(|(family, _)| *family == self.number).count() < MOST_FOR_ONE_FAMILY
    }

    /// Gives back the spares that do not fit beside it, for the caller to discard.
    #[must_use]
    pub(super) fn put(&self, spare: Spare) -> Vec<Spare> {
        let mut spares = self.all.spares.lock();
        spares.push_back((self.number, spare));
        let mut bytes = 0;
        let fits = |(_, spare): &&(u64, Spare)| {
            bytes += spare.size_bytes() as u64;
            bytes <= self.all.most_bytes
        };
        let surplus = spares.len() - spares.iter().rev().take(MOST_SPARES).take_while(fits).count();
        spares.drain(..surplus).map(|(_, spare)| spare).collect()
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        while self.take().is_some() {}
    }
}

impl Spare {
    pub(super) fn size_bytes(&self) -> usize {
        let baseline = self.baseline.as_ref().map_or(0, |baseline| baseline.size_bytes());
        baseline + self.sandbox.as_ref().map_or(0, |idle| idle.charged_bytes)
    }
}
