//! A call's arguments as Python's `marshal` reads them. Nothing in a message is trusted to fit its type.

use std::sync::Arc;

use alongside_protocol::{Fault, Limits, Type, Value, allocation};
use bytes::{BufMut, Bytes};

use super::{code, counts_items};
use crate::limits::Budget;
use crate::runtime::sandbox::lower::own;
use crate::runtime::sandbox::malformed;
use crate::runtime::{GuestTensor, Invocation, TensorArgument};

/// From this size, bytes go beside the request as a tensor, which the guest copies only once.
const BESIDE_BYTES: usize = 32 << 10;

pub(super) struct Encoder<'a> {
    limits: &'a Limits,
    memory: &'a Arc<Budget>,
    arguments: Vec<Option<TensorArgument>>,
    index: usize,
    list_items: u64,
    request: Vec<u8>,
    beside: Vec<GuestTensor>,
}

impl<'a> Encoder<'a> {
    /// A tuple of the function's path and its arguments, and the tensors that it points to.
    pub(super) fn request(
        invocation: Invocation<'_>,
        limits: &'a Limits,
        memory: &'a Arc<Budget>,
    ) -> Result<(Bytes, Vec<GuestTensor>), Fault> {
        let Invocation { export, arguments, tensors, rank } = invocation;
        let mut encoder = Self {
            limits,
            memory,
            arguments: tensors,
            index: rank.index,
            list_items: 0,
            request: Vec::with_capacity(64),
            beside: Vec::new(),
        };
        encoder.header(code::TUPLE, arguments.len() + 1)?;
        encoder.sized(code::TEXT, export.path.as_bytes())?;
        for (value, param) in arguments.iter().zip(&export.signature.params) {
            encoder.value(value, &param.ty)?;
        }
        Ok((encoder.request.into(), encoder.beside))
    }

    /// A request for one of the interpreter's own functions, which takes a number.
    pub(super) fn own_request(path: &str, argument: u32) -> wasmtime::Result<Bytes> {
        let mut request = vec![code::TUPLE];
        request.put_u32_le(2);
        request.put_u8(code::TEXT);
        request.put_u32_le(path.len().try_into()?);
        request.put_slice(path.as_bytes());
        request.put_u8(code::INT64);
        request.put_i64_le(argument.into());
        Ok(request.into())
    }

    fn value(&mut self, value: &Value, ty: &Type) -> Result<(), Fault> {
        let mismatch = || malformed(&format!("a value is not a `{ty}`"));
        allocation::reserve(&mut self.request, 1 + size_of::<i64>())?;
        match (own(value, self.index)?, ty) {
            (Value::Bool(false), Type::Bool) => self.request.put_u8(code::FALSE),
            (Value::Bool(true), Type::Bool) => self.request.put_u8(code::TRUE),
            (Value::Signed(number), Type::S64) => self.integer(*number),
            (Value::F64(number), Type::F64) => {
                self.request.put_u8(code::FLOAT);
                self.request.put_f64_le(*number);
            }
            (Value::String(text), Type::String) => self.sized(code::TEXT, text.as_bytes())?,
            (Value::Packed(bytes), Type::List(item)) => {
                let width = item.dtype().and_then(|dtype| dtype.size_bytes());
                let width = width.filter(|width| bytes.len() % width == 0).ok_or_else(mismatch)?;
                self.count(if counts_items(item) { bytes.len() / width } else { 0 })?;
                if bytes.len() < BESIDE_BYTES {
                    self.sized(code::BYTES, bytes)?;
                } else {
                    self.point_to(GuestTensor::of_bytes(
                        bytes.clone(),
                        self.memory.charge(bytes.len())?,
                    )?);
                }
            }
            (Value::Items(items), Type::List(item)) if item.dtype().is_none() => {
                self.count(items.len())?;
                self.header(code::LIST, items.len())?;
                items.iter().try_for_each(|value| self.value(value, item))?;
            }
            (Value::Items(fields), Type::Tuple(_) | Type::Record(_))
                if fields.len() == ty.children().count() =>
            {
                self.header(code::TUPLE, fields.len())?;
                fields
                    .iter()
                    .zip(ty.children())
                    .try_for_each(|(value, ty)| self.value(value, ty))?;
            }
            (Value::Case(0, _), Type::Option(_)) => self.request.put_u8(code::NONE),
            (Value::Case(1, payload), Type::Option(some)) => self.value(payload, some)?,
            (Value::Case(case, _), Type::Enum(_)) if ty.case(*case).is_some() => {
                self.position(*case);
            }
            (Value::Tensor(nth), Type::Tensor) => {
                let argument = self.arguments.get_mut(*nth).and_then(Option::take);
                self.point_to(GuestTensor::from_argument(argument.ok_or_else(mismatch)?)?);
            }
            _ => return Err(mismatch()),
        }
        Ok(())
    }

    fn integer(&mut self, number: i64) {
        self.request.put_u8(code::INT64);
        self.request.put_i64_le(number);
    }

    fn position(&mut self, position: usize) {
        self.integer(position.try_into().unwrap_or(i64::MAX));
    }

    fn point_to(&mut self, tensor: GuestTensor) {
        self.position(self.beside.len());
        self.beside.push(tensor);
    }

    fn header(&mut self, code: u8, length: usize) -> Result<(), Fault> {
        let length = length.try_into().map_err(|_| malformed("a value is longer than 2 GiB"))?;
        self.request.put_u8(code);
        self.request.put_i32_le(length);
        Ok(())
    }

    fn sized(&mut self, code: u8, bytes: &[u8]) -> Result<(), Fault> {
        self.header(code, bytes.len())?;
        allocation::reserve(&mut self.request, bytes.len())?;
        self.request.put_slice(bytes);
        Ok(())
    }

    fn count(&mut self, items: usize) -> Result<(), Fault> {
        self.list_items += items as u64;
        self.limits.check_list_items(self.list_items)
    }
}
