//! Checking a call while it is traced, as in `jax.jit`, when its numbers are not known yet.
//!
//! The arguments then have a [`Placeholder`] for each number, list of numbers and tensor. The same
//! checker walks them as any other call's, so names and kinds of number follow the same rules.

use alongside_arrays::DType;
use alongside_protocol::{Signature, Type};

use super::{Checker, Wire, check, mismatch};
use crate::{Result, Value};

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

/// Checks the arguments of a call on this many devices, and gives their placeholders in the order
/// of the signature. Whether each number is in range is checked when the call is made.
pub fn check_placeholders(
    signature: &Signature,
    arguments: Value,
    devices: usize,
) -> Result<Vec<Placed>> {
    let (checked, placed) = check(None, signature, arguments)?;
    checked.check_device_count(signature, devices, "the call runs on", None)?;
    Ok(placed)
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
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Value::Int(0),
        Float16 | BFloat16 | Float32 | Float64 => Value::F64(0.0),
        _ => Value::Foreign(dtype.to_string()),
    }
}
