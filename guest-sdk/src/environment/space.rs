//! The shape and bounds of one environment's actions or observations.

use super::Value;
use crate::{DType, Element};

/// A shape, with bounds for each element. Its dtype is that of the [`Value`] that it describes.
/// In Gymnasium it is a `Discrete` or a `MultiDiscrete` if that is `i32` and the bounds are finite,
/// and else a `Box`.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub(super) shape: Vec<usize>,
    /// One for each element, or one for all.
    pub(super) bounds: Vec<(f64, f64)>,
    /// Those of a struct, whose elements are its bytes.
    pub(super) fields: Vec<Field>,
}

/// As `field` in `wit/1.1.0/environments.wit`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) path: Vec<&'static str>,
    pub(super) dtype: DType,
    pub(super) space: Space,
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
        Self { shape: shape.to_vec(), bounds: vec![(low, high)], fields: Vec::new() }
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
        Self { shape: vec![bounds.len()], bounds, fields: Vec::new() }
    }

    /// The same space of [named fields](crate::named_fields), with other bounds or another shape
    /// for one of them.
    ///
    /// # Panics
    ///
    /// If there is no such field, or `space` is not for as many elements as it has.
    #[must_use]
    #[track_caller]
    pub fn with(mut self, name: &str, space: Self) -> Self {
        let mut own: Vec<_> =
            self.fields.iter_mut().filter(|field| field.path[0] == name).collect();
        assert!(!own.is_empty(), "the space has no field `{name}`");
        let given = space.as_field(own[0].path[0], own[0].dtype);
        let form = |field: &Field| (field.path.clone(), field.dtype, field.space.size());
        let fits = own.iter().map(|field| form(field)).eq(given.iter().map(form));
        assert!(fits, "the space for `{name}` does not have the elements that the field has");
        for (field, given) in own.iter_mut().zip(given) {
            **field = given;
        }
        self
    }

    /// The fields that a value of this space adds to a struct that holds it.
    pub(super) fn as_field(&self, name: &'static str, dtype: DType) -> Vec<Field> {
        if self.fields.is_empty() {
            return vec![Field { path: vec![name], dtype, space: self.clone() }];
        }
        let within =
            |field: &Field| Field { path: [&[name], &*field.path].concat(), ..field.clone() };
        self.fields.iter().map(within).collect()
    }

    /// As `check`, for actions.
    pub(super) fn check_actions<V: Value>(&self) -> Result<(), String> {
        self.check::<V>("action_space")?;
        let whole = self.as_field("action", V::Element::DTYPE);
        match whole.iter().find(|field| !matches!(field.dtype, DType::Int32 | DType::Float32)) {
            Some(Field { path, dtype, .. }) => {
                Err(format!("`{}` is of {dtype}, but must be of `i32` or `f32`", path.join(".")))
            }
            None => Ok(()),
        }
    }

    /// Checks that this space, which came from `method`, can describe a `V`.
    pub(super) fn check<V: Value>(&self, method: &str) -> Result<(), String> {
        let names = |space: &Self| -> Vec<_> {
            space.fields.iter().map(|field| (field.path.clone(), field.dtype)).collect()
        };
        if names(self) != names(&V::space()) {
            return Err(format!(
                "`{method}` has other fields than its Rust type; start from the type's `space()`"
            ));
        }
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
