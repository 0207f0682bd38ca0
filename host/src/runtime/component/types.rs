//! From Wasmtime's types to the protocol's, with the names that the component gives them.

use std::cell::RefCell;
use std::sync::Arc;

use alongside_protocol::{Definition, Member, Type};
use wasmtime::component::ResourceType;
use wasmtime::component::types::{ComponentItem, Type as Wit};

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

    pub(super) fn translate(&self, ty: &Wit) -> Type {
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
            Wit::List(list) => Type::List(self.translate(&list.ty()).into()),
            Wit::Tuple(tuple) => Type::Tuple(tuple.types().map(|ty| self.translate(&ty)).collect()),
            Wit::Option(option) => Type::Option(self.translate(&option.ty()).into()),
            Wit::Result(result) => {
                Type::Result(self.payload(result.ok()).into(), self.payload(result.err()).into())
            }
            Wit::Record(record) => Type::Record(self.define(
                ty,
                "record",
                record.fields().map(|field| (field.name, Some(field.ty))),
            )),
            Wit::Variant(variant) => Type::Variant(self.define(
                ty,
                "variant",
                variant.cases().map(|case| (case.name, case.ty)),
            )),
            Wit::Enum(cases) => {
                Type::Enum(self.define(ty, "enum", cases.names().map(|name| (name, None))))
            }
            Wit::Flags(flags) => {
                Type::Flags(self.define(ty, "flags", flags.names().map(|name| (name, None))))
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

    pub(super) fn payload(&self, ty: Option<Wit>) -> Type {
        ty.map_or(Type::Unit, |ty| self.translate(&ty))
    }

    fn define<'n>(
        &self,
        ty: &Wit,
        kind: &str,
        members: impl Iterator<Item = (&'n str, Option<Wit>)>,
    ) -> Arc<Definition> {
        if let Some((_, definition)) = self.defined.borrow().iter().find(|(known, _)| known == ty) {
            return definition.clone();
        }
        let named = self
            .scope
            .iter()
            .find(|item| matches!(&item.ty, ComponentItem::Type(named) if named == ty));
        let (name, interface) = named.map_or((kind, None), |item| (&item.name, item.interface()));
        let docs = |item: &str| self.docs.of(interface.as_deref(), item);
        let member =
            |(member, ty)| Member::new(member, self.payload(ty), docs(&format!("{name}.{member}")));
        let mut definition = Definition::default();
        definition.name = name.to_owned();
        definition.docs = docs(name);
        definition.members = members.map(member).collect();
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
