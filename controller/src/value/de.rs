//! From a [`Value`] to any Rust value.

use std::fmt::Display;

use alongside_arrays::handoff;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::{Value, numbers};
use crate::{Error, Result, names};

const LIST_HINT: &str = "a call on a list of devices gives a list, with a value for each";
const BARE_HINT: &str = "a call on a single device gives a bare value, not a list of one";
const ARRAY_HINT: &str = "all devices' tensors become one `Array`, which has `read`";

/// Converts a result to the type that the caller asked for.
pub(crate) fn convert<T: DeserializeOwned>(value: Value) -> Result<T> {
    T::deserialize(FromValue(value)).map_err(|error| {
        error.prefixed(format_args!("cannot read the result as `{}`", short_name::<T>()))
    })
}

/// A type's name as its user would write it: `Vec<u32>`, not `alloc::vec::Vec<u32>`.
fn short_name<T>() -> String {
    let in_path = |c: char| c.is_alphanumeric() || matches!(c, '_' | ':');
    let paths = std::any::type_name::<T>().split_inclusive(|c| !in_path(c));
    paths.filter_map(|path| path.rsplit("::").next()).collect()
}

#[doc(hidden)]
impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::bad_result(message.to_string())
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::bad_result(format!("expected {expected}, but got {found}"))
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            de::Unexpected::Seq => {
                Self::invalid_value(de::Unexpected::Other("a list"), expected).help(LIST_HINT)
            }
            _ if expected.to_string() == "a sequence" => {
                Self::invalid_value(found, &"a list").help(BARE_HINT)
            }
            _ => Self::invalid_value(found, expected),
        }
    }
}

struct FromValue(Value);

impl IntoDeserializer<'_, Error> for FromValue {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn visit_items<'de, V: Visitor<'de>>(
    items: impl Iterator<Item = Value>,
    visitor: V,
) -> Result<V::Value> {
    de::Deserializer::deserialize_any(SeqDeserializer::new(items.map(FromValue)), visitor)
}

fn unexpected(value: &Value, visitor: &dyn de::Expected) -> Error {
    let error: Error = de::Error::invalid_type(de::Unexpected::Other(&value.describe()), visitor);
    match value {
        Value::List(_) => error.help(LIST_HINT),
        Value::Array(_) => error.help(ARRAY_HINT),
        _ => error,
    }
}

/// The Rust type's own spelling of a WIT name.
fn respell(name: String, known: &[&'static str]) -> String {
    names::find(known.iter(), |known| known, &name).map_or(name, |known| (*known).to_owned())
}

fn entries<'de>(
    fields: impl IntoIterator<Item = (String, Value)>,
) -> MapDeserializer<'de, impl Iterator<Item = (String, FromValue)>, Error> {
    MapDeserializer::new(fields.into_iter().map(|(name, value)| (name, FromValue(value))))
}

impl<'de> de::Deserializer<'de> for FromValue {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Unit => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Int(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_i128(number),
            },
            Value::F32(number) => visitor.visit_f32(number),
            Value::F64(number) => visitor.visit_f64(number),
            Value::Char(character) => visitor.visit_char(character),
            Value::String(text) => visitor.visit_string(text),
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied().map(Byte)).deserialize_any(visitor)
            }
            Value::List(items) | Value::Tuple(items) => visit_items(items.into_iter(), visitor),
            Value::Record(fields) => entries(fields).deserialize_any(visitor),
            Value::Case(name, payload) if *payload == Value::Unit => visitor.visit_string(name),
            Value::Case(name, payload) => entries([(name, *payload)]).deserialize_any(visitor),
            Value::Option(None) => visitor.visit_none(),
            Value::Option(Some(value)) => visitor.visit_some(Self(*value)),
            other => Err(unexpected(&other, &visitor)),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match numbers::exact_f64(&self.0).and_then(numbers::exact_f32) {
            Some(exact) => visitor.visit_f32(exact),
            None => Err(unexpected(&self.0, &"a number that an f32 holds exactly")),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match numbers::exact_f64(&self.0) {
            Some(exact) => visitor.visit_f64(exact),
            None => Err(unexpected(&self.0, &"a number that an f64 holds exactly")),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Bytes(bytes) => visitor.visit_byte_buf(bytes.into()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    /// Nothing from every device is nothing.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.0 {
            Value::List(items) if items.iter().all(|item| *item == Value::Unit) => {
                visitor.visit_unit()
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        let Some(ours) = name.strip_prefix(handoff::PREFIX) else {
            return visitor.visit_newtype_struct(self);
        };
        match self.0.handed(name) {
            Ok(value) => handoff::give(value, visitor),
            Err(other) => Err(unexpected(&other, &format!("`{ours}`").as_str())),
        }
    }

    /// A list of pairs can be a map.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Value::List(pairs) = self.0 else { return self.deserialize_any(visitor) };
        let pair = |item: Value| match item.into_items().map(<[Value; 2]>::try_from) {
            Ok(Ok([key, value])) => Ok((Self(key), Self(value))),
            _ => Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor)),
        };
        let pairs = pairs.into_iter().map(pair).collect::<Result<Vec<_>>>()?;
        MapDeserializer::new(pairs.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.0 {
            Value::Record(fields) => {
                entries(fields.into_iter().map(|(name, value)| (respell(name, known), value)))
                    .deserialize_any(visitor)
            }
            Value::Tuple(items) => visit_items(items.into_iter(), visitor),
            // Not from a list: each device's value would land in a field of its own.
            other => Err(unexpected(&other, &visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let (name, payload) = match self.0 {
            Value::Case(name, payload) => (name, *payload),
            Value::String(name) => (name, Value::Unit),
            other => return Err(unexpected(&other, &visitor)),
        };
        visitor.visit_enum(Case(respell(name, known), Self(payload)))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string option unit_struct seq tuple
        tuple_struct identifier
    }
}

/// An item of a `list<u8>`. It reads as any other integer does, without the cost of a [`Value`].
struct Byte(u8);

impl IntoDeserializer<'_, Error> for Byte {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Byte {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u8(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        FromValue(Value::Int(self.0.into())).deserialize_newtype_struct(name, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Case(String, FromValue);

impl<'de> de::EnumAccess<'de> for Case {
    type Error = Error;
    type Variant = FromValue;

    fn variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, FromValue)> {
        Ok((seed.deserialize(FromValue(Value::String(self.0)))?, self.1))
    }
}

impl<'de> de::VariantAccess<'de> for FromValue {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_any(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self, "", fields, visitor)
    }
}
