//! Reading a component's classes and functions from its own type.

use std::sync::Arc;

use alongside_protocol::{ClassSignature, Exports, Fault, Member, Role, Signature, Type};
use wasmtime::Engine;
use wasmtime::component::types::{self, ComponentExtern, ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex};

use super::declared::{Declarations, Declared};
use super::docs::Docs;
use super::types::{Item, Translator, borrows, has_lookalikes};
use super::{interpreter, snapshots};
use crate::runtime::sandbox::SharedArguments;

/// A function of a component, with all that a call needs worked out beforehand.
pub(crate) struct Export {
    pub(crate) signature: Arc<Signature>,
    /// What an interpreter knows it by.
    pub(crate) path: String,
    pub(crate) index: ComponentExportIndex,
    /// Whether the guest leaves any of the handles that it is passed with the host.
    pub(crate) borrows: bool,
    /// Whether its values need no expanding, because they are all bytes.
    pub(crate) bytes_only: bool,
    /// Whether its result is expanded item by item.
    pub(crate) expands_lists: bool,
    pub(crate) returns_string: bool,
    /// Whether its result has a list or a string.
    pub(crate) may_return_much: bool,
    /// Whether it is the `run` of a WASI command.
    pub(crate) is_command: bool,
    pub(crate) shared_arguments: SharedArguments,
}

impl Export {
    pub(super) fn new(
        signature: Arc<Signature>,
        index: ComponentExportIndex,
        borrows: bool,
    ) -> Self {
        let returns = |wanted: fn(&Type) -> bool| signature.result.find(&wanted).is_some();
        let bytes_only = signature.is_bytes_only();
        Self {
            path: signature.path(),
            shared_arguments: SharedArguments::default(),
            index,
            borrows,
            bytes_only,
            expands_lists: !bytes_only && returns(|ty| matches!(ty, Type::List(_))),
            returns_string: returns(|ty| matches!(ty, Type::String)),
            may_return_much: returns(|ty| matches!(ty, Type::List(_) | Type::String)),
            is_command: signature.role == Role::Function
                && signature.name == "run"
                && signature
                    .interface
                    .as_deref()
                    .is_some_and(|name| name.starts_with("wasi:cli/run@")),
            signature,
        }
    }
}

/// What the component exports, and a table of its functions by [`Signature::index`].
pub(super) fn read(
    component: &Component,
    bytes: &[u8],
    ty: &types::Component,
    docs: &Docs,
    interpreted: bool,
    hidden: &[String],
) -> Result<(Exports, Vec<Export>), Fault> {
    let engine = component.engine();
    let (mut exported, mut imported) = (Vec::new(), Vec::new());
    let mut visible =
        ty.exports(engine).filter(|(name, _)| !hidden.iter().any(|added| added == name));
    flatten(engine, &[], &mut visible, &mut exported);
    flatten(engine, &[], &mut ty.imports(engine), &mut imported);

    // WASI's own types have lookalikes, but none of them stands in a signature that can be called.
    let own =
        imported.iter().filter(|item| !item.path.iter().any(|name| name.starts_with("wasi:")));
    let ambiguous = has_lookalikes(exported.iter().chain(own));
    let declarations = ambiguous.then(|| Declarations::read(bytes)).flatten();

    let mut exports = Exports::default();
    exports.docs = docs.of(None, "");
    let mut table = Vec::new();
    for interface in exported.chunk_by(|a, b| a.path == b.path) {
        let is_interpreters = |name: &&str| interface[0].path == [*name];
        let of_interpreter = [interpreter::INTERFACE, interpreter::UNUSED_INTERFACE];
        if is_pythons_own(interface) || (interpreted && of_interpreter.iter().any(is_interpreters))
        {
            continue;
        }
        let translator =
            Translator::new(&interface[0].path, exported.iter().chain(&imported), docs);
        for item in interface {
            let ComponentItem::ComponentFunc(func) = &item.ty else { continue };
            let Some(index) = locate(component, item) else { continue };
            let declared =
                declarations.as_ref().map(|all| all.of_function(item)).unwrap_or_default();
            let mut signature = signature(table.len(), item, func, &declared, &translator, docs);
            signature.interpreted = interpreted;
            let signature = Arc::new(snapshots::adopt(signature)?);
            file(&mut exports, &signature, docs);
            let borrows = params(func, signature.role).any(|(_, ty)| borrows(&ty));
            table.push(Export::new(signature, index, borrows));
        }
    }
    Ok((exports, table))
}

