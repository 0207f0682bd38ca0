//! From a module's items to what it exports.

mod attributes;
mod clashes;
mod context;
mod definitions;
mod functions;
mod refusals;
mod snapshots;
mod streams;
mod types;

use std::collections::HashMap;

use syn::{
    Attribute, Error, Ident, ImplItem, ImplItemFn, Item, ItemImpl, ItemStruct, Result, Type,
    Visibility,
};

use crate::model::{Class, Component, Definition, Resource};
use crate::name::Name;

pub(crate) fn component(name: &Ident, attrs: &[Attribute], items: &[Item]) -> Result<Component> {
    let mut reader = Reader::new(items);
    let mut classes = Vec::new();
    let mut functions = Vec::new();
    for item in items {
        match item {
            Item::Struct(item) if reader.is_class(item) => {
                let class = reader.class(item);
                classes.extend(reader.report(class));
            }
            Item::Fn(item) if is_exported(&item.vis, &item.attrs) => {
                let function = reader.function(&item.attrs, &item.sig, None);
                functions.extend(reader.report(function));
            }
            _ => {}
        }
    }
    reader.take_errors()?;
    reader.check_for_missing_constructors()?;
    if classes.is_empty() && functions.is_empty() {
        let message = "this module exports nothing: add a `pub fn`, or a `pub struct` with a \
                       `pub fn new`";
        return Err(Error::new(name.span(), message));
    }

    let component = Component {
        name: Name::new(name)?,
        docs: attributes::docs(attrs),
        classes,
        functions,
        definitions: reader.definitions,
        resources: reader.resources,
    };
    clashes::check(&component)?;
    Ok(component)
}

struct Reader<'a> {
    items: &'a [Item],
    /// The module's structs, enums and aliases.
    declared: HashMap<&'a Ident, &'a Item>,
    /// The declarations being read, outermost first. Meeting one again means that it is recursive.
    open: Vec<&'a Ident>,
    definitions: Vec<Definition>,
    resources: Vec<Resource>,
    errors: Vec<Error>,
}

impl<'a> Reader<'a> {
    fn new(items: &'a [Item]) -> Self {
        let declared = items.iter().filter_map(|item| match item {
            Item::Struct(declaration) => Some((&declaration.ident, item)),
            Item::Enum(declaration) => Some((&declaration.ident, item)),
            Item::Type(declaration) => Some((&declaration.ident, item)),
            _ => None,
        });
        Self {
            items,
            declared: declared.collect(),
            open: Vec::new(),
            definitions: Vec::new(),
            resources: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Sets an error aside, so that one compilation shows a fault of every function.
    fn report<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    fn take_errors(&mut self) -> Result<()> {
        let combined = self.errors.drain(..).reduce(|mut all, error| {
            all.combine(error);
            all
        });
        combined.map_or(Ok(()), Err)
    }

    fn is_class(&self, item: &ItemStruct) -> bool {
        is_exported(&item.vis, &item.attrs)
            && self.public_functions(&item.ident).any(|(_, function)| function.sig.ident == "new")
    }

    fn class(&mut self, item: &ItemStruct) -> Result<Class> {
        attributes::refuse_cfg(&item.attrs)?;
        refusals::generics(&item.generics, "a class")?;
        let name = Name::of_type(&item.ident)?;
        let mut functions = Vec::new();
        for (block, item) in self.public_functions(name.rust()) {
            let function = attributes::refuse_cfg(&block.attrs)
                .and_then(|()| self.function(&item.attrs, &item.sig, Some(&name)));
            functions.extend(self.report(function));
        }
        let snapshots = snapshots::exports(item, self.items);
        Ok(Class { name, docs: attributes::docs(&item.attrs), functions, snapshots })
    }

    /// The `pub` functions in the inherent `impl` blocks of `owner`.
    fn public_functions(
        &self,
        owner: &Ident,
    ) -> impl Iterator<Item = (&'a ItemImpl, &'a ImplItemFn)> + use<'a> {
        let owner = owner.clone();
        let blocks = self.items.iter().filter_map(move |item| match item {
            Item::Impl(block) if block.trait_.is_none() && names(&block.self_ty, &owner) => {
                (!attributes::is_for_tests(&block.attrs)).then_some(block)
            }
            _ => None,
        });
        blocks.flat_map(|block| {
            block.items.iter().filter_map(move |item| match item {
                ImplItem::Fn(item) if is_exported(&item.vis, &item.attrs) => Some((block, item)),
                _ => None,
            })
        })
    }

    /// A struct that looks like a class must not be left out in silence.
    fn check_for_missing_constructors(&self) -> Result<()> {
        for item in self.items {
            if let Item::Struct(item @ ItemStruct { ident, .. }) = item
                && is_exported(&item.vis, &item.attrs)
                && !self.is_class(item)
                && self.defined(ident).is_none()
                && self.public_functions(ident).next().is_some()
            {
                let message = format!(
                    "`{ident}` has `pub` functions but no constructor: add `pub fn new`, or make \
                     the struct private if it is not a class"
                );
                return Err(Error::new(ident.span(), message));
            }
        }
        Ok(())
    }
}

fn is_exported(visibility: &Visibility, attrs: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !attributes::is_for_tests(attrs)
}

fn names(ty: &Type, ident: &Ident) -> bool {
    let Type::Path(ty) = ty else { return false };
    types::local_name(&ty.path) == Some(ident)
}
