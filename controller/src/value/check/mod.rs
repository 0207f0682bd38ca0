//! Checking arguments against a signature, and putting them in the protocol's form.

mod placeholder;
mod spread;

use std::fmt::Write;
use std::sync::Arc;

use alongside_protocol::{
    self as protocol, Arguments, Definition, Member, Operand, Signature, Type, allocation,
};
use serde::Serialize;
use smallvec::SmallVec;

pub use self::placeholder::{Choice, Placed, Placeholder, check_placeholders};
use self::spread::spread;
use super::checked::{Checked, TensorArgument};
use super::ser::ToValue;
use super::{Value, numbers};
use crate::cluster::ClusterState;
use crate::error::counted;
use crate::{Array, Error, Result, names};

type Wire = protocol::Value;

/// What a value costs in a message, beside any text or packed numbers.
const VALUE_BYTES: u64 = 8;

pub(crate) fn check_arguments(
    cluster: &Arc<ClusterState>,
    signature: &Signature,
    arguments: &impl Serialize,
) -> Result<Checked> {
    check_value(cluster, signature, arguments.serialize(ToValue::new(&cluster.hosts.limits))?)
}

pub(crate) fn check_value(
    cluster: &Arc<ClusterState>,
    signature: &Signature,
    arguments: Value,
) -> Result<Checked> {
    let limits = &cluster.hosts.limits;
    if let Some(obstacle) = signature.obstacle() {
        return Err(Error::invalid(format!("this cannot be called: {obstacle}")));
    }
    limits.check_nesting(signature.types().map(Type::depth).max().unwrap_or(0))?;
    let (checked, _) = check(Some(cluster), signature, arguments)?;
    limits.check_message(checked.plain_bytes)?;
    Ok(checked)
}

fn check(
    cluster: Option<&Arc<ClusterState>>,
    signature: &Signature,
    arguments: Value,
) -> Result<(Checked, Vec<Placed>)> {
    let usage = || format!("the signature is `{signature}`");
    let values = match arguments {
        Value::Unit => Vec::new(),
        Value::Tuple(values) => values,
        Value::Record(named) => by_name(named, &signature.params, "parameter")?,
        other => {
            let error = Error::invalid(format!(
                "the arguments must be a tuple, but got {}",
                other.describe()
            ));
            return Err(error.help("write a single argument as `(x,)`"));
        }
    };
    if values.len() != signature.params.len() {
        let (expected, given) = (counted(signature.params.len(), "argument"), values.len());
        return Err(Error::invalid(format!("expected {expected}, but got {given}")).help(usage()));
    }
    let mut checker = Checker {
        cluster,
        param: 0,
        path: SmallVec::new(),
        device: None,
        list_items: 0,
        copies_bytes: signature.is_bytes_only() || signature.interpreted,
        operands: Vec::new(),
        tensors: Vec::new(),
        per_device: Vec::new(),
        placeholders: Vec::new(),
        size_bytes: 0,
    };
    let values =
        values.into_iter().zip(&signature.params).enumerate().map(|(nth, (value, param))| {
            checker.param = nth;
            checker
                .part(Step::Name(&param.name), value, &param.ty)
                .map_err(|error| error.prefixed(checker.place()))
        });
    let values = values.collect::<Result<_>>()?;
    let Checker { operands, tensors, per_device, placeholders, size_bytes, .. } = checker;
    let checked = Checked::new(Arguments { values, operands }, tensors, per_device, size_bytes);
    Ok((checked, placeholders))
}

enum Step<'a> {
    Name(&'a str),
    Index(usize),
}

