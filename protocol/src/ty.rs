//! WIT types.

use std::fmt;
use std::sync::Arc;

use alongside_arrays::DType;
use serde::{Deserialize, Serialize};

use crate::nesting;

/// The WIT type of a parameter or result. It displays as WIT.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// No value: the result of a function that returns nothing, or the payload of a bare case.
    Unit,
    /// `bool`
    Bool,
    /// `s8`
    S8,
    /// `s16`
    S16,
    /// `s32`
    S32,
    /// `s64`
    S64,
    /// `u8`
    U8,
    /// `u16`
    U16,
    /// `u32`
    U32,
    /// `u64`
    U64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// `char`
    Char,
    /// `string`
    String,
    /// `list<T>`
    List(#[serde(deserialize_with = "nesting::bounded")] Box<Type>),
    /// `tuple<...>`
    Tuple(#[serde(deserialize_with = "nesting::bounded")] Vec<Type>),
    /// `option<T>`
    Option(#[serde(deserialize_with = "nesting::bounded")] Box<Type>),
    /// `result<T, E>`
    Result(
        #[serde(deserialize_with = "nesting::bounded")] Box<Type>,
        #[serde(deserialize_with = "nesting::bounded")] Box<Type>,
    ),
    /// A `record`, whose members are its fields.
    Record(Arc<Definition>),
    /// A `variant`, whose members are its cases.
    Variant(Arc<Definition>),
    /// An `enum`, whose members are its cases.
    Enum(Arc<Definition>),
    /// A set of `flags`, whose members are the flags.
    Flags(Arc<Definition>),
    /// Alongside's `tensor`.
    Tensor,
    /// Alongside's `mesh`.
    Mesh,
    /// Alongside's `sharding`.
    Sharding,
    /// A type that cannot leave its sandbox, such as another resource, by its name.
    Opaque(String),
}

/// What a record, variant, enum or set of flags is made of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definition {
    /// The type's name in the component.
    pub name: String,
    /// Its doc comment, or nothing.
    pub docs: String,
    /// Its fields, cases or flags, in order.
    #[serde(deserialize_with = "nesting::bounded")]
    pub members: Vec<Member>,
}

/// A parameter, field, case or flag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its name in WIT.
    pub name: String,
    /// Its type, which is [`Type::Unit`] for a flag or a bare case.
    pub ty: Type,
    /// Its doc comment, or nothing.
    pub docs: String,
}

impl Definition {
    /// The names of the flags that are set in `bits`.
    #[doc(hidden)]
    pub fn flags_in(&self, bits: u32) -> impl Iterator<Item = &str> {
        let set =
            self.members.iter().zip(0..u32::BITS).filter(move |(_, bit)| bits >> bit & 1 == 1);
        set.map(|(flag, _)| flag.name.as_str())
    }
}

impl Member {
    #[doc(hidden)]
    pub fn new(name: &str, ty: Type, docs: String) -> Self {
        Self { name: name.to_owned(), ty, docs }
    }
}

impl Type {
    /// Fails unless a long list of `count` values of this type could be allocated, with a `T` for
    /// each of their parts.
    #[doc(hidden)]
    pub fn check_room<T>(&self, count: usize) -> Result<(), crate::allocation::OutOfMemory> {
        const LONG: usize = 1024;
        match count {
            ..LONG => Ok(()),
            _ => crate::allocation::check::<T>(count.saturating_mul(self.parts())),
        }
    }

    /// At most how many values one of this type is made of, counting each list as one.
    fn parts(&self) -> usize {
        let inner = self.children().map(Self::parts);
        1 + match self {
            Self::List(_) => 0,
            Self::Tuple(_) | Self::Record(_) => inner.sum(),
            _ => inner.max().unwrap_or(0),
        }
    }

