//! Comma-separated lists for people to read.

use std::fmt;

/// Displays items with commas between them, on one line whatever the formatter's flags.
pub(crate) struct Listed<'a, T> {
    items: &'a [T],
    limit: usize,
}

impl<'a, T> Listed<'a, T> {
    pub(crate) fn all(items: &'a [T]) -> Self {
        Self::at_most(usize::MAX, items)
    }

    /// Shows only the ends of a list of more than `limit` items.
    pub(crate) fn at_most(limit: usize, items: &'a [T]) -> Self {
        Self { items, limit }
    }
}

impl<T: fmt::Display> fmt::Display for Listed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, index) in abridged(self.items.len(), self.limit).enumerate() {
            f.write_str(if i == 0 { "" } else { ", " })?;
            match index {
                Some(index) => write!(f, "{}", self.items[index])?,
                None => f.write_str("…")?,
            }
        }
        Ok(())
    }
}

/// The indices to show of `count` items: all of them up to `limit`, and beyond it the first few,
/// `None` for the gap, and the last.
pub(crate) fn abridged(count: usize, limit: usize) -> impl Iterator<Item = Option<usize>> {
    let (head, tail) =
        if count > limit { (limit / 2, Some([None, Some(count - 1)])) } else { (count, None) };
    (0..head).map(Some).chain(tail.into_iter().flatten())
}
