//! From a call's result to the contents of XLA's buffers.

use std::slice;

use alongside::wit::{Signature, Type};
use alongside::{Array, DType, Error, ErrorKind, Result, Value};
use smallvec::SmallVec;

use crate::data::{Data, Packed, Payload};
use crate::objects::View;
use crate::site::{BufferSpec, Site};
use crate::{malformed, numbers};

/// Fills `payloads`: one with whole arrays, or one with each device's parts.
pub(crate) fn unpack(
    site: &Site,
    view: &View,
    signature: &Signature,
    result: &Value,
    payloads: &mut [Payload],
) -> Result<()> {
    let buffers = site.results.iter();
    Unpacker { buffers, view, signature, payloads }.merged(signature.result.success(), result)
}

struct Unpacker<'a> {
    buffers: slice::Iter<'a, BufferSpec>,
    view: &'a View,
    signature: &'a Signature,
    payloads: &'a mut [Payload],
}

impl<'a> Unpacker<'a> {
    /// Takes a value that the controller has made of all devices' results.
    fn merged(&mut self, ty: &Type, value: &Value) -> Result<()> {
        match value {
            Value::Array(array) => self.array(array),
            _ if ty.holds_tensor() => ty
                .children()
                .enumerate()
                .try_for_each(|(nth, ty)| self.merged(ty, part(value, nth)?)),
            _ if self.view.bare => self.plain(ty, &[value]),
            Value::List(each) => self.plain(ty, &each.iter().collect::<SmallVec<[_; 8]>>()),
            _ => Err(malformed("results")),
        }
    }

    /// Takes each device's value of a type with no tensor in it.
    fn plain(&mut self, ty: &Type, each: &[&Value]) -> Result<()> {
        if let Type::Unit | Type::Tuple(_) | Type::Record(_) = ty {
            return ty.children().enumerate().try_for_each(|(nth, ty)| {
                let parts = each.iter().map(|value| part(value, nth));
                self.plain(ty, &parts.collect::<Result<SmallVec<[_; 8]>>>()?)
            });
        }
        let buffer = self.buffer()?;
        for (nth, share) in each.chunks(each.len() / self.payloads.len()).enumerate() {
            let data = self.stack(buffer, share)?;
            self.payloads[nth].push(data);
        }
        Ok(())
    }

    fn stack(&self, buffer: &BufferSpec, values: &[&Value]) -> Result<Data> {
        if let ([Value::Bytes(whole)], DType::UInt8) = (values, buffer.dtype) {
            self.check_length(buffer, whole.len())?;
            return Ok(Data::Shared(whole.clone()));
        }
        let mut bytes = Packed::new();
        values.iter().try_for_each(|value| self.pack(buffer, value, &mut bytes))?;
        Ok(Data::Packed(bytes))
    }

    fn pack(&self, buffer: &BufferSpec, value: &Value, bytes: &mut Packed) -> Result<()> {
        let mut number = |number: &Value| {
            numbers::write(buffer.dtype, number, bytes).ok_or_else(|| self.too_wide(buffer, number))
        };
        match value {
            Value::List(items) => {
                self.check_length(buffer, items.len())?;
                items.iter().try_for_each(number)
            }
            Value::Bytes(items) if buffer.dtype == DType::UInt8 => {
                self.check_length(buffer, items.len()).map(|()| bytes.extend_from_slice(items))
            }
            Value::Bytes(items) => {
                self.check_length(buffer, items.len())?;
                items.iter().try_for_each(|byte| number(&Value::Int((*byte).into())))
            }
            _ => number(value),
        }
    }

    fn array(&mut self, array: &Array) -> Result<()> {
        let buffer = self.buffer()?;
        if (array.dtype(), array.shape()) != (buffer.dtype, &buffer.shape) {
            let (dtype, shape) = (array.dtype(), array.shape());
            let spec = format!("{}{}", buffer.dtype, buffer.shape);
            return Err(self.refusal(&format!("has {dtype}{shape} where its spec says {spec}")));
        }
        if let ([payload], None) = (&mut *self.payloads, &self.view.part) {
            payload.push(Data::Shared(array.read()?.bytes().clone()));
        } else {
            let own = array
                .shards()
                .into_iter()
                .filter(|shard| self.view.cluster.can_address(shard.device()));
            for (payload, shard) in self.payloads.iter_mut().zip(own) {
                payload.push(Data::Shared(shard.data()?.bytes().clone()));
            }
        }
        Ok(())
    }

    fn buffer(&mut self) -> Result<&'a BufferSpec> {
        self.buffers.next().ok_or_else(|| malformed("results"))
    }

    fn check_length(&self, buffer: &BufferSpec, length: usize) -> Result<()> {
        match buffer.shape.last() {
            Some(&room) if room == length => Ok(()),
            Some(room) => {
                Err(self.refusal(&format!("has a list of {length} where its spec says {room}")))
            }
            None => Err(malformed("results")),
        }
    }

    fn too_wide(&self, buffer: &BufferSpec, number: &Value) -> Error {
        let number = match number {
            Value::Int(number) => number.to_string(),
            Value::F64(number) => format!("{number:?}"),
            _ => return malformed("results"),
        };
        let help = "set `jax_enable_x64`, so that 64-bit numbers stay as they are";
        self.refusal(&format!("has {number}, which {} cannot hold\n  help: {help}", buffer.dtype))
    }

    fn refusal(&self, why: &str) -> Error {
        Error::new(ErrorKind::InvalidResult, format!("{}: the result {why}", self.signature.path()))
    }
}

fn part(value: &Value, nth: usize) -> Result<&Value> {
    let part = match value {
        Value::Tuple(items) => items.get(nth),
        Value::Record(fields) => fields.get(nth).map(|(_, value)| value),
        _ => None,
    };
    part.ok_or_else(|| malformed("results"))
}
