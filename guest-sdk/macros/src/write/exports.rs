//! Implements wit-bindgen's traits by calling the user's functions.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::conversions::{Direction, twin};
use crate::model::{Class, Component, Function, Kind, Ty};

pub(super) fn implementations(component: &Component) -> TokenStream {
    let resources = component.classes.iter().map(|class| class.name.camel());
    let instances = component.classes.iter().map(instance);
    let classes = component.classes.iter().map(class);
    let functions = component.functions.iter().map(|it| function(it, &quote!(super)));
    quote! {
        struct Component;

        impl wit::Guest for Component {
            #(type #resources = #instances;)*
            #(#functions)*
        }

        #(#classes)*
    }
}

fn instance(class: &Class) -> Ident {
    format_ident!("{}Instance", class.name.camel())
}

fn class(class: &Class) -> TokenStream {
    let (instance, rust) = (instance(class), class.name.rust());
    let guest = format_ident!("Guest{}", class.name.camel());
    let functions = class.functions.iter().map(|it| function(it, &quote!(super::#rust)));
    let snapshots = super::snapshots::implementations(class);
    let streams = super::streams::implementations(class);
    let kept = match class.has_streams() {
        true => quote!(::alongside_guest::__private::Streams),
        false => quote!(()),
    };
    // wit-bindgen's methods all take `&self`. A component is never re-entered, so the cell is
    // always free. The iterators come first, so that they are dropped before the destructor runs.
    quote! {
        struct #instance {
            streams: #kept,
            state: ::std::cell::RefCell<super::#rust>,
        }

        impl #instance {
            fn holding(state: super::#rust) -> Self {
                let streams = ::std::default::Default::default();
                Self { streams, state: ::std::cell::RefCell::new(state) }
            }
        }

        impl wit::#guest for #instance {
            #(#functions)*
            #streams
            #snapshots
        }
    }
}

fn function(function: &Function, owner: &TokenStream) -> TokenStream {
    let (receiver, borrow, this) = match function.kind {
        Kind::Method => (quote!(&self,), quote!(let this = self.state.borrow();), quote!(&this,)),
        Kind::MutMethod => {
            (quote!(&self,), quote!(let mut this = self.state.borrow_mut();), quote!(&mut this,))
        }
        Kind::Free | Kind::Constructor | Kind::Static => Default::default(),
    };

    let (mut parameters, mut lifts, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (_, ty)) in function.parameters.iter().enumerate() {
        let name = format_ident!("argument{position}");
        let (twin, lifted) = (twin(ty), Direction::Lift.convert(ty, quote!(#name)));
        parameters.push(quote!(#name: #twin));
        lifts.push(quote!(let #name = #lifted;));
        arguments.push(lend(ty, &name));
    }

    let (output, lowered) = match &function.result {
        None => (quote!(()), quote!(result)),
        Some(ty) => (twin(ty), Direction::Lower.convert(ty, quote!(result))),
    };
    let (name, rust) = (function.name.snake(), function.name.rust());
    quote! {
        fn #name(#receiver #(#parameters),*) -> #output {
            #(#lifts)*
            #borrow
            let result = #owner::#rust(#this #(#arguments),*);
            #lowered
        }
    }
}

/// Passes the variable `name`. Deref coercion makes `&str` of `&String`, and `&[T]` of `&Vec<T>`.
fn lend(ty: &Ty, name: &Ident) -> TokenStream {
    match ty {
        Ty::Borrowed(..) => quote!(&#name),
        Ty::Option(item) if matches!(**item, Ty::Borrowed(..)) => quote! {
            match &#name {
                ::std::option::Option::Some(value) => ::std::option::Option::Some(value),
                ::std::option::Option::None => ::std::option::Option::None,
            }
        },
        _ => quote!(#name),
    }
}
