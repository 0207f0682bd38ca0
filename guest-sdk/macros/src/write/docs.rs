//! Writes the `alongside:docs` section: a line of JSON for each item that has a doc comment.

use serde_json::json;

use super::wit;
use crate::model::{Body, Component, Field, Kind, Payload};
use crate::name::Name;

pub(super) fn section(component: &Component) -> String {
    let interface = wit::exported_interface(component);
    let documented = items(component).into_iter().filter(|(_, docs)| !docs.is_empty());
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
    fields.iter().map(|field| (member(owner, &field.name), field.docs.as_str()))
}

fn member(owner: &Name, name: &Name) -> String {
    format!("{}.{}", owner.wit(), name.wit())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use syn::{ItemMod, parse_quote};

    #[test]
    fn each_doc_comment_is_filed_under_its_items_exported_name() {
        let module: ItemMod = parse_quote! {
            /// Outer.
            mod shapes {
                //! Inner.

                /// A "class".
                ///
                ///     indented
                pub struct BigPool;
                impl BigPool {
                    /// Constructor.
                    pub fn new() -> Self {}
                    /// Method.
                    pub fn add_one(&self, shape: Shape) {}
                    /// Static.
                    pub fn version() {}
                    pub fn undocumented() {}
                }
                /// Function.
                pub fn copy() {}
                /// Type.
                pub enum Shape {
                    /// Case.
                    Square {
                        /// Field.
                        side: f32,
                    },
                }
            }
        };
        let (_, items) = module.content.unwrap();
        let component = crate::read::component(&module.ident, &module.attrs, &items).unwrap();
        let section = super::section(&component);
        let lines: Vec<Value> = section.lines().map(|line| line.parse().unwrap()).collect();
        let pairs =
            lines.iter().map(|line| ["item", "docs"].map(|key| line[key].as_str().unwrap()));
        assert_eq!(
            pairs.collect::<Vec<_>>(),
            [
                ["", "Outer.\nInner."],
                ["big-pool", "A \"class\".\n\n    indented"],
                ["[constructor]big-pool", "Constructor."],
                ["[method]big-pool.add-one", "Method."],
                ["[static]big-pool.version", "Static."],
                ["copy", "Function."],
                ["shape", "Type."],
                ["shape.square", "Case."],
                ["shape-square.side", "Field."],
            ]
        );
        assert_eq!(lines[1]["interface"], "local:component/shapes");
    }
}
