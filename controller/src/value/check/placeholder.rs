//! Checking a call while it is traced, as in `jax.jit`, when its numbers are not known yet.
//!
//! The arguments then have a [`Placeholder`] for each number, list of numbers and tensor. The same
//! checker walks them as any other call's, so names and kinds of number follow the same rules.
//! All else in them is fixed from then on, as a list of [`Choice`]s.

use alongside_arrays::DType;
use alongside_protocol::{Signature, Type};

use super::{Checker, Wire, check, mismatch};
use crate::{Error, Result, Value};

/// An array whose contents are not known yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Placeholder {
    /// The caller's own number for it.
    pub id: usize,
    /// Its dtype, or `None` if the value is not an array. Such a value fits no type.
    pub dtype: Option<DType>,
    /// How many axes it has.
    pub rank: usize,
    /// What it is, for an error.
    pub description: String,
}

/// Where a placeholder lies in the arguments.
#[derive(Debug)]
pub struct Placed {
    /// The placeholder's `id`.
    pub id: usize,
    /// Such as `batch.rows`. All devices' values in a `per_device` have the same path.
    pub path: String,
    /// Inside a `per_device`, the index of its device.
    pub device: Option<usize>,
}

/// A part of a value's structure that its type leaves open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    /// The length of a list that is not one array, or the index of a case.
    Number(usize),
    /// A string or a `char`.
    Text(String),
    /// In a result, the keys of a list of pairs, which the guest may give in any order.
    Keys(Vec<String>),
}

/// Checks the arguments of a call on this many devices, and gives their placeholders and choices
/// in the order of the signature. Whether each number is in range is checked when the call is made.
pub fn check_placeholders(
    signature: &Signature,
    arguments: Value,
    devices: usize,
) -> Result<(Vec<Placed>, Vec<Choice>)> {
    let (checked, placed) = check(None, signature, arguments)?;
    checked.check_device_count(signature, devices, "the call runs on", None)?;
    let mut choices = Vec::new();
    for (value, param) in checked.wire.values.iter().zip(&signature.params) {
        choose(value, &param.ty, &mut choices)
            .map_err(|error| error.prefixed(format!("`{}`", param.name)))?;
    }
    Ok((placed, choices))
}

fn choose(value: &Wire, ty: &Type, choices: &mut Vec<Choice>) -> Result<()> {
    match (value, ty) {
        (Wire::String(text), _) => choices.push(Choice::Text(text.clone())),
        (Wire::Char(character), _) => choices.push(Choice::Text(character.to_string())),
        (Wire::Items(items), Type::List(item)) => {
            choices.push(Choice::Number(items.len()));
            items.iter().try_for_each(|value| choose(value, item, choices))?;
        }
        (Wire::Items(parts), _) => {
            parts
                .iter()
                .zip(ty.children())
                .try_for_each(|(value, ty)| choose(value, ty, choices))?;
        }
        (Wire::Case(index, payload), _) => {
            choices.push(Choice::Number(*index));
            choose(payload, ty.case(*index).map_or(&Type::Unit, |(_, ty)| ty), choices)?;
        }
        (Wire::PerDevice(each), _) => {
            let own = |value| {
                let mut own = Vec::new();
                choose(value, ty, &mut own).map(|()| own)
            };
            let mut distinct = each.iter().map(own).collect::<Result<Vec<_>>>()?;
            distinct.dedup();
            if distinct.len() > 1 {
                return Err(Error::invalid(
                    "in a jitted call, the values of a `per_device` can differ only in their \
                     numbers, not in their strings, keys, cases or lengths",
                ));
            }
            choices.extend(distinct.into_iter().flatten());
        }
        _ => {}
    }
    Ok(())
}

impl<'a> Checker<'a> {
    pub(super) fn placeholder(&mut self, placeholder: Placeholder, ty: &'a Type) -> Result<Wire> {
        let fits = match (placeholder.dtype, placeholder.rank, ty) {
            (Some(_), _, Type::Tensor) => true,
            (Some(dtype), 1, Type::List(item)) => self.value(zero(dtype), item).is_ok(),
            (Some(dtype), 0, _) => self.value(zero(dtype), ty).is_ok(),
            _ => false,
        };
        if !fits || self.cluster.is_some() {
            return Err(mismatch(&Value::Placeholder(placeholder.into()), ty));
        }
        let placed = Placed { id: placeholder.id, path: self.path(), device: self.device };
        self.placeholders.push(placed);
        Ok(Wire::Unit)
    }
}

/// A value that fits every type that any element of this dtype could fit.
fn zero(dtype: DType) -> Value {
    use DType::*;
    match dtype {
        Bool => Value::Bool(false),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 | Int4 | UInt4 => {
            Value::Int(0)
        }
        Float16 | BFloat16 | Float32 | Float64 => Value::F64(0.0),
        _ if dtype.is_narrow() => Value::F64(0.0),
        _ => Value::Foreign(dtype.to_string()),
    }
}
