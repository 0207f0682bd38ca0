//! From any Rust value to a [`Value`].

use std::fmt::Display;

use alongside_arrays::{Buffer, handoff};
use alongside_protocol::Limits;
use serde::ser::{self, Serialize};

use super::{PER_DEVICE, Value};
use crate::{Error, Result};

/// Deeper than any WIT type, however Rust wraps it, and shallow enough for any thread's stack.
const MAX_DEPTH: u32 = 2 * Limits::MAX_NESTING;

#[derive(Clone, Copy)]
pub(super) struct ToValue<'a> {
    limits: &'a Limits,
    depth: u32,
}

impl<'a> ToValue<'a> {
    pub(super) fn new(limits: &'a Limits) -> Self {
        Self { limits, depth: 0 }
    }

    fn inner(self, value: &(impl Serialize + ?Sized)) -> Result<Value> {
        if self.depth == MAX_DEPTH {
            self.limits.check_nesting(MAX_DEPTH)?;
        }
        value.serialize(Self { depth: self.depth + 1, ..self })
    }

    fn compound(self, case: Option<&'static str>) -> Result<Compound<'a>> {
        Ok(Compound { parent: self, case, bytes: Vec::new(), items: Vec::new() })
    }
}

#[doc(hidden)]
impl ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::invalid(message.to_string())
    }
}

macro_rules! scalars {
    ($($method:ident($ty:ty) => $case:ident,)*) => {$(
        fn $method(self, value: $ty) -> Result<Value> {
            Ok(Value::$case(value.into()))
        }
    )*};
}

impl<'a> ser::Serializer for ToValue<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Fields<'a>;
    type SerializeStructVariant = Fields<'a>;

    scalars! {
        serialize_bool(bool) => Bool,
        serialize_i8(i8) => Int,
        serialize_i16(i16) => Int,
        serialize_i32(i32) => Int,
        serialize_i64(i64) => Int,
        serialize_i128(i128) => Int,
        serialize_u8(u8) => Int,
        serialize_u16(u16) => Int,
        serialize_u32(u32) => Int,
        serialize_u64(u64) => Int,
        serialize_f32(f32) => F32,
        serialize_f64(f64) => F64,
        serialize_char(char) => Char,
        serialize_str(&str) => String,
    }

    fn serialize_u128(self, value: u128) -> Result<Value> {
        value
            .try_into()
            .map(Value::Int)
            .map_err(|_| Error::invalid(format!("{value} is too large for any WIT type")))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        self.limits.check_message(bytes.len() as u64)?;
        Ok(Value::Bytes(Buffer::copy_of(bytes)?))
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Option(None))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        Ok(Value::Option(Some(self.inner(value)?.into())))
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Unit)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        Ok(Value::Unit)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, case: &'static str) -> Result<Value> {
        Ok(in_case(Some(case), Value::Unit))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<Value> {
        let broken = || Error::invalid(format!("`{name}` is not a type of this library"));
        match name {
            PER_DEVICE => {
                self.inner(value)?.into_items().map(Value::PerDevice).map_err(|_| broken())
            }
            _ if name.starts_with(handoff::PREFIX) => {
                handoff::receive(value).and_then(Value::received).ok_or_else(broken)
            }
            _ => self.inner(value),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        case: &'static str,
        value: &T,
    ) -> Result<Value> {
        Ok(in_case(Some(case), self.inner(value)?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        case: &'static str,
        _: usize,
    ) -> Result<Compound<'a>> {
        self.compound(Some(case))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Fields<'a>> {
        Ok(Fields { parent: self, case: None, fields: Vec::with_capacity(len) })
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        case: &'static str,
        len: usize,
    ) -> Result<Fields<'a>> {
        Ok(Fields { parent: self, case: Some(case), fields: Vec::with_capacity(len) })
    }
}

fn in_case(case: Option<&str>, payload: Value) -> Value {
    match case {
        Some(name) => Value::Case(name.to_owned(), payload.into()),
        None => payload,
    }
}

/// A list, a tuple, or a map's keys and values in turn.
pub(super) struct Compound<'a> {
    parent: ToValue<'a>,
    case: Option<&'static str>,
    /// A list's items for as long as all fit a byte, so that a `Vec<u8>` is never expanded.
    bytes: Vec<u8>,
    items: Vec<Value>,
}

impl Compound<'_> {
    fn push(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.items.push(self.parent.inner(value)?);
        Ok(())
    }
}

impl ser::SerializeSeq for Compound<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let value = self.parent.inner(value)?;
        if let (Value::Int(number), true) = (&value, self.items.is_empty())
            && let Ok(byte) = u8::try_from(*number)
        {
            self.bytes.push(byte);
            return Ok(());
        }
        self.parent.limits.check_list_items((self.bytes.len() + self.items.len() + 1) as u64)?;
        self.items.extend(self.bytes.drain(..).map(|byte| Value::Int(byte.into())).chain([value]));
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(if self.bytes.is_empty() {
            Value::List(self.items)
        } else {
            Value::Bytes(self.bytes.into())
        })
    }
}

macro_rules! tuples {
    ($($trait:ident::$method:ident),*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.push(value)
            }

            fn end(self) -> Result<Value> {
                Ok(in_case(self.case, Value::Tuple(self.items)))
            }
        }
    )*};
}

tuples!(
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

/// A map is a record if its keys are strings, and a list of pairs if not.
impl ser::SerializeMap for Compound<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.parent.limits.check_list_items(self.items.len() as u64 / 2 + 1)?;
        self.push(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.push(value)
    }

    fn end(self) -> Result<Value> {
        let named = self.items.iter().step_by(2).all(|key| matches!(key, Value::String(_)));
        let mut items = self.items.into_iter();
        let pairs = std::iter::from_fn(|| items.next().zip(items.next()));
        let field =
            |(key, value)| if let Value::String(name) = key { Some((name, value)) } else { None };
        Ok(match named {
            true => Value::Record(pairs.filter_map(field).collect()),
            false => {
                Value::List(pairs.map(|(key, value)| Value::Tuple(vec![key, value])).collect())
            }
        })
    }
}

pub(super) struct Fields<'a> {
    parent: ToValue<'a>,
    case: Option<&'static str>,
    fields: Vec<(String, Value)>,
}

macro_rules! structs {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Fields<'_> {
            type Ok = Value;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                self.fields.push((name.to_owned(), self.parent.inner(value)?));
                Ok(())
            }

            fn end(self) -> Result<Value> {
                Ok(in_case(self.case, Value::Record(self.fields)))
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);
