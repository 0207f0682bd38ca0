//! Reading lists that have an item for each axis. An empty name is a byte on the wire and tens in
//! memory, so a list that is too long is refused as it is read, and not once it is whole.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use super::reject;
use crate::{Error, Shape};

/// At most [`Shape::MAX_RANK`] items.
pub(crate) struct Axes<T>(pub(crate) Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Axes<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Reading(PhantomData))
    }
}

struct Reading<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Reading<T> {
    type Value = Axes<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of axes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Axes<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
            if items.len() > Shape::MAX_RANK {
                let rank = items.len().saturating_add(seq.size_hint().unwrap_or(0));
                return Err(reject(Error::TooManyAxes { rank }));
            }
        }
        Ok(Axes(items))
    }
}
