//! Rectangular parts of arrays.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize};

use crate::shape::PerAxis;
use crate::{Error, Result, Shape, message};

/// A rectangular part of an array: a range of indices along each axis.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Region(PerAxis<Range<usize>>);

impl Region {
    /// The region with these ranges, outermost first.
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let ranges: PerAxis<_> = ranges.into_iter().collect();
        if let Some(&Range { start, end }) = ranges.iter().find(|range| range.end < range.start) {
            return Err(Error::BackwardRange { start, end });
        }
        Shape::new(ranges.iter().map(Range::len))?;
        Ok(Self(ranges))
    }

    /// The region with ranges that are known to lie within some shape.
    pub(crate) fn trusted(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self(ranges.into_iter().collect())
    }

    /// The indices along each axis.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.0
    }

    /// The shape of what lies in the region.
    pub fn shape(&self) -> Shape {
        Shape::trusted(self.0.iter().map(Range::len))
    }

    pub(crate) fn check_within(&self, shape: &Shape) -> Result<()> {
        let mut axes = self.0.iter().zip(shape.iter());
        if self.0.len() == shape.len() && axes.all(|(range, &length)| range.end <= length) {
            return Ok(());
        }
        Err(Error::RegionOutside { region: Box::new(self.clone()), shape: shape.clone() })
    }

    pub(crate) fn overlaps(&self, other: &Region) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }

    /// The longest stretches of consecutive elements that the region covers, in order, in a
    /// row-major array of `shape`, which it must lie within.
    pub(crate) fn runs(&self, shape: &Shape) -> Runs {
        let mut runs = Runs { start: 0, length: 1, remaining: 1, steps: PerAxis::new() };
        let mut stride = 1;
        for (range, &length) in self.0.iter().zip(shape.iter()).rev() {
            if range.is_empty() {
                runs.remaining = 0;
                break;
            }
            runs.start += range.start * stride;
            if runs.length == stride {
                runs.length *= range.len();
            } else {
                runs.remaining *= range.len();
                runs.steps.push(Step { stride, count: range.len(), taken: 0 });
            }
            stride *= length;
        }
        runs
    }
}

/// The ranges of flat indices that a region covers. All have one length.
pub(crate) struct Runs {
    start: usize,
    length: usize,
    remaining: usize,
    /// An odometer over the axes outside a run, innermost first.
    steps: PerAxis<Step>,
}

struct Step {
    stride: usize,
    count: usize,
    taken: usize,
}

impl Iterator for Runs {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.remaining = self.remaining.checked_sub(1)?;
        let run = self.start..self.start + self.length;
        for step in &mut self.steps {
            if step.taken + 1 < step.count {
                step.taken += 1;
                self.start += step.stride;
                break;
            }
            self.start -= step.taken * step.stride;
            step.taken = 0;
        }
        Some(run)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Runs {}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<_> = self.0.iter().map(|r| format!("{}:{}", r.start, r.end)).collect();
        write!(f, "[{}]", ranges.join(", "))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'de> Deserialize<'de> for Region {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(PerAxis::deserialize(deserializer)?).map_err(message::reject)
    }
}
