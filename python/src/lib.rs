//! `alongside._native`: the controller, for the Python package to wrap.
//!
//! It is private, and holds no rule of its own. `python/alongside/_native.pyi` is its interface.

mod allocator;
mod array;
mod borrowed;
mod cluster;
mod component;
mod ctrl_c;
mod dlpack;
mod error;
mod events;
mod from_python;
mod future;
mod marshal;
mod method;
mod names;
mod object;
mod process;
mod sharding;
mod snapshot;
mod tensor;
mod timeline;
mod to_python;
mod tracing;
mod wait;
mod wit;
mod xla;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `alongside` command, and gives its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    if arguments.get(1).is_none_or(|command| command != alongside_cli::COMPILE) {
        process::prepare(py);
    }
    py.detach(|| alongside_cli::main(arguments))
}

/// Closes every cluster of this process, and waits for their destructors.
#[pyfunction]
fn close_all(py: Python<'_>) {
    py.detach(|| alongside::bindings::close_all());
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("RESERVED", names::RESERVED)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(close_all, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::set_dlpack_code, module)?)?;
    module.add_function(wrap_pyfunction!(marshal::read_nodes, module)?)?;
    module.add_function(wrap_pyfunction!(names::find_name, module)?)?;
    module.add_function(wrap_pyfunction!(names::snake_case, module)?)?;
    module.add_function(wrap_pyfunction!(snapshot::join_snapshots, module)?)?;
    module.add_function(wrap_pyfunction!(snapshot::save_snapshot, module)?)?;
    module.add_class::<array::Array>()?;
    module.add_class::<array::Shard>()?;
    module.add_class::<cluster::Cluster>()?;
    module.add_class::<component::Class>()?;
    module.add_class::<component::Component>()?;
    module.add_class::<events::Events>()?;
    module.add_class::<from_python::PerDevice>()?;
    module.add_class::<future::Future>()?;
    module.add_class::<method::Callable>()?;
    module.add_class::<method::Method>()?;
    module.add_class::<object::Object>()?;
    module.add_class::<sharding::Mesh>()?;
    module.add_class::<sharding::Sharding>()?;
    module.add_class::<sharding::Spec>()?;
    module.add_class::<tensor::Tensor>()?;
    module.add_class::<timeline::Trace>()?;
    module.add_class::<wit::ClassSignature>()?;
    module.add_class::<wit::Member>()?;
    module.add_class::<wit::Signature>()?;
    module.add_class::<wit::Type>()?;
    xla::register(module)
}
