//! Writes the exports by which a host saves and restores a class.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Class, SnapshotExport};

pub(super) fn declarations(class: &Class) -> String {
    let made = format!("result<%{}, string>", class.name.wit());
    let declare = |export: &SnapshotExport| {
        let function = match export {
            SnapshotExport::Save => "func() -> result<list<u8>, string>".to_owned(),
            SnapshotExport::Restore => format!("static func(state: list<u8>) -> {made}"),
            SnapshotExport::Reshard => format!("static func(states: list<list<u8>>) -> {made}"),
        };
        format!("{}: {function};\n", export.wit())
    };
    class.snapshots.iter().map(declare).collect()
}

pub(super) fn implementations(class: &Class) -> TokenStream {
    let (sdk, handle) = (quote!(::alongside_guest::__private), class.name.camel());
    let bytes = quote!(::std::vec::Vec<u8>);
    let result = |ok| quote!(::std::result::Result<#ok, ::std::string::String>);
    let (saved, made) = (result(bytes.clone()), result(quote!(wit::#handle)));
    let wrap = quote!(|state| wit::#handle::new(Self::holding(state)));
    let implement = |export: &SnapshotExport| match export {
        SnapshotExport::Save => quote! {
            fn alongside_save(&self) -> #saved {
                #sdk::save(&*self.state.borrow())
            }
        },
        SnapshotExport::Restore => quote! {
            fn alongside_restore(state: #bytes) -> #made {
                #sdk::restore(state).map(#wrap)
            }
        },
        SnapshotExport::Reshard => quote! {
            fn alongside_reshard(states: ::std::vec::Vec<#bytes>) -> #made {
                #sdk::reshard(states).map(#wrap)
            }
        },
    };
    class.snapshots.iter().map(implement).collect()
}
