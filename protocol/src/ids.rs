//! Names that a controller gives to what it keeps on hosts. None is ever reused.

/// Names a loaded component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComponentId(pub u64);

/// Names an object. It fits 63 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Uid(pub u64);

/// Names a call. An object's later calls have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// Names an array by where it came from, so that it has a name before it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArrayId {
    /// The controller put it there.
    Put(u64),
    /// It is this tensor, counted from 0, in the result of this call.
    Result(CallId, usize),
}
