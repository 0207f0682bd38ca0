//! Decoding recursive types without letting a message exhaust the stack, or grow far beyond its size.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use alongside_arrays::message::reject;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::Limits;

/// A `per_device` and a case's empty payload each lie one deeper than their type.
const MAX_DEPTH: u32 = Limits::MAX_NESTING + 4;

/// The items of all lists in one message. An item of one byte takes up to a hundred in memory.
const MAX_ITEMS: u32 = 1 << 26;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static ITEMS: Cell<u32> = const { Cell::new(0) };
}

/// Starts the count for a new message.
pub(crate) fn reset() {
    DEPTH.set(0);
    ITEMS.set(0);
}

/// For a field that leads back to its own type.
pub(crate) fn nested<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    deeper(|| T::deserialize(deserializer))
}

/// For a list whose items may be far larger in memory than on the wire, or lead back to its type.
pub(crate) fn items<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    deeper(|| deserializer.deserialize_seq(Items(PhantomData)))
}

/// As [`items`], for a shared list that may be absent.
pub(crate) fn optional_items<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Arc<[T]>>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(transparent, bound = "T: Deserialize<'de>")]
    struct List<T>(#[serde(deserialize_with = "items")] Vec<T>);
    Ok(Option::deserialize(deserializer)?.map(|List(list)| list.into()))
}

fn deeper<T, E: Error>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let decoded =
        if depth < MAX_DEPTH { decode() } else { Err(reject("its values are nested too deeply")) };
    DEPTH.set(depth);
    decoded
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::with_capacity(seq.size_hint().unwrap_or(0).min(1024));
        while let Some(item) = seq.next_element()? {
            if ITEMS.replace(ITEMS.get().wrapping_add(1)) == MAX_ITEMS {
                return Err(reject("its lists have too many items"));
            }
            items.push(item);
        }
        Ok(items)
    }
}
