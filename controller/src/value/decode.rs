//! From the protocol's values to [`Value`]s.

use alongside_protocol::{self as protocol, Type, allocation};

use super::{Value, numbers};
use crate::{Error, Result};

/// Names the parts of one device's value. `tensor` gives what its `nth` tensor stands for.
pub(crate) fn decode(
    value: &protocol::Value,
    ty: &Type,
    tensor: &dyn Fn(usize) -> Option<Value>,
) -> Result<Value> {
    use protocol::Value as Wire;
    let inner = |(value, ty)| decode(value, ty, tensor);
    Ok(match (value, ty) {
        (Wire::Unit, _) => Value::Unit,
        (Wire::Bool(value), _) => Value::Bool(*value),
        (Wire::Signed(number), _) => Value::Int((*number).into()),
        (Wire::Unsigned(number), _) => Value::Int((*number).into()),
        (Wire::F32(number), _) => Value::F32(*number),
        (Wire::F64(number), _) => Value::F64(*number),
        (Wire::Char(character), _) => Value::Char(*character),
        (Wire::String(text), _) => Value::String(allocation::string(text)?),
        (Wire::Packed(bytes), Type::List(item)) => {
            if let Some(width) = item.dtype().and_then(|dtype| dtype.size_bytes())
                && **item != Type::U8
            {
                item.check_room::<Value>(bytes.len() / width)?;
            }
            numbers::unpack(bytes, item).map_or_else(|| Value::Bytes(bytes.clone()), Value::List)
        }
        (Wire::Items(items), Type::List(item)) => {
            item.check_room::<Value>(items.len())?;
            let mut values = allocation::vec(items.len())?;
            for value in items {
                values.push(inner((value, item))?);
            }
            Value::List(values)
        }
        (Wire::Items(items), Type::Tuple(types)) => {
            Value::Tuple(items.iter().zip(types).map(inner).collect::<Result<_>>()?)
        }
        (Wire::Items(items), Type::Record(record)) => {
            let fields = items.iter().zip(&record.members);
            Value::Record(
                fields
                    .map(|(value, field)| Ok((field.name.clone(), inner((value, &field.ty))?)))
                    .collect::<Result<_>>()?,
            )
        }
        (Wire::Case(index, payload), _) => case(ty, *index, |ty| decode(payload, ty, tensor))?,
        (Wire::Flags(bits), Type::Flags(flags)) => {
            Value::List(flags.flags_in(*bits).map(|name| Value::String(name.into())).collect())
        }
        (Wire::Tensor(nth), _) => tensor(*nth).ok_or_else(|| misfit(ty))?,
        (Wire::Mesh(mesh), _) => Value::Mesh(mesh.clone()),
        (Wire::Sharding(sharding), _) => Value::Sharding(sharding.clone()),
        _ => return Err(misfit(ty)),
    })
}

/// A case of `ty`, whose payload, if it has one, is made by `payload`.
pub(crate) fn case(
    ty: &Type,
    index: usize,
    payload: impl FnOnce(&Type) -> Result<Value>,
) -> Result<Value> {
    let (name, payload) = match ty.case(index).ok_or_else(|| misfit(ty))? {
        (name, Type::Unit) => (name, None),
        (name, ty) => (name, Some(Box::new(payload(ty)?))),
    };
    Ok(match ty {
        Type::Option(_) => Value::Option(payload),
        _ => Value::Case(name.to_owned(), payload.unwrap_or_else(|| Value::Unit.into())),
    })
}

/// The error for a reply that no correct host sends.
pub(crate) fn misfit(ty: &Type) -> Error {
    Error::bad_result(format!("the host's reply is not a `{ty}`"))
}
