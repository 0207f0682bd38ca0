//! Calling methods and functions. No Python code runs on the way of a call with plain values.

use std::cell::Cell;
use std::sync::Arc;

use alongside::{Call, Error, ErrorKind, Specialization, Value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::borrowed::Borrowed;
use crate::error::{OrRaise, raise_in};
use crate::events::{Events, Queue};
use crate::from_python::Converter;
use crate::future::{Future, settle};
use crate::sharding::{Devices, Spec};
use crate::tracing::warn_if_tracing;
use crate::wait::wait;
use crate::wit::Signature;

thread_local! {
    /// What an `out_specs_fn` raised, on its way through the controller, which knows only its own errors.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Callable(pub(crate) alongside::Callable);

/// The base of the package's `Method`.
#[pyclass(frozen, subclass, module = "alongside._native")]
pub(crate) struct Method {
    pub(crate) inner: alongside::Callable,
    context: Py<PyAny>,
    /// The ids of the devices that it was told to run on, or `None`.
    devices: Py<PyAny>,
    events: Arc<Queue>,
}

#[pymethods]
impl Callable {
    fn signature(&self) -> Signature {
        Signature(self.0.signature().clone().into())
    }

    fn label(&self) -> String {
        self.0.label()
    }

    fn labelled(&self, label: String) -> Self {
        Self(self.0.labelled(label))
    }

    fn on(&self, devices: Devices) -> Self {
        Self(self.0.on(devices))
    }

    fn specialize(
        &self,
        py: Python<'_>,
        in_specs: Option<Vec<PyRef<'_, Spec>>>,
        out_specs_fn: Option<Py<PyAny>>,
        devices: Option<Devices>,
    ) -> PyResult<Self> {
        let mut fixed = devices.into_iter().fold(Specialization::new(), Specialization::devices);
        if let Some(specs) = in_specs {
            fixed = fixed.in_specs(specs.iter().map(|spec| spec.0.clone()));
        }
        if let Some(function) = out_specs_fn {
            fixed = fixed.out_specs_fn(move |given| {
                Python::attach(|py| out_specs(function.bind(py), given)).map_err(|raised| {
                    RAISED.set(Some(raised));
                    Error::new(ErrorKind::InvalidArgument, "`out_specs_fn` raised an exception")
                })
            });
        }
        self.0.specialize(fixed).map(Self).or_raise(py)
    }
}

fn out_specs(
    function: &Bound<'_, PyAny>,
    given: &[alongside::Spec],
) -> PyResult<Vec<alongside::Spec>> {
    let given: Vec<_> = given.iter().cloned().map(Spec).collect();
    let specs: Vec<PyRef<'_, Spec>> = function.call1((given,))?.extract()?;
    Ok(specs.iter().map(|spec| spec.0.clone()).collect())
}

#[pymethods]
impl Method {
    #[new]
    fn new(callable: &Callable, context: Py<PyAny>, devices: Py<PyAny>, events: &Events) -> Self {
        Self { inner: callable.0.clone(), context, devices, events: events.0.clone() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, context) = (args.py(), self.context.bind(args.py()));
        let (_borrowed, call) = Borrowed::during(py, || self.prepare(args, kwargs, true))?;
        let pending = wait(py, call.start())?.or_raise(py)?;
        settle(py, &pending, None)?;
        self.events.log(context)?;
        warn_if_tracing(py, self.inner.signature())?;
        crate::to_python::to_python(
            context,
            pending.wait().map_err(|error| raise_in(context, &error))?,
            self.inner.signature().result.success(),
        )
    }

    fn _submit(&self, args: &Bound<'_, PyTuple>, kwargs: &Bound<'_, PyDict>) -> PyResult<Future> {
        let py = args.py();
        let pending =
            wait(py, self.prepare(args, Some(kwargs), false)?.submit_async())?.or_raise(py)?;
        warn_if_tracing(py, self.inner.signature())?;
        Ok(Future::new(pending, self.events.clone()))
    }
}

impl Method {
    fn prepare<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
        may_borrow: bool,
    ) -> PyResult<Call<Value>> {
        let py = args.py();
        let converter = Converter::new(
            self.context.bind(py),
            self.devices.bind(py).clone(),
            self.inner.limits(),
            Some(self.inner.signature()),
        )
        .borrowing(may_borrow);
        let call = self.inner.call_value(converter.arguments(
            &self.inner.signature().params,
            args,
            kwargs,
        )?);
        RAISED.take().map_or(Ok(call), Err)
    }
}
