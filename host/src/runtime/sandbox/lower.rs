//! From the protocol's values to Wasmtime's. Nothing in a message is trusted to fit its type.

use alongside_arrays::{Mesh, Sharding};
use alongside_protocol::{Fault, Limits, Type, Value, allocation};
use wasmtime::Store;
use wasmtime::component::{ResourceAny, Val};

use super::failure::Failure;
use super::guest::Guest;
use super::malformed;
use super::params::{Params, is_worth_sharing};
use crate::runtime::{Export, GuestTensor, TensorArgument};

/// Turns one device's arguments into Wasmtime's values.
pub(super) struct Lowering<'a> {
    store: &'a mut Store<Guest>,
    limits: &'a Limits,
    tensors: Vec<Option<TensorArgument>>,
    index: usize,
    list_items: u64,
    handles: Vec<Lent>,
}

/// A handle that was passed to the guest, and how to free what it points to.
pub(super) struct Lent(ResourceAny, fn(&mut Store<Guest>, ResourceAny) -> wasmtime::Result<()>);

impl<'a> Lowering<'a> {
    pub(super) fn new(
        store: &'a mut Store<Guest>,
        limits: &'a Limits,
        tensors: Vec<Option<TensorArgument>>,
        index: usize,
    ) -> Self {
        Self { store, limits, tensors, index, list_items: 0, handles: Vec::new() }
    }

    /// The parameters for one of a call's `devices`.
    pub(super) fn arguments<'v>(
        &mut self,
        receiver: Option<ResourceAny>,
        export: &Export,
        values: &'v [Value],
        devices: usize,
    ) -> Result<Params<'v>, Failure> {
        let mut params = Params::default();
        receiver.into_iter().for_each(|receiver| params.push(Val::Resource(receiver)));
        for (param, value) in export.signature.params.iter().zip(values) {
            if devices == 1 || !is_worth_sharing(value) {
                params.push(self.lower(value, &param.ty)?);
                continue;
            }
            let before = self.list_items;
            let convert =
                || self.lower(value, &param.ty).map(|val| (val, self.list_items - before));
            self.list_items = before + params.share(&export.shared_arguments, value, convert)?;
            self.count(0)?;
        }
        Ok(params)
    }

    pub(super) fn into_handles(self) -> Vec<Lent> {
        self.handles
    }

    fn lower(&mut self, value: &Value, ty: &Type) -> Result<Val, Failure> {
        let mismatch = || Failure::from(malformed(&format!("a value is not a `{ty}`")));
        macro_rules! integer {
            ($case:ident, $number:expr) => {
                Val::$case((*$number).try_into().map_err(|_| mismatch())?)
            };
        }
        Ok(match (own(value, self.index)?, ty) {
            (Value::Bool(value), Type::Bool) => Val::Bool(*value),
            (Value::Signed(number), Type::S8) => integer!(S8, number),
            (Value::Signed(number), Type::S16) => integer!(S16, number),
            (Value::Signed(number), Type::S32) => integer!(S32, number),
            (Value::Signed(number), Type::S64) => Val::S64(*number),
            (Value::Unsigned(number), Type::U8) => integer!(U8, number),
            (Value::Unsigned(number), Type::U16) => integer!(U16, number),
            (Value::Unsigned(number), Type::U32) => integer!(U32, number),
            (Value::Unsigned(number), Type::U64) => Val::U64(*number),
            (Value::F32(number), Type::F32) => Val::Float32(*number),
            (Value::F64(number), Type::F64) => Val::Float64(*number),
            (Value::Char(character), Type::Char) => Val::Char(*character),
            (Value::String(text), Type::String) => Val::String(allocation::string(text)?),
            (Value::Packed(bytes), Type::List(item)) => {
                let width = item.dtype().and_then(|dtype| dtype.size_bytes());
                let width = width.filter(|width| bytes.len() % width == 0).ok_or_else(mismatch)?;
                self.count(bytes.len() / width)?;
                Val::List(unpack(bytes, item, allocation::vec(bytes.len() / width)?))
            }
            (Value::Items(items), Type::List(item)) => {
                self.count(items.len())?;
                item.check_room::<Val>(items.len())?;
                Val::List(self.each(items, std::iter::repeat(&**item))?)
            }
            (Value::Items(items), Type::Tuple(types)) if items.len() == types.len() => {
                Val::Tuple(self.each(items, types.iter())?)
            }
            (Value::Items(items), Type::Record(record)) if items.len() == record.members.len() => {
                let names = record.members.iter().map(|field| field.name.clone());
                Val::Record(names.zip(self.each(items, ty.children())?).collect())
            }
            (Value::Case(index, payload), _) => {
                let (name, payload_type) = ty.case(*index).ok_or_else(mismatch)?;
                let payload = match payload_type {
                    Type::Unit => None,
                    _ => Some(Box::new(self.lower(payload, payload_type)?)),
                };
                match ty {
                    Type::Option(_) => Val::Option(payload),
                    Type::Result(..) => {
                        Val::Result(if *index == 0 { Ok(payload) } else { Err(payload) })
                    }
                    Type::Enum(_) => Val::Enum(name.to_owned()),
                    _ => Val::Variant(name.to_owned(), payload),
                }
            }
            (Value::Flags(bits), Type::Flags(flags)) => {
                Val::Flags(flags.flags_in(*bits).map(Into::into).collect())
            }
            (Value::Tensor(nth), Type::Tensor) => {
                let given =
                    self.tensors.get_mut(*nth).and_then(Option::take).ok_or_else(mismatch)?;
                self.hand_over(GuestTensor::from_argument(given)?)?
            }
            (Value::Mesh(mesh), Type::Mesh) => self.hand_over::<Mesh>(mesh.clone())?,
            (Value::Sharding(sharding), Type::Sharding) => {
                self.hand_over::<Sharding>(sharding.clone())?
            }
            _ => return Err(mismatch()),
        })
    }

    fn each<'t>(
        &mut self,
        values: &[Value],
        types: impl Iterator<Item = &'t Type>,
    ) -> Result<Vec<Val>, Failure> {
        let mut vals = allocation::vec(values.len())?;
        for (value, ty) in values.iter().zip(types) {
            vals.push(self.lower(value, ty)?);
        }
        Ok(vals)
    }

    fn count(&mut self, items: usize) -> Result<(), Fault> {
        self.list_items += items as u64;
        self.limits.check_list_items(self.list_items)
    }

    fn hand_over<T: Send + 'static>(&mut self, value: T) -> wasmtime::Result<Val> {
        let handle = self.store.data_mut().hold(value)?.try_into_resource_any(&mut *self.store)?;
        self.handles
            .push(Lent(handle, |store, handle| super::lift::take::<T>(store, handle).map(drop)));
        Ok(Val::Resource(handle))
    }
}

