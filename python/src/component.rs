//! Components, their classes, and options.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alongside::{Buffer, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::error::{OrRaise, invalid};
use crate::from_python::Converter;
use crate::method::Callable;
use crate::object::Object;
use crate::snapshot::Saved;
use crate::wait::{seconds, wait};
use crate::wit::{ClassSignature, Signature};

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Component(pub(crate) alongside::Component);

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Class(alongside::Class);

type Settings<'py> = BTreeMap<String, Bound<'py, PyAny>>;

#[pymethods]
impl Component {
    fn docs(&self) -> &str {
        &self.0.exports().docs
    }

    fn classes(&self) -> Vec<ClassSignature> {
        self.0.exports().classes.iter().cloned().map(ClassSignature).collect()
    }

    fn functions(&self) -> Vec<Signature> {
        self.0.exports().functions.iter().cloned().map(Signature).collect()
    }

    /// Runs `program` on this interpreter. `exports` has its signatures, in JSON.
    fn bind(&self, py: Python<'_>, exports: &str, program: &[u8]) -> PyResult<Self> {
        let exports =
            serde_json::from_str(exports).map_err(|error| invalid(py, error.to_string()))?;
        wait(py, self.0.bind(exports, Buffer::copy_of(program).or_raise(py)?))?
            .map(Self)
            .or_raise(py)
    }

    /// Says what a timeline calls its exports, which are given by their names in WIT.
    fn set_labels(&self, labels: BTreeMap<String, String>) {
        let exports = self.0.exports();
        let classes = exports.classes.iter();
        let members = classes.flat_map(|class| class.constructor.iter().chain(&class.methods));
        for signature in members.chain(&exports.functions) {
            if let Some(label) = labels.get(&signature.name) {
                signature.label.get_or_init(|| label.clone());
            }
        }
    }

    fn find_class(&self, py: Python<'_>, name: &str, settings: Settings<'_>) -> PyResult<Class> {
        self.0.with_options(options(&settings)?).class(name).map(Class).or_raise(py)
    }

    fn find_function(
        &self,
        py: Python<'_>,
        name: &str,
        settings: Settings<'_>,
    ) -> PyResult<Callable> {
        self.0.with_options(options(&settings)?).function(name).map(Callable).or_raise(py)
    }
}

#[pymethods]
impl Class {
    fn signature(&self) -> ClassSignature {
        ClassSignature(self.0.signature().clone().into())
    }

    fn create(
        &self,
        context: &Bound<'_, PyAny>,
        args: &Bound<'_, PyTuple>,
        kwargs: &Bound<'_, PyDict>,
    ) -> PyResult<Object> {
        let py = context.py();
        let params = self
            .0
            .signature()
            .constructor
            .as_ref()
            .map_or(&[][..], |constructor| &constructor.params);
        // An object's devices are not known yet, which is said by naming none.
        let converter = Converter::new(
            context,
            PyTuple::empty(py).into_any(),
            self.0.limits(),
            self.0.signature().constructor.as_deref(),
        );
        let arguments = converter.arguments(params, args, Some(kwargs))?;
        Ok(Object { inner: self.0.create(arguments).or_raise(py)? })
    }

    fn restore(&self, py: Python<'_>, saved: Saved) -> PyResult<Object> {
        Ok(Object { inner: self.0.restore(&saved.open(py)?).or_raise(py)? })
    }
}

fn options(settings: &Settings<'_>) -> PyResult<Options> {
    settings.iter().try_fold(Options::new(), |options, (name, value)| {
        let py = value.py();
        let wrong =
            |why: PyErr| invalid(py, format!("`{name}` cannot be {value:?}: {}", why.value(py)));
        let directories =
            || value.extract::<BTreeMap<String, PathBuf>>().map(BTreeMap::into_iter).map_err(wrong);
        Ok(match name.as_str() {
            "timeout" | "memory_limit" | "write_quota" | "scratch" if value.is_none() => options,
            "timeout" => options.timeout(seconds(py, name, value.extract().map_err(wrong)?)?),
            "memory_limit" => options.memory_limit_bytes(value.extract().map_err(wrong)?),
            "read_dirs" => {
                directories()?.fold(options, |options, (guest, host)| options.read_dir(guest, host))
            }
            "write_dirs" => directories()?
                .fold(options, |options, (guest, host)| options.write_dir(guest, host)),
            "write_quota" => options.write_quota_bytes(value.extract().map_err(wrong)?),
            "scratch" => options.scratch_bytes(value.extract().map_err(wrong)?),
            "http" => {
                let listed = value.extract::<Vec<String>>();
                let not_listed = |_| wrong(PyTypeError::new_err("it must be a list of origins"));
                listed.map_err(not_listed)?.into_iter().fold(options, Options::http)
            }
            "env" => {
                let variables: BTreeMap<String, String> = value.extract().map_err(wrong)?;
                variables
                    .into_iter()
                    .fold(options, |options, (name, value)| options.env(name, value))
            }
            "restart" => options.restart(value.extract().map_err(wrong)?),
            "fresh" => options.fresh(value.extract().map_err(wrong)?),
            _ => {
                let known = "timeout, memory_limit, read_dirs, write_dirs, write_quota, scratch, http, env, restart and fresh";
                return Err(invalid(
                    py,
                    format!("there is no option `{name}`\n  help: the options are {known}"),
                ));
            }
        })
    })
}
