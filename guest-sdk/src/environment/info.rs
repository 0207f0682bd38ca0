//! The numbers that an environment reports beside its observation.

use super::space::Field;
use super::{Environment, Space};
use crate::{DType, Element};

/// What [`Environment::info`] fills. It reaches the caller as Gymnasium's `info`.
#[derive(Debug, Default)]
pub struct Info {
    keys: Vec<Key>,
    bytes: Vec<u8>,
}

/// A name, a dtype, and a length unless the value is one number.
pub(super) type Key = (&'static str, DType, Option<usize>);

impl Info {
    /// Adds one number.
    pub fn add<T: Element>(&mut self, name: &'static str, value: T) {
        self.keys.push((name, T::DTYPE, None));
        self.bytes.extend_from_slice(bytemuck::bytes_of(&value));
    }

    /// Adds a vector.
    pub fn add_all<T: Element>(&mut self, name: &'static str, values: &[T]) {
        self.keys.push((name, T::DTYPE, Some(values.len())));
        self.bytes.extend_from_slice(bytemuck::cast_slice(values));
    }

    pub(super) fn of(environment: &impl Environment) -> Self {
        let mut info = Self::default();
        environment.info(&mut info);
        info
    }

    pub(super) fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        let field = |&(name, dtype, length): &Key| Field {
            path: vec![name],
            dtype,
            space: Space::filled(length.as_slice(), f64::NEG_INFINITY, f64::INFINITY),
        };
        self.keys.iter().map(field).collect()
    }

    /// The bytes of these environments' infos, each of which must have the keys that this one has.
    pub(super) fn column<'a, E: Environment>(
        &self,
        environments: impl Iterator<Item = &'a E>,
    ) -> Vec<u8> {
        let mut all = Self::default();
        if self.keys.is_empty() {
            // Where `info` does nothing, this loop is compiled away.
            environments.for_each(|environment| environment.info(&mut all));
            if !all.keys.is_empty() {
                changed(&all.keys[..1], &self.keys);
            }
            return all.bytes;
        }
        for environment in environments {
            all.keys.clear();
            environment.info(&mut all);
            if all.keys != self.keys {
                changed(&all.keys, &self.keys);
            }
        }
        all.bytes
    }
}

#[cold]
fn changed(found: &[Key], expected: &[Key]) -> ! {
    panic!("`info` must always add the same keys, but added {found:?} after {expected:?}")
}
