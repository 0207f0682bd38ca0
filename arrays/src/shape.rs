//! The lengths of an array's axes.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use crate::listed::Listed;
use crate::{Error, Result, message};

/// One value for each axis, kept inline at the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// The length of each axis of an array.
///
/// There are at most 64 axes, and the product of the non-zero lengths fits an `isize`, so no
/// arithmetic on indices can overflow.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Shape(PerAxis<usize>);

impl Shape {
    /// NumPy's limit.
    #[doc(hidden)]
    pub const MAX_RANK: usize = 64;

    /// The shape with these lengths, outermost first.
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut rest = lengths.into_iter();
        let lengths: PerAxis<usize> = rest.by_ref().take(Self::MAX_RANK + 1).collect();
        if lengths.len() > Self::MAX_RANK {
            let rank = lengths.len().saturating_add(rest.size_hint().0);
            return Err(Error::TooManyAxes { rank });
        }
        let product = lengths.iter().try_fold(1_usize, |product, &n| product.checked_mul(n.max(1)));
        match product.map(isize::try_from) {
            Some(Ok(_)) => Ok(Self(lengths)),
            _ => Err(Error::ShapeOverflow { lengths: lengths.into_vec() }),
        }
    }

    /// The shape with no axes, which has one element.
    pub fn scalar() -> Self {
        Self(PerAxis::new())
    }

    /// The shape with lengths that are known to be valid, such as those of part of another shape.
    pub(crate) fn trusted(lengths: impl IntoIterator<Item = usize>) -> Self {
        Self(lengths.into_iter().collect())
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.iter().product()
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", Listed::all(self))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(PerAxis::deserialize(deserializer)?).map_err(message::reject)
    }
}
