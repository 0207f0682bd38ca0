//! `alongside inspect`: what a component exports, as text like WIT.

use std::collections::BTreeSet;
use std::path::PathBuf;

use alongside::Cluster;
use alongside::wit::{ClassSignature, Definition, Exports, Role, Signature, Type};
use anyhow::Result;
use clap::Args;

use crate::console;
use crate::interrupt::Interrupt;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  alongside inspect example:moments
  alongside inspect grader.wasm";

/// The package in which the guest SDK puts everything, and which its users never see.
const SDK_PACKAGE: &str = "local:component/";

/// Show a component's classes, functions and types, with their docs
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Inspect {
    /// A WebAssembly component's file, or a bundled one such as example:counter
    component: PathBuf,
}

impl Inspect {
    pub(crate) async fn execute(self, interrupt: &Interrupt) -> Result<Status> {
        let cluster = Cluster::local(1)?;
        let load =
            move || Ok(crate::progress::during("Compiling", || cluster.load(self.component))?);
        let loaded = interrupt.unless_blocking(load).await;
        if interrupt.has_come() {
            return Ok(Status::Interrupted);
        }
        console::print(&describe(loaded?.exports()))?;
        Ok(Status::Success)
    }
}

fn describe(exports: &Exports) -> String {
    let of_classes = exports.classes.iter().map(|it| it.interface.as_deref());
    let of_functions = exports.functions.iter().map(|it| it.interface.as_deref());
    let interfaces: BTreeSet<_> = of_classes.chain(of_functions).collect();

    let mut parts = Vec::new();
    if !exports.docs.is_empty() {
        parts.push(comment("//!", &exports.docs).trim_end().to_owned());
    }
    for &interface in &interfaces {
        let items = items(exports, interface);
        parts.push(match interface {
            Some(name) if interfaces.len() > 1 || !name.starts_with(SDK_PACKAGE) => {
                block("", &format!("interface {name}"), &items)
            }
            _ => paragraphs(&items),
        });
    }
    if interfaces.is_empty() {
        parts.push("// The component exports no classes and no functions.".to_owned());
    }
    parts.join("\n\n")
}

/// An interface's classes and functions, and then the named types that they use.
fn items(exports: &Exports, interface: Option<&str>) -> Vec<String> {
    let classes = exports.classes.iter().filter(|it| it.interface.as_deref() == interface);
    let functions = exports.functions.iter().filter(|it| it.interface.as_deref() == interface);
    let members = classes.clone().flat_map(|it| it.constructor.iter().chain(&it.methods));

    let mut named = Vec::new();
    for ty in members.chain(functions.clone()).flat_map(|signature| signature.types()) {
        gather(ty, &mut named);
    }
    let callables = classes.map(|it| class(it)).chain(functions.map(|it| function(it, None)));
    callables.chain(named.into_iter().map(|(keyword, it)| definition(keyword, it))).collect()
}

fn gather<'a>(ty: &'a Type, named: &mut Vec<(&'static str, &'a Definition)>) {
    let found = match ty {
        Type::Record(it) => Some(("record", &**it)),
        Type::Variant(it) => Some(("variant", &**it)),
        Type::Enum(it) => Some(("enum", &**it)),
        Type::Flags(it) => Some(("flags", &**it)),
        _ => None,
    };
    if !found.is_some_and(|it| named.contains(&it)) {
        named.extend(found);
        ty.children().for_each(|child| gather(child, named));
    }
}

fn class(class: &ClassSignature) -> String {
    let no_object = match &class.constructor {
        _ if class.can_snapshot() => None,
        None => Some("the class has no constructor"),
        Some(it) => it.obstacle().map(|_| "its constructor cannot be called"),
    };
    let members = class.constructor.iter().chain(&class.methods);
    let members = members.map(|it| function(it, no_object.filter(|_| it.role == Role::Method)));
    let snapshots = class.can_snapshot().then(|| {
        let count = if class.can_reshard() { "any" } else { "the same" };
        format!("// Can be snapshotted, and restored on {count} number of devices.")
    });
    let members: Vec<_> = members.chain(snapshots).collect();
    block(&class.docs, &format!("class {}", class.name), &members)
}

fn function(signature: &Signature, no_object: Option<&str>) -> String {
    let prefix = if signature.role == Role::Static { "static " } else { "" };
    let obstacle = signature.obstacle().or_else(|| no_object.map(str::to_owned));
    let warning = obstacle.map(|why| format!("// Cannot be called: {why}.\n")).unwrap_or_default();
    format!("{}{warning}{prefix}{signature};", comment("///", &signature.docs))
}

fn definition(keyword: &str, definition: &Definition) -> String {
    let members = definition.members.iter().map(|member| {
        let (docs, name) = (comment("///", &member.docs), &member.name);
        match (keyword, &member.ty) {
            (_, Type::Unit) => format!("{docs}{name},"),
            ("record", ty) => format!("{docs}{name}: {ty},"),
            (_, ty) => format!("{docs}{name}({ty}),"),
        }
    });
    let body = members.collect::<Vec<_>>().join("\n");
    block(&definition.docs, &format!("{keyword} {}", definition.name), &[body])
}

fn block(docs: &str, heading: &str, items: &[String]) -> String {
    let indent = |line| format!("    {line}").trim_end().to_owned() + "\n";
    let body: String = paragraphs(items).lines().map(indent).collect();
    format!("{}{heading} {{\n{body}}}", comment("///", docs))
}

/// Items of one line follow one another, and longer ones stand apart.
fn paragraphs(items: &[String]) -> String {
    let runs = items.chunk_by(|above, below| !above.contains('\n') && !below.contains('\n'));
    runs.map(|run| run.join("\n")).collect::<Vec<_>>().join("\n\n")
}

fn comment(marker: &str, docs: &str) -> String {
    docs.lines().map(|line| format!("{marker} {line}").trim_end().to_owned() + "\n").collect()
}
