//! One name in its three spellings: the user's, WIT's, and that of wit-bindgen's output.

use std::collections::HashMap;

use heck::{ToKebabCase, ToSnakeCase, ToUpperCamelCase};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Error, Ident, Result};

/// What wit-bindgen's output mentions without a path, so that a type of this name would shadow it.
const TYPES_OF_THE_GLUE: [&str; 8] =
    ["From", "Guest", "Into", "Option", "Result", "Self", "Sized", "TypeId"];

#[derive(Clone)]
pub(crate) struct Name {
    rust: Ident,
    wit: String,
}

impl Name {
    pub(crate) fn new(rust: &Ident) -> Result<Self> {
        let wit = rust.unraw().to_string().to_kebab_case();
        if !wit.is_ascii() || !wit.starts_with(|first: char| first.is_ascii_alphabetic()) {
            let message = format!(
                "`{rust}` cannot be exported: use ASCII letters, digits and `_`, with a letter first"
            );
            return Err(Error::new(rust.span(), message));
        }
        let name = Self { rust: rust.clone(), wit };
        // wit-bindgen escapes every keyword but this one, and `Self` cannot be escaped.
        if rust == "r#gen" || rust == "gen" || rust == "gen_" || name.camel() == "Self" {
            return Err(name.reserved());
        }
        Ok(name)
    }

    pub(crate) fn of_type(rust: &Ident) -> Result<Self> {
        let name = Self::new(rust)?;
        if TYPES_OF_THE_GLUE.iter().any(|taken| name.camel() == taken) {
            return Err(name.reserved());
        }
        Ok(name)
    }

    /// The name of the record that holds the fields of this enum's `case`.
    pub(crate) fn of_payload(&self, case: &Self) -> Self {
        let rust = format_ident!("{}{}", self.rust, case.rust, span = case.rust.span());
        Self { rust, wit: format!("{}-{}", self.wit, case.wit) }
    }

    pub(crate) fn rust(&self) -> &Ident {
        &self.rust
    }

    pub(crate) fn wit(&self) -> &str {
        &self.wit
    }

    /// What wit-bindgen calls a type or case of this name.
    pub(crate) fn camel(&self) -> Ident {
        format_ident!("{}", self.wit.to_upper_camel_case())
    }

    /// What wit-bindgen calls a function, field or module of this name.
    pub(crate) fn snake(&self) -> Ident {
        let snake = self.wit.to_snake_case();
        syn::parse_str(&snake).unwrap_or_else(|_keyword| format_ident!("{snake}_"))
    }

    fn reserved(&self) -> Error {
        let message = format!("the name `{}` is taken by the generated code: rename it", self.rust);
        Error::new(self.rust.span(), message)
    }
}

/// Names that have to differ from each other, whatever their case and word breaks.
#[derive(Default)]
pub(crate) struct Namespace(HashMap<String, String>);

impl Namespace {
    /// Takes `spelling` for something that is not the user's, and that `owner` describes.
    pub(crate) fn reserve(&mut self, spelling: &str, owner: String) {
        self.0.insert(key(spelling), owner);
    }

    pub(crate) fn claim(&mut self, name: &Name) -> Result<()> {
        self.claim_as(name.wit(), name)
    }

    /// Takes a `spelling` that is derived from `name`.
    pub(crate) fn claim_as(&mut self, spelling: &str, name: &Name) -> Result<()> {
        let rust = name.rust();
        match self.0.insert(key(spelling), format!("`{rust}`")) {
            None => Ok(()),
            Some(owner) => Err(Error::new(
                rust.span(),
                format!(
                    "`{rust}` clashes with {owner}, as exported names ignore case and `_`: \
                     rename it"
                ),
            )),
        }
    }
}

fn key(spelling: &str) -> String {
    spelling.replace('-', "")
}
