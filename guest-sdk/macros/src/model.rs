//! What a module exports. Everything here has been checked, so writing it out cannot fail.

use proc_macro2::Span;
use syn::{Ident, Member};

use crate::name::Name;

pub(crate) struct Component {
    pub name: Name,
    pub docs: String,
    pub classes: Vec<Class>,
    pub functions: Vec<Function>,
    /// The structs and enums that some signature reaches.
    pub definitions: Vec<Definition>,
    /// The host's resources that some signature reaches.
    pub resources: Vec<Resource>,
}

pub(crate) struct Class {
    pub name: Name,
    pub docs: String,
    pub functions: Vec<Function>,
    /// The exports that its snapshots need, if it has opted in.
    pub snapshots: &'static [SnapshotExport],
}

impl Class {
    pub(crate) fn has_streams(&self) -> bool {
        self.functions.iter().any(|function| function.stream_item().is_some())
    }
}

/// The record that a method returns in place of its iterator.
pub(crate) const STREAM: &str = "alongside-stream";
/// The method that drops any of a class's iterators.
pub(crate) const STREAM_CLOSE: &str = "alongside-stream-close";

#[derive(Clone, Copy)]
pub(crate) enum SnapshotExport {
    Save,
    Restore,
    Reshard,
}

impl SnapshotExport {
    pub(crate) const ALL: &[Self] = &[Self::Save, Self::Restore, Self::Reshard];

    pub(crate) fn wit(self) -> &'static str {
        match self {
            Self::Save => "alongside-save",
            Self::Restore => "alongside-restore",
            Self::Reshard => "alongside-reshard",
        }
    }
}

pub(crate) struct Function {
    pub name: Name,
    pub docs: String,
    pub kind: Kind,
    pub parameters: Vec<(Name, Ty)>,
    pub result: Option<Ty>,
}

impl Function {
    /// The type of the items, if it returns an iterator.
    pub(crate) fn stream_item(&self) -> Option<&Ty> {
        let success = match self.result.as_ref()? {
            Ty::Result(ok, _) => ok.as_deref()?,
            other => other,
        };
        match success {
            Ty::Stream(item) => Some(item),
            _ => None,
        }
    }

    /// The name of the method that gives its iterator's next item.
    pub(crate) fn stream_next(&self) -> String {
        format!("{}-alongside-next", self.name.wit())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Free,
    Constructor,
    Method,
    MutMethod,
    Static,
}

pub(crate) struct Definition {
    pub name: Name,
    pub docs: String,
    pub body: Body,
}

pub(crate) enum Body {
    Record(Vec<Field>),
    Cases(Vec<Case>),
}

pub(crate) struct Field {
    pub name: Name,
    pub docs: String,
    pub ty: Ty,
}

pub(crate) struct Case {
    pub name: Name,
    pub docs: String,
    pub payload: Payload,
}

pub(crate) enum Payload {
    None,
    /// One value stands for itself, and several form a tuple.
    Unnamed(Vec<Ty>),
    /// WIT has no anonymous records, so the fields form one with this name.
    Named(Name, Vec<Field>),
}

impl Payload {
    /// How the user's enum spells each field, and its type.
    pub(crate) fn members(&self) -> Vec<(Member, &Ty)> {
        match self {
            Self::None => Vec::new(),
            Self::Unnamed(types) => (0_usize..).map(Member::from).zip(types).collect(),
            Self::Named(_, fields) => members(fields),
        }
    }
}

pub(crate) fn members(fields: &[Field]) -> Vec<(Member, &Ty)> {
    let member = |field: &Field| Member::from(field.name.rust().clone());
    fields.iter().map(|field| (member(field), &field.ty)).collect()
}

#[derive(Clone)]
pub(crate) enum Ty {
    /// A number, `bool` or `char`.
    Scalar {
        rust: Ident,
        wit: &'static str,
    },
    String,
    List(Box<Ty>),
    Option(Box<Ty>),
    /// A side that is `()` is `None`.
    Result(Option<Box<Ty>>, Option<Box<Ty>>),
    Tuple(Vec<Ty>),
    /// A reference in Rust, to what crosses as an owned value.
    Borrowed(Box<Ty>, Span),
    Resource(Resource),
    Defined(Name),
    /// An error that crosses as its message.
    Message(Span),
    /// What a constructor makes.
    Class(Name),
    /// An iterator of this item, which stays in the guest.
    Stream(Box<Ty>),
}

/// A resource of the host.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resource {
    Tensor,
    Mesh,
    Sharding,
}

impl Resource {
    pub(crate) const ALL: [Self; 3] = [Self::Tensor, Self::Mesh, Self::Sharding];

    pub(crate) fn rust(self) -> &'static str {
        match self {
            Self::Tensor => "Tensor",
            Self::Mesh => "Mesh",
            Self::Sharding => "Sharding",
        }
    }

    pub(crate) fn wit(self) -> String {
        self.rust().to_lowercase()
    }
}
