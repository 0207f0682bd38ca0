//! Writes the `alongside:docs` section: a line of JSON for each item that has a doc comment.

use serde_json::json;

use super::wit;
use crate::model::{Body, Component, Field, Kind, Payload};
use crate::name::Name;

pub(super) fn section(component: &Component) -> String {
    let interface = wit::exported_interface(component);
    let documented = items(component)
        .into_iter()
        .filter(|(_, docs)| !docs.is_empty());
    documented
        .map(|(item, docs)| match item.as_str() {
            "" => json!({ "item": item, "docs": docs }),
            _ => json!({ "item": item, "docs": docs, "interface": interface }),
        })
        .map(|line| line.to_string() + "\n")
        .collect()
}

fn items(component: &Component) -> Vec<(String, &str)> {
    let mut items = vec![(String::new(), component.docs.as_str())];
    for class in &component.classes {
        let owner = class.name.wit();
        items.push((owner.to_owned(), &class.docs));
        for function in &class.functions {
            let name = function.name.wit();
            let item = match function.kind {
                Kind::Constructor => format!("[constructor]{owner}"),
                Kind::Static => format!("[static]{owner}.{name}"),
                _ => format!("[method]{owner}.{name}"),
            };
            items.push((item, &function.docs));
        }
    }
    for function in &component.functions {
        items.push((function.name.wit().to_owned(), &function.docs));
    }
    for definition in &component.definitions {
        items.push((definition.name.wit().to_owned(), &definition.docs));
        match &definition.body {
            Body::Record(record) => items.extend(fields(&definition.name, record)),
            Body::Cases(cases) => {
                for case in cases {
                    items.push((member(&definition.name, &case.name), &case.docs));
                    if let Payload::Named(name, record) = &case.payload {
                        items.extend(fields(name, record));
                    }
                }
            }
        }
    }
    items
}

fn fields<'a>(owner: &Name, fields: &'a [Field]) -> impl Iterator<Item = (String, &'a str)> {
    fields
        .iter()
        .map(|field| (member(owner, &field.name), field.docs.as_str()))
}

fn member(owner: &Name, name: &Name) -> String {
    format!("{}.{}", owner.wit(), name.wit())
}
