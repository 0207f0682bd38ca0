//! From Wasmtime's values to the protocol's.

use alongside_protocol::{
    ErrorKind, Fault, Limits, Member, Role, Signature, Type, Value, printable,
};
use wasmtime::Store;
use wasmtime::component::{ResourceAny, Val};

use super::Answer;
use super::failure::Failure;
use super::guest::Guest;
use crate::runtime::GuestTensor;

const MAX_ERROR_CHARS: usize = 4000;

/// Reads what a function returned. An `err` at the top is the call's failure.
pub(super) fn answer(
    store: &mut Store<Guest>,
    limits: &Limits,
    signature: &Signature,
    result: Option<Val>,
) -> Result<Answer, Failure> {
    let (result, ty, refusal) = match (result, &signature.result) {
        (Some(Val::Result(Ok(ok))), Type::Result(ty, _)) => (ok.map(|val| *val), &**ty, false),
        (Some(Val::Result(Err(err))), Type::Result(_, ty)) => (err.map(|val| *val), &**ty, true),
        (result, ty) => (result, ty, false),
    };
    if let (Role::Constructor, false, Some(Val::Resource(receiver))) =
        (signature.role, refusal, &result)
    {
        return Ok(Answer::Constructed(*receiver));
    }
    let mut lifting = Lifting { store, tensors: Vec::new(), list_items: 0, size_bytes: 0 };
    let value = lifting.payload(result, ty)?;
    let Lifting { tensors, list_items, size_bytes, .. } = lifting;
    limits
        .check_list_items(list_items)
        .and(limits.check_message(size_bytes))
        .map_err(Fault::started)?;
    if !refusal {
        return Ok(Answer::Value(value, tensors));
    }
    let mut fault = Fault::new(ErrorKind::GuestError, describe(&value, ty)).started();
    fault.value =
        Some(Box::new((value, tensors.iter().map(|tensor| tensor.tensor().clone()).collect())));
    Err(fault.into())
}

/// The failure for an `err` that is a string.
pub(super) fn guest_error(why: String, limits: &Limits) -> Fault {
    if let Err(too_long) = limits.check_message(why.len() as u64) {
        return too_long.started();
    }
    let why = Value::String(why);
    let fault = Fault::new(ErrorKind::GuestError, describe(&why, &Type::String));
    Fault { value: Some(Box::new((why, Vec::new()))), ..fault.started() }
}

/// Takes back what an owned handle points to.
pub(super) fn take<T: 'static>(
    store: &mut Store<Guest>,
    handle: ResourceAny,
) -> wasmtime::Result<T> {
    let handle = handle.try_into_resource(&mut *store)?;
    store.data_mut().take(handle)
}

struct Lifting<'a> {
    store: &'a mut Store<Guest>,
    tensors: Vec<GuestTensor>,
    list_items: u64,
    size_bytes: u64,
}

