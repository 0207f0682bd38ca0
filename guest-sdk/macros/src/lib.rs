//! The attribute behind `alongside-guest`, which documents it. Depend on that crate instead.
//!
//! `read` turns a module into a `model::Component`, or says what in it cannot be exported. `write`
//! turns that into WIT, a section of doc comments, and the glue between wit-bindgen and the module.

mod model;
mod name;
mod read;
mod write;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Item, Result};

// Documented at its re-export, where the examples can be compiled.
#[expect(missing_docs)]
#[proc_macro_attribute]
pub fn component(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    expand(arguments.into(), item.clone())
        .unwrap_or_else(|error| {
            // Keeping the module spares its users a second error at every mention of it.
            let error = error.into_compile_error();
            quote!(#error #[allow(dead_code)] #item)
        })
        .into()
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    const USAGE: &str = "put `#[component]` on a module with a body: `mod name { ... }`";

    if !arguments.is_empty() {
        return Err(Error::new_spanned(arguments, "`#[component]` takes no arguments"));
    }
    let Item::Mod(mut module) = syn::parse2(item)? else {
        return Err(Error::new(proc_macro2::Span::call_site(), USAGE));
    };
    let Some((_, items)) = &mut module.content else {
        return Err(Error::new(module.ident.span(), USAGE));
    };
    let component = read::component(&module.ident, &module.attrs, items)?;
    // As a child of the module, the glue can reach the private fields of its records.
    items.insert(0, Item::Verbatim(write::glue(&component)));
    Ok(quote!(#module))
}
