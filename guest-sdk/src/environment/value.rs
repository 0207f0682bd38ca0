//! The Rust types of actions and observations.

use std::slice;

use super::Space;
use crate::Element;

/// An action or an observation: a fixed number of elements, in row-major order.
pub trait Value {
    /// The type of each.
    type Element: Element;

    /// How many there are, if the type fixes that.
    const LENGTH: Option<usize>;

    /// All that this type can hold.
    fn space() -> Space;

    /// Its elements.
    fn elements(&self) -> &[Self::Element];

    /// The value with these elements, which are as many as the environment's space has.
    fn from_elements(elements: &[Self::Element]) -> Self;
}

/// One of `COUNT` choices, numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Discrete<const COUNT: u32>(pub i32);

impl<const COUNT: u32> Value for Discrete<COUNT> {
    type Element = i32;
    const LENGTH: Option<usize> = Some(1);

    fn space() -> Space {
        Space::discrete(COUNT)
    }

    fn elements(&self) -> &[i32] {
        slice::from_ref(&self.0)
    }

    fn from_elements(elements: &[i32]) -> Self {
        let [choice] = Value::from_elements(elements);
        Self(choice)
    }
}

impl<T: Element, const N: usize> Value for [T; N] {
    type Element = T;
    const LENGTH: Option<usize> = Some(N);

    fn space() -> Space {
        Space::filled(&[N], f64::NEG_INFINITY, f64::INFINITY)
    }

    fn elements(&self) -> &[T] {
        self
    }

    fn from_elements(elements: &[T]) -> Self {
        elements.try_into().expect("an action has as many elements as the action space")
    }
}

/// For a size that depends on the parameters. The environment has to give the space.
impl<T: Element> Value for Vec<T> {
    type Element = T;
    const LENGTH: Option<usize> = None;

    fn space() -> Space {
        Space::bounded(&[], &[])
    }

    fn elements(&self) -> &[T] {
        self
    }

    fn from_elements(elements: &[T]) -> Self {
        elements.to_vec()
    }
}