struct Checker<'a> {
    /// There is none while a call is traced: only its placeholders are checked.
    cluster: Option<&'a Arc<ClusterState>>,
    param: usize,
    /// The way down to the value in hand. After a failure, it leads to the culprit.
    path: SmallVec<[Step<'a>; 4]>,
    /// Inside `per_device`, the index of the device that the value in hand is for.
    device: Option<usize>,
    /// The most that any one device is given.
    list_items: u64,
    /// Whether a `list<u8>` reaches the guest in one piece, and so has no items to count.
    copies_bytes: bool,
    operands: Vec<Operand>,
    tensors: Vec<TensorArgument>,
    per_device: Vec<(usize, usize)>,
    placeholders: Vec<Placed>,
    size_bytes: u64,
}

impl<'a> Checker<'a> {
    fn cluster(&self) -> Result<&'a Arc<ClusterState>> {
        self.cluster.ok_or_else(|| Error::invalid("a traced call takes only placeholders"))
    }

    fn path(&self) -> String {
        let mut place = String::new();
        for step in &self.path {
            _ = match step {
                Step::Name(name) if place.is_empty() => write!(place, "{name}"),
                Step::Name(name) => write!(place, ".{name}"),
                Step::Index(index) => write!(place, "[{index}]"),
            };
        }
        place
    }

    fn place(&self) -> String {
        let place = self.path();
        match self.device {
            Some(index) => format!("`{place}` for the device at index {index}"),
            None => format!("`{place}`"),
        }
    }

    fn part(&mut self, step: Step<'a>, value: Value, ty: &'a Type) -> Result<Wire> {
        self.path.push(step);
        let checked = self.value(value, ty)?;
        self.path.pop();
        Ok(checked)
    }

    fn value(&mut self, value: Value, ty: &'a Type) -> Result<Wire> {
        self.size_bytes += VALUE_BYTES;
        if let Some(each) = spread(&value, ty)? {
            return self.each_device(each, ty);
        }
        Ok(match (value, ty) {
            (Value::PerDevice(values), _) => self.each_device(values, ty)?,
            (Value::Placeholder(placeholder), _) => self.placeholder(*placeholder, ty)?,
            (Value::Unit, Type::Unit) => Wire::Unit,
            (Value::Bool(value), Type::Bool) => Wire::Bool(value),
            (Value::Char(character), Type::Char) => Wire::Char(character),
            (Value::String(text), Type::String) => {
                self.size_bytes += text.len() as u64;
                Wire::String(text)
            }
            (Value::Char(character), Type::String) => Wire::String(character.into()),
            (Value::String(text), Type::Char) if text.chars().count() == 1 => {
                Wire::Char(text.chars().next().unwrap_or_default())
            }
            (value, Type::List(item)) => self.list(value, ty, item)?,
            (value, Type::Tuple(types)) => match value.into_items() {
                Ok(items) if items.len() == types.len() => self.items(items, types.iter())?,
                Ok(items) => {
                    let given = counted(items.len(), "item");
                    return Err(Error::invalid(format!("expected {ty}, but got {given}")));
                }
                Err(other) => return Err(mismatch(&other, ty)),
            },
            (Value::Record(fields), Type::Record(record)) => {
                let fields =
                    by_name(fields, &record.members, "field")?.into_iter().zip(&record.members);
                Wire::Items(
                    fields
                        .map(|(value, field)| self.part(Step::Name(&field.name), value, &field.ty))
                        .collect::<Result<_>>()?,
                )
            }
            (Value::Option(None) | Value::Unit, Type::Option(_)) => {
                Wire::Case(0, Wire::Unit.into())
            }
            (Value::Option(Some(value)), Type::Option(some)) => {
                Wire::Case(1, self.value(*value, some)?.into())
            }
            (bare, Type::Option(some)) => Wire::Case(1, self.value(bare, some)?.into()),
            (Value::Case(name, payload), _) if ty.case(0).is_some() => {
                self.case(&name, *payload, ty)?
            }
            (Value::String(name), _) if ty.case(0).is_some() => {
                self.case(&name, Value::Unit, ty)?
            }
            (value, Type::Flags(all)) => Wire::Flags(flags(value, ty, all)?),
            (Value::Tensor(tensor), Type::Tensor) => match self.device {
                Some(index) => self.tensor(Operand::Own(index, tensor), None),
                None => self.tensor(Operand::Whole(tensor), None),
            },
            (Value::Array(array), Type::Tensor) => self.array(&array)?,
            (Value::Mesh(mesh), Type::Mesh) => {
                self.cluster()?.hosts.check_devices(mesh.devices())?;
                Wire::Mesh(mesh)
            }
            (Value::Sharding(sharding), Type::Sharding) => {
                self.cluster()?.hosts.check_devices(sharding.devices())?;
                Wire::Sharding(sharding)
            }
            (value, _) => numbers::fit(&value, ty).ok_or_else(|| mismatch(&value, ty))?,
        })
    }

    fn items(&mut self, items: Vec<Value>, types: impl Iterator<Item = &'a Type>) -> Result<Wire> {
        let items = items.into_iter().zip(types).enumerate();
        items
            .map(|(nth, (value, ty))| self.part(Step::Index(nth), value, ty))
            .collect::<Result<_>>()
            .map(Wire::Items)
    }

    fn list(&mut self, value: Value, ty: &Type, item: &'a Type) -> Result<Wire> {
        let length = match &value {
            Value::List(items) | Value::Tuple(items) => items.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Record(pairs) => pairs.len(),
            Value::Tensor(tensor)
                if Some(tensor.dtype()) == item.dtype() && tensor.shape().len() == 1 =>
            {
                tensor.shape().size()
            }
            other => return Err(mismatch(other, ty)),
        };
        if let Some(cluster) = self.cluster
            && !(self.copies_bytes && *item == Type::U8)
        {
            self.list_items += length as u64;
            cluster.hosts.limits.check_list_items(self.list_items)?;
        }
        let packed = match value {
            Value::Bytes(bytes) if *item == Type::U8 => bytes,
            Value::Tensor(tensor) => tensor.bytes().clone(),
            Value::Record(pairs) if matches!(item, Type::Tuple(_)) => {
                let pair = |(key, value)| Value::Tuple(vec![Value::String(key), value]);
                return self.items(pairs.into_iter().map(pair).collect(), std::iter::repeat(item));
            }
            value => {
                if matches!(value, Value::Bytes(_)) {
                    allocation::check::<Value>(length)?;
                }
                let items = value.into_items().map_err(|other| mismatch(&other, ty))?;
                let Some(width) = item.dtype().and_then(|dtype| dtype.size_bytes()) else {
                    item.check_room::<Wire>(length)?;
                    return self.items(items, std::iter::repeat(item));
                };
                let mut packed = allocation::vec(items.len() * width)?;
                for (nth, value) in items.iter().enumerate() {
                    let Some(number) = numbers::fit(value, item) else {
                        self.path.push(Step::Index(nth));
                        return Err(mismatch(value, item));
                    };
                    numbers::pack(&number, width, &mut packed);
                }
                packed.into()
            }
        };
        self.size_bytes += packed.len() as u64;
        Ok(Wire::Packed(packed))
    }

    fn case(&mut self, name: &str, payload: Value, ty: &'a Type) -> Result<Wire> {
        let cases = (0..).map_while(|index| Some((index, ty.case(index)?)));
        let Some((index, (name, payload_type))) =
            names::find(cases.clone(), |(_, (name, _))| name, name)
        else {
            return Err(names::unknown(
                &format!("`{ty}` case"),
                name,
                cases.map(|(_, (name, _))| name),
            ));
        };
        Ok(Wire::Case(index, self.part(Step::Name(name), payload, payload_type)?.into()))
    }

    fn each_device(&mut self, values: Vec<Value>, ty: &'a Type) -> Result<Wire> {
        if self.device.is_some() {
            return Err(Error::invalid("one `per_device` cannot lie inside another"));
        }
        self.per_device.push((self.param, values.len()));
        let (shared, mut most, mut each) = (self.list_items, self.list_items, Vec::new());
        for (index, value) in values.into_iter().enumerate() {
            (self.device, self.list_items) = (Some(index), shared);
            each.push(self.value(value, ty)?);
            most = most.max(self.list_items);
        }
        (self.device, self.list_items) = (None, most);
        Ok(Wire::PerDevice(each))
    }

    fn array(&mut self, array: &Array) -> Result<Wire> {
        let device_shards = array.storage().device_shards()?;
        if !Arc::ptr_eq(&device_shards.cluster, self.cluster()?) {
            return Err(Error::invalid("the array belongs to another cluster")
                .help("copy it over with `put`"));
        }
        let operand = Operand::Array(device_shards.id, array.layout().clone());
        Ok(self.tensor(operand, Some((array.dtype(), device_shards))))
    }

    fn tensor(
        &mut self,
        operand: Operand,
        array: Option<(alongside_arrays::DType, Arc<crate::array::DeviceShards>)>,
    ) -> Wire {
        self.operands.push(operand);
        self.tensors.push(TensorArgument { param: self.param, only_for: self.device, array });
        Wire::Tensor(self.operands.len() - 1)
    }
}

