//! From Python's values to the controller's, guided by their WIT types.
//!
//! A value that does not fit is passed on as it is, or as a description of itself, so that the
//! controller can say where it lies and what was expected. Only what is too large is refused here.

use std::cell::Cell;

use alongside::bindings::{Placeholder, find_name};
use alongside::wit::{Member, Type};
use alongside::{Buffer, Element, Value};
use alongside_protocol::{Limits, Signature, allocation};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PySequence, PySlice, PyString, PyTuple,
};

use crate::array::Array;
use crate::error::{OrRaise, as_limit};
use crate::sharding::{Mesh, Sharding};
use crate::tensor::Tensor;
use crate::wit;

/// Wasmtime accepts no record with more fields, and no longer name.
const MAX_NAMES: usize = 10_000;
const MAX_NAME_CHARS: usize = 100_000;

const LONG_LIST: usize = 64;

/// A value for each of a call's devices.
#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct PerDevice {
    #[pyo3(get)]
    values: Py<PyTuple>,
}

#[pymethods]
impl PerDevice {
    #[new]
    fn new(values: Py<PyTuple>) -> Self {
        Self { values }
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!("per_device({:?})", self.values.bind(py).to_list())
    }
}

pub(crate) struct Converter<'a, 'py> {
    /// The package's `Context`, which knows NumPy and JAX.
    context: &'a Bound<'py, PyAny>,
    /// The ids of the devices that the call was told to run on, or `None`. Inside a `per_device` it
    /// is `False`: each value there goes whole to its device.
    devices: Bound<'py, PyAny>,
    /// Whether JAX is tracing the call. Numbers, lists of them and tensors then become placeholders.
    traced: bool,
    /// Whether the caller will block until the call has ended, so that its arrays can be borrowed.
    may_borrow: bool,
    list_items: ListItems<'a>,
}

/// Counts the items in one device's lists, so that too many are refused before they are converted.
#[derive(Clone, Default)]
struct ListItems<'a> {
    limits: Option<&'a Limits>,
    /// Whether a `list<u8>` reaches the guest in one piece, and so is limited only as a message.
    copies_bytes: bool,
    counted: Cell<u64>,
}

impl ListItems<'_> {
    /// The count with one more list, if that is within the limits.
    fn with(&self, py: Python<'_>, item: &Type, length: usize) -> PyResult<u64> {
        let Some(limits) = self.limits else { return Ok(0) };
        if self.copies_bytes && *item == Type::U8 {
            return limits.check_message(length as u64).map(|()| self.counted.get()).or_raise(py);
        }
        let count = self.counted.get().saturating_add(length as u64);
        limits.check_list_items(count).map(|()| count).or_raise(py)
    }
}

impl<'a, 'py> Converter<'a, 'py> {
    pub(crate) fn new(
        context: &'a Bound<'py, PyAny>,
        devices: Bound<'py, PyAny>,
        limits: &'a Limits,
        signature: Option<&Signature>,
    ) -> Self {
        let copies_bytes =
            signature.is_some_and(|signature| signature.interpreted || signature.is_bytes_only());
        let list_items = ListItems { limits: Some(limits), copies_bytes, counted: Cell::new(0) };
        Self { context, devices, traced: false, may_borrow: false, list_items }
    }

    pub(crate) fn borrowing(self, may_borrow: bool) -> Self {
        Self { may_borrow, ..self }
    }

    /// `collector` is the `Collector` of `alongside._jax.xla.operands`, which keeps the arrays.
    pub(crate) fn traced(collector: &'a Bound<'py, PyAny>) -> Self {
        let py = collector.py();
        Self {
            context: collector,
            devices: py.None().into_bound(py),
            traced: true,
            may_borrow: false,
            list_items: ListItems::default(),
        }
    }

