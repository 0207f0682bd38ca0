//! Finds names that differ in Rust but would not in WIT or in wit-bindgen's output.

use syn::Result;

use crate::model::{
    Body, Class, Component, Field, Function, Kind, Payload, STREAM, STREAM_CLOSE, SnapshotExport,
};
use crate::name::{Name, Namespace};

pub(super) fn check(component: &Component) -> Result<()> {
    // Types and functions share one namespace in WIT.
    let mut top = Namespace::default();
    // wit-bindgen joins a class's name and a function's into one symbol.
    let mut symbols = Namespace::default();

    for resource in &component.resources {
        top.reserve(&resource.wit(), format!("the SDK's `{}`", resource.rust()));
    }
    if component.classes.iter().any(Class::has_streams) {
        top.reserve(STREAM, format!("`{STREAM}`, which iterators use"));
    }
    for class in &component.classes {
        let name = class.name.wit();
        top.claim(&class.name)?;
        top.claim_as(&format!("guest-{name}"), &class.name)?;
        top.claim_as(&format!("{name}-borrow"), &class.name)?;

        let mut members = Namespace::default();
        // The component model takes `[method]a.a` and `a` for the same name.
        members.claim(&class.name)?;
        for export in SnapshotExport::ALL {
            members.reserve(export.wit(), format!("`{}`, which snapshots use", export.wit()));
        }
        for function in class.functions.iter().filter(|function| function.stream_item().is_some()) {
            for taken in [&function.stream_next(), STREAM_CLOSE] {
                members.reserve(taken, format!("`{taken}`, which iterators use"));
            }
        }
        for function in &class.functions {
            members.claim(&function.name)?;
            let symbol = match function.kind {
                Kind::Constructor => format!("constructor-{name}"),
                Kind::Static => format!("static-{name}-{}", function.name.wit()),
                _ => format!("method-{name}-{}", function.name.wit()),
            };
            symbols.claim_as(&symbol, &function.name)?;
            parameters(function)?;
        }
    }
    for definition in &component.definitions {
        top.claim(&definition.name)?;
        match &definition.body {
            Body::Record(record) => fields(record)?,
            Body::Cases(cases) => {
                distinct(cases.iter().map(|case| &case.name))?;
                for case in cases {
                    if let Payload::Named(name, record) = &case.payload {
                        top.claim(name)?;
                        fields(record)?;
                    }
                }
            }
        }
    }
    for function in &component.functions {
        top.claim(&function.name)?;
        symbols.claim(&function.name)?;
        parameters(function)?;
    }
    Ok(())
}

fn parameters(function: &Function) -> Result<()> {
    distinct(function.parameters.iter().map(|(name, _)| name))
}

fn fields(fields: &[Field]) -> Result<()> {
    distinct(fields.iter().map(|field| &field.name))
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a Name>) -> Result<()> {
    let mut namespace = Namespace::default();
    names.try_for_each(|name| namespace.claim(name))
}
