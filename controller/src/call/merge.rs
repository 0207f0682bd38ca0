//! Making one value of all devices' results.

use alongside_protocol::{self as protocol, Type};

use super::join::Joining;
use crate::error::{MAX_LISTED, counted, listed};
use crate::value::{Value, case, decode, misfit};
use crate::{Error, Result};

/// Merges each device's value of type `ty`: into a list where the type holds no tensor, into an
/// array where it is one, and part by part in between.
pub(super) fn merge(values: &[&protocol::Value], ty: &Type, joining: &Joining) -> Result<Value> {
    let plain = |value: &&protocol::Value| decode(value, ty, &|_| None);
    let first = values.first().ok_or_else(|| misfit(ty))?;
    if !ty.holds_tensor() {
        return match joining.on.bare {
            true => plain(first),
            false => values.iter().map(plain).collect::<Result<_>>().map(Value::List),
        };
    }
    agree(values, ty, joining)?;
    let part = |nth: usize, ty: &Type| {
        let parts = values.iter().map(|value| match value {
            protocol::Value::Items(items) => items.get(nth),
            protocol::Value::Case(_, payload) => Some(&**payload),
            _ => None,
        });
        merge(&parts.collect::<Option<Vec<_>>>().ok_or_else(|| misfit(ty))?, ty, joining)
    };
    Ok(match (first, ty) {
        (protocol::Value::Tensor(nth), Type::Tensor) => Value::Array(joining.array(*nth)?),
        (protocol::Value::Items(items), Type::List(item)) => {
            Value::List((0..items.len()).map(|nth| part(nth, item)).collect::<Result<_>>()?)
        }
        (protocol::Value::Items(_), Type::Tuple(types)) => Value::Tuple(
            types.iter().enumerate().map(|(nth, ty)| part(nth, ty)).collect::<Result<_>>()?,
        ),
        (protocol::Value::Items(_), Type::Record(record)) => {
            let fields = record.members.iter().enumerate();
            Value::Record(
                fields
                    .map(|(nth, field)| Ok((field.name.clone(), part(nth, &field.ty)?)))
                    .collect::<Result<_>>()?,
            )
        }
        (protocol::Value::Case(index, _), _) => case(ty, *index, |payload| part(0, payload))?,
        _ => return Err(misfit(ty)),
    })
}

/// Fails unless all devices have the same case, or the same number of items, around their tensors.
fn agree(values: &[&protocol::Value], ty: &Type, joining: &Joining) -> Result<()> {
    let outline = |value: &protocol::Value| match value {
        protocol::Value::Items(items) => items.len(),
        protocol::Value::Case(index, _) | protocol::Value::Tensor(index) => *index,
        _ => usize::MAX,
    };
    if values.windows(2).all(|pair| outline(pair[0]) == outline(pair[1])) {
        return Ok(());
    }
    let mut each: Vec<_> = joining.here.iter().zip(values.iter().copied().map(outline)).collect();
    if each.len() > MAX_LISTED {
        each.dedup_by_key(|(_, outline)| *outline);
    }
    let each = each.into_iter().map(|(device, outline)| match ty.case(outline) {
        Some((case, _)) => format!("`{case}` on device {device}"),
        None => format!("{} on device {device}", counted(outline, "item")),
    });
    let message = format!("the devices disagree about a `{ty}`: {}", listed(each));
    Err(Error::bad_result(message)
        .help("`submit` the call, and read each result with `per_device()`"))
}