    pub(crate) fn arguments(
        &self,
        params: &[Member],
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Value> {
        self.all_arguments(params, args, kwargs).map_err(|error| as_limit(args.py(), error))
    }

    fn all_arguments(
        &self,
        params: &[Member],
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Value> {
        let values = self.items(args.iter(), |nth| params.get(nth).map(|param| &param.ty))?;
        let Some(kwargs) =
            kwargs.filter(|kwargs| !kwargs.is_empty() && values.len() <= params.len())
        else {
            return Ok(Value::Tuple(values));
        };
        let mut named: Vec<_> = params.iter().map(|param| param.name.clone()).zip(values).collect();
        named.extend(self.fields(kwargs, params)?);
        Ok(Value::Record(named))
    }

    fn value(&self, object: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Value> {
        if let Ok(each) = object.cast::<PerDevice>() {
            if self.devices.is_instance_of::<PyBool>() {
                return Ok(Value::PerDevice(Vec::new()));
            }
            let devices = PyBool::new(object.py(), false).to_owned().into_any();
            let values = each.get().values.bind(object.py());
            let own = |value| {
                let (devices, list_items) = (devices.clone(), self.list_items.clone());
                Self { devices, list_items, ..*self }.value(&value, ty)
            };
            return values.iter().map(own).collect::<PyResult<_>>().map(Value::PerDevice);
        }
        let py = object.py();
        if self.traced && alongside_xla::is_array(ty) {
            return self.placeholder(object, ty);
        }
        let hook = match ty {
            Type::Option(_) if object.is_none() => return Ok(Value::Option(None)),
            Type::Option(some) => {
                let payload = self
                    .case_of(object)?
                    .filter(|(tag, _)| tag == "some" && matches!(**some, Type::Option(_)));
                let payload = payload.as_ref().map_or(object, |(_, payload)| payload);
                return Ok(Value::Option(Some(self.value(payload, some)?.into())));
            }
            Type::Tensor => {
                let given = (object, &self.devices, self.may_borrow);
                return native(&self.context.call_method1(intern!(py, "tensor_argument"), given)?);
            }
            Type::Mesh => intern!(py, "mesh_argument"),
            Type::Sharding => intern!(py, "sharding_argument"),
            _ => match self.plain(object, ty)? {
                Some(value) => return Ok(value),
                None => return self.unusual(object, ty),
            },
        };
        native(&self.context.call_method1(hook, (object, &self.devices))?)
    }

    fn placeholder(&self, object: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Value> {
        let py = object.py();
        let (id, dtype, rank, description): (_, Option<String>, _, _) = self
            .context
            .call_method1(intern!(py, "placeholder"), (object, wit::Type(ty.clone())))?
            .extract()?;
        let dtype = dtype.map(|name| name.parse()).transpose().or_raise(py)?;
        Ok(Value::Placeholder(Placeholder { id, dtype, rank, description }.into()))
    }

    /// Python's own types, which need no help.
    fn plain(&self, object: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Option<Value>> {
        Ok(Some(if let Ok(it) = object.cast::<PyBool>() {
            Value::Bool(it.is_true())
        } else if object.is_exact_instance_of::<PyInt>() {
            let huge = |_| Value::Foreign("an integer of more than 127 bits".into());
            object
                .extract::<i64>()
                .map(i128::from)
                .or_else(|_| object.extract())
                .map_or_else(huge, Value::Int)
        } else if let Ok(it) = object.cast::<PyFloat>() {
            Value::F64(it.value())
        } else if let Ok(text) = object.cast_exact::<PyString>() {
            match text.to_str() {
                Ok(text) => Value::String(allocation::string(text).or_raise(object.py())?),
                Err(error) if error.is_instance_of::<PyMemoryError>(object.py()) => {
                    return Err(error);
                }
                Err(_) => Value::Foreign("a string with a lone surrogate".into()),
            }
        } else if object.is_none() {
            Value::Unit
        } else if let Ok(it) = object.cast::<PyBytes>() {
            // As a tuple's items they must be listed first, so that each gets a placeholder.
            if self.traced {
                return Ok(None);
            }
            Value::Bytes(Buffer::copy_of(it.as_bytes()).or_raise(object.py())?)
        } else if ty.case(0).is_some() {
            let Some((tag, payload)) = self.case_of(object)? else { return Ok(None) };
            let cases = (0..).map_while(|index| ty.case(index));
            let case = find_name(cases, |(name, _)| name, &tag);
            let payload = self.maybe(&payload, case.map(|(_, ty)| ty))?;
            Value::Case(tag, payload.into())
        } else if let Ok(it) = object.cast_exact::<PyDict>() {
            match ty {
                Type::Record(_) | Type::Flags(_) if it.len() > MAX_NAMES => return Ok(None),
                Type::Record(it_is) => Value::Record(self.fields(it, &it_is.members)?),
                Type::Flags(_) => Value::Record(
                    it.iter()
                        .map(|(name, set)| Ok((short_name(&name)?, self.value(&set, &Type::Bool)?)))
                        .collect::<PyResult<_>>()?,
                ),
                Type::List(_) => self.value(it.items().as_any(), ty)?,
                _ => return Ok(None),
            }
        } else if object.is_exact_instance_of::<PyList>()
            || object.is_exact_instance_of::<PyTuple>()
        {
            if let Type::List(item) = ty {
                let (py, length) = (object.py(), object.len()?);
                self.list_items.counted.set(self.list_items.with(py, item, length)?);
                if let Some(packed) = self.packed(object, item)? {
                    return Ok(Some(packed));
                }
                item.check_room::<Value>(length).or_raise(py)?;
            }
            // A copy of a list, since converting an item runs Python code, which could change it.
            let items = object.cast::<PySequence>()?.to_tuple()?.into_iter();
            match ty {
                Type::List(item) => Value::List(self.items(items, |_| Some(item))?),
                Type::Flags(_) => Value::List(self.items(items, |_| Some(&Type::String))?),
                Type::Tuple(types) => Value::Tuple(self.items(items, |nth| types.get(nth))?),
                _ => return Ok(None),
            }
        } else {
            return Ok(None);
        }))
    }

    /// A long list of plain 64-bit numbers in one piece, which needs no `Value` for each.
    fn packed(&self, object: &Bound<'py, PyAny>, item: &Type) -> PyResult<Option<Value>> {
        let list = match object.cast_exact::<PyList>() {
            Ok(list) if list.len() >= LONG_LIST && !self.traced => list,
            _ => return Ok(None),
        };
        match item {
            Type::S64 => pack(list, |item| item.cast_exact::<PyInt>().ok()?.extract::<i64>().ok()),
            Type::F64 => pack(list, |item| Some(item.cast_exact::<PyFloat>().ok()?.value())),
            _ => Ok(None),
        }
    }

    /// Asks the package for one of Python's own values that stands for `object`.
    fn unusual(&self, object: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Value> {
        let py = object.py();
        let (kind, packed) = match ty {
            Type::List(item) => ("list", item.dtype().map(|dtype| dtype.name())),
            Type::Tuple(_) | Type::Flags(_) => ("list", None),
            Type::Record(_) => ("record", None),
            _ if ty.case(0).is_some() => ("case", None),
            _ => ("scalar", None),
        };
        if let (Type::List(item), Ok(length)) = (ty, object.len()) {
            self.list_items.with(py, item, length)?;
        }
        let simpler = self.context.call_method1(intern!(py, "simplify"), (object, kind, packed))?;
        if let Ok(tensor) = simpler.cast::<Tensor>() {
            return Ok(Value::Tensor(tensor.get().0.clone()));
        }
        let described = || {
            self.context
                .call_method1(intern!(py, "describe"), (object,))?
                .extract()
                .map(Value::Foreign)
        };
        self.plain(&simpler, ty)?.map_or_else(described, Ok)
    }

    /// A `Variant`, any other pair that starts with a string, or a dict with one string key.
    fn case_of(&self, object: &Bound<'py, PyAny>) -> PyResult<Option<(String, Bound<'py, PyAny>)>> {
        let pair: Option<(Bound<'py, PyString>, _)> = match object.cast::<PyDict>() {
            Ok(single) if single.len() == 1 => single.items().get_item(0)?.extract().ok(),
            _ if object.is_instance_of::<PyTuple>() => object.extract().ok(),
            _ => None,
        };
        pair.map(|(tag, payload)| Ok((short_name(&tag)?, payload))).transpose()
    }

    /// A value whose type is not known if there is no place for it, which the controller will say.
    fn maybe(&self, object: &Bound<'py, PyAny>, ty: Option<&Type>) -> PyResult<Value> {
        ty.map_or(Ok(Value::Unit), |ty| self.value(object, ty))
    }

    fn items<'t>(
        &self,
        items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        type_of: impl Fn(usize) -> Option<&'t Type>,
    ) -> PyResult<Vec<Value>> {
        let mut values = allocation::vec(items.len()).or_raise(self.context.py())?;
        for (nth, item) in items.enumerate() {
            values.push(self.maybe(&item, type_of(nth))?);
        }
        Ok(values)
    }

    fn fields(
        &self,
        dict: &Bound<'py, PyDict>,
        members: &[Member],
    ) -> PyResult<Vec<(String, Value)>> {
        // A copy of the items, since converting one runs Python code, which could change the dict.
        let fields = dict.items().into_iter().map(|item| {
            let (name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>) = item.extract()?;
            let name = short_name(&name)?;
            let member = find_name(members.iter(), |member| &member.name, &name);
            Ok((name, self.maybe(&value, member.map(|member| &member.ty))?))
        });
        fields.collect()
    }
}

/// Gives nothing if any item is no such number.
fn pack<T: Element>(
    list: &Bound<'_, PyList>,
    number: impl Fn(&Bound<'_, PyAny>) -> Option<T>,
) -> PyResult<Option<Value>> {
    let mut numbers = allocation::vec(list.len()).or_raise(list.py())?;
    for item in list {
        let Some(number) = number(&item) else { return Ok(None) };
        numbers.push(number);
    }
    let tensor = alongside::Tensor::from_vec(&[numbers.len()], numbers).or_raise(list.py())?;
    Ok(Some(Value::Tensor(tensor)))
}

/// A name as text. One that is cut short is still no name that WIT has.
fn short_name(name: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = name.str()?;
    if text.len()? <= MAX_NAME_CHARS {
        return Ok(text.to_string());
    }
    Ok(text.get_item(PySlice::new(name.py(), 0, MAX_NAME_CHARS.cast_signed() + 1, 1))?.to_string())
}

/// What one of the package's hooks gave: a native value, or a description of what it was given.
fn native(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if let Ok(it) = object.cast::<Array>() {
        Value::Array(it.get().0.clone())
    } else if let Ok(it) = object.cast::<Tensor>() {
        Value::Tensor(it.get().0.clone())
    } else if let Ok(it) = object.cast::<Mesh>() {
        Value::Mesh(it.get().0.clone())
    } else if let Ok(it) = object.cast::<Sharding>() {
        Value::Sharding(it.get().0.clone())
    } else {
        Value::Foreign(object.extract()?)
    })
}
