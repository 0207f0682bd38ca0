//! The sandboxes of `fresh` objects, between their calls.
//!
//! A spare is no instance to the user: it holds no files or handles, counts towards no limit on
//! memory, and goes whenever an instance needs its place.

use std::collections::VecDeque;
use std::sync::Arc;

use alongside_protocol::sync::Mutex;

use super::Sandbox;
use super::state::Baseline;
use crate::limits::Budget;

const MOST_SPARES: usize = 256;

/// One host's spares, of which the least recently used go first.
pub(crate) struct Spares {
    most_bytes: u64,
    spares: Mutex<VecDeque<Spare>>,
}

pub(super) struct Spare {
    /// The budget of the object's instances on one device, which no other has.
    pub(super) owner: Arc<Budget>,
    pub(super) baseline: Box<Baseline>,
    /// There is none if the last call failed, or made it larger.
    pub(super) sandbox: Option<Box<Sandbox>>,
}

impl Spares {
    pub(crate) fn new(most_bytes: u64) -> Self {
        Self { most_bytes, spares: Mutex::default() }
    }

    pub(super) fn take(&self, owner: &Arc<Budget>) -> Option<Spare> {
        let mut spares = self.spares.lock();
        let position = spares.iter().rposition(|spare| Arc::ptr_eq(&spare.owner, owner))?;
        spares.remove(position)
    }

    pub(super) fn put(&self, spare: Spare) {
        let mut spares = self.spares.lock();
        spares.push_back(spare);
        let mut bytes = 0;
        let fits = |spare: &&Spare| {
            bytes += spare.size_bytes() as u64;
            bytes <= self.most_bytes
        };
        let surplus = spares.len() - spares.iter().rev().take(MOST_SPARES).take_while(fits).count();
        let dropped: Vec<_> = spares.drain(..surplus).collect();
        drop((spares, dropped));
    }

    /// Drops what is kept for an object that has been removed.
    pub(crate) fn forget(&self, owner: &Arc<Budget>) {
        self.take(owner);
    }

    /// Drops the oldest, if there is any.
    pub(super) fn make_room(&self) -> bool {
        let oldest = self.spares.lock().pop_front();
        oldest.is_some()
    }
}

impl Spare {
    fn size_bytes(&self) -> usize {
        let sandbox = self.sandbox.as_ref().map_or(0, |_| self.baseline.charged_bytes);
        self.baseline.size_bytes() + sandbox
    }
}
