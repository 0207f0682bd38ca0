//! What a component exports, as its host read it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::{Member, Type};

/// A component's classes and functions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exports {
    /// The component's doc comment, or nothing.
    pub docs: String,
    /// Its classes, in the order that it exports them.
    pub classes: Vec<Arc<ClassSignature>>,
    /// Its free functions, in the order that it exports them.
    pub functions: Vec<Arc<Signature>>,
}

/// A resource that a component exports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassSignature {
    /// Its name in WIT.
    pub name: String,
    /// The interface that exports it, such as `acme:shapes/flat@1.0.0`, unless it is at the top level.
    pub interface: Option<String>,
    /// Its doc comment, or nothing.
    pub docs: String,
    /// Its constructor, if it has one.
    pub constructor: Option<Arc<Signature>>,
    /// Its methods, static ones too.
    pub methods: Vec<Arc<Signature>>,
    /// The exports that serve its snapshots, which are not among its methods.
    #[doc(hidden)]
    pub snapshots: SnapshotExports,
}

/// Those of the three exports for snapshots that a class has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotExports {
    /// A method that gives an instance's state.
    pub save: Option<Arc<Signature>>,
    /// Makes an instance of one state. It has the role of a constructor.
    pub restore: Option<Arc<Signature>>,
    /// Makes an instance of all states. It has the role of a constructor.
    pub reshard: Option<Arc<Signature>>,
}

impl SnapshotExports {
    /// The name of [`save`](Self::save) in WIT.
    pub const SAVE: &str = "alongside-save";
    /// The name of [`restore`](Self::restore) in WIT.
    pub const RESTORE: &str = "alongside-restore";
    /// The name of [`reshard`](Self::reshard) in WIT.
    pub const RESHARD: &str = "alongside-reshard";
}

impl ClassSignature {
    /// Whether its objects can be snapshotted and restored.
    pub fn can_snapshot(&self) -> bool {
        self.snapshots.save.is_some() && self.snapshots.restore.is_some()
    }

    /// Whether its snapshots can also be restored on another number of devices.
    pub fn can_reshard(&self) -> bool {
        self.can_snapshot() && self.snapshots.reshard.is_some()
    }
}

/// What a function is to its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    /// It belongs to no class.
    Function,
    /// It makes an instance.
    Constructor,
    /// It is called on an instance.
    Method,
    /// It belongs to a class, but needs no instance.
    Static,
}

/// A function, method or constructor. It displays as `add(amount: s32) -> s32`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// What calls name it by.
    #[doc(hidden)]
    pub index: usize,
    /// Its name in WIT, which is `constructor` for a constructor.
    pub name: String,
    /// The class that it belongs to, if any.
    pub class: Option<String>,
    /// The interface that exports it, unless it is at the top level.
    pub interface: Option<String>,
    /// What it is to its class.
    pub role: Role,
    /// Its parameters, without `self`.
    pub params: Vec<Member>,
    /// Its result. A constructor's leaves the instance out, so it is `_` or `result<_, E>`.
    pub result: Type,
    /// Its doc comment, or nothing.
    pub docs: String,
    /// Whether a Python interpreter serves it. Its bytes are then copied in one piece, wherever they
    /// lie, so they count towards the size of a message, but not as the items of a list.
    #[doc(hidden)]
    #[serde(skip)]
    pub interpreted: bool,
    /// What a timeline calls it, if its author wrote it otherwise than WIT does. A constructor's is
    /// its class's name. Only the controller knows this. The box keeps a signature `Freeze`.
    #[doc(hidden)]
    #[serde(skip)]
    pub label: Box<OnceLock<String>>,
}

impl Signature {
    const MAX_BYTES_ONLY_PARAMS: usize = 4;

    #[doc(hidden)]
    pub fn new(index: usize, name: &str, role: Role) -> Self {
        Self {
            index,
            name: name.to_owned(),
            class: None,
            interface: None,
            role,
            params: Vec::new(),
            result: Type::Unit,
            docs: String::new(),
            interpreted: false,
            label: Box::default(),
        }
    }

    /// `class.method`, or a free function's name.
    pub fn path(&self) -> String {
        match &self.class {
            Some(class) => format!("{class}.{}", self.name),
            None => self.name.clone(),
        }
    }

    /// The types of its parameters, and then of its result.
    #[doc(hidden)]
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().map(|param| &param.ty).chain([&self.result])
    }

    /// Whether it takes and returns nothing but `list<u8>`, or fails with a string. Such bytes are copied in one piece, so
    /// they count towards the size of a message, but not as the items of a list.
    #[doc(hidden)]
    pub fn is_bytes_only(&self) -> bool {
        let bytes = |ty: &Type| matches!(ty, Type::List(item) if **item == Type::U8);
        let result = match &self.result {
            Type::Result(ok, err) if **err == Type::String && self.role != Role::Constructor => ok,
            result => result,
        };
        self.params.len() <= Self::MAX_BYTES_ONLY_PARAMS
            && self.params.iter().all(|param| bytes(&param.ty))
            && (bytes(result) || *result == Type::Unit)
    }

    /// Whether it gives an instance's state, for a snapshot.
    #[doc(hidden)]
    pub fn saves(&self) -> bool {
        self.role == Role::Method && self.name == SnapshotExports::SAVE
    }

    /// Whether it makes an instance from a snapshot.
    #[doc(hidden)]
    pub fn restores(&self) -> bool {
        self.role == Role::Constructor
            && [SnapshotExports::RESTORE, SnapshotExports::RESHARD].contains(&&*self.name)
    }

    /// Why it cannot be called from outside its sandbox, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        let opaque = |ty: &Type| matches!(ty, Type::Opaque(_));
        let taken = self.params.iter().find_map(|param| {
            let ty = param.ty.find(&opaque)?;
            Some(format!("its parameter `{}` holds a `{ty}`", param.name))
        });
        let what =
            taken.or_else(|| Some(format!("it returns `{}`", self.result.find(&opaque)?)))?;
        Some(format!("{what}, a resource, which cannot cross the boundary of a sandbox"))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> =
            self.params.iter().map(|param| format!("{}: {}", param.name, param.ty)).collect();
        write!(f, "{}({})", self.name, params.join(", "))?;
        match &self.result {
            Type::Unit => Ok(()),
            result => write!(f, " -> {result}"),
        }
    }
}