/// Frees what the guest only borrowed. The handles that it took are no longer the host's to free,
/// and Wasmtime refuses those.
pub(super) fn reclaim(store: &mut Store<Guest>, handles: Vec<Lent>) {
    for Lent(handle, free) in handles {
        _ = free(store, handle);
    }
}

/// The value for the device with this index.
pub(super) fn own(value: &Value, index: usize) -> Result<&Value, Fault> {
    match value {
        Value::PerDevice(values) => {
            values.get(index).ok_or_else(|| malformed("a device has no value"))
        }
        value => Ok(value),
    }
}

fn unpack(bytes: &[u8], item: &Type, mut vals: Vec<Val>) -> Vec<Val> {
    macro_rules! unpack {
        ($case:ident, $number:ty) => {
            vals.extend(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|chunk| Val::$case(<$number>::from_le_bytes(*chunk))),
            )
        };
    }
    match item {
        Type::S8 => unpack!(S8, i8),
        Type::S16 => unpack!(S16, i16),
        Type::S32 => unpack!(S32, i32),
        Type::S64 => unpack!(S64, i64),
        Type::U16 => unpack!(U16, u16),
        Type::U32 => unpack!(U32, u32),
        Type::U64 => unpack!(U64, u64),
        Type::F32 => unpack!(Float32, f32),
        Type::F64 => unpack!(Float64, f64),
        _ => unpack!(U8, u8),
    }
    vals
}