    /// The types directly inside this one.
    #[doc(hidden)]
    pub fn children(&self) -> impl Iterator<Item = &Type> {
        let (boxed, listed, members): ([Option<&Type>; 2], &[Type], &[Member]) = match self {
            Self::List(inner) | Self::Option(inner) => ([Some(inner), None], &[], &[]),
            Self::Result(ok, err) => ([Some(ok), Some(err)], &[], &[]),
            Self::Tuple(types) => ([None; 2], types, &[]),
            Self::Record(it) | Self::Variant(it) => ([None; 2], &[], &it.members),
            _ => ([None; 2], &[], &[]),
        };
        let members = members.iter().map(|member| &member.ty);
        boxed.into_iter().flatten().chain(listed).chain(members)
    }

    /// The first type for which `wanted` holds, among this one and all inside it.
    #[doc(hidden)]
    pub fn find(&self, wanted: &impl Fn(&Type) -> bool) -> Option<&Type> {
        if wanted(self) { Some(self) } else { self.children().find_map(|child| child.find(wanted)) }
    }

    /// How deeply types are nested in this one. A number's depth is 1.
    #[doc(hidden)]
    pub fn depth(&self) -> u32 {
        1 + self.children().map(Self::depth).max().unwrap_or(0)
    }

    /// Whether a value of this type can hold a tensor.
    #[doc(hidden)]
    pub fn holds_tensor(&self) -> bool {
        self.find(&|ty| matches!(ty, Self::Tensor)).is_some()
    }

    /// The dtype of the same numbers, if this is a type of number.
    #[doc(hidden)]
    pub fn dtype(&self) -> Option<DType> {
        Some(match self {
            Self::S8 => DType::Int8,
            Self::S16 => DType::Int16,
            Self::S32 => DType::Int32,
            Self::S64 => DType::Int64,
            Self::U8 => DType::UInt8,
            Self::U16 => DType::UInt16,
            Self::U32 => DType::UInt32,
            Self::U64 => DType::UInt64,
            Self::F32 => DType::Float32,
            Self::F64 => DType::Float64,
            _ => return None,
        })
    }

    /// The name and payload of a case of a variant, enum, option or result.
    #[doc(hidden)]
    pub fn case(&self, index: usize) -> Option<(&str, &Type)> {
        match (self, index) {
            (Self::Option(_), 0) => Some(("none", &Self::Unit)),
            (Self::Option(some), 1) => Some(("some", some)),
            (Self::Result(ok, _), 0) => Some(("ok", ok)),
            (Self::Result(_, err), 1) => Some(("err", err)),
            (Self::Variant(it) | Self::Enum(it), _) => {
                it.members.get(index).map(|case| (case.name.as_str(), &case.ty))
            }
            _ => None,
        }
    }

    /// What a successful call gives the caller: a `result`'s `ok`, or any other type itself.
    pub fn success(&self) -> &Type {
        match self {
            Self::Result(ok, _) => ok,
            other => other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unit => "_",
            Self::Bool => "bool",
            Self::S8 => "s8",
            Self::S16 => "s16",
            Self::S32 => "s32",
            Self::S64 => "s64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Char => "char",
            Self::String => "string",
            Self::Tensor => "tensor",
            Self::Mesh => "mesh",
            Self::Sharding => "sharding",
            Self::Opaque(name) => name,
            Self::Record(it) | Self::Variant(it) | Self::Enum(it) | Self::Flags(it) => &it.name,
            Self::List(item) => return write!(f, "list<{item}>"),
            Self::Option(some) => return write!(f, "option<{some}>"),
            Self::Result(ok, err) => match (&**ok, &**err) {
                (Self::Unit, Self::Unit) => "result",
                (ok, Self::Unit) => return write!(f, "result<{ok}>"),
                (ok, err) => return write!(f, "result<{ok}, {err}>"),
            },
            Self::Tuple(types) => {
                let types: Vec<_> = types.iter().map(Type::to_string).collect();
                return write!(f, "tuple<{}>", types.join(", "));
            }
        })
    }
}
