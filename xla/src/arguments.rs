//! From XLA's operands to a call's arguments.

use std::slice;

use alongside::bindings::Choice;
use alongside::wit::{Signature, Type};
use alongside::{DType, Result, Shape, Spec, Tensor, Value};
use smallvec::SmallVec;

use crate::data::{Data, Payload};
use crate::objects::View;
use crate::site::{BufferSpec, Partitioning, Site, is_array};
use crate::{malformed, numbers};

/// `payloads` is one with whole arrays, or one with each device's parts.
pub(crate) fn build(
    site: &Site,
    view: &View,
    signature: &Signature,
    payloads: &[Payload],
) -> Result<Value> {
    let choices = site.argument_choices.iter();
    let mut builder = Builder { buffers: &site.operands, choices, view, payloads, next: 0 };
    let values = signature.params.iter().map(|param| builder.value(&param.ty));
    values.collect::<Result<_>>().map(Value::Tuple)
}

struct Builder<'a> {
    buffers: &'a [BufferSpec],
    choices: slice::Iter<'a, Choice>,
    view: &'a View,
    payloads: &'a [Payload],
    next: usize,
}

impl Builder<'_> {
    fn value(&mut self, ty: &Type) -> Result<Value> {
        match ty {
            Type::Tuple(types) => {
                types.iter().map(|ty| self.value(ty)).collect::<Result<_>>().map(Value::Tuple)
            }
            Type::Record(record) => {
                let fields = record.members.iter();
                let fields = fields.map(|field| Ok((field.name.clone(), self.value(&field.ty)?)));
                fields.collect::<Result<_>>().map(Value::Record)
            }
            Type::Unit => Ok(Value::Unit),
            _ if is_array(ty) => self.operand(ty),
            _ => self.chosen(ty),
        }
    }

    /// A value whose structure was fixed when the call was traced.
    fn chosen(&mut self, ty: &Type) -> Result<Value> {
        match (self.choices.next(), ty) {
            (Some(Choice::Text(text)), _) => Ok(Value::String(text.clone())),
            (Some(&Choice::Number(length)), Type::List(item)) => {
                (0..length).map(|_| self.value(item)).collect::<Result<_>>().map(Value::List)
            }
            (Some(&Choice::Number(index)), _) => {
                let (name, payload) = ty.case(index).ok_or_else(|| malformed("attributes"))?;
                let payload = Box::new(self.value(payload)?);
                Ok(match ty {
                    Type::Option(_) => Value::Option((index == 1).then_some(payload)),
                    _ => Value::Case(name.to_owned(), payload),
                })
            }
            _ => Err(malformed("attributes")),
        }
    }

    fn operand(&mut self, ty: &Type) -> Result<Value> {
        let nth = self.next;
        self.next += 1;
        let parts: Option<SmallVec<[_; 8]>> =
            self.payloads.iter().map(|payload| payload.get(nth)).collect();
        let (buffer, parts) =
            self.buffers.get(nth).zip(parts).ok_or_else(|| malformed("operands"))?;
        if let Some(spec) = buffer.spec(&self.view.devices)? {
            return self.array(&spec, &parts);
        }
        let each = buffer.partitioning == Partitioning::Each;
        let shape = buffer.shape.get(usize::from(each)..).unwrap_or_default();
        let plain = |data: &Data| plain(ty, buffer.dtype, shape, data);
        let values: Result<Vec<_>> = match &parts[..] {
            [stacked] if each && self.view.part.is_none() => {
                let count = self.view.devices.len();
                let size = stacked.len() / count;
                (0..count)
                    .map(|nth| plain(&Data::copy_of(&stacked[nth * size..][..size])?))
                    .collect()
            }
            [first, rest @ ..] if !each && rest.iter().all(|other| other[..] == first[..]) => {
                return plain(first);
            }
            parts => parts.iter().copied().map(plain).collect(),
        };
        values.map(|own| Value::PerDevice(self.for_all(own)))
    }

    /// A value for each of the call's devices. Those for other processes' are never sent.
    fn for_all(&self, own: Vec<Value>) -> Vec<Value> {
        let Some(part) = &self.view.part else { return own };
        let value = |index| own.get(part.binary_search(&index).unwrap_or(0)).cloned();
        (0..self.view.devices.len()).filter_map(value).collect()
    }

    fn array(&self, spec: &Spec, parts: &[&Data]) -> Result<Value> {
        let View { cluster, devices, part, .. } = self.view;
        let sharding = spec.sharding().ok_or_else(|| malformed("operands"))?;
        let array = match parts {
            [whole] if part.is_none() => {
                cluster.put(tensor(spec.dtype(), spec.shape().clone(), whole)?, sharding)
            }
            _ => {
                let own = devices.iter().filter(|device| cluster.can_address(**device));
                let shards = own.zip(parts).map(|(device, part)| {
                    tensor(spec.dtype(), sharding.region(spec.shape(), *device)?.shape(), part)
                });
                cluster.put_shards(spec, shards.collect::<Result<Vec<_>>>()?)
            }
        };
        array.map(Value::Array)
    }
}

/// A number, a list of numbers, or a tensor that is not a shard.
fn plain(ty: &Type, dtype: DType, shape: &[usize], data: &Data) -> Result<Value> {
    let tensor = || tensor(dtype, Shape::new(shape.iter().copied())?, data).map(Value::Tensor);
    let value = match ty {
        Type::Tensor => return tensor(),
        Type::List(item) if item.dtype() == Some(dtype) => return tensor(),
        Type::List(_) => dtype.size_bytes().and_then(|width| {
            let items = data.chunks_exact(width).map(|item| numbers::read(dtype, item));
            items.collect::<Option<_>>().map(Value::List)
        }),
        _ => numbers::read(dtype, data),
    };
    value.ok_or_else(|| malformed("operands"))
}

fn tensor(dtype: DType, shape: Shape, data: &Data) -> Result<Tensor> {
    Ok(Tensor::from_bytes(dtype, shape, data.to_bytes()?)?)
}
