//! What a sandbox is made from.

use std::sync::Arc;

use alongside_arrays::Device;
use alongside_protocol::{Gpu, Options, OutputSink, Rank, Uid};
use alongside_transport::SharedHeap;

use super::Family;
use crate::limits::{Budget, PendingRemovals};
use crate::runtime::Compiled;

/// All that makes one sandbox differ from the host's others.
pub(crate) struct Settings<'a> {
    pub(crate) component: &'a Compiled,
    /// Its timeout, and what it is given.
    pub(crate) options: &'a Options,
    /// The object whose instance it is.
    pub(crate) uid: Uid,
    pub(crate) device: Device,
    pub(crate) gpu: Option<&'a Gpu>,
    /// The device's rank as the constructor and destructor see it.
    pub(crate) rank: Rank,
    /// Where the lines that it prints go.
    pub(crate) output: &'a OutputSink,
    /// What its memory is charged to.
    pub(crate) memory: &'a Arc<Budget>,
    /// What it may wait for, if the host has no room for it.
    pub(crate) removals: &'a Arc<PendingRemovals>,
    /// Those that it shares spare sandboxes with, if its object is `fresh`, or is or has a fork.
    pub(crate) family: Option<&'a Family>,
    /// Where it makes large tensors, if its controller can read them there.
    pub(crate) heap: Option<&'a SharedHeap>,
}
