//! Moves a Rust value through serde without taking it apart.
//!
//! A type that opts in serializes as a newtype struct whose name starts with [`PREFIX`]. Most
//! formats ignore the name and see the plain form inside. One that knows the name calls [`receive`]
//! to get the value itself, and [`give`] to hand one back. Serde's traits have no room for the
//! value, so it passes through a thread-local slot.

use std::any::Any;
use std::cell::Cell;
use std::fmt::{self, Display, Write};
use std::marker::PhantomData;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::message;

/// The start of the name of every type that can be handed off.
pub const PREFIX: &str = "$alongside::";
/// The name of a [`Tensor`](crate::Tensor).
pub const TENSOR: &str = "$alongside::Tensor";
/// The name of a [`Mesh`](crate::Mesh).
pub const MESH: &str = "$alongside::Mesh";
/// The name of a [`Sharding`](crate::Sharding).
pub const SHARDING: &str = "$alongside::Sharding";

thread_local! {
    static WANTED: Cell<bool> = const { Cell::new(false) };
    static SLOT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// Ends a handoff when dropped, even by a panic, so that it cannot affect a later one.
struct Reset;

impl Drop for Reset {
    fn drop(&mut self) {
        WANTED.set(false);
        SLOT.take();
    }
}

/// Serializes `value` as `plain`, unless the serializer calls [`receive`].
pub fn serialize<T: Any + Clone, S: Serializer>(
    name: &'static str,
    value: &T,
    plain: &impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(name, &Carrier { value, plain })
}

/// Gets a clone of the value from what `serialize_newtype_struct` was passed, if that came from
/// [`serialize`].
pub fn receive<T: Serialize + ?Sized>(carrier: &T) -> Option<Box<dyn Any>> {
    let _reset = Reset;
    WANTED.set(true);
    // Any serializer would do, and serde has one for formatters.
    write!(String::new(), "{}", fmt::from_fn(|f| carrier.serialize(f))).ok()?;
    SLOT.take()
}

struct Carrier<'a, T, P> {
    value: &'a T,
    plain: &'a P,
}

impl<T: Any + Clone, P: Serialize> Serialize for Carrier<'_, T, P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !WANTED.replace(false) {
            return self.plain.serialize(serializer);
        }
        SLOT.set(Some(Box::new(self.value.clone())));
        serializer.serialize_str("")
    }
}

/// Deserializes a `P` and converts it, unless the deserializer calls [`give`].
pub fn deserialize<'de, T: Any, P: Deserialize<'de>, D: Deserializer<'de>, E: Display>(
    name: &'static str,
    deserializer: D,
    from_plain: impl FnOnce(P) -> Result<T, E>,
) -> Result<T, D::Error> {
    deserializer.deserialize_newtype_struct(name, Taker { name, from_plain, plain: PhantomData })
}

/// Hands `value` to the visitor that `deserialize_newtype_struct` was passed by [`deserialize`].
pub fn give<'de, V: Visitor<'de>, E: de::Error>(
    value: Box<dyn Any>,
    visitor: V,
) -> Result<V::Value, E> {
    let _reset = Reset;
    SLOT.set(Some(value));
    visitor.visit_unit()
}

struct Taker<F, P> {
    name: &'static str,
    from_plain: F,
    plain: PhantomData<P>,
}

impl<'de, T: Any, P: Deserialize<'de>, Why: Display, F> Visitor<'de> for Taker<F, P>
where
    F: FnOnce(P) -> Result<T, Why>,
{
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.trim_start_matches(PREFIX))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        (self.from_plain)(P::deserialize(deserializer)?).map_err(message::reject)
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        match SLOT.take().map(<Box<dyn Any>>::downcast) {
            Some(Ok(value)) => Ok(*value),
            Some(Err(_)) => Err(E::invalid_type(Unexpected::Other("another type"), &self)),
            None => Err(E::invalid_type(Unexpected::Unit, &self)),
        }
    }
}
