//! From MessagePack to a value.

use serde::de::value::{BorrowedStrDeserializer, Error, MapAccessDeserializer};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
};

use super::marker::{self, ARRAY, BYTES, Counted, EXTENSION, MAP, NIL, SOMES, STRING};

type Result<T> = std::result::Result<T, Error>;

pub(super) fn whole<'de, T: Deserialize<'de>>(input: &'de [u8]) -> Result<T> {
    let mut decoder = Decoder { input, somes_opened: 0 };
    let value = T::deserialize(&mut decoder)?;
    match decoder.input.len() {
        0 => Ok(value),
        left => Err(Error::custom(format_args!("{left} bytes are left over"))),
    }
}

struct Decoder<'de> {
    input: &'de [u8],
    /// How many have been visited, of the `Some`s around a nil with which the input begins.
    somes_opened: u8,
}

/// What a marker and the bytes that belong to it say.
enum Token<'de> {
    Nil,
    Some,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    F32(f32),
    F64(f64),
    String(&'de str),
    Bytes(&'de [u8]),
    Array(usize),
    Map(usize),
}

impl<'de> Decoder<'de> {
    fn take(&mut self, length: usize) -> Result<&'de [u8]> {
        let split = self.input.split_at_checked(length);
        let (taken, rest) = split.ok_or_else(|| Error::custom("it ends too soon"))?;
        self.input = rest;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(Error::custom)
    }

    fn unsigned(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().fold(0, |high, byte| high << 8 | u64::from(*byte)))
    }

    /// The length of the value that `marker` began, if it is of this kind.
    fn length(&mut self, marker: u8, kind: &Counted) -> Result<Option<usize>> {
        if kind.short.contains(&marker) {
            return Ok(Some((marker - kind.short.start).into()));
        }
        let long = kind.long.iter().find(|(it, _)| *it == marker);
        long.map(|(_, width)| self.unsigned(*width)?.try_into().map_err(Error::custom)).transpose()
    }

    fn token(&mut self) -> Result<Token<'de>> {
        if let [EXTENSION, SOMES, somes, rest @ ..] = self.input {
            if self.somes_opened < *somes {
                self.somes_opened += 1;
                return Ok(Token::Some);
            }
            (self.input, self.somes_opened) = (rest, 0);
            return Ok(Token::Nil);
        }
        let [marker] = self.array()?;
        Ok(match marker {
            ..0x80 => Token::Unsigned(marker.into()),
            0xe0.. => Token::Signed(marker.cast_signed().into()),
            NIL => Token::Nil,
            marker::FALSE | marker::TRUE => Token::Bool(marker == marker::TRUE),
            marker::F32 => Token::F32(f32::from_be_bytes(self.array()?)),
            marker::F64 => Token::F64(f64::from_be_bytes(self.array()?)),
            marker::UNSIGNED..marker::SIGNED => {
                Token::Unsigned(self.unsigned(1 << (marker - marker::UNSIGNED))?)
            }
            marker::SIGNED..EXTENSION => {
                let width = 1 << (marker - marker::SIGNED);
                let unused = 64 - 8 * width;
                Token::Signed((self.unsigned(width)? << unused).cast_signed() >> unused)
            }
            _ => return self.counted(marker),
        })
    }

    fn counted(&mut self, marker: u8) -> Result<Token<'de>> {
        if let Some(length) = self.length(marker, &STRING)? {
            str::from_utf8(self.take(length)?).map(Token::String).map_err(Error::custom)
        } else if let Some(length) = self.length(marker, &BYTES)? {
            self.take(length).map(Token::Bytes)
        } else if let Some(length) = self.length(marker, &ARRAY)? {
            Ok(Token::Array(length))
        } else if let Some(length) = self.length(marker, &MAP)? {
            Ok(Token::Map(length))
        } else {
            Err(Error::custom(format_args!("no value begins with the byte {marker:#x}")))
        }
    }

    fn visit<V: Visitor<'de>>(&mut self, token: Token<'de>, visitor: V) -> Result<V::Value> {
        match token {
            Token::Nil => visitor.visit_unit(),
            Token::Some => visitor.visit_some(self),
            Token::Bool(it) => visitor.visit_bool(it),
            Token::Unsigned(it) => visitor.visit_u64(it),
            Token::Signed(it) => visitor.visit_i64(it),
            Token::F32(it) => visitor.visit_f32(it),
            Token::F64(it) => visitor.visit_f64(it),
            Token::String(it) => visitor.visit_borrowed_str(it),
            Token::Bytes(it) => visitor.visit_borrowed_bytes(it),
            Token::Array(length) => self.items(length, |items| visitor.visit_seq(items)),
            Token::Map(length) => self.items(length, |items| visitor.visit_map(items)),
        }
    }

    fn items<T>(
        &mut self,
        length: usize,
        read: impl FnOnce(&mut Items<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        let mut items = Items { decoder: self, left: length };
        let value = read(&mut items)?;
        match length - items.left {
            read if read == length => Ok(value),
            read => Err(Error::custom(format_args!("{length} items were saved, not {read}"))),
        }
    }
}

macro_rules! wide_integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.token()? {
                Token::Bytes(it) => {
                    visitor.$visit(<$type>::from_be_bytes(it.try_into().map_err(Error::custom)?))
                }
                other => self.visit(other, visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    wide_integers!(deserialize_i128 visit_i128 i128, deserialize_u128 visit_u128 u128);

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit seq tuple
        tuple_struct map struct identifier ignored_any
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let token = self.token()?;
        self.visit(token, visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_marked = matches!(self.input, [NIL | EXTENSION, ..]);
        if is_marked && matches!(self.token()?, Token::Nil) {
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Array(0) => visitor.visit_unit(),
            other => self.visit(other, visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value>
    where
        V: Visitor<'de>,
    {
        match self.token()? {
            Token::String(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            Token::Map(1) => self.items(1, |it| visitor.visit_enum(MapAccessDeserializer::new(it))),
            other => self.visit(other, visitor),
        }
    }
}

/// What is left of an array or a map.
struct Items<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    left: usize,
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(&mut *self.decoder)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}
