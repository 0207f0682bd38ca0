//! What `alongside._jax.xla` needs to build custom calls. The handlers never touch Python.

use std::ffi::c_void;
use std::time::Duration;

use alongside::bindings::{Choice, check_placeholders};
use alongside::{Device, DeviceList, PartitionSpec, Shape};
use alongside_xla::{BufferSpec, Handle, Handler, Participants, Partitioning, Site};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::error::{OrRaise, raise};
use crate::from_python::Converter;
use crate::object::Object;
use crate::wit::Signature;

/// As `alongside._jax.xla.site.BufferSpec`.
#[derive(FromPyObject)]
struct BufferSpecFields {
    dtype: String,
    shape: Vec<usize>,
    partitioning: PartitioningFields,
}

/// As `alongside._jax.xla.site.Partitioning`.
#[derive(FromPyObject)]
struct PartitioningFields {
    kind: String,
    axes: Vec<(String, usize)>,
    dims: Vec<Vec<String>>,
}

/// As `alongside._jax.xla.site.Choice`.
#[derive(FromPyObject, IntoPyObject)]
enum PythonChoice {
    Number(usize),
    Text(String),
    Keys(Vec<String>),
}

/// An array's number, its path, and its device's index if it is in a `per_device`.
type Found = (usize, String, Option<usize>);

impl From<Choice> for PythonChoice {
    fn from(choice: Choice) -> Self {
        match choice {
            Choice::Number(number) => Self::Number(number),
            Choice::Text(text) => Self::Text(text),
            Choice::Keys(keys) => Self::Keys(keys),
        }
    }
}

impl From<PythonChoice> for Choice {
    fn from(choice: PythonChoice) -> Self {
        match choice {
            PythonChoice::Number(number) => Self::Number(number),
            PythonChoice::Text(text) => Self::Text(text),
            PythonChoice::Keys(keys) => Self::Keys(keys),
        }
    }
}

/// As `alongside._jax.xla.site.Site`.
#[derive(FromPyObject)]
struct SiteFields {
    fingerprint: u64,
    class_name: String,
    method: usize,
    devices: Option<usize>,
    beside: bool,
    spanning: bool,
    operands: Vec<BufferSpecFields>,
    results: Vec<BufferSpecFields>,
    argument_choices: Vec<PythonChoice>,
    result_choices: Vec<PythonChoice>,
    mapped: bool,
}

impl BufferSpecFields {
    fn buffer(self) -> alongside::Result<BufferSpec> {
        let PartitioningFields { kind, axes, dims } = self.partitioning;
        let partitioning = match kind.as_str() {
            "whole" => Partitioning::Whole,
            "each" => Partitioning::Each,
            "rows" => Partitioning::Rows,
            _ => Partitioning::Mesh(axes, PartitionSpec::new(dims)),
        };
        Ok(BufferSpec { dtype: self.dtype.parse()?, shape: Shape::new(self.shape)?, partitioning })
    }
}

/// The address of each platform's handler.
#[pyfunction]
fn xla_handlers() -> [(&'static str, usize); 2] {
    let address = |handler: Handler| (handler as *const c_void).expose_provenance();
    [("cpu", address(alongside_xla::cpu_handler)), ("CUDA", address(alongside_xla::cuda_handler))]
}

/// Keeps an object for compiled programs, and gives its handle and its class's fingerprint.
#[pyfunction]
fn xla_pin(
    py: Python<'_>,
    object: &Object,
    devices: Vec<u32>,
    bare: bool,
) -> PyResult<(Handle, u64)> {
    crate::ctrl_c::watch(py);
    let object = &object.inner;
    let pinned = py.detach(|| {
        alongside_xla::pin(object, DeviceList::new(devices.into_iter().map(Device::new))?, bare)
    });
    let handle = pinned.map_err(|error| raise(py, &error))?;
    Ok((handle, alongside_xla::class_fingerprint(object.class())))
}

/// Checks the arguments of a traced call on this many devices. It gives the arrays that
/// `collector` took, and the choices, in the order of the signature.
#[pyfunction]
fn xla_check(
    signature: &Signature,
    devices: usize,
    collector: &Bound<'_, PyAny>,
    args: &Bound<'_, PyTuple>,
    kwargs: &Bound<'_, PyDict>,
) -> PyResult<(Vec<Found>, Vec<PythonChoice>)> {
    let arguments =
        Converter::traced(collector).arguments(&signature.0.params, args, Some(kwargs))?;
    let (placed, choices) =
        check_placeholders(&signature.0, arguments, devices).or_raise(args.py())?;
    let found = placed.into_iter().map(|array| (array.id, array.path, array.device));
    Ok((found.collect(), choices.into_iter().map(Into::into).collect()))
}

/// The key of a call that `ranks` of XLA's devices run.
#[pyfunction]
fn xla_site(py: Python<'_>, site: SiteFields, ranks: usize) -> PyResult<i64> {
    let buffers = |buffers: Vec<BufferSpecFields>| {
        let buffers =
            buffers.into_iter().map(BufferSpecFields::buffer).collect::<alongside::Result<_>>();
        buffers.map_err(|error| raise(py, &error))
    };
    let site = Site {
        class: site.fingerprint,
        class_name: site.class_name,
        method: site.method,
        devices: site.devices,
        participants: match ranks {
            1 => Participants::Alone,
            _ if site.spanning => Participants::Spanning,
            _ if site.beside => Participants::Beside,
            _ => Participants::Copies(ranks),
        },
        operands: buffers(site.operands)?,
        results: buffers(site.results)?,
        argument_choices: site.argument_choices.into_iter().map(Into::into).collect(),
        result_choices: site.result_choices.into_iter().map(Into::into).collect(),
        mapped: site.mapped,
    };
    Ok(site.register())
}

/// Ends all jitted calls if the process is still running after this long. It does not wait.
#[pyfunction]
fn xla_close_clusters_after(seconds: u64) {
    alongside_xla::close_clusters_after(Duration::from_secs(seconds));
}

/// What the handlers assume of XLA's header: C expressions, and what each must equal.
#[pyfunction]
fn xla_layout() -> Vec<(String, usize)> {
    alongside_xla::layout()
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(xla_handlers, module)?)?;
    module.add_function(wrap_pyfunction!(xla_layout, module)?)?;
    module.add_function(wrap_pyfunction!(xla_pin, module)?)?;
    module.add_function(wrap_pyfunction!(xla_check, module)?)?;
    module.add_function(wrap_pyfunction!(xla_site, module)?)?;
    module.add_function(wrap_pyfunction!(xla_close_clusters_after, module)?)
}
