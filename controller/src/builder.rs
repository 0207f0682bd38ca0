//! Setting up a cluster.

use std::fmt;
#[cfg(feature = "embedded")]
use std::path::PathBuf;
use std::sync::Arc;

use alongside_protocol::{OutputLine, OutputSink};

#[cfg(feature = "embedded")]
use crate::{Cluster, Result, hosts::Peer};

/// A cluster's settings, from [`Cluster::builder`](crate::Cluster::builder).
///
/// ```
/// let cluster = alongside::Cluster::builder()
///     .max_array_memory_bytes(1 << 30)
///     .on_output(|line| println!("[{}] {}", line.device, line.text))
///     .local(2)?;
/// # Ok::<(), alongside::Error>(())
/// ```
#[must_use]
pub struct Builder {
    pub(crate) output: OutputSink,
    #[cfg(feature = "embedded")]
    host: alongside_host::Config,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            output: Arc::new(log),
            #[cfg(feature = "embedded")]
            host: alongside_host::Config::new(1),
        }
    }

    /// Gives each line that a guest prints to `receive`, before the call that printed it returns.
    ///
    /// `receive` runs on a thread that serves guests, so it should be quick and must not wait for a
    /// call. Without it, lines are `tracing` events with the target `alongside::guest`.
    pub fn on_output(mut self, receive: impl Fn(OutputLine) + Send + Sync + 'static) -> Self {
        self.output = Arc::new(receive);
        self
    }
}

/// The embedded host's settings. docs/limits.md has the defaults.
#[cfg(feature = "embedded")]
impl Builder {
    /// Starts a host in this process, with this many devices.
    pub fn local(mut self, devices: usize) -> Result<Cluster> {
        self.host.devices = devices;
        let host = alongside_host::Host::new(self.host)?;
        let link = Box::new(host.open(crate::Device::new(0), self.output));
        Cluster::of(vec![Peer { link, device_count: host.device_count(), limits: host.limits() }])
    }

    /// Where compiled components are kept between runs, or `None` to keep none.
    ///
    /// The default is `$ALONGSIDE_CACHE_DIR`, else `alongside` in the user's cache directory.
    pub fn cache_directory(mut self, directory: Option<PathBuf>) -> Self {
        self.host.cache_directory = directory;
        self
    }

    /// Lets objects be given this directory, or one beneath it, for reading.
    ///
    /// Until this or [`allow_write`](Self::allow_write) is called, they may be given any.
    pub fn allow_read(mut self, directory: impl Into<PathBuf>) -> Self {
        self.host.allowed.get_or_insert_default().read.push(directory.into());
        self
    }

    /// Lets objects be given this directory, or one beneath it, for reading or writing.
    pub fn allow_write(mut self, directory: impl Into<PathBuf>) -> Self {
        self.host.allowed.get_or_insert_default().write.push(directory.into());
        self
    }

    /// How many instances may be live at once, over all devices.
    pub fn max_instances(mut self, count: u32) -> Self {
        self.host.limits.instances = count;
        self
    }

    /// How much memory all instances may hold together.
    pub fn max_guest_memory_bytes(mut self, bytes: u64) -> Self {
        self.host.limits.guest_memory_bytes = bytes;
        self
    }

    /// How much memory all shards and tensor arguments may hold together.
    pub fn max_array_memory_bytes(mut self, bytes: u64) -> Self {
        self.host.limits.array_memory_bytes = bytes;
        self
    }

    /// How large a component may be.
    pub fn max_component_bytes(mut self, bytes: u64) -> Self {
        self.host.limits.component_bytes = bytes;
        self
    }

    /// How large a call's arguments, or one device's result, may be, not counting tensors.
    pub fn max_message_bytes(mut self, bytes: u64) -> Self {
        self.host.limits.message_bytes = bytes;
        self
    }

    /// How many items the lists in one device's arguments or result may have together.
    pub fn max_list_items(mut self, count: u64) -> Self {
        self.host.limits.list_items = count;
        self
    }

    /// How deeply the types of a call's values may be nested, up to 100.
    pub fn max_nesting(mut self, depth: u32) -> Self {
        self.host.limits.nesting = depth;
        self
    }
}

fn log(line: OutputLine) {
    let OutputLine { device, uid, stream, text, .. } = line;
    tracing::info!(target: "alongside::guest", device = device.id(), uid, ?stream, "{text}");
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
