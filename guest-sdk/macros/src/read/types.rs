//! Resolves a type as it is written. A macro cannot ask the compiler, so this goes by names: the
//! module's own declarations first, then the last segment of the path.

use syn::spanned::Spanned;
use syn::{
    Error, GenericArgument, Ident, Item, ItemType, Path, PathArguments, PathSegment, Result, Type,
    TypeParamBound, TypeReference,
};

use super::context::{Context, References};
use super::{Reader, attributes, refusals, streams};
use crate::model::{Resource, Ty};

const SCALARS: [(&str, &str); 12] = [
    ("bool", "bool"),
    ("char", "char"),
    ("u8", "u8"),
    ("u16", "u16"),
    ("u32", "u32"),
    ("u64", "u64"),
    ("i8", "s8"),
    ("i16", "s16"),
    ("i32", "s32"),
    ("i64", "s64"),
    ("f32", "f32"),
    ("f64", "f64"),
];

impl Reader<'_> {
    pub(super) fn ty(&mut self, ty: &Type, context: Context) -> Result<Ty> {
        self.ty_or_unit(ty, context)?.ok_or_else(|| {
            Error::new_spanned(ty, "`()` can only be returned, or be a side of a `Result`")
        })
    }

    pub(super) fn ty_or_unit(&mut self, ty: &Type, context: Context) -> Result<Option<Ty>> {
        if let Some(item) = streams::item(ty, context)? {
            return Ok(Some(Ty::Stream(Box::new(self.ty(item, context.inner())?))));
        }
        match ty {
            Type::Group(group) => self.ty_or_unit(&group.elem, context),
            Type::Paren(paren) => self.ty_or_unit(&paren.elem, context),
            Type::Tuple(tuple) if tuple.elems.is_empty() => Ok(None),
            Type::Tuple(tuple) => {
                let elements = tuple.elems.iter().map(|ty| self.ty(ty, context.inner()));
                Ok(Some(Ty::Tuple(elements.collect::<Result<_>>()?)))
            }
            Type::Reference(reference) => self.reference(reference, context).map(Some),
            Type::Path(path) if path.qself.is_none() => self.path(ty, &path.path, context),
            _ => Err(refusals::form(ty)),
        }
    }

    fn reference(&mut self, reference: &TypeReference, context: Context) -> Result<Ty> {
        let refuse = |message| Err(Error::new_spanned(reference, message));
        if reference.mutability.is_some() {
            return refuse("a caller never sees changes to its value: take it, and return it");
        }
        if context.references == References::Nowhere {
            return refuse("a reference cannot stand here: use an owned type, such as `String`");
        }
        if !context.outgoing && reference.lifetime.as_ref().is_some_and(|it| it.ident == "static") {
            return refuse("an argument is lent for one call: leave out `'static`");
        }
        let owned = match &*reference.elem {
            Type::Slice(slice) => Ty::List(Box::new(self.ty(&slice.elem, context.inner())?)),
            Type::Path(path) if path.path.is_ident("str") => Ty::String,
            ty => self.ty(ty, context.inner())?,
        };
        Ok(Ty::Borrowed(Box::new(owned), reference.elem.span()))
    }

    fn path(&mut self, ty: &Type, path: &Path, context: Context) -> Result<Option<Ty>> {
        let Some(last) = path.segments.last() else {
            return Err(refusals::form(ty));
        };
        let arguments = type_arguments(last);
        let local = match local_name(path) {
            Some(name) if name == "Self" => context.owner,
            name => name,
        };
        if let Some((_, bound)) = context.bindings.iter().find(|(name, _)| Some(*name) == local) {
            return Ok(bound.clone());
        }
        match local.and_then(|name| self.declared.get_key_value(name)) {
            None => self.built_in(ty, &last.ident, &arguments, context).map(Some),
            Some((&name, _)) if self.open.contains(&name) => Err(refusals::recursive(ty, name)),
            Some((_, &Item::Type(alias))) => {
                let bindings = self.bind(ty, alias, &arguments, context)?;
                self.open.push(&alias.ident);
                let ty = self.ty_or_unit(&alias.ty, Context { bindings: &bindings, ..context });
                self.open.pop();
                ty
            }
            Some((&name, &item)) => {
                self.open.push(name);
                let ty = self.declaration(ty, name, item, context);
                self.open.pop();
                ty.map(Some)
            }
        }
    }

    fn declaration(
        &mut self,
        ty: &Type,
        name: &Ident,
        item: &Item,
        context: Context,
    ) -> Result<Ty> {
        if let Some(defined) = self.defined(name) {
            return Ok(defined);
        }
        match (item, context.made) {
            (_, Some(class)) if class.rust() == name => Ok(Ty::Class(class.clone())),
            (Item::Struct(item), _) if self.is_class(item) => Err(refusals::class(ty, name)),
            (Item::Struct(item), _) => self.record(item),
            (Item::Enum(item), _) => self.enumeration(item),
            _ => Err(refusals::form(ty)),
        }
    }

    /// Pairs each type parameter of `alias` with its argument, or else its default.
    fn bind<'i>(
        &mut self,
        ty: &Type,
        alias: &'i ItemType,
        arguments: &[&Type],
        context: Context,
    ) -> Result<Vec<(&'i Ident, Option<Ty>)>> {
        attributes::refuse_cfg(&alias.attrs)?;
        let mut bindings = Vec::new();
        for (position, parameter) in alias.generics.type_params().enumerate() {
            let Some(argument) = arguments.get(position).copied().or(parameter.default.as_ref())
            else {
                return Err(Error::new_spanned(ty, "this alias needs more type arguments"));
            };
            // After the first, an argument may be the error of an alias of `Result`.
            let (made, stream) = (context.made, context.stream && position == 0);
            let context = Context { made, stream, error: position > 0, ..context.inner() };
            bindings.push((&parameter.ident, self.ty_or_unit(argument, context)?));
        }
        Ok(bindings)
    }

    fn built_in(
        &mut self,
        ty: &Type,
        name: &Ident,
        arguments: &[&Type],
        context: Context,
    ) -> Result<Ty> {
        if let Some(&(_, wit)) = SCALARS.iter().find(|(rust, _)| name == rust) {
            return Ok(Ty::Scalar { rust: name.clone(), wit });
        }
        if let Some(resource) = Resource::ALL.into_iter().find(|it| name == it.rust()) {
            if !self.resources.contains(&resource) {
                self.resources.push(resource);
            }
            return Ok(Ty::Resource(resource));
        }
        match (name.to_string().as_str(), arguments) {
            ("String", []) => Ok(Ty::String),
            ("Vec", [item]) => Ok(Ty::List(Box::new(self.ty(item, context.inner())?))),
            ("Option", [item]) => {
                let context = if matches!(item, Type::Reference(_)) {
                    Context { made: None, stream: false, error: false, ..context }
                } else {
                    context.inner()
                };
                Ok(Ty::Option(Box::new(self.ty(item, context)?)))
            }
            ("Result", [ok, rest @ ..]) => {
                let Context { made, stream, .. } = context;
                let ok = self.ty_or_unit(ok, Context { made, stream, ..context.inner() })?;
                let error = match rest.first() {
                    Some(ty) => self.ty_or_unit(ty, Context { error: true, ..context.inner() })?,
                    None => Some(message(ty, context)?),
                };
                Ok(Ty::Result(ok.map(Box::new), error.map(Box::new)))
            }
            ("Box", [inner]) if context.error && is_dyn_error(inner) => message(ty, context),
            (name, _) if context.error && name.ends_with("Error") => message(ty, context),
            _ => Err(refusals::unknown(ty, name)),
        }
    }
}

/// The name in `Name` or `self::Name`: the paths that can mean a declaration of the module.
pub(super) fn local_name(path: &Path) -> Option<&Ident> {
    let mut names = path.segments.iter().map(|it| &it.ident).skip_while(|name| *name == "self");
    names.next().filter(|_| path.leading_colon.is_none() && names.next().is_none())
}

pub(super) fn type_arguments(segment: &PathSegment) -> Vec<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else {
        return Vec::new();
    };
    let types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}

fn is_dyn_error(ty: &Type) -> bool {
    let Type::TraitObject(object) = ty else {
        return false;
    };
    object.bounds.iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Error"))
    })
}

fn message(ty: &Type, context: Context) -> Result<Ty> {
    if context.outgoing {
        return Ok(Ty::Message(ty.span()));
    }
    let message = "this error crosses as its message, so only a function can return it: use \
                   `String` as the error here";
    Err(Error::new_spanned(ty, message))
}
