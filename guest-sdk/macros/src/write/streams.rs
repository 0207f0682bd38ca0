//! Writes the exports by which a caller takes the items of a method's iterator.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::conversions::twin;
use super::wit;
use crate::model::{Class, Function, STREAM_CLOSE, Ty};

pub(super) fn declarations(class: &Class) -> String {
    let declare = |(function, item): (&Function, &Ty)| {
        format!("%{}: func(id: u64) -> {};\n", function.stream_next(), wit::ty(&next(item)))
    };
    let close = class.has_streams().then(|| format!("{STREAM_CLOSE}: func(id: u64);\n"));
    streams(class).map(declare).chain(close).collect()
}

pub(super) fn implementations(class: &Class) -> TokenStream {
    let implement = |(function, item): (&Function, &Ty)| {
        let name = format_ident!("{}", function.stream_next().replace('-', "_"));
        let result = next(item);
        let transpose = matches!(result, Ty::Result(..)).then(|| quote!(.transpose()));
        let (item, result) = (twin(item), twin(&result));
        quote! {
            fn #name(&self, id: u64) -> #result {
                self.streams.next::<#item>(id) #transpose
            }
        }
    };
    let close = quote! {
        fn alongside_stream_close(&self, id: u64) {
            self.streams.close(id);
        }
    };
    streams(class).map(implement).chain(class.has_streams().then_some(close)).collect()
}

fn streams(class: &Class) -> impl Iterator<Item = (&Function, &Ty)> {
    class.functions.iter().filter_map(|function| Some((function, function.stream_item()?)))
}

/// What asking for an item gives. An item's `Err` fails that call, as a method's own does.
fn next(item: &Ty) -> Ty {
    match item {
        Ty::Result(Some(ok), error) => {
            Ty::Result(Some(Ty::Option(ok.clone()).into()), error.clone())
        }
        item => Ty::Option(item.clone().into()),
    }
}
