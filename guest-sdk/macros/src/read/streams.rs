//! Recognizes an iterator in a method's result.

use quote::ToTokens;
use syn::{Error, GenericArgument, PathArguments, Result, Type, TypeParamBound};

use super::context::Context;
use super::types::type_arguments;
use crate::model::Ty;

/// The `T` of `impl Iterator<Item = T>` or of `Box<dyn Iterator<Item = T>>`.
pub(super) fn item<'t>(ty: &'t Type, context: Context) -> Result<Option<&'t Type>> {
    let (bounds, is_boxed) = match ty {
        Type::ImplTrait(opaque) => (&opaque.bounds, false),
        Type::Path(path) => {
            let boxed = path.path.segments.last().filter(|last| last.ident == "Box");
            match boxed.map(type_arguments).as_deref() {
                Some(&[Type::TraitObject(object)]) => (&object.bounds, true),
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    let Some(item) = bounds.iter().find_map(iterator_item) else { return Ok(None) };
    if !context.stream {
        return Err(misplaced(ty));
    }
    let owns_its_data = bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Lifetime(lifetime) => Some(lifetime.ident == "static"),
        TypeParamBound::PreciseCapture(captured) => Some(captured.params.is_empty()),
        _ => None,
    });
    if !owns_its_data.unwrap_or(is_boxed) {
        let message = "this iterator outlives the call, so it cannot borrow: add `+ 'static`, and \
                       move into it what it needs, such as a clone or an `Rc`";
        return Err(Error::new_spanned(ty, message));
    }
    Ok(Some(item))
}

fn iterator_item(bound: &TypeParamBound) -> Option<&Type> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    let last = bound.path.segments.last()?;
    let known = ["Iterator", "ExactSizeIterator", "DoubleEndedIterator", "FusedIterator"];
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::AssocType(item) if known.iter().any(|name| last.ident == name) => {
            Some(&item.ty)
        }
        _ => None,
    }
}

/// Whether an iterator lies anywhere in `ty`, where an alias may have put it.
pub(super) fn is_within(ty: &Ty) -> bool {
    match ty {
        Ty::Stream(_) => true,
        Ty::List(item) | Ty::Option(item) | Ty::Borrowed(item, _) => is_within(item),
        Ty::Result(ok, error) => ok.iter().chain(error).any(|side| is_within(side)),
        Ty::Tuple(items) => items.iter().any(is_within),
        _ => false,
    }
}

pub(super) fn misplaced(place: impl ToTokens) -> Error {
    let message = "an iterator can only be what a method with `self` returns, or the `Ok` of that: \
                   use a `Vec` here";
    Error::new_spanned(place, message)
}
