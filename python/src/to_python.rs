//! From the controller's values to Python's.

use std::iter;

use alongside::Value;
use alongside::wit::Type;
use alongside_protocol::allocation;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::array::Array;
use crate::error::{OrRaise, as_limit, invalid};
use crate::sharding::{Mesh, Sharding};
use crate::tensor::Tensor;

/// A small object, and the pointers to it while its list is made.
const ITEM_BYTES: usize = 64;

/// `context` is the package's `Context`, which wraps the native classes and makes named tuples.
/// `ty` gives records their names. It is one device's type, so `value` may have more lists.
pub(crate) fn to_python<'py>(
    context: &Bound<'py, PyAny>,
    value: Value,
    mut ty: &Type,
) -> PyResult<Bound<'py, PyAny>> {
    let py = context.py();
    while let Type::List(item) = ty {
        ty = item;
    }
    let parts = |values: Vec<Value>| {
        let types = ty.children().chain(iter::repeat(&Type::Unit));
        let parts = values.into_iter().zip(types).map(|(value, ty)| to_python(context, value, ty));
        parts.collect::<PyResult<Vec<_>>>()
    };
    let payload_of = |tag: &str, payload| {
        let case = (0..).map_while(|index| ty.case(index)).find(|(name, _)| *name == tag);
        to_python(context, payload, case.map_or(&Type::Unit, |(_, ty)| ty))
    };
    let variant = |tag: &str, payload| {
        context.call_method1(intern!(py, "variant"), (tag, payload_of(tag, payload)?))
    };
    match value {
        Value::Unit | Value::Option(None) => Ok(py.None().into_bound(py)),
        Value::Bool(it) => it.into_bound_py_any(py),
        Value::Int(number) => integer(py, number),
        Value::F32(it) => it.into_bound_py_any(py),
        Value::F64(it) => it.into_bound_py_any(py),
        Value::Char(it) => it.into_bound_py_any(py),
        Value::String(text) => string(py, &text),
        // PyO3 panics where Python has no memory for bytes, a list or a number.
        Value::Bytes(bytes) => {
            allocation::check::<u8>(bytes.len()).or_raise(py)?;
            Ok(PyBytes::new(py, &bytes).into_any())
        }
        Value::List(items) => {
            allocation::check::<[u8; ITEM_BYTES]>(items.len()).or_raise(py)?;
            let mut made = Vec::with_capacity(items.len());
            for item in items {
                // The usual items of a long list, without the rest of this function's work.
                made.push(match item {
                    Value::Int(number) => integer(py, number),
                    Value::String(text) => string(py, &text),
                    item => to_python(context, item, ty),
                }?);
            }
            Ok(PyList::new(py, made)?.into_any())
        }
        Value::Tuple(items) => Ok(PyTuple::new(py, parts(items)?)?.into_any()),
        Value::Record(fields) => {
            let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            let name = if let Type::Record(record) = ty { &record.name } else { "record" };
            let record = (name, PyTuple::new(py, names)?, parts(values)?);
            context.call_method1(intern!(py, "record"), record)
        }
        Value::Case(tag, payload) if *payload == Value::Unit => tag.into_bound_py_any(py),
        Value::Case(tag, payload) => variant(&tag, *payload),
        // `None` alone could not say which of the two options is empty.
        Value::Option(Some(it)) if matches!(*it, Value::Option(_)) => variant("some", *it),
        Value::Option(Some(it)) => payload_of("some", *it),
        Value::Array(it) => context.call_method1(intern!(py, "array"), (Array(it),)),
        Value::Tensor(it) => context.call_method1(intern!(py, "tensor"), (Tensor(it),)),
        Value::Mesh(it) => context.call_method1(intern!(py, "mesh"), (Mesh(it),)),
        Value::Sharding(it) => context.call_method1(intern!(py, "sharding"), (Sharding(it),)),
        other => Err(invalid(py, format!("{other:?} has no form in Python"))),
    }
}

fn integer(py: Python<'_>, number: i128) -> PyResult<Bound<'_, PyAny>> {
    // Without the unstable API, a 128-bit integer takes several calls to make.
    i64::try_from(number)
        .map_or_else(|_| number.into_bound_py_any(py), |number| number.into_bound_py_any(py))
}

fn string<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    PyString::from_bytes(py, text.as_bytes())
        .map(Bound::into_any)
        .map_err(|error| as_limit(py, error))
}
