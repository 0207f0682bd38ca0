//! The versions of the protocol.

use std::fmt;

/// A version of the protocol that this build speaks. It displays as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// The version of release 0.1.0. It is frozen.
    V1 = 1,
    /// It may still grow, until it is released. docs/protocol.md lists what it adds.
    V2 = 2,
}

impl Version {
    /// All of them, oldest first.
    pub const ALL: [Self; 2] = [Self::V1, Self::V2];
    /// The oldest.
    pub const OLDEST: Self = Self::ALL[0];
    /// The newest, which an embedded host always speaks.
    pub const NEWEST: Self = Self::ALL[Self::ALL.len() - 1];

    /// The version with this number, if this build speaks it.
    pub fn from_number(number: u16) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.number() == number)
    }

    /// Its number.
    pub const fn number(self) -> u16 {
        self as u16
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
