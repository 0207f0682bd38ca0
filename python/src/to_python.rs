//! From the controller's values to Python's.

use alongside::Value;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::array::Array;
use crate::error::invalid;
use crate::sharding::{Mesh, Sharding};
use crate::tensor::Tensor;

/// `context` is the package's `Context`, which wraps the native classes and makes named tuples.
pub(crate) fn to_python<'py>(
    context: &Bound<'py, PyAny>,
    value: Value,
) -> PyResult<Bound<'py, PyAny>> {
    let py = context.py();
    let each = |values: Vec<Value>| {
        values.into_iter().map(|value| to_python(context, value)).collect::<PyResult<Vec<_>>>()
    };
    let variant = |tag: &str, payload| {
        context.call_method1(intern!(py, "variant"), (tag, to_python(context, payload)?))
    };
    match value {
        Value::Unit | Value::Option(None) => Ok(py.None().into_bound(py)),
        Value::Bool(it) => it.into_bound_py_any(py),
        // Without the unstable API, a 128-bit integer takes several calls to make.
        Value::Int(number) => i64::try_from(number)
            .map_or_else(|_| number.into_bound_py_any(py), |number| number.into_bound_py_any(py)),
        Value::F32(it) => it.into_bound_py_any(py),
        Value::F64(it) => it.into_bound_py_any(py),
        Value::Char(it) => it.into_bound_py_any(py),
        Value::String(it) => it.into_bound_py_any(py),
        Value::Bytes(it) => Ok(PyBytes::new(py, &it).into_any()),
        Value::List(items) => Ok(PyList::new(py, each(items)?)?.into_any()),
        Value::Tuple(items) => Ok(PyTuple::new(py, each(items)?)?.into_any()),
        Value::Record(fields) => {
            let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            context.call_method1(intern!(py, "record"), (PyTuple::new(py, names)?, each(values)?))
        }
        Value::Case(tag, payload) if *payload == Value::Unit => tag.into_bound_py_any(py),
        Value::Case(tag, payload) => variant(&tag, *payload),
        // `None` alone could not say which of the two options is empty.
        Value::Option(Some(it)) if matches!(*it, Value::Option(_)) => variant("some", *it),
        Value::Option(Some(it)) => to_python(context, *it),
        Value::Array(it) => context.call_method1(intern!(py, "array"), (Array(it),)),
        Value::Tensor(it) => context.call_method1(intern!(py, "tensor"), (Tensor(it),)),
        Value::Mesh(it) => context.call_method1(intern!(py, "mesh"), (Mesh(it),)),
        Value::Sharding(it) => context.call_method1(intern!(py, "sharding"), (Sharding(it),)),
        other => Err(invalid(py, format!("{other:?} has no form in Python"))),
    }
}
