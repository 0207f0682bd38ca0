//! Functions through which the host reaches an instance's globals and memory.
//!
//! Wasmtime hides both inside a component, and forking and resetting must copy them. So before a
//! component is compiled, `survey` finds all that its code can change, and `rewrite` adds an
//! *accessor* to each module that changes any. An accessor takes an [`Operation`] and a number.

mod rewrite;
mod survey;

use serde::{Deserialize, Serialize};

/// The accessors of a component, each of which it exports under its [`name`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Accessors {
    /// How many globals each one reaches. There is at least one accessor.
    pub(crate) globals: Vec<u32>,
    /// The one that can grow the memory, if there is a memory.
    pub(crate) memory: Option<usize>,
}

/// Why no instance of a component can be copied. It reads after "its component".
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Uncopyable {
    #[error("is made of several components")]
    Composed,
    #[error("has more than one memory")]
    Memories,
    #[error("changes its tables as it runs")]
    Tables,
    #[error("drops segments as it runs")]
    Segments,
    #[error("keeps a vector or a reference in a global")]
    GlobalType,
    #[error("changes more than {} globals", survey::MAX_GLOBALS)]
    Globals,
    #[error("has a form that the host does not know")]
    Unknown,
}

/// What an accessor is asked to do with its number.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// Gives it back.
    Echo,
    /// Adds that many pages to the memory, and gives what `memory.grow` does.
    Grow,
    /// Gives the bits of its nth global.
    Get(u32),
    /// Makes it the bits of its nth global.
    Set(u32),
}

impl Operation {
    pub(crate) fn code(self) -> u32 {
        match self {
            Self::Echo => 0,
            Self::Grow => 1,
            Self::Get(nth) => 2 + 2 * nth,
            Self::Set(nth) => 3 + 2 * nth,
        }
    }
}

impl Accessors {
    pub(crate) fn names(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.globals.len()).map(name)
    }
}

/// The same component, with accessors.
pub(super) fn add(component: &[u8]) -> Result<(Vec<u8>, Accessors), Uncopyable> {
    rewrite::component(component, &survey::Survey::of(component)?)
}

fn name(nth: usize) -> String {
    format!("alongside-accessor-n{nth}")
}

impl From<wasmparser::BinaryReaderError> for Uncopyable {
    fn from(_: wasmparser::BinaryReaderError) -> Self {
        Self::Unknown
    }
}
