//! Finding the lines that many devices print alike, such as a panic's, so that a terminal shows few.

use std::hash::{BuildHasher, RandomState};

use alongside_protocol::{OutputLine, Stream};
use rustc_hash::FxHashMap;

/// How many devices' copies of a line are shown.
const SHOWN: u64 = 8;

/// With this many counts, counting starts again.
const MAX_COUNTS: usize = 1 << 16;

/// What to do with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// Show it.
    Shown,
    /// Show it with [`Repeats::NOTE`], as later copies will be left out.
    Last,
    /// Leave it out.
    Hidden,
}

/// Counts the copies of what guests write to standard error.
#[derive(Debug, Default)]
pub struct Repeats {
    hasher: RandomState,
    counts: FxHashMap<u64, u64>,
}

impl Repeats {
    /// What follows the last copy that is shown.
    pub const NOTE: &str = "[further devices' copies of this line are not shown]";

    /// A device's second line with some text is a copy only of other devices' second, and so on.
    pub fn judge(&mut self, line: &OutputLine) -> Repeat {
        if line.stream != Stream::Stderr {
            return Repeat::Shown;
        }
        if self.counts.len() >= MAX_COUNTS {
            self.counts.clear();
        }
        let text = self.hasher.hash_one((line.uid, &line.text));
        let nth = self.count(self.hasher.hash_one((text, "device", line.device)));
        match self.count(self.hasher.hash_one((text, "nth", nth))) {
            ..=SHOWN => Repeat::Shown,
            copies if copies == SHOWN + 1 => Repeat::Last,
            _ => Repeat::Hidden,
        }
    }

    fn count(&mut self, key: u64) -> u64 {
        let count = self.counts.entry(key).or_default();
        *count += 1;
        *count
    }
}
