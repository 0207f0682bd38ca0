//! The layouts of what a component exports.
//!
//! What has no note is version 1, and must never change.

use super::layout::{cases, fields};
use super::{DecodeError, Decoder, EncodeError, Encoder, Wire};
use crate::{ClassSignature, Definition, Exports, Member, Role, Signature, SnapshotExports, Type};

fields! {
    Exports { docs, classes, functions }
    ClassSignature { name, interface, docs, constructor, methods, snapshots }
    SnapshotExports { save, restore, reshard }
    Signature {
        index, name, class, interface, role, params, result, docs, interpreted [since V2],
        label [local],
    }
    Definition { name, docs, members }
    Member { name, ty, docs }
}

cases! {
    Role {
        0 => Function,
        1 => Constructor,
        2 => Method,
        3 => Static,
    }
    Type {
        0 => Unit,
        1 => Bool,
        2 => S8,
        3 => S16,
        4 => S32,
        5 => S64,
        6 => U8,
        7 => U16,
        8 => U32,
        9 => U64,
        10 => F32,
        11 => F64,
        12 => Char,
        13 => String,
        14 => List(item),
        15 => Tuple(items),
        16 => Option(some),
        17 => Result(ok, err),
        18 => Record(definition),
        19 => Variant(definition),
        20 => Enum(definition),
        21 => Flags(definition),
        22 => Tensor,
        23 => Mesh,
        24 => Sharding,
        25 => Opaque(name),
    }
}

/// It counts as an item, because results within results make a tree of any size without a list.
impl Wire for Box<Type> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        Type::encode(self, encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.charge(1)?;
        decoder.boxed()
    }
}
