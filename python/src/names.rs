//! WIT's names as Python spells them, and the way back.

use alongside::bindings;
use pyo3::intern;
use pyo3::prelude::*;

/// The public attributes of every object, which a guest's method cannot replace. This list never
/// grows: a later operation on objects is a function of the module.
pub(crate) const RESERVED: [&str; 7] =
    ["on", "close", "xla", "snapshot", "restore", "options", "handle"];

/// A field's or a parameter's name in Python.
#[pyfunction]
pub(crate) fn snake_case(py: Python<'_>, name: &str) -> PyResult<String> {
    avoid_keyword(py, name.replace('-', "_").to_lowercase())
}

/// A method's or a function's name in Python.
pub(crate) fn method_name(py: Python<'_>, name: &str) -> PyResult<String> {
    let name = snake_case(py, name)?;
    Ok(if RESERVED.contains(&name.as_str()) { name + "_" } else { name })
}

/// A class's or a record's name in Python.
pub(crate) fn pascal_case(py: Python<'_>, name: &str) -> PyResult<String> {
    let letters = name.split('-').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    avoid_keyword(py, letters.collect())
}

/// The position of the name that `given` means, by the controller's rule for all names.
#[pyfunction]
pub(crate) fn find_name(names: Vec<String>, given: &str) -> Option<usize> {
    bindings::find_name(names.iter().enumerate(), |(_, name)| name, given).map(|(nth, _)| nth)
}

fn avoid_keyword(py: Python<'_>, name: String) -> PyResult<String> {
    let keywords = py.import(intern!(py, "keyword"))?;
    let is_keyword = keywords.call_method1(intern!(py, "iskeyword"), (&name,))?.is_truthy()?;
    Ok(if is_keyword { name + "_" } else { name })
}
