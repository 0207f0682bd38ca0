//! Whether a class has opted in to snapshots. A macro sees no types, so it goes by traits' names.

use syn::punctuated::Punctuated;
use syn::{Item, ItemStruct, Path, Token};

use super::{attributes, names};
use crate::model::SnapshotExport::{self, Restore, Save};

pub(super) fn exports(class: &ItemStruct, items: &[Item]) -> &'static [SnapshotExport] {
    let derives = class.attrs.iter().filter(|attr| attr.path().is_ident("derive"));
    let derived = derives
        .filter_map(|it| it.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated).ok());
    let implemented = items.iter().filter_map(|item| match item {
        Item::Impl(block)
            if names(&block.self_ty, &class.ident) && !attributes::is_for_tests(&block.attrs) =>
        {
            block.trait_.as_ref().map(|(_, path, _)| path.clone())
        }
        _ => None,
    });
    let traits: Vec<_> = derived.flatten().chain(implemented).collect();
    let has = |name| traits.iter().filter_map(|it| it.segments.last()).any(|it| it.ident == name);
    if has("Reshard") {
        SnapshotExport::ALL
    } else if has("Serialize") && has("Deserialize") {
        &[Save, Restore]
    } else {
        &[]
    }
}

#[cfg(test)]
mod tests {
    use syn::{File, parse_quote};

    use super::*;

    fn count(File { items, .. }: File) -> usize {
        let Item::Struct(class) = &items[0] else { panic!("the class comes first") };
        exports(class, &items).len()
    }

    #[test]
    fn a_class_opts_in_with_both_of_serdes_traits_derived_or_written() {
        assert_eq!(count(parse_quote! { #[derive(Debug, Serialize)] struct A; }), 0);
        assert_eq!(count(parse_quote! { #[derive(Serialize, serde::Deserialize)] struct A; }), 2);
        let written = parse_quote! {
            #[derive(Serialize)] struct A;
            impl<'de> Deserialize<'de> for A {}
            impl Reshard for B {}
        };
        assert_eq!(count(written), 2);
        assert_eq!(count(parse_quote! { struct A; impl Reshard for A {} }), 3);
    }
}
