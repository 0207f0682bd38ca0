//! Doc comments and `cfg`, the two attributes that bear on an export.

use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, Result};

/// The doc comment as rustdoc reads it: without the indentation that its lines share.
pub(super) fn docs(attrs: &[Attribute]) -> String {
    let fragments: Vec<_> = attrs.iter().filter_map(doc_fragment).collect();
    let text = fragments.join("\n");
    let indent = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(indent..).unwrap_or("")).collect();
    lines.join("\n").trim().to_owned()
}

fn doc_fragment(attr: &Attribute) -> Option<String> {
    let pair = attr.meta.require_name_value().ok()?;
    match &pair.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if pair.path.is_ident("doc") => {
            Some(text.value())
        }
        _ => None,
    }
}

pub(super) fn is_for_tests(attrs: &[Attribute]) -> bool {
    attrs.iter().any(|attr| {
        attr.path().is_ident("cfg") && attr.parse_args::<Ident>().is_ok_and(|name| name == "test")
    })
}

/// A macro sees items before `cfg` removes them, and cannot evaluate the condition.
pub(super) fn refuse_cfg(attrs: &[Attribute]) -> Result<()> {
    match attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
        None => Ok(()),
        Some(attr) => Err(Error::new_spanned(
            attr,
            "what is exported cannot depend on `cfg`: move the condition into a function's body",
        )),
    }
}
