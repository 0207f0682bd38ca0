//! A result from the bytes that Python's `marshal` wrote. Its type says what may come next, and
//! nothing in the bytes is trusted.

use alongside_arrays::DType;
use alongside_protocol::{ErrorKind, Fault, Limits, Type, Value, allocation};
use bytes::{Buf, Bytes};
use wasmtime::component::Val;

use super::{code, counts_items, option};
use crate::runtime::sandbox::fuel;
use crate::runtime::{CallOutput, Export, GuestTensor};

/// A `LONG` has digits of this many bits, the lowest first.
const DIGIT_BITS: u32 = 15;

pub(super) struct Decoder<'a> {
    export: &'a Export,
    limits: &'a Limits,
    rest: Bytes,
    /// The tensors that came beside the bytes. Each can be used once.
    beside: Vec<Option<GuestTensor>>,
    tensors: Vec<GuestTensor>,
    /// How many more values fit in what a result of any other guest may make the host allocate.
    values_left: usize,
    list_items: u64,
    size_bytes: u64,
}

impl<'a> Decoder<'a> {
    pub(super) fn result(
        export: &'a Export,
        limits: &'a Limits,
        bytes: Bytes,
        beside: Vec<Option<GuestTensor>>,
    ) -> Result<CallOutput, Fault> {
        let mut decoder = Self {
            export,
            limits,
            rest: bytes,
            beside,
            tensors: Vec::new(),
            values_left: fuel::allowance(export, limits) / size_of::<Val>(),
            list_items: 0,
            size_bytes: 0,
        };
        let value = decoder.value(export.signature.result.success()).map_err(Fault::started)?;
        if !export.signature.saves() {
            limits.check_message(decoder.size_bytes).map_err(Fault::started)?;
        } else if decoder.size_bytes > limits.state_bytes() {
            return Err(limits.state_too_large().started());
        }
        if decoder.rest.is_empty() { Ok((value, decoder.tensors)) } else { Err(broken()) }
    }

    fn value(&mut self, ty: &Type) -> Result<Value, Fault> {
        let exhausted = || fuel::exhausted(self.export, self.limits);
        self.values_left = self.values_left.checked_sub(1).ok_or_else(exhausted)?;
        if let Type::Option(some) = ty
            && self.rest.first() != Some(&code::NONE)
        {
            return Ok(option(Some(self.value(some)?)));
        }
        let [code] = self.array()?;
        Ok(match (code, ty) {
            (code::NONE, Type::Unit) => Value::Unit,
            (code::NONE, Type::Option(_)) => option(None),
            (code::FALSE | code::TRUE, Type::Bool) => Value::Bool(code == code::TRUE),
            (code::INT32, Type::S64) => Value::Signed(i32::from_le_bytes(self.array()?).into()),
            (code::LONG, Type::S64) => Value::Signed(self.long()?),
            (code::FLOAT, Type::F64) => Value::F64(f64::from_le_bytes(self.array()?)),
            (code::TEXT, Type::String) => {
                let length = self.number()?;
                let text = self.rest.get(..length).and_then(|text| str::from_utf8(text).ok());
                let text = allocation::string(text.ok_or_else(broken)?)?;
                self.rest.advance(length);
                self.size_bytes += length as u64;
                Value::String(text)
            }
            (code::BYTES, Type::List(item)) => {
                let bytes = self.sized()?;
                self.packed(bytes, item)?
            }
            (code::INT32, Type::List(item)) => {
                let beside = self.tensor()?;
                if beside.tensor().dtype() != DType::UInt8 {
                    return Err(broken());
                }
                self.packed(beside.tensor().bytes().clone(), item)?
            }
            (code::LIST, Type::List(item)) if item.dtype().is_none() => {
                let length = self.number()?;
                self.count(length)?;
                // They are collected by doubling.
                item.check_room::<[Value; 2]>(length)?;
                self.each(std::iter::repeat_n(&**item, length))?
            }
            (code::TUPLE, Type::Tuple(_) | Type::Record(_))
                if self.number()? == ty.children().count() =>
            {
                self.each(ty.children())?
            }
            (code::INT32, Type::Enum(_)) => {
                let case = self.number()?;
                ty.case(case).ok_or_else(broken)?;
                Value::Case(case, Value::Unit.into())
            }
            (code::INT32, Type::Tensor) => {
                let tensor = self.tensor()?;
                self.tensors.push(tensor);
                Value::Tensor(self.tensors.len() - 1)
            }
            _ => return Err(broken()),
        })
    }

    fn each<'t>(&mut self, types: impl Iterator<Item = &'t Type>) -> Result<Value, Fault> {
        types.map(|ty| self.value(ty)).collect::<Result<_, _>>().map(Value::Items)
    }

    fn packed(&mut self, bytes: Bytes, item: &Type) -> Result<Value, Fault> {
        let width = item.dtype().and_then(|dtype| dtype.size_bytes());
        let width = width.filter(|width| bytes.len().is_multiple_of(*width)).ok_or_else(broken)?;
        self.count(if counts_items(item) { bytes.len() / width } else { 0 })?;
        self.size_bytes += bytes.len() as u64;
        Ok(Value::Packed(bytes))
    }

    fn long(&mut self) -> Result<i64, Fault> {
        let digits = i32::from_le_bytes(self.array()?);
        if digits.unsigned_abs() > i64::BITS.div_ceil(DIGIT_BITS) {
            return Err(broken());
        }
        let mut magnitude = 0_i128;
        for nth in 0..digits.unsigned_abs() {
            magnitude += i128::from(u16::from_le_bytes(self.array()?)) << (nth * DIGIT_BITS);
        }
        (magnitude * i128::from(digits.signum())).try_into().map_err(|_| broken())
    }

    fn tensor(&mut self) -> Result<GuestTensor, Fault> {
        let position = self.number()?;
        self.beside.get_mut(position).and_then(Option::take).ok_or_else(broken)
    }

    fn sized(&mut self) -> Result<Bytes, Fault> {
        let length = self.number()?;
        if length <= self.rest.len() { Ok(self.rest.split_to(length)) } else { Err(broken()) }
    }

    /// A length or a position.
    fn number(&mut self) -> Result<usize, Fault> {
        i32::from_le_bytes(self.array()?).try_into().map_err(|_| broken())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let array = *self.rest.first_chunk().ok_or_else(broken)?;
        self.rest.advance(N);
        Ok(array)
    }

    fn count(&mut self, items: usize) -> Result<(), Fault> {
        self.list_items += items as u64;
        self.limits.check_list_items(self.list_items)
    }
}

/// The interpreter checks a result before it writes it, so the guest has tampered with that.
fn broken() -> Fault {
    Fault::new(ErrorKind::Trap, "the guest's interpreter returned a malformed value").poisoning()
}
