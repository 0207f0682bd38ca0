//! What a cluster holds, and what it has moved.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use alongside_protocol::Census;

/// What has passed between a cluster's controller and its hosts since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages to hosts.
    pub messages_sent: u64,
    /// Answers from hosts.
    pub messages_received: u64,
    /// Tensor data sent to hosts.
    pub array_bytes_sent: u64,
    /// Tensor data received from hosts.
    pub array_bytes_received: u64,
}

/// What a cluster holds now. The hosts' figures cover all of their controllers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Objects that this controller has recorded on any device.
    pub objects: usize,
    /// Entries in the devices' stores: live instances, and those that failed or never started.
    pub store_entries: usize,
    /// Shards on all devices, replicas included.
    pub shards: usize,
    /// Calls that hosts have not answered yet.
    pub calls: usize,
    /// Loaded components, counted once for each host.
    pub components: usize,
    /// What counts towards the hosts' limits on all guests' memory.
    pub guest_memory_bytes: u64,
    /// What counts towards the hosts' limits on array memory.
    pub array_memory_bytes: u64,
}

impl Usage {
    pub(crate) fn new(objects: usize, hosts: &[Census]) -> Self {
        Self {
            objects,
            store_entries: hosts.iter().map(|host| host.store_entries).sum(),
            shards: hosts.iter().map(|host| host.shards).sum(),
            calls: hosts.iter().map(|host| host.calls).sum(),
            components: hosts.iter().map(|host| host.components).sum(),
            guest_memory_bytes: hosts.iter().map(|host| host.guest_memory_bytes).sum(),
            array_memory_bytes: hosts.iter().map(|host| host.array_memory_bytes).sum(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    messages_sent: AtomicU64,
    messages_received: AtomicU64,
    array_bytes_sent: AtomicU64,
    array_bytes_received: AtomicU64,
}

impl Counters {
    pub(crate) fn sent(&self, array_bytes: usize) {
        self.messages_sent.fetch_add(1, Relaxed);
        add(&self.array_bytes_sent, array_bytes);
    }

    pub(crate) fn received(&self, array_bytes: usize) {
        self.messages_received.fetch_add(1, Relaxed);
        add(&self.array_bytes_received, array_bytes);
    }

    pub(crate) fn read(&self) -> Traffic {
        Traffic {
            messages_sent: self.messages_sent.load(Relaxed),
            messages_received: self.messages_received.load(Relaxed),
            array_bytes_sent: self.array_bytes_sent.load(Relaxed),
            array_bytes_received: self.array_bytes_received.load(Relaxed),
        }
    }
}

/// Most messages have no array, and even adding nothing takes a lock of the processor's.
fn add(counter: &AtomicU64, bytes: usize) {
    if bytes > 0 {
        counter.fetch_add(bytes as u64, Relaxed);
    }
}
