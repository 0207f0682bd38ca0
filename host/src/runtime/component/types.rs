//! From Wasmtime's types to the protocol's, with the names that the component gives them.

use std::cell::RefCell;
use std::sync::Arc;

use alongside_protocol::{Definition, Member, Type};
use wasmtime::component::ResourceType;
use wasmtime::component::types::{ComponentItem, Type as Wit};

use super::declared::Declared;
use super::docs::Docs;
use crate::runtime::capability::arrays;

/// An item that a component imports or exports.
pub(super) struct Item {
    /// The instances that it lies in, outermost first.
    pub(super) path: Vec<String>,
    pub(super) name: String,
    pub(super) ty: ComponentItem,
}

impl Item {
    pub(super) fn interface(&self) -> Option<String> {
        (!self.path.is_empty()).then(|| self.path.join("/"))
    }
}

/// Translates the types that one interface uses.
pub(super) struct Translator<'a> {
    /// Where to look for names, nearest first.
    scope: Vec<&'a Item>,
    docs: &'a Docs,
    /// So that a type that is used many times is held once.
    defined: RefCell<Vec<(Wit, Arc<Definition>)>>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        path: &[String],
        items: impl Iterator<Item = &'a Item>,
        docs: &'a Docs,
    ) -> Self {
        let is_type =
            |item: &&Item| matches!(item.ty, ComponentItem::Type(_) | ComponentItem::Resource(_));
        let mut scope: Vec<_> = items.filter(is_type).collect();
        scope.sort_by_key(|item| item.path != path);
        Self { scope, docs, defined: RefCell::default() }
    }

    pub(super) fn translate(&self, ty: &Wit, declared: Declared<'_>) -> Type {
        let part = |nth, ty| self.payload(ty, declared.part(nth));
        match ty {
            Wit::Bool => Type::Bool,
            Wit::S8 => Type::S8,
            Wit::S16 => Type::S16,
            Wit::S32 => Type::S32,
            Wit::S64 => Type::S64,
            Wit::U8 => Type::U8,
            Wit::U16 => Type::U16,
            Wit::U32 => Type::U32,
            Wit::U64 => Type::U64,
            Wit::Float32 => Type::F32,
            Wit::Float64 => Type::F64,
            Wit::Char => Type::Char,
            Wit::String => Type::String,
            Wit::List(list) => Type::List(part(0, Some(list.ty())).into()),
            Wit::Tuple(tuple) => Type::Tuple(
                tuple.types().enumerate().map(|(nth, ty)| part(nth, Some(ty))).collect(),
            ),
            Wit::Option(option) => Type::Option(part(0, Some(option.ty())).into()),
            Wit::Result(result) => {
                Type::Result(part(0, result.ok()).into(), part(1, result.err()).into())
            }
            Wit::Record(record) => {
                let fields = record.fields().map(|field| (field.name, Some(field.ty)));
                Type::Record(self.define(ty, declared, "record", fields))
            }
            Wit::Variant(variant) => {
                let cases = variant.cases().map(|case| (case.name, case.ty));
                Type::Variant(self.define(ty, declared, "variant", cases))
            }
            Wit::Enum(cases) => Type::Enum(self.define(
                ty,
                declared,
                "enum",
                cases.names().map(|name| (name, None)),
            )),
            Wit::Flags(flags) => {
                let flags = flags.names().map(|name| (name, None));
                Type::Flags(self.define(ty, declared, "flags", flags))
            }
            Wit::Own(resource) | Wit::Borrow(resource) => {
                arrays::host_type(resource).unwrap_or_else(|| self.foreign(resource))
            }
            // Proposals that the engine does not enable, so a valid component has none of them.
            Wit::Map(_)
            | Wit::FixedLengthList(_)
            | Wit::Future(_)
            | Wit::Stream(_)
            | Wit::ErrorContext => Type::Opaque("unsupported".into()),
        }
    }

    pub(super) fn payload(&self, ty: Option<Wit>, declared: Declared<'_>) -> Type {
        ty.map_or(Type::Unit, |ty| self.translate(&ty, declared))
    }

    fn define<'n>(
        &self,
        ty: &Wit,
        declared: Declared<'_>,
        kind: &str,
        members: impl Iterator<Item = (&'n str, Option<Wit>)>,
    ) -> Arc<Definition> {
        let same = |item: &&Item| matches!(&item.ty, ComponentItem::Type(named) if named == ty);
        let alike: Vec<_> = self.scope.iter().copied().filter(same).collect();
        let named = declared.among(&alike).or(alike.first().copied());
        let (name, interface) = named.map_or((kind, None), |item| (&item.name, item.interface()));
        let is_known =
            |(known, definition): &&(Wit, Arc<Definition>)| definition.name == name && known == ty;
        if let Some((_, definition)) = self.defined.borrow().iter().find(is_known) {
            return definition.clone();
        }
        let docs = |item: &str| self.docs.of(interface.as_deref(), item);
        let member = |(nth, (member, ty))| {
            let ty = self.payload(ty, declared.part(nth));
            Member::new(member, ty, docs(&format!("{name}.{member}")))
        };
        let mut definition = Definition::default();
        definition.name = name.to_owned();
        definition.docs = docs(name);
        definition.members = members.enumerate().map(member).collect();
        let definition = Arc::new(definition);
        self.defined.borrow_mut().push((ty.clone(), definition.clone()));
        definition
    }

    fn foreign(&self, resource: &ResourceType) -> Type {
        let same =
            |item: &&&Item| matches!(&item.ty, ComponentItem::Resource(named) if named == resource);
        Type::Opaque(self.scope.iter().find(same).map_or("resource", |item| &item.name).to_owned())
    }
}

/// Whether two of these are types that differ only in their names.
pub(super) fn has_lookalikes<'a>(items: impl Iterator<Item = &'a Item>) -> bool {
    let named = items.filter_map(|item| match &item.ty {
        ComponentItem::Type(
            ty @ (Wit::Record(_) | Wit::Variant(_) | Wit::Enum(_) | Wit::Flags(_)),
        ) => Some((&item.name, ty)),
        _ => None,
    });
    let named: Vec<_> = named.collect();
    named.iter().enumerate().any(|(nth, (name, ty))| {
        named[..nth].iter().any(|(other_name, other)| other_name != name && other == ty)
    })
}

/// Whether a borrowed handle can be anywhere in a value of this type.
pub(super) fn borrows(ty: &Wit) -> bool {
    match ty {
        Wit::Borrow(_) => true,
        Wit::List(list) => borrows(&list.ty()),
        Wit::Option(option) => borrows(&option.ty()),
        Wit::Tuple(tuple) => tuple.types().any(|ty| borrows(&ty)),
        Wit::Record(record) => record.fields().any(|field| borrows(&field.ty)),
        Wit::Variant(variant) => variant.cases().filter_map(|case| case.ty).any(|ty| borrows(&ty)),
        Wit::Result(result) => [result.ok(), result.err()].iter().flatten().any(borrows),
        _ => false,
    }
}
