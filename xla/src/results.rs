//! From a call's result to the contents of XLA's buffers.

use std::collections::BTreeMap;
use std::slice;

use alongside::bindings::Choice;
use alongside::wit::{Signature, Type};
use alongside::{Array, DType, Error, ErrorKind, Result, Value};
use smallvec::SmallVec;

use crate::data::{Data, Packed, Payload};
use crate::objects::View;
use crate::site::{BufferSpec, Site, is_array};
use crate::{malformed, numbers, shards};

/// Fills `payloads`: one with whole arrays, or one with each device's parts.
pub(crate) fn unpack(
    site: &Site,
    view: &View,
    signature: &Signature,
    result: &Value,
    payloads: &mut [Payload],
) -> Result<()> {
    let (buffers, choices) = (site.results.iter(), site.result_choices.iter());
    Unpacker { buffers, choices, view, signature, payloads }
        .merged(signature.result.success(), result)
}

/// As [`unpack`], from each device's own result.
pub(crate) fn unpack_each(
    site: &Site,
    view: &View,
    signature: &Signature,
    each: &[Value],
    payloads: &mut [Payload],
) -> Result<()> {
    let (buffers, choices) = (site.results.iter(), site.result_choices.iter());
    let each: Vec<_> = each.iter().collect();
    Unpacker { buffers, choices, view, signature, payloads }
        .plain(signature.result.success(), &each)
}

struct Unpacker<'a> {
    buffers: slice::Iter<'a, BufferSpec>,
    choices: slice::Iter<'a, Choice>,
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

    /// Takes each device's own value.
    fn plain(&mut self, ty: &Type, each: &[&Value]) -> Result<()> {
        if let Type::Unit | Type::Tuple(_) | Type::Record(_) = ty {
            return ty.children().enumerate().try_for_each(|(nth, ty)| {
                let parts = each.iter().map(|value| part(value, nth));
                self.plain(ty, &parts.collect::<Result<SmallVec<[_; 8]>>>()?)
            });
        }
        if let (Type::List(item), false) = (ty, is_array(ty)) {
            return self.list(item, each);
        }
        let buffer = self.buffer()?;
        if *ty == Type::Tensor {
            let parts = shards::lay_out(buffer, self.view, each, self.payloads.len(), |why| {
                self.refusal(why)
            })?;
            self.payloads
                .iter_mut()
                .zip(parts)
                .for_each(|(payload, part)| payload.push(Data::Shared(part)));
            return Ok(());
        }
        for (nth, share) in each.chunks(each.len() / self.payloads.len()).enumerate() {
            let data = self.stack(buffer, share)?;
            self.payloads[nth].push(data);
        }
        Ok(())
    }

    /// Takes each device's list, which must have the length or the keys of its spec.
    fn list(&mut self, item: &Type, each: &[&Value]) -> Result<()> {
        let lists = each.iter().map(|value| match value {
            Value::List(items) => Ok(&items[..]),
            _ => Err(malformed("results")),
        });
        let lists = lists.collect::<Result<Vec<_>>>()?;
        match self.choices.next() {
            Some(&Choice::Number(length)) => {
                if let Some(found) =
                    lists.iter().map(|items| items.len()).find(|found| *found != length)
                {
                    return Err(self
                        .refusal(&format!("has a list of {found} where its spec says {length}")));
                }
                (0..length).try_for_each(|nth| {
                    self.plain(item, &lists.iter().map(|items| &items[nth]).collect::<Vec<_>>())
                })
            }
            Some(Choice::Keys(keys)) => {
                let ty = item.children().nth(1).ok_or_else(|| malformed("attributes"))?;
                let maps = lists.into_iter().map(|pairs| self.in_order(keys, pairs));
                let maps = maps.collect::<Result<Vec<_>>>()?;
                (0..keys.len()).try_for_each(|nth| {
                    self.plain(ty, &maps.iter().map(|values| values[nth]).collect::<Vec<_>>())
                })
            }
            _ => Err(malformed("attributes")),
        }
    }

    /// The values of a map, in the order of `keys`.
    fn in_order<'v>(&self, keys: &[String], pairs: &'v [Value]) -> Result<Vec<&'v Value>> {
        let entry = |pair: &'v Value| match (part(pair, 0)?, part(pair, 1)?) {
            (Value::String(key), value) => Ok((key.clone(), value)),
            (Value::Int(key), value) => Ok((key.to_string(), value)),
            _ => Err(malformed("results")),
        };
        let map = pairs.iter().map(entry).collect::<Result<BTreeMap<_, _>>>()?;
        match keys.iter().map(|key| map.get(key).copied()).collect() {
            Some(values) if pairs.len() == keys.len() => Ok(values),
            _ => {
                let found: Vec<_> = pairs.iter().flat_map(entry).map(|(key, _)| key).collect();
                Err(self.refusal(&format!("has the keys {found:?} where its spec says {keys:?}")))
            }
        }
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
