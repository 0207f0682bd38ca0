//! Rust's values and WIT's.
//!
//! Arguments go through `ser` to a [`Value`], and through `check` to the protocol's form. Results
//! come back through `decode` to a [`Value`], and through `de` to the caller's type.

mod check;
mod checked;
mod de;
mod decode;
mod numbers;
mod ser;

use std::any::Any;

use alongside_arrays::{Mesh, Sharding, Tensor, handoff, message};
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::check::{Choice, Placed, Placeholder, check_placeholders};
pub(crate) use self::check::{check_arguments, check_value};
pub(crate) use self::checked::Checked;
pub(crate) use self::de::convert;
pub(crate) use self::decode::{case, decode, misfit};
use crate::Array;
use crate::error::counted;

pub(crate) const ARRAY: &str = "$alongside::Array";
const VALUE: &str = "$alongside::Value";
const PER_DEVICE: &str = "$alongside::PerDevice";

/// Any argument or result, for programs that learn a signature at run time. Others use their own
/// types, which serde converts.
///
/// A call's arguments are a tuple, as `(1,)` or `()`, or else a struct or map of them by name.
///
/// | WIT | Rust | `Value` |
/// |---|---|---|
/// | integers | any integer, if it is in range | `Int` |
/// | `f32`, `f64` | a float, rounded to the nearest if it is in range; an integer, if it is exact | `F32`, `F64` |
/// | `list<u8>` | as any list; [`Bytes`] is far faster | `Bytes` |
/// | `list<T>` | `Vec`, a slice; for numbers also a rank-1 [`Tensor`] of their dtype | `List` |
/// | `record` | a struct or a map, with names in any case style | `Record` |
/// | `variant`, `enum`, a nested `result` | an enum; a string for a bare case | `Case` |
/// | `option<T>` | `Option<T>`, or a bare `T` | `Option` |
/// | `flags` | a list of names; in arguments also a struct of `bool`s | `List` of `String` |
/// | `tensor` | an [`Array`], of which each device gets its shard; a [`Tensor`], which each gets whole | `Array`, `Tensor` |
/// | `mesh`, `sharding` | [`Mesh`], [`Sharding`] | `Mesh`, `Sharding` |
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Nothing.
    Unit,
    /// A `bool`.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `char`.
    Char(char),
    /// A `string`.
    String(String),
    /// A `list<u8>`.
    Bytes(Bytes),
    /// Any other list, or each device's result.
    List(Vec<Value>),
    /// A tuple, or a call's arguments in order.
    Tuple(Vec<Value>),
    /// A record's fields, or a call's arguments, by name.
    Record(Vec<(String, Value)>),
    /// A case of a variant, enum or result, with its payload or [`Value::Unit`].
    Case(String, Box<Value>),
    /// An `option`.
    Option(Option<Box<Value>>),
    /// A tensor in the controller's memory.
    Tensor(Tensor),
    /// An array on devices.
    Array(Array),
    /// A mesh.
    Mesh(Mesh),
    /// A sharding.
    Sharding(Sharding),
    /// In arguments only: a value for each device, as from [`per_device`].
    PerDevice(Vec<Value>),
    /// In arguments only: what a value of another language is, where it has no form here. It fits
    /// no type, so that it is refused with its place, as any other wrong value is.
    #[doc(hidden)]
    Foreign(String),
    /// In the arguments of a traced call only: an array whose contents are not known yet.
    #[doc(hidden)]
    Placeholder(Box<Placeholder>),
}

/// An argument, or a part of one, that differs from device to device. See [`per_device`].
#[derive(Clone, Debug, PartialEq)]
pub struct PerDevice<T>(Vec<T>);

/// Gives each of a call's devices its own value, in their order.
pub fn per_device<T>(values: impl IntoIterator<Item = T>) -> PerDevice<T> {
    PerDevice(values.into_iter().collect())
}

