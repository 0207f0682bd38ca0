//! Read-only views of the controller's own types and signatures.

use std::sync::Arc;

use alongside::{DType, wit};
use pyo3::prelude::*;

use crate::names;

#[pyclass(frozen, str = "{0}", module = "alongside._native")]
pub(crate) struct Type(pub(crate) wit::Type);

/// A parameter, field, case or flag, or a nameless part of a list, tuple, option or result.
#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Member(wit::Member);

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Signature(pub(crate) Arc<wit::Signature>);

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct ClassSignature(pub(crate) Arc<wit::ClassSignature>);

#[pymethods]
impl Type {
    /// Such as "s32", "list", "record" or "tensor".
    #[getter]
    fn kind(&self) -> String {
        String::from(match &self.0 {
            wit::Type::Unit => "unit",
            wit::Type::List(_) => "list",
            wit::Type::Tuple(_) => "tuple",
            wit::Type::Option(_) => "option",
            wit::Type::Result(..) => "result",
            wit::Type::Record(_) => "record",
            wit::Type::Variant(_) => "variant",
            wit::Type::Enum(_) => "enum",
            wit::Type::Flags(_) => "flags",
            wit::Type::Opaque(_) => "opaque",
            simple => return simple.to_string(),
        })
    }

    /// The name of a record's class, or of any other type that has a name.
    #[getter]
    fn python_name(&self, py: Python<'_>) -> PyResult<String> {
        names::pascal_case(py, &self.0.to_string())
    }

    #[getter]
    fn docs(&self) -> &str {
        self.definition().map_or("", |definition| &definition.docs)
    }

    #[getter]
    fn members(&self) -> Vec<Member> {
        let nameless = |ty: &wit::Type| Member(wit::Member::new("", ty.clone(), String::new()));
        match self.definition() {
            Some(definition) => definition.members.iter().cloned().map(Member).collect(),
            None => self.0.children().map(nameless).collect(),
        }
    }

    /// The dtype of the same values, if this is `bool` or a type of number.
    #[getter]
    fn dtype(&self) -> Option<&'static str> {
        let dtype = if self.0 == wit::Type::Bool { Some(DType::Bool) } else { self.0.dtype() };
        dtype.map(DType::name)
    }

    #[getter]
    fn holds_tensor(&self) -> bool {
        self.0.holds_tensor()
    }
}

impl Type {
    fn definition(&self) -> Option<&wit::Definition> {
        use wit::Type::{Enum, Flags, Record, Variant};
        match &self.0 {
            Record(named) | Variant(named) | Enum(named) | Flags(named) => Some(named),
            _ => None,
        }
    }
}

#[pymethods]
impl Member {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn python_name(&self, py: Python<'_>) -> PyResult<String> {
        names::snake_case(py, &self.0.name)
    }

    #[getter]
    fn r#type(&self) -> Type {
        Type(self.0.ty.clone())
    }
}

#[pymethods]
impl Signature {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn python_name(&self, py: Python<'_>) -> PyResult<String> {
        names::method_name(py, &self.0.name)
    }

    /// The name that finds it, and nothing else, in its component.
    #[getter]
    fn lookup_name(&self) -> String {
        qualified(self.0.interface.as_deref(), &self.0.path())
    }

    #[getter]
    fn docs(&self) -> &str {
        &self.0.docs
    }

    #[getter]
    fn is_static(&self) -> bool {
        self.0.role == wit::Role::Static
    }

    #[getter]
    fn is_constructor(&self) -> bool {
        self.0.role == wit::Role::Constructor
    }

    #[getter]
    fn params(&self) -> Vec<Member> {
        self.0.params.iter().cloned().map(Member).collect()
    }

    #[getter]
    fn result(&self) -> Type {
        Type(self.0.result.clone())
    }

    /// What a call gives: a `result`'s `ok`, or any other type itself.
    #[getter]
    fn success(&self) -> Type {
        Type(self.0.result.success().clone())
    }
}

#[pymethods]
impl ClassSignature {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn python_name(&self, py: Python<'_>) -> PyResult<String> {
        names::pascal_case(py, &self.0.name)
    }

    /// The name that finds it, and nothing else, in its component.
    #[getter]
    fn lookup_name(&self) -> String {
        qualified(self.0.interface.as_deref(), &self.0.name)
    }

    #[getter]
    fn docs(&self) -> &str {
        &self.0.docs
    }

    #[getter]
    fn constructor(&self) -> Option<Signature> {
        self.0.constructor.clone().map(Signature)
    }

    #[getter]
    fn methods(&self) -> Vec<Signature> {
        self.0.methods.iter().cloned().map(Signature).collect()
    }
}

fn qualified(interface: Option<&str>, name: &str) -> String {
    interface.map_or_else(|| name.to_owned(), |interface| format!("{interface}#{name}"))
}
