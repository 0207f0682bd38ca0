//! From a call's result to the contents of XLA's buffers.

use std::slice;

use alongside::wit::{Signature, Type};
use alongside::{Array, DType, Error, ErrorKind, Result, Value};
use smallvec::SmallVec;

use crate::data::{Data, Packed, Payload};
use crate::objects::View;
use crate::site::{Port, Site};
use crate::{malformed, numbers};

/// Fills `payloads`: one with whole arrays, or one with each device's parts.
pub(crate) fn unpack(
    site: &Site,
    view: &View,
    signature: &Signature,
    result: &Value,
    payloads: &mut [Payload],
) -> Result<()> {
    let ports = site.results.iter();
    Unpacker { ports, view, signature, payloads }.merged(signature.result.success(), result)
}

struct Unpacker<'a> {
    ports: slice::Iter<'a, Port>,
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
        let port = self.port()?;
        for (nth, share) in each.chunks(each.len() / self.payloads.len()).enumerate() {
            let data = self.stack(port, share)?;
            self.payloads[nth].push(data);
        }
        Ok(())
    }

    fn stack(&self, port: &Port, values: &[&Value]) -> Result<Data> {
        if let ([Value::Bytes(whole)], DType::UInt8) = (values, port.dtype) {
            self.check_length(port, whole.len())?;
            return Ok(Data::Shared(whole.clone()));
        }
        let mut bytes = Packed::new();
        values.iter().try_for_each(|value| self.pack(port, value, &mut bytes))?;
        Ok(Data::Packed(bytes))
    }

    fn pack(&self, port: &Port, value: &Value, bytes: &mut Packed) -> Result<()> {
        let mut number = |number: &Value| {
            numbers::write(port.dtype, number, bytes).ok_or_else(|| self.too_wide(port, number))
        };
        match value {
            Value::List(items) => {
                self.check_length(port, items.len())?;
                items.iter().try_for_each(number)
            }
            Value::Bytes(items) if port.dtype == DType::UInt8 => {
                self.check_length(port, items.len()).map(|()| bytes.extend_from_slice(items))
            }
            Value::Bytes(items) => {
                self.check_length(port, items.len())?;
                items.iter().try_for_each(|byte| number(&Value::Int((*byte).into())))
            }
            _ => number(value),
        }
    }

    fn array(&mut self, array: &Array) -> Result<()> {
        let port = self.port()?;
        if (array.dtype(), array.shape()) != (port.dtype, &port.shape) {
            let (dtype, shape) = (array.dtype(), array.shape());
            let spec = format!("{}{}", port.dtype, port.shape);
            return Err(self.refusal(&format!("has {dtype}{shape} where its spec says {spec}")));
        }
        if let ([payload], None) = (&mut *self.payloads, &self.view.part) {
            payload.push(Data::Shared(array.read()?.bytes().clone()));
        } else {
            let own =
                array.shards().into_iter().filter(|it| self.view.cluster.can_address(it.device()));
            for (payload, shard) in self.payloads.iter_mut().zip(own) {
                payload.push(Data::Shared(shard.data()?.bytes().clone()));
            }
        }
        Ok(())
    }

    fn port(&mut self) -> Result<&'a Port> {
        self.ports.next().ok_or_else(|| malformed("results"))
    }

    fn check_length(&self, port: &Port, length: usize) -> Result<()> {
        match port.shape.last() {
            Some(&room) if room == length => Ok(()),
            Some(room) => {
                Err(self.refusal(&format!("has a list of {length} where its spec says {room}")))
            }
            None => Err(malformed("results")),
        }
    }

    fn too_wide(&self, port: &Port, number: &Value) -> Error {
        let number = match number {
            Value::Int(it) => it.to_string(),
            Value::F64(it) => format!("{it:?}"),
            _ => return malformed("results"),
        };
        let help = "set `jax_enable_x64`, so that 64-bit numbers stay as they are";
        self.refusal(&format!("has {number}, which {} cannot hold\n  help: {help}", port.dtype))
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