impl Value {
    /// What it is, for an error about a value that should have been something else.
    fn describe(&self) -> String {
        match self {
            Self::Unit => "nothing".into(),
            Self::Bool(value) => format!("the bool {value}"),
            Self::Int(number) => format!("the integer {number}"),
            Self::F32(number) => format!("the float {number:?}"),
            Self::F64(number) => format!("the float {number:?}"),
            Self::Char(character) => format!("the char {character:?}"),
            Self::String(text) => {
                format!("the string \"{}\"", alongside_protocol::printable(text, 40))
            }
            // Any list of small integers is held as bytes, so the caller may not think of them so.
            Self::Bytes(bytes) => format!("a list of {}", counted(bytes.len(), "item")),
            Self::List(items) => format!("a list of {}", counted(items.len(), "item")),
            Self::Tuple(items) => format!("a tuple of {}", counted(items.len(), "item")),
            Self::Record(_) => "a record".into(),
            Self::Case(name, _) => {
                format!("the case `{}`", alongside_protocol::printable(name, 40))
            }
            Self::Option(None) => "none".into(),
            Self::Option(Some(value)) => format!("an option of {}", value.describe()),
            Self::Tensor(tensor) => format!("a tensor of {}{}", tensor.dtype(), tensor.shape()),
            Self::Array(array) => format!("an array of {}{}", array.dtype(), array.shape()),
            Self::Foreign(what) => alongside_protocol::printable(what, 400),
            Self::Placeholder(array) => alongside_protocol::printable(&array.description, 400),
            Self::Mesh(_) => "a mesh".into(),
            Self::Sharding(_) => "a sharding".into(),
            Self::PerDevice(_) => "a value for each device".into(),
        }
    }

    /// The items of anything that is a sequence.
    fn into_items(self) -> Result<Vec<Self>, Self> {
        match self {
            Self::List(items) | Self::Tuple(items) => Ok(items),
            Self::Bytes(bytes) => Ok(bytes.iter().map(|byte| Self::Int((*byte).into())).collect()),
            other => Err(other),
        }
    }

    /// The value that one of this project's types handed through serde.
    fn received(any: Box<dyn Any>) -> Option<Self> {
        let value = any.downcast().map(|value| *value);
        let value = value.or_else(|any| any.downcast().map(|array| Self::Array(*array)));
        let value = value.or_else(|any| any.downcast().map(|tensor| Self::Tensor(*tensor)));
        let value = value.or_else(|any| any.downcast().map(|mesh| Self::Mesh(*mesh)));
        value.or_else(|any| any.downcast().map(|sharding| Self::Sharding(*sharding))).ok()
    }

    /// What the type with this hand-off name takes through serde, if this is one of it.
    fn handed(self, name: &str) -> Result<Box<dyn Any>, Self> {
        match (name, self) {
            (VALUE, value) => Ok(Box::new(value)),
            (ARRAY, Self::Array(array)) => Ok(Box::new(array)),
            (handoff::TENSOR, Self::Tensor(tensor)) => Ok(Box::new(tensor)),
            (handoff::MESH, Self::Mesh(mesh)) => Ok(Box::new(mesh)),
            (handoff::SHARDING, Self::Sharding(sharding)) => Ok(Box::new(sharding)),
            (_, other) => Err(other),
        }
    }
}

/// A value can be a part of a call's arguments. Any other format refuses it.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        handoff::serialize(VALUE, self, &Unportable, serializer)
    }
}

/// A value can be a part of a call's result. Any other format refuses it.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        handoff::deserialize(VALUE, deserializer, Unportable::refuse)
    }
}

impl<T: Serialize> Serialize for PerDevice<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(PER_DEVICE, &self.0)
    }
}

/// Stands in for a handle in formats that would take it out of this process.
pub(crate) struct Unportable;

impl Unportable {
    const WHY: &str = "an `Array` or `Value` can only be a part of a call's arguments or result";

    pub(crate) fn refuse<T>(_: IgnoredAny) -> Result<T, &'static str> {
        Err(Self::WHY)
    }
}

impl Serialize for Unportable {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(message::refuse(Self::WHY))
    }
}
