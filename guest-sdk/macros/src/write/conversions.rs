//! Moves values between the user's types and wit-bindgen's twins of them.
//!
//! As in the component model, to *lift* is to bring a value to the user's code, and to *lower* is to
//! send it away. Both move, and leave alone whatever has the same type on either side.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::Ident;

use crate::model::{self, Body, Case, Definition, Field, Payload, Ty};
use crate::name::Name;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Lift,
    Lower,
}

impl Direction {
    fn verb(self) -> Ident {
        match self {
            Self::Lift => format_ident!("lift"),
            Self::Lower => format_ident!("lower"),
        }
    }

    fn function(self, name: &Name) -> Ident {
        format_ident!("{}_{}", self.verb(), name.camel())
    }

    /// Puts the source before the destination.
    fn order<T>(self, user: T, twin: T) -> (T, T) {
        match self {
            Self::Lift => (twin, user),
            Self::Lower => (user, twin),
        }
    }

    /// An expression that converts `value`. Lifting a reference gives the value to lend.
    pub(super) fn convert(self, ty: &Ty, value: TokenStream) -> TokenStream {
        if is_shared(ty) {
            return value;
        }
        let sdk = quote!(::alongside_guest::__private);
        let inner = |ty| self.convert(ty, quote!(value));
        match ty {
            Ty::Scalar { .. } | Ty::String => value,
            Ty::List(item) => {
                let item = inner(item);
                quote!(#value.into_iter().map(|value| #item).collect::<::std::vec::Vec<_>>())
            }
            Ty::Option(item) => {
                let item = inner(item);
                quote!(#value.map(|value| #item))
            }
            Ty::Result(ok, error) => {
                let side = |ty: &Option<Box<Ty>>| match ty {
                    Some(ty) => self.convert(ty, quote!(value)),
                    None => quote!(value),
                };
                let (ok, error) = (side(ok), side(error));
                quote!(#value.map(|value| #ok).map_err(|value| #error))
            }
            Ty::Tuple(items) => {
                let (names, items) = self.convert_each(items.iter());
                quote!({ let (#(#names,)*) = #value; (#(#items,)*) })
            }
            Ty::Borrowed(owned, _) if self == Self::Lift => self.convert(owned, value),
            Ty::Borrowed(owned, span) => self
                .convert(owned, blaming(*span, quote!(::std::borrow::ToOwned::to_owned(#value)))),
            Ty::Resource(resource) => {
                let (resource, verb) = (format_ident!("{}", resource.rust()), self.verb());
                quote!(<::alongside_guest::#resource as #sdk::Resource>::#verb(#value))
            }
            Ty::Defined(name) => {
                let function = self.function(name);
                quote!(#function(#value))
            }
            Ty::Message(span) => blaming(*span, quote!(#sdk::message(&#value))),
            Ty::Class(_) => quote!(Self::holding(#value)),
            Ty::Stream(item) => {
                let (twin, item) = (twin(item), inner(item));
                let items = quote!(::std::iter::Iterator::map(#value, |value| #item));
                quote!(wit::AlongsideStream { id: self.streams.open::<#twin>(#items) })
            }
        }
    }

    /// A variable for each type, and an expression that converts it.
    fn convert_each<'a>(
        self,
        types: impl Iterator<Item = &'a Ty>,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let convert = |(position, ty)| {
            let name = format_ident!("value{position}");
            (quote!(#name), self.convert(ty, quote!(#name)))
        };
        types.enumerate().map(convert).unzip()
    }

    fn record_arm(self, name: &Name, fields: &[Field]) -> TokenStream {
        let (names, values) = self.convert_each(fields.iter().map(|field| &field.ty));
        let (for_user, for_twin) = self.order(names, values);
        let rust = name.rust();
        let members = model::members(fields).into_iter().map(|(member, _)| member);
        let user = quote!(super::#rust { #(#members: #for_user),* });
        let (from, to) = self.order(user, twin_record(name, fields, &for_twin));
        quote!(#from => #to,)
    }

    fn case_arm(self, owner: &Name, case: &Case) -> TokenStream {
        let (members, types): (Vec<_>, Vec<_>) = case.payload.members().into_iter().unzip();
        let (names, values) = self.convert_each(types.into_iter());
        let (for_user, for_twin) = self.order(names, values);

        let (rust, rust_case) = (owner.rust(), case.name.rust());
        let user = quote!(super::#rust::#rust_case { #(#members: #for_user),* });
        let payload = match &case.payload {
            Payload::None => quote!(),
            Payload::Unnamed(types) if types.len() == 1 => quote!((#(#for_twin)*)),
            Payload::Unnamed(_) => quote!(((#(#for_twin),*))),
            Payload::Named(name, fields) => {
                let record = twin_record(name, fields, &for_twin);
                quote!((#record))
            }
        };
        let (camel, camel_case) = (owner.camel(), case.name.camel());
        let (from, to) = self.order(user, quote!(wit::#camel::#camel_case #payload));
        quote!(#from => #to,)
    }
}

/// The same code, whose errors are shown at `span`. Only the compiler knows whether a type has the
/// trait that its conversion needs.
fn blaming(span: Span, code: TokenStream) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        let located = token.span().located_at(span);
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), blaming(span, group.stream())).into();
        }
        token.set_span(located);
        token
    };
    code.into_iter().map(relocate).collect()
}

/// The functions that lift and lower one of the user's structs or enums.
pub(super) fn functions(Definition { name, body, .. }: &Definition) -> TokenStream {
    let function = |direction: Direction| {
        let arms = match body {
            Body::Record(fields) => direction.record_arm(name, fields),
            Body::Cases(cases) => cases.iter().map(|case| direction.case_arm(name, case)).collect(),
        };
        let (function, rust, camel) = (direction.function(name), name.rust(), name.camel());
        let (from, to) = direction.order(quote!(super::#rust), quote!(wit::#camel));
        quote!(fn #function(value: #from) -> #to { match value { #arms } })
    };
    [Direction::Lift, Direction::Lower].into_iter().map(function).collect()
}

/// The type that wit-bindgen uses for `ty`.
pub(super) fn twin(ty: &Ty) -> TokenStream {
    match ty {
        Ty::Scalar { rust, .. } => quote!(#rust),
        Ty::String | Ty::Message(_) => quote!(::std::string::String),
        Ty::List(item) => {
            let item = twin(item);
            quote!(::std::vec::Vec<#item>)
        }
        Ty::Option(item) => {
            let item = twin(item);
            quote!(::std::option::Option<#item>)
        }
        Ty::Result(ok, error) => {
            let [ok, error] = [ok, error].map(|side| side.as_deref().map_or(quote!(()), twin));
            quote!(::std::result::Result<#ok, #error>)
        }
        Ty::Tuple(items) => {
            let items = items.iter().map(twin);
            quote!((#(#items,)*))
        }
        Ty::Borrowed(owned, _) => twin(owned),
        Ty::Resource(resource) => {
            let resource = format_ident!("{}", resource.rust());
            quote!(::alongside_guest::__private::arrays::#resource)
        }
        Ty::Defined(name) => {
            let camel = name.camel();
            quote!(wit::#camel)
        }
        Ty::Class(_) => quote!(Self),
        Ty::Stream(_) => quote!(wit::AlongsideStream),
    }
}

/// A pattern or an expression, whichever `values` are.
fn twin_record(name: &Name, fields: &[Field], values: &[TokenStream]) -> TokenStream {
    let camel = name.camel();
    let fields = fields.iter().map(|field| field.name.snake());
    quote!(wit::#camel { #(#fields: #values),* })
}

/// Whether `ty` is its own twin.
fn is_shared(ty: &Ty) -> bool {
    match ty {
        Ty::Scalar { .. } | Ty::String => true,
        Ty::List(item) | Ty::Option(item) => is_shared(item),
        Ty::Result(ok, error) => ok.iter().chain(error).all(|side| is_shared(side)),
        Ty::Tuple(items) => items.iter().all(is_shared),
        Ty::Borrowed(..)
        | Ty::Resource(_)
        | Ty::Defined(_)
        | Ty::Message(_)
        | Ty::Class(_)
        | Ty::Stream(_) => false,
    }
}
