//! Where a type stands, which decides what it may be.

use syn::Ident;

use crate::model::Ty;
use crate::name::Name;

#[derive(Clone, Copy)]
pub(super) struct Context<'c> {
    /// What `Self` means.
    pub owner: Option<&'c Ident>,
    /// The class that may stand here, because this is what its constructor makes.
    pub made: Option<&'c Name>,
    /// Whether an iterator may stand here, because this is what a method returns.
    pub stream: bool,
    pub references: References,
    /// Whether values only leave the guest here, so that they need not be rebuilt.
    pub outgoing: bool,
    /// Whether this is the error of a `Result`.
    pub error: bool,
    /// The parameters of the alias being expanded, and their arguments.
    pub bindings: &'c [(&'c Ident, Option<Ty>)],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum References {
    Nowhere,
    /// Here, or just inside an `Option`: the glue can lend those from a local variable.
    Outermost,
    Anywhere,
}

impl<'c> Context<'c> {
    pub(super) fn field(owner: &'c Ident) -> Self {
        Self { references: References::Nowhere, ..Self::parameter(Some(owner)) }
    }

    pub(super) fn parameter(owner: Option<&'c Ident>) -> Self {
        let references = References::Outermost;
        Self {
            owner,
            made: None,
            stream: false,
            references,
            outgoing: false,
            error: false,
            bindings: &[],
        }
    }

    pub(super) fn result(owner: Option<&'c Ident>, made: Option<&'c Name>) -> Self {
        Self { made, references: References::Anywhere, outgoing: true, ..Self::parameter(owner) }
    }

    /// For a type inside this one.
    pub(super) fn inner(self) -> Self {
        let references = match self.references {
            References::Anywhere => References::Anywhere,
            _ => References::Nowhere,
        };
        Self { made: None, stream: false, references, error: false, ..self }
    }
}
