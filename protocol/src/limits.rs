//! What a host will hold, over all of its devices and controllers.

use bytesize::ByteSize;

use crate::{ErrorKind, Fault};

/// A host's limits. Its controllers know them too, so that they can refuse before they send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Live instances.
    pub instances: u32,
    /// The memory of all instances together.
    pub guest_memory_bytes: u64,
    /// All shards, and tensors given as arguments.
    pub array_memory_bytes: u64,
    /// The size of one component.
    pub component_bytes: u64,
    /// The values other than tensors in one call's arguments, or in one device's result.
    pub message_bytes: u64,
    /// The items of all lists together in one device's arguments or result.
    pub list_items: u64,
    /// How deeply values may lie inside one another.
    pub nesting: u32,
}

impl Limits {
    /// The highest limit on nesting, which is as deep as a component's types may be.
    pub const MAX_NESTING: u32 = 100;

    /// The defaults for a machine with this much memory.
    pub fn for_memory(machine_bytes: u64) -> Self {
        Self {
            instances: 2048,
            guest_memory_bytes: machine_bytes / 2,
            array_memory_bytes: machine_bytes / 2,
            component_bytes: 256 << 20,
            message_bytes: 256 << 20,
            list_items: 4_000_000,
            nesting: 64,
        }
    }

    /// Refuses a component of this size if it is too large.
    pub fn check_component(&self, size_bytes: u64) -> Result<(), Fault> {
        check_size("component", size_bytes, self.component_bytes, "")
    }

    /// Refuses arguments or a result with this many bytes beside their tensors, if that is too many.
    pub fn check_message(&self, size_bytes: u64) -> Result<(), Fault> {
        check_size("message", size_bytes, self.message_bytes, "; pass bulk data as a tensor")
    }

    /// The most that one instance's saved state may hold. A state is bulk data, as a shard is.
    pub fn state_bytes(&self) -> u64 {
        self.array_memory_bytes
    }

    /// The failure for a saved state that is too large.
    pub fn state_too_large(&self) -> Fault {
        let limit = ByteSize(self.state_bytes());
        let message =
            format!("the saved state is over the host's limit of {limit} of array memory");
        Fault::new(ErrorKind::Limit, message)
    }

    /// Refuses arguments or a result whose lists have this many items, if that is too many.
    pub fn check_list_items(&self, count: u64) -> Result<(), Fault> {
        if count <= self.list_items { Ok(()) } else { Err(self.too_many_items()) }
    }

    fn too_many_items(&self) -> Fault {
        let limit = self.list_items;
        let message = format!(
            "the lists hold more than the host's limit of {limit} items; pass bulk data as a tensor"
        );
        Fault::new(ErrorKind::Limit, message)
    }

    /// Refuses a value that lies this deep inside others, if that is too deep.
    pub fn check_nesting(&self, depth: u32) -> Result<(), Fault> {
        let limit = self.nesting;
        if depth <= limit {
            return Ok(());
        }
        let message = format!("values are nested more deeply than the host's limit of {limit}");
        Err(Fault::new(ErrorKind::Limit, message))
    }

    /// The lower of each limit.
    pub fn min(self, other: Self) -> Self {
        Self {
            instances: self.instances.min(other.instances),
            guest_memory_bytes: self.guest_memory_bytes.min(other.guest_memory_bytes),
            array_memory_bytes: self.array_memory_bytes.min(other.array_memory_bytes),
            component_bytes: self.component_bytes.min(other.component_bytes),
            message_bytes: self.message_bytes.min(other.message_bytes),
            list_items: self.list_items.min(other.list_items),
            nesting: self.nesting.min(other.nesting),
        }
    }
}

fn check_size(what: &str, size: u64, limit: u64, advice: &str) -> Result<(), Fault> {
    if size <= limit {
        return Ok(());
    }
    let limit = ByteSize(limit);
    let message = format!("the {what} is {size} bytes, over the host's limit of {limit}{advice}");
    Err(Fault::new(ErrorKind::Limit, message))
}
