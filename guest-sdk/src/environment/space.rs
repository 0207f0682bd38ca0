//! The shape and bounds of one environment's actions or observations.

use super::Value;

/// A shape, with bounds for each element. Its dtype is that of the [`Value`] that it describes.
/// In Gymnasium it is a `Discrete` or a `MultiDiscrete` if that is `i32` and the bounds are finite,
/// and else a `Box`.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub(super) shape: Vec<usize>,
    /// One for each element, or one for all.
    pub(super) bounds: Vec<(f64, f64)>,
}

impl Space {
    /// One integer from 0 up to, but without, `count`.
    #[track_caller]
    pub fn discrete(count: u32) -> Self {
        Self::filled(&[], 0.0, f64::from(count) - 1.0)
    }

    /// Elements that all lie from `low` to `high`.
    ///
    /// # Panics
    ///
    /// If `low` is above `high`.
    #[track_caller]
    pub fn filled(shape: &[usize], low: f64, high: f64) -> Self {
        assert!(low <= high, "a space from {low} to {high} is empty");
        Self { shape: shape.to_vec(), bounds: vec![(low, high)] }
    }

    /// A vector whose elements each lie from their own `low` to their own `high`.
    ///
    /// # Panics
    ///
    /// If the lengths differ, or a `low` is above its `high`.
    #[track_caller]
    pub fn bounded(low: &[f64], high: &[f64]) -> Self {
        let bounds: Vec<_> = low.iter().copied().zip(high.iter().copied()).collect();
        let is_sound = low.len() == high.len() && bounds.iter().all(|(low, high)| low <= high);
        assert!(is_sound, "there is no space from {low:?} to {high:?}");
        Self { shape: vec![bounds.len()], bounds }
    }

    /// Checks that this space, which came from `method`, can describe a `V`.
    pub(super) fn check<V: Value>(&self, method: &str) -> Result<(), String> {
        let shape = &self.shape;
        match (self.size(), V::LENGTH) {
            (0, _) => Err(format!(
                "`{method}` has the shape {shape:?}, with no elements; a `Vec` needs it written"
            )),
            (size, Some(fixed)) if size != fixed => Err(format!(
                "`{method}` has the shape {shape:?}, but its Rust type has a length of {fixed}"
            )),
            _ => Ok(()),
        }
    }

    /// The number of elements.
    pub(super) fn size(&self) -> usize {
        self.shape.iter().product()
    }
}