/// Whether this is the interface through which componentize-py starts Python as it builds.
fn is_pythons_own(interface: &[Item]) -> bool {
    let mut functions = interface.iter().filter_map(|item| match &item.ty {
        ComponentItem::ComponentFunc(func) => Some((item, func)),
        _ => None,
    });
    let (Some((item, func)), None) = (functions.next(), functions.next()) else { return false };
    item.path == ["exports"]
        && item.name == "init"
        && func.params().map(|(name, _)| name).eq(["app-name", "symbols", "stub-wasi"])
}

fn flatten(
    engine: &Engine,
    path: &[String],
    externs: &mut dyn Iterator<Item = (&str, ComponentExtern<'_>)>,
    items: &mut Vec<Item>,
) {
    for (name, ComponentExtern { ty, .. }) in externs {
        match ty {
            ComponentItem::ComponentInstance(instance) => {
                let path = [path, &[name.to_owned()]].concat();
                flatten(engine, &path, &mut instance.exports(engine), items);
            }
            ty => items.push(Item { path: path.to_vec(), name: name.to_owned(), ty }),
        }
    }
}

fn locate(component: &Component, item: &Item) -> Option<ComponentExportIndex> {
    let mut index = None;
    for name in item.path.iter().chain([&item.name]) {
        index = Some(component.get_export_index(index.as_ref(), name.as_str())?);
    }
    index
}

fn params(func: &ComponentFunc, role: Role) -> impl Iterator<Item = (&str, types::Type)> {
    func.params().skip(usize::from(role == Role::Method))
}

fn signature(
    index: usize,
    item: &Item,
    func: &ComponentFunc,
    declared: &[Declared<'_>],
    types: &Translator,
    docs: &Docs,
) -> Signature {
    let member_of = |prefix| item.name.strip_prefix(prefix)?.split_once('.');
    let (role, class, name) = if let Some(class) = item.name.strip_prefix("[constructor]") {
        (Role::Constructor, Some(class), "constructor")
    } else if let Some((class, name)) = member_of("[method]") {
        (Role::Method, Some(class), name)
    } else if let Some((class, name)) = member_of("[static]") {
        (Role::Static, Some(class), name)
    } else {
        (Role::Function, None, item.name.as_str())
    };
    let mut signature = Signature::new(index, name, role);
    signature.class = class.map(Into::into);
    signature.interface = item.interface();
    signature.docs = docs.of(signature.interface.as_deref(), &item.name);
    let mut declared = declared.iter().copied().skip(usize::from(role == Role::Method));
    let mut next = || declared.next().unwrap_or_default();
    let param = |(name, ty)| Member::new(name, types.translate(&ty, next()), String::new());
    signature.params = params(func, role).map(param).collect();
    signature.result = match (role, types.payload(func.results().next(), next())) {
        (Role::Constructor, Type::Result(_, err)) => Type::Result(Type::Unit.into(), err),
        (Role::Constructor, _) => Type::Unit,
        (_, result) => result,
    };
    signature
}

/// Lists a function under its class, or among the free functions.
fn file(exports: &mut Exports, signature: &Arc<Signature>, docs: &Docs) {
    let Some(name) = &signature.class else { return exports.functions.push(signature.clone()) };
    let interface = &signature.interface;
    let classes = &mut exports.classes;
    let known =
        classes.iter().rposition(|class| class.name == *name && class.interface == *interface);
    let position = known.unwrap_or_else(|| {
        let mut class = ClassSignature::default();
        class.name.clone_from(name);
        class.interface.clone_from(interface);
        class.docs = docs.of(interface.as_deref(), name);
        classes.push(Arc::new(class));
        classes.len() - 1
    });
    let class = Arc::make_mut(&mut classes[position]);
    match (snapshots::slot(&mut class.snapshots, &signature.name), signature.role) {
        (Some(slot), _) => *slot = Some(signature.clone()),
        (None, Role::Constructor) => class.constructor = Some(signature.clone()),
        (None, _) => class.methods.push(signature.clone()),
    }
}