impl Lifting<'_> {
    fn payload(&mut self, val: Option<Val>, ty: &Type) -> wasmtime::Result<Value> {
        val.map_or(Ok(Value::Unit), |val| self.lift(val, ty))
    }

    fn lift(&mut self, val: Val, ty: &Type) -> wasmtime::Result<Value> {
        let position =
            |members: &[Member], name: &str| members.iter().position(|member| member.name == name);
        let (case, payload) = match (val, ty) {
            (Val::Option(some), _) => (Some(usize::from(some.is_some())), some),
            (Val::Result(Ok(ok)), _) => (Some(0), ok),
            (Val::Result(Err(err)), _) => (Some(1), err),
            (Val::Enum(name), Type::Enum(cases)) => (position(&cases.members, &name), None),
            (Val::Variant(name, payload), Type::Variant(cases)) => {
                (position(&cases.members, &name), payload)
            }
            (val, ty) => return self.lift_caseless(val, ty),
        };
        let Some((index, (_, payload_type))) =
            case.and_then(|index| Some((index, ty.case(index)?)))
        else {
            wasmtime::bail!("the guest returned an unknown case of `{ty}`");
        };
        Ok(Value::Case(index, self.payload(payload.map(|val| *val), payload_type)?.into()))
    }

    fn lift_caseless(&mut self, val: Val, ty: &Type) -> wasmtime::Result<Value> {
        Ok(match (val, ty) {
            (Val::Bool(value), _) => Value::Bool(value),
            (Val::S8(number), _) => Value::Signed(number.into()),
            (Val::S16(number), _) => Value::Signed(number.into()),
            (Val::S32(number), _) => Value::Signed(number.into()),
            (Val::S64(number), _) => Value::Signed(number),
            (Val::U8(number), _) => Value::Unsigned(number.into()),
            (Val::U16(number), _) => Value::Unsigned(number.into()),
            (Val::U32(number), _) => Value::Unsigned(number.into()),
            (Val::U64(number), _) => Value::Unsigned(number),
            (Val::Float32(number), _) => Value::F32(number),
            (Val::Float64(number), _) => Value::F64(number),
            (Val::Char(character), _) => Value::Char(character),
            (Val::String(text), _) => {
                self.size_bytes += text.len() as u64;
                Value::String(text)
            }
            (Val::List(items), Type::List(item)) => {
                self.list_items += items.len() as u64;
                if item.dtype().is_none() {
                    return self.each(items, std::iter::repeat(&**item));
                }
                let packed = pack(&items);
                self.size_bytes += packed.len() as u64;
                Value::Packed(packed.into())
            }
            (Val::Tuple(items), _) => self.each(items, ty.children())?,
            (Val::Record(fields), _) => {
                self.each(fields.into_iter().map(|(_, val)| val), ty.children())?
            }
            (Val::Flags(set), Type::Flags(flags)) => {
                let bits = flags
                    .members
                    .iter()
                    .zip(0..u32::BITS)
                    .filter(|(flag, _)| set.contains(&flag.name));
                Value::Flags(bits.map(|(_, bit)| 1 << bit).sum())
            }
            (Val::Resource(handle), Type::Tensor) => {
                let handle = handle.try_into_resource(&mut *self.store)?;
                self.tensors.push(self.store.data_mut().take_tensor(handle)?);
                Value::Tensor(self.tensors.len() - 1)
            }
            (Val::Resource(handle), Type::Mesh) => Value::Mesh(take(self.store, handle)?),
            (Val::Resource(handle), Type::Sharding) => Value::Sharding(take(self.store, handle)?),
            _ => wasmtime::bail!("a `{ty}` cannot leave its sandbox"),
        })
    }

    fn each<'t>(
        &mut self,
        vals: impl IntoIterator<Item = Val>,
        types: impl Iterator<Item = &'t Type>,
    ) -> wasmtime::Result<Value> {
        let items = vals.into_iter().zip(types).map(|(val, ty)| self.lift(val, ty));
        items.collect::<Result<_, _>>().map(Value::Items)
    }
}

fn pack(numbers: &[Val]) -> Vec<u8> {
    let mut packed = Vec::with_capacity(numbers.len());
    for number in numbers {
        match number {
            Val::S8(number) => packed.extend(number.to_le_bytes()),
            Val::S16(number) => packed.extend(number.to_le_bytes()),
            Val::S32(number) => packed.extend(number.to_le_bytes()),
            Val::S64(number) => packed.extend(number.to_le_bytes()),
            Val::U8(number) => packed.push(*number),
            Val::U16(number) => packed.extend(number.to_le_bytes()),
            Val::U32(number) => packed.extend(number.to_le_bytes()),
            Val::U64(number) => packed.extend(number.to_le_bytes()),
            Val::Float32(number) => packed.extend(number.to_le_bytes()),
            Val::Float64(number) => packed.extend(number.to_le_bytes()),
            _ => {}
        }
    }
    packed
}

/// A guest's `err` as a message. A string is the message itself, and may have several lines.
fn describe(value: &Value, ty: &Type) -> String {
    match value {
        Value::Unit => "the guest returned an error".into(),
        Value::String(text) => {
            let mut kept: String = text.chars().take(MAX_ERROR_CHARS).collect();
            kept.extend((kept.len() < text.len()).then_some('…'));
            kept.lines().map(|line| printable(line, usize::MAX)).collect::<Vec<_>>().join("\n")
        }
        _ => printable(&value.summary(ty), MAX_ERROR_CHARS),
    }
}
