//! Reads the signature of an exported function.

use syn::{Attribute, Error, FnArg, Pat, PatType, Receiver, Result, ReturnType, Signature, Type};

use super::context::Context;
use super::{Reader, attributes, refusals, streams};
use crate::model::{Function, Kind, Ty};
use crate::name::Name;

impl Reader<'_> {
    pub(super) fn function(
        &mut self,
        attrs: &[Attribute],
        signature: &Signature,
        class: Option<&Name>,
    ) -> Result<Function> {
        attributes::refuse_cfg(attrs)?;
        refusals::qualifiers(signature)?;
        let kind = kind(signature, class.is_some())?;
        let owner = class.map(Name::rust);

        let mut parameters = Vec::new();
        for input in &signature.inputs {
            if let FnArg::Typed(input) = input {
                attributes::refuse_cfg(&input.attrs)?;
                let ty = self.ty(&input.ty, Context::parameter(owner))?;
                parameters.push((parameter_name(input)?, ty));
            }
        }

        let made = class.filter(|_| kind == Kind::Constructor);
        let result = match &signature.output {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) => {
                let stream = matches!(kind, Kind::Method | Kind::MutMethod);
                self.ty_or_unit(ty, Context { stream, ..Context::result(owner, made) })?
            }
        };
        if made.is_some() && !result.as_ref().is_some_and(is_constructed) {
            let message = "`new` is the constructor: return `Self` or `Result<Self, E>`";
            return Err(Error::new(signature.ident.span(), message));
        }

        let name = Name::new(&signature.ident)?;
        let function = Function { name, docs: attributes::docs(attrs), kind, parameters, result };
        if function.stream_item().is_none()
            && function.result.as_ref().is_some_and(streams::is_within)
        {
            return Err(streams::misplaced(&signature.output));
        }
        Ok(function)
    }
}

fn kind(signature: &Signature, in_class: bool) -> Result<Kind> {
    let is_new = signature.ident == "new";
    match signature.receiver() {
        _ if !in_class => Ok(Kind::Free),
        None if is_new => Ok(Kind::Constructor),
        None => Ok(Kind::Static),
        Some(receiver) if is_new => {
            Err(Error::new_spanned(receiver, "`new` is the constructor, so it takes no `self`"))
        }
        Some(receiver) => method_kind(receiver),
    }
}

fn method_kind(receiver: &Receiver) -> Result<Kind> {
    match &*receiver.ty {
        Type::Reference(reference) if reference.mutability.is_some() => Ok(Kind::MutMethod),
        Type::Reference(_) => Ok(Kind::Method),
        _ => Err(Error::new_spanned(
            receiver,
            "an instance lives until its object is closed: take `&self` or `&mut self`, and clean \
             up in `Drop`",
        )),
    }
}

fn parameter_name(input: &PatType) -> Result<Name> {
    match &*input.pat {
        Pat::Ident(pattern) => Name::new(&pattern.ident),
        pattern => Err(Error::new_spanned(
            pattern,
            "callers see this parameter's name: give it one, and take it apart in the body",
        )),
    }
}

fn is_constructed(ty: &Ty) -> bool {
    match ty {
        Ty::Result(Some(ok), _) => matches!(**ok, Ty::Class(_)),
        ty => matches!(ty, Ty::Class(_)),
    }
}
