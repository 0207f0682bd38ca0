//! Writes a component's WIT. Every name is escaped with `%`, so none can be taken for a keyword.

use crate::model::{
    Body, Case, Class, Component, Definition, Field, Function, Kind, Payload, STREAM, Ty,
};
use crate::name::Name;

const ARRAYS: &str = include_str!("../../wit/1.1.0/arrays.wit");
const WORLD: &str = include_str!("../../wit/1.1.0/world.wit");

/// The host's package, with its version.
fn host_package() -> &'static str {
    let declared = |line: &'static str| line.strip_prefix("package ")?.strip_suffix(';');
    WORLD.lines().find_map(declared).expect("world.wit declares its package")
}

pub(super) fn arrays_interface() -> String {
    host_package().replace('@', "/arrays@")
}

/// The interface that holds all of a component's exports.
pub(super) fn exported_interface(component: &Component) -> String {
    format!("local:component/{}", component.name.wit())
}

pub(super) fn document(component: &Component) -> String {
    let arrays = arrays_interface();
    let uses = component.resources.iter().map(|it| format!("use {arrays}.{{{}}};\n", it.wit()));
    let has_streams = component.classes.iter().any(Class::has_streams);
    let items: String = uses
        .chain(has_streams.then(|| format!("record {STREAM} {{ id: u64 }}\n")))
        .chain(component.definitions.iter().map(definition))
        .chain(component.classes.iter().map(class))
        .chain(component.functions.iter().map(function))
        .collect();
    format!(
        "package local:component;\n\
         interface %{name} {{\n{items}}}\n\
         world %{name}-world {{ export %{name}; }}\n\
         package {} {{\n{ARRAYS}}}\n",
        host_package(),
        name = component.name.wit(),
    )
}

fn definition(definition: &Definition) -> String {
    let cases = match &definition.body {
        Body::Record(fields) => return record(&definition.name, fields),
        Body::Cases(cases) => cases,
    };
    let plain = cases.iter().all(|case| matches!(case.payload, Payload::None));
    let keyword = if plain { "enum" } else { "variant" };
    let own = format!("{keyword} %{} {{ {} }}\n", definition.name.wit(), list(cases, case));
    let payloads = cases.iter().filter_map(|case| match &case.payload {
        Payload::Named(name, fields) => Some(record(name, fields)),
        _ => None,
    });
    payloads.chain([own]).collect()
}

fn record(name: &Name, fields: &[Field]) -> String {
    let fields = list(fields, |field| typed(&field.name, &field.ty));
    format!("record %{} {{ {fields} }}\n", name.wit())
}

fn case(case: &Case) -> String {
    let name = case.name.wit();
    match &case.payload {
        Payload::None => format!("%{name}"),
        Payload::Unnamed(types) if types.len() == 1 => format!("%{name}({})", list(types, ty)),
        Payload::Unnamed(types) => format!("%{name}(tuple<{}>)", list(types, ty)),
        Payload::Named(record, _) => format!("%{name}(%{})", record.wit()),
    }
}

fn class(class: &Class) -> String {
    let functions: String = class.functions.iter().map(function).collect();
    let snapshots = super::snapshots::declarations(class);
    let streams = super::streams::declarations(class);
    format!("resource %{} {{\n{functions}{streams}{snapshots}}}\n", class.name.wit())
}

fn function(function: &Function) -> String {
    let name = function.name.wit();
    let head = match function.kind {
        Kind::Constructor => "constructor".to_owned(),
        Kind::Static => format!("%{name}: static func"),
        Kind::Free | Kind::Method | Kind::MutMethod => format!("%{name}: func"),
    };
    let parameters = list(&function.parameters, |(name, ty)| typed(name, ty));
    match &function.result {
        None | Some(Ty::Class(_)) => format!("{head}({parameters});\n"),
        Some(result) => format!("{head}({parameters}) -> {};\n", ty(result)),
    }
}

fn typed(name: &Name, of: &Ty) -> String {
    format!("%{}: {}", name.wit(), ty(of))
}

pub(super) fn ty(of: &Ty) -> String {
    match of {
        Ty::Scalar { wit, .. } => (*wit).to_owned(),
        Ty::String | Ty::Message(_) => "string".to_owned(),
        Ty::List(item) => format!("list<{}>", ty(item)),
        Ty::Option(item) => format!("option<{}>", ty(item)),
        Ty::Result(None, None) => "result".to_owned(),
        Ty::Result(Some(ok), None) => format!("result<{}>", ty(ok)),
        Ty::Result(None, Some(error)) => format!("result<_, {}>", ty(error)),
        Ty::Result(Some(ok), Some(error)) => format!("result<{}, {}>", ty(ok), ty(error)),
        Ty::Tuple(items) => format!("tuple<{}>", list(items, ty)),
        Ty::Borrowed(owned, _) => ty(owned),
        Ty::Resource(resource) => resource.wit(),
        Ty::Stream(_) => STREAM.to_owned(),
        Ty::Defined(name) | Ty::Class(name) => format!("%{}", name.wit()),
    }
}

fn list<T>(items: &[T], write: impl Fn(&T) -> String) -> String {
    items.iter().map(write).collect::<Vec<_>>().join(", ")
}
