//! From what a module exports to the code that exports it.

mod conversions;
mod docs;
mod exports;
mod snapshots;
mod streams;
mod wit;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::model::Component;

/// A module that makes `component` out of the items of its parent.
///
/// All but the symbols and the section is compiled natively too, so that `cargo check` finds the
/// same faults on either target, and takes no exported item for dead code.
pub(crate) fn glue(component: &Component) -> TokenStream {
    let wit = wit::document(component);
    let arrays = wit::arrays_interface();
    let with = (!component.resources.is_empty())
        .then(|| quote!(with: { #arrays: ::alongside_guest::__private::arrays },));
    let interface = component.name.snake();
    let conversions = component.definitions.iter().map(conversions::functions);
    let exports = exports::implementations(component);
    let docs = docs::section(component);
    let (docs_length, docs) = (docs.len(), Literal::byte_string(docs.as_bytes()));

    quote! {
        #[allow(dead_code, deprecated, non_snake_case, unreachable_pub, unused_imports)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
        mod __alongside {
            mod bindings {
                ::alongside_guest::__private::wit_bindgen::generate!({
                    inline: #wit,
                    path: [],
                    runtime_path: "::alongside_guest::__private::wit_bindgen::rt",
                    #with
                });
            }
            use self::bindings::exports::local::component::#interface as wit;

            #(#conversions)*
            #exports

            #[cfg(target_arch = "wasm32")]
            self::bindings::export!(Component with_types_in self::bindings);

            #[cfg(target_arch = "wasm32")]
            #[unsafe(link_section = "alongside:docs")]
            static DOCS: [u8; #docs_length] = *#docs;
        }
    }
}
