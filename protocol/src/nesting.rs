//! Keeps serde from exhausting the stack on a [`Type`](crate::Type), which users may deserialize.

use std::cell::Cell;

use alongside_arrays::message::reject;
use serde::{Deserialize, Deserializer};

use crate::DecodeError;
use crate::codec::MAX_DEPTH;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// For `#[serde(deserialize_with)]` on a field that leads back to its own type.
pub(crate) fn bounded<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let value = if depth < MAX_DEPTH {
        T::deserialize(deserializer)
    } else {
        Err(reject(DecodeError::TooDeep))
    };
    DEPTH.set(depth);
    value
}
