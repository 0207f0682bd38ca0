//! `per_device` inside a value that travels in one piece: a list of numbers, or flags.

use alongside_protocol::Type;

use crate::{Error, Result, Value};

/// Each device's own version of `value`, if it travels in one piece and a part of it differs.
pub(super) fn spread(value: &Value, ty: &Type) -> Result<Option<Vec<Value>>> {
    let in_one_piece = match ty {
        Type::List(item) => item.dtype().is_some(),
        _ => matches!(ty, Type::Flags(_)),
    };
    let count = match value {
        Value::List(items) | Value::Tuple(items) if in_one_piece => device_count(items.iter())?,
        Value::Record(fields) if in_one_piece => {
            device_count(fields.iter().map(|(_, field)| field))?
        }
        _ => None,
    };
    Ok(count.map(|count| (0..count).map(|index| version(value, index)).collect()))
}

fn device_count<'a>(parts: impl Iterator<Item = &'a Value>) -> Result<Option<usize>> {
    let mut counts = parts.filter_map(|part| match part {
        Value::PerDevice(values) => Some(values.len()),
        _ => None,
    });
    let first = counts.next();
    match first.zip(counts.find(|count| Some(*count) != first)) {
        None => Ok(first),
        Some((one, other)) => Err(Error::invalid(format!(
            "each `per_device` needs a value for each device, but one has {one} and another {other}"
        ))),
    }
}

fn version(value: &Value, index: usize) -> Value {
    let own = |part: &Value| match part {
        Value::PerDevice(values) => values[index].clone(),
        shared => shared.clone(),
    };
    match value {
        Value::List(items) | Value::Tuple(items) => Value::List(items.iter().map(own).collect()),
        Value::Record(fields) => {
            Value::Record(fields.iter().map(|(name, field)| (name.clone(), own(field))).collect())
        }
        other => other.clone(),
    }
}
