//! Values as they travel. Both sides know the signature, so a value carries no names or widths.

use std::sync::Arc;

use alongside_arrays::{Mesh, Shape, Sharding, Tensor};
use bytes::Bytes;

use crate::ArrayId;

/// A WIT value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// No value.
    Unit,
    /// A `bool`.
    Bool(bool),
    /// Any signed integer.
    Signed(i64),
    /// Any unsigned integer.
    Unsigned(u64),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `char`.
    Char(char),
    /// A `string`.
    String(String),
    /// A list of numbers, end to end and little-endian.
    Packed(Bytes),
    /// The items of any other list, or the fields of a record or tuple.
    Items(Vec<Value>),
    /// A case by its position, and its payload. `none` and `ok` are 0; `some` and `err` are 1.
    Case(usize, Box<Value>),
    /// Flags, with the first in the lowest bit.
    Flags(u32),
    /// A tensor, by its position in the list that travels beside the value.
    Tensor(usize),
    /// A mesh.
    Mesh(Mesh),
    /// A sharding.
    Sharding(Sharding),
    /// In arguments only: a value for each device, by its index in the call.
    PerDevice(Vec<Value>),
}

/// How an array's shards make up the whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The shape of the whole array.
    pub shape: Shape,
    /// Which device holds what.
    pub sharding: Sharding,
    /// JAX's flag for an array made from a bare Python number.
    pub weak_type: bool,
}

/// Where a tensor among the arguments comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// Each device's own shard of an array.
    Array(ArrayId, Arc<Layout>),
    /// The same value for every device.
    Whole(Tensor),
    /// A value for the device with this index in the call.
    Own(usize, Tensor),
    /// A value for a device of another host.
    Elsewhere,
}

/// The arguments of a call or constructor, for all of its devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    /// One for each parameter.
    pub values: Vec<Value>,
    /// The tensors that the values point to.
    pub operands: Vec<Operand>,
}

impl Arguments {
    /// The bytes of tensor data that travel with the arguments.
    pub fn tensor_bytes(&self) -> usize {
        let size = |operand: &Operand| match operand {
            Operand::Whole(tensor) | Operand::Own(_, tensor) => tensor.bytes().len(),
            Operand::Array(..) | Operand::Elsewhere => 0,
        };
        self.operands.iter().map(size).sum()
    }

    /// Whether anything in them differs from device to device.
    pub fn is_per_device(&self) -> bool {
        self.values.iter().any(Value::is_per_device)
    }

    /// These arguments without what is meant only for devices whose index is not `wanted`.
    pub fn narrowed(&self, wanted: &impl Fn(usize) -> bool) -> Self {
        let operand = |operand: &Operand| match operand {
            Operand::Own(index, _) if !wanted(*index) => Operand::Elsewhere,
            kept => kept.clone(),
        };
        Self {
            values: self.values.iter().map(|value| value.narrowed(wanted)).collect(),
            operands: self.operands.iter().map(operand).collect(),
        }
    }
}

impl Value {
    fn is_per_device(&self) -> bool {
        match self {
            Self::PerDevice(_) => true,
            Self::Items(items) => items.iter().any(Self::is_per_device),
            Self::Case(_, payload) => payload.is_per_device(),
            _ => false,
        }
    }

    fn narrowed(&self, wanted: &impl Fn(usize) -> bool) -> Self {
        match self {
            Self::PerDevice(values) => {
                let keep = |(index, value): (usize, &Self)| {
                    if wanted(index) { value.clone() } else { Self::Unit }
                };
                Self::PerDevice(values.iter().enumerate().map(keep).collect())
            }
            Self::Items(items) => Self::Items(items.iter().map(|it| it.narrowed(wanted)).collect()),
            Self::Case(index, payload) => Self::Case(*index, Box::new(payload.narrowed(wanted))),
            other => other.clone(),
        }
    }
}
