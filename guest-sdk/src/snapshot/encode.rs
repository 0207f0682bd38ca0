//! From a value to MessagePack.

use serde::de::value::Error;
use serde::ser::{self, Error as _, Serialize, Serializer};

use super::marker::{self, ARRAY, BYTES, Counted, EXTENSION, MAP, NIL, SOMES, STRING};

type Result<T = ()> = std::result::Result<T, Error>;

/// Both directions recurse. Running out of stack would poison the instance that is being saved, or
/// leave a state that can never be restored.
const MAX_DEPTH: usize = 512;

pub(super) fn append(out: Vec<u8>, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut encoder = Encoder { out, depth: 0 };
    value.serialize(&mut encoder)?;
    Ok(encoder.out)
}

struct Encoder {
    out: Vec<u8>,
    depth: usize,
}

fn put_length(out: &mut Vec<u8>, kind: &Counted, length: usize) -> Result {
    if let Some(marker) = kind.short.clone().nth(length) {
        out.push(marker);
        return Ok(());
    }
    let length = length as u64;
    let fitting = kind.long.iter().find(|(_, width)| length >> (8 * width) == 0);
    let (marker, width) =
        fitting.ok_or_else(|| Error::custom(format_args!("a length of {length} is too great")))?;
    out.push(*marker);
    out.extend_from_slice(&length.to_be_bytes()[8 - width..]);
    Ok(())
}

impl Encoder {
    fn put(&mut self, marker: u8, bytes: &[u8]) -> Result {
        self.out.push(marker);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn put_counted(&mut self, kind: &Counted, bytes: &[u8]) -> Result {
        put_length(&mut self.out, kind, bytes.len())?;
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes the low bytes of a number that has `bits` significant bits.
    fn put_integer(&mut self, first_marker: u8, bytes: [u8; 8], bits: u32) -> Result {
        let size = u8::from(bits > 8) + u8::from(bits > 16) + u8::from(bits > 32);
        self.put(first_marker + size, &bytes[8 - (1 << size)..])
    }

    /// Begins the map of one entry that a variant with contents is.
    fn variant(&mut self, name: &str) -> Result<&mut Self> {
        put_length(&mut self.out, &MAP, 1)?;
        self.serialize_str(name)?;
        Ok(self)
    }

    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom(format_args!(
                "it is nested more than {MAX_DEPTH} deep; keep long chains in a `Vec`"
            )));
        }
        self.depth += 1;
        let written = value.serialize(&mut *self);
        self.depth -= 1;
        written
    }

    fn begin(&mut self, kind: &'static Counted, declared: usize) -> Result<Items<'_>> {
        let start = self.out.len();
        put_length(&mut self.out, kind, declared)?;
        Ok(Items { header: start..self.out.len(), encoder: self, kind, declared, count: 0 })
    }
}

macro_rules! widened {
    ($to:ident: $($method:ident $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result {
            self.$to(value.into())
        }
    )*};
}

impl<'a> Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Items<'a>;
    type SerializeTupleVariant = Items<'a>;
    type SerializeMap = Items<'a>;
    type SerializeStruct = Items<'a>;
    type SerializeStructVariant = Items<'a>;

    widened!(serialize_i64: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32);
    widened!(serialize_u64: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_bool(self, value: bool) -> Result {
        self.put(if value { marker::TRUE } else { marker::FALSE }, &[])
    }

    fn serialize_i64(self, value: i64) -> Result {
        let bytes = value.to_be_bytes();
        match value {
            0.. => self.serialize_u64(value.unsigned_abs()),
            -32..0 => self.put(bytes[7], &[]),
            _ => self.put_integer(marker::SIGNED, bytes, 65 - value.leading_ones()),
        }
    }

    fn serialize_u64(self, value: u64) -> Result {
        let bytes = value.to_be_bytes();
        match value {
            ..128 => self.put(bytes[7], &[]),
            _ => self.put_integer(marker::UNSIGNED, bytes, 64 - value.leading_zeros()),
        }
    }

    fn serialize_i128(self, value: i128) -> Result {
        self.serialize_bytes(&value.to_be_bytes())
    }

    fn serialize_u128(self, value: u128) -> Result {
        self.serialize_bytes(&value.to_be_bytes())
    }

    fn serialize_f32(self, value: f32) -> Result {
        self.put(marker::F32, &value.to_be_bytes())
    }

    fn serialize_f64(self, value: f64) -> Result {
        self.put(marker::F64, &value.to_be_bytes())
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Result {
        self.put_counted(&STRING, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        self.put_counted(&BYTES, value)
    }

    fn serialize_none(self) -> Result {
        self.serialize_unit()
    }

    /// A `Some` is written as its contents, unless those would be read as `None`.
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        let start = self.out.len();
        value.serialize(&mut *self)?;
        let somes = match self.out[start..] {
            [NIL] => Some(1),
            [EXTENSION, SOMES, inner] => inner.checked_add(1),
            _ => return Ok(()),
        };
        let somes = somes.ok_or_else(|| Error::custom("options are nested more than 255 deep"))?;
        self.out.truncate(start);
        self.put(EXTENSION, &[SOMES, somes])
    }

    fn serialize_unit(self) -> Result {
        self.put(NIL, &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Result {
        put_length(&mut self.out, &ARRAY, 0)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        self.nested(value)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, name: &str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.variant(name)?.nested(value)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Items<'a>> {
        self.begin(&ARRAY, length.unwrap_or(0))
    }

    fn serialize_tuple(self, length: usize) -> Result<Items<'a>> {
        self.begin(&ARRAY, length)
    }

    fn serialize_tuple_struct(self, _: &str, length: usize) -> Result<Items<'a>> {
        self.begin(&ARRAY, length)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &str, n: usize) -> Result<Items<'a>> {
        self.variant(name)?.begin(&ARRAY, n)
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Items<'a>> {
        self.begin(&MAP, length.unwrap_or(0))
    }

    fn serialize_struct(self, _: &str, length: usize) -> Result<Items<'a>> {
        self.begin(&MAP, length)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, n: usize) -> Result<Items<'a>> {
        self.variant(name)?.begin(&MAP, n)
    }
}

/// An array or a map that is being written.
struct Items<'a> {
    encoder: &'a mut Encoder,
    kind: &'static Counted,
    header: std::ops::Range<usize>,
    declared: usize,
    count: usize,
}

impl Items<'_> {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.count += 1;
        self.encoder.nested(value)
    }

    /// Corrects the length, if it was not known or was wrong.
    fn finish(self) -> Result {
        if self.count != self.declared {
            let mut header = Vec::new();
            put_length(&mut header, self.kind, self.count)?;
            self.encoder.out.splice(self.header, header);
        }
        Ok(())
    }
}

macro_rules! items {
    ($($trait:ident $method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for Items<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Result {
                $(self.encoder.serialize_str($name)?;)?
                self.item(value)
            }

            fn end(self) -> Result {
                self.finish()
            }
        }
    )*};
}

items! {
    SerializeSeq serialize_element(),
    SerializeTuple serialize_element(),
    SerializeTupleStruct serialize_field(),
    SerializeTupleVariant serialize_field(),
    SerializeStruct serialize_field(name),
    SerializeStructVariant serialize_field(name)
}

impl ser::SerializeMap for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.encoder.nested(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.item(value)
    }

    fn end(self) -> Result {
        self.finish()
    }
}
