//! The bytes with which MessagePack's values begin.

pub(super) const NIL: u8 = 0xc0;
pub(super) const FALSE: u8 = 0xc2;
pub(super) const TRUE: u8 = 0xc3;
pub(super) const F32: u8 = 0xca;
pub(super) const F64: u8 = 0xcb;

/// The first of four markers each, for numbers of 1, 2, 4 and 8 bytes.
pub(super) const UNSIGNED: u8 = 0xcc;
pub(super) const SIGNED: u8 = 0xd0;

/// An extension of one byte, and our type of it: that many `Some`s around a nil.
pub(super) const EXTENSION: u8 = 0xd4;
pub(super) const SOMES: u8 = 1;

/// The markers of a kind of value that has a length.
pub(super) struct Counted {
    /// Those that hold the length themselves.
    pub(super) short: std::ops::Range<u8>,
    /// Each of the others, with the number of bytes of length that follow it.
    pub(super) long: &'static [(u8, usize)],
}

pub(super) const MAP: Counted = Counted { short: 0x80..0x90, long: &[(0xde, 2), (0xdf, 4)] };
pub(super) const ARRAY: Counted = Counted { short: 0x90..0xa0, long: &[(0xdc, 2), (0xdd, 4)] };
pub(super) const STRING: Counted =
    Counted { short: 0xa0..0xc0, long: &[(0xd9, 1), (0xda, 2), (0xdb, 4)] };
pub(super) const BYTES: Counted = Counted { short: 0..0, long: &[(0xc4, 1), (0xc5, 2), (0xc6, 4)] };
