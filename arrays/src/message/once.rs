//! Values that a message carries once, and then refers to by index.
//!
//! Each type has a table of its own and none contains itself, so the writer and the reader number
//! values alike.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Entry, READER, WRITER, with};
use crate::{DeviceList, Error, Mesh, Sharding};

/// A type with a table in each scope.
pub(crate) trait Shared: Clone + Eq + Hash {
    const NAME: &str;
    fn written(tables: &mut Written) -> &mut HashMap<Self, usize>;
    fn received(tables: &mut Received) -> &mut Vec<Self>;
}

macro_rules! tables {
    ($($table:ident: $shared:ident),*) => {
        #[derive(Default)]
        pub(crate) struct Written {
            $($table: HashMap<$shared, usize>),*
        }

        #[derive(Default)]
        pub(crate) struct Received {
            $($table: Vec<$shared>),*
        }

        $(impl Shared for $shared {
            const NAME: &str = stringify!($shared);

            fn written(tables: &mut Written) -> &mut HashMap<Self, usize> {
                &mut tables.$table
            }

            fn received(tables: &mut Received) -> &mut Vec<Self> {
                &mut tables.$table
            }
        })*
    };
}

tables!(device_lists: DeviceList, meshes: Mesh, shardings: Sharding);

/// Serializes as `plain`, unless the message already has an equal `value`.
pub(crate) struct Once<'a, T, P: ?Sized> {
    value: &'a T,
    plain: &'a P,
}

impl<'a, T, P: ?Sized> Once<'a, T, P> {
    pub(crate) fn new(value: &'a T, plain: &'a P) -> Self {
        Self { value, plain }
    }
}

impl<T: Shared, P: Serialize + ?Sized> Serialize for Once<'_, T, P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = with(&WRITER, |writer| {
            let table = T::written(&mut writer.written);
            let next = table.len();
            match *table.entry(self.value.clone()).or_insert(next) {
                index if index == next => Entry::Inline(self.plain),
                index => Entry::Index(index),
            }
        });
        match entry {
            Some(entry) => entry.serialize(serializer),
            None => self.plain.serialize(serializer),
        }
    }
}

/// What [`Once`] wrote.
pub(crate) struct Sent<P>(Entry<P>);

impl<'de, P: Deserialize<'de>> Deserialize<'de> for Sent<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Entry::read(deserializer).map(Self)
    }
}

impl<P> Sent<P> {
    /// Builds the value, or finds it earlier in the message.
    pub(crate) fn resolve<T: Shared>(
        self,
        build: impl FnOnce(P) -> Result<T, Error>,
    ) -> Result<T, String> {
        match self.0 {
            Entry::Inline(plain) => {
                let value = build(plain).map_err(|error| error.to_string())?;
                with(&READER, |reader| T::received(&mut reader.received).push(value.clone()));
                Ok(value)
            }
            Entry::Index(index) => {
                with(&READER, |reader| T::received(&mut reader.received).get(index).cloned())
                    .flatten()
                    .ok_or_else(|| format!("the message has no earlier {} {index}", T::NAME))
            }
        }
    }
}