/// Puts named values in the order of `members`. One that is an `option` may be left out.
fn by_name(named: Vec<(String, Value)>, members: &[Member], what: &str) -> Result<Vec<Value>> {
    let mut values = vec![None; members.len()];
    for (name, value) in named {
        if values[position(&name, members, what)?].replace(value).is_some() {
            return Err(Error::invalid(format!("the {what} `{name}` is given twice")));
        }
    }
    let filled =
        values.into_iter().zip(members).map(|(value, Member { name, ty, .. })| match (value, ty) {
            (Some(value), _) => Ok(value),
            (None, Type::Option(_)) => Ok(Value::Option(None)),
            (None, _) => Err(Error::invalid(format!("the {what} `{name}: {ty}` is missing"))),
        });
    filled.collect()
}

fn position(name: &str, members: &[Member], what: &str) -> Result<usize> {
    let found = names::find(members.iter().enumerate(), |(_, member)| &member.name, name);
    found.map(|(nth, _)| nth).ok_or_else(|| {
        names::unknown(what, name, members.iter().map(|member| member.name.as_str()))
    })
}

fn flags(value: Value, ty: &Type, all: &Definition) -> Result<u32> {
    let given = match value {
        Value::Record(fields) => fields,
        Value::List(names) | Value::Tuple(names) => {
            let set = |name| match name {
                Value::String(name) | Value::Case(name, _) => Ok((name, Value::Bool(true))),
                other => Err(mismatch(&other, &Type::String)),
            };
            names.into_iter().map(set).collect::<Result<_>>()?
        }
        other => return Err(mismatch(&other, ty)),
    };
    given.iter().try_fold(0, |bits, (name, set)| match set {
        Value::Bool(set) => {
            Ok(bits | u32::from(*set) << (position(name, &all.members, "flag")? % 32))
        }
        other => Err(mismatch(other, &Type::Bool)),
    })
}

fn mismatch(value: &Value, ty: &Type) -> Error {
    let got = value.describe();
    let error = Error::invalid(match (value, ty, numbers::range(ty)) {
        (Value::Int(_), _, Some(range)) => {
            format!("expected {ty}, from {} to {}, but got {got}", range.start(), range.end())
        }
        (Value::Int(_) | Value::F64(_), Type::F32 | Type::F64, _) => {
            format!("expected {ty}, which cannot hold {got}")
        }
        (_, Type::Unit, _) => format!("expected no payload, but got {got}"),
        _ => format!("expected {ty}, but got {got}"),
    });
    match ty {
        Type::Tensor => {
            error.help("pass a tensor, which goes whole to every device, or `put` an array")
        }
        _ => error,
    }
}
