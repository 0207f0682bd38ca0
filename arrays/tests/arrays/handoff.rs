//! Moving values through serde whole.

use std::any::Any;
use std::fmt;

use alongside_arrays::{Mesh, Tensor, handoff};
use serde::de::{Visitor, value};
use serde::ser::{Impossible, Serializer};
use serde::{Deserialize, Deserializer, Serialize};

use crate::samples::square;

/// A format that holds one handed-off value and nothing else.
struct Held(Box<dyn Any>);

impl<'de> Deserializer<'de> for Held {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, value::Error> {
        handoff::give(self.0, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Holder;

macro_rules! refuse {
    ($($method:ident $(<$generic:ident>)? ($($argument:ty),*) -> $output:ident;)*) => {$(
        fn $method$(<$generic: Serialize + ?Sized>)?(
            self,
            $(_: $argument),*
        ) -> Result<Self::$output, fmt::Error> {
            Err(fmt::Error)
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<Held, fmt::Error>;

impl Serializer for Holder {
    type Ok = Held;
    type Error = fmt::Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        carrier: &T,
    ) -> Result<Held, fmt::Error> {
        assert!(name.starts_with(handoff::PREFIX));
        handoff::receive(carrier).map(Held).ok_or(fmt::Error)
    }

    refuse! {
        serialize_bool(bool) -> Ok; serialize_char(char) -> Ok; serialize_str(&str) -> Ok;
        serialize_i8(i8) -> Ok; serialize_i16(i16) -> Ok; serialize_i32(i32) -> Ok;
        serialize_u8(u8) -> Ok; serialize_u16(u16) -> Ok; serialize_u32(u32) -> Ok;
        serialize_i64(i64) -> Ok; serialize_u64(u64) -> Ok; serialize_bytes(&[u8]) -> Ok;
        serialize_f32(f32) -> Ok; serialize_f64(f64) -> Ok;
        serialize_none() -> Ok; serialize_some<T>(&T) -> Ok;
        serialize_unit() -> Ok; serialize_unit_struct(Name) -> Ok;
        serialize_unit_variant(Name, u32, Name) -> Ok;
        serialize_newtype_variant<T>(Name, u32, Name, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(Name, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(Name, u32, Name, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct(Name, usize) -> SerializeStruct;
        serialize_struct_variant(Name, u32, Name, usize) -> SerializeStructVariant;
    }
}

#[test]
fn a_tensor_passes_through_a_knowing_format_uncopied() {
    let sent = Tensor::scalar(1);
    let received = Tensor::deserialize(sent.serialize(Holder).unwrap()).unwrap();
    assert_eq!(received.bytes().as_ptr(), sent.bytes().as_ptr());
}

#[test]
fn a_value_of_another_type_is_an_error() {
    let error = Tensor::deserialize(square().serialize(Holder).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "invalid type: another type, expected Tensor");
}

#[test]
fn a_failed_handoff_does_not_affect_the_next_format() {
    assert!(handoff::receive(&1).is_none());
    u8::deserialize(square().serialize(Holder).unwrap()).unwrap_err();
    let json = serde_json::to_string(&square()).unwrap();
    assert_eq!(serde_json::from_str::<Mesh>(&json).unwrap(), square());
}
