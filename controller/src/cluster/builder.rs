//! Setting up a cluster.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::{OutputLine, OutputSink, Version};

use crate::link::remote::{self, Settings, Trust};
use crate::process::block_on;
use crate::{Cluster, Result};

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
    output: OutputSink,
    remote: Settings,
    #[cfg(feature = "embedded")]
    host: alongside_host::Config,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            output: Arc::new(log),
            remote: Settings::default(),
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

/// Hosts in other processes.
impl Builder {
    /// Connects to hosts that `alongside host` started, and numbers their devices in this order.
    ///
    /// An address is `unix:PATH`, `tcp://HOST:PORT` or `tls://HOST:PORT`. If a host is lost later,
    /// its objects and arrays fail with [`HostLost`](crate::ErrorKind::HostLost), and new ones work
    /// once it is back.
    pub fn connect(self, addresses: impl IntoIterator<Item: AsRef<str>>) -> Result<Cluster> {
        block_on(self.connect_async(addresses))
    }

    /// As [`connect`](Self::connect).
    pub async fn connect_async(
        self,
        addresses: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Cluster> {
        let addresses = addresses.into_iter().map(|address| address.as_ref().to_owned()).collect();
        Cluster::of(remote::connect(addresses, self.remote, self.output).await?, &BTreeSet::new())
    }

    /// The hosts' token, in place of `$ALONGSIDE_TOKEN`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.remote.token = Some(token.into());
        self
    }

    /// How long `connect` waits for hosts that are still starting: 30 s by default.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.remote.patience = timeout;
        self
    }

    /// Asks for a longer lease than a host's own, such as for a program that stops in a debugger.
    /// Either side gives the other up once it has been silent for that long.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.remote.lease = Some(lease);
        self
    }

    /// Trusts the certificates in this PEM file, in place of the system's: authorities, or the hosts'
    /// own. A host that shows one of them itself is trusted whatever its name or dates.
    pub fn tls_ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.remote.trust = Trust::File(path.into());
        self
    }

    /// As [`tls_ca_file`](Self::tls_ca_file), given the file's contents.
    pub fn tls_ca_pem(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.remote.trust = Trust::Pem(pem.into());
        self
    }

    /// For tests: speaks no later version of the protocol, as an older controller would.
    #[doc(hidden)]
    pub fn max_protocol_version(mut self, version: Version) -> Self {
        self.remote.newest = version;
        self
    }
}

/// The embedded host's settings. docs/reference/limits.md has the defaults.
#[cfg(feature = "embedded")]
impl Builder {
    /// Starts a host in this process, with this many devices.
    pub fn local(self, devices: usize) -> Result<Cluster> {
        self.local_part(devices, &[])
    }

    /// As [`local`](Self::local), for one of several processes that run the same program. Of the
    /// job's `devices`, it serves all but the `foreign` ones, and never speaks to those.
    ///
    /// A call's plain results, and a snapshot's states, are then those of its own devices alone.
    #[doc(hidden)]
    pub fn local_part(mut self, devices: usize, foreign: &[crate::Device]) -> Result<Cluster> {
        let foreign: BTreeSet<_> = foreign.iter().copied().collect();
        self.host.devices = devices.saturating_sub(foreign.len());
        let count = self.host.devices;
        let host = alongside_host::Host::new(self.host)?;
        let own =
            (0..).map(crate::Device::new).filter(|device| !foreign.contains(device)).take(count);
        let session = host.open_as(own.collect(), self.output, Default::default());
        let link = Box::new(crate::link::EmbeddedLink::new(session));
        let (gpus, limits) = (host.gpus(), host.limits());
        Cluster::of(vec![super::Peer { link, address: None, gpus, limits }], &foreign)
    }

    /// Starts a host in this process, with one device beside each visible NVIDIA GPU.
    pub fn local_gpus(mut self) -> Result<Cluster> {
        self.host = self.host.beside(alongside_host::gpu::discover()?);
        let devices = self.host.devices;
        self.local(devices)
    }

    /// Puts each of this process's devices beside the GPU with that ordinal of CUDA's, if it has one.
    /// They work without, so a GPU that cannot be found is only a warning.
    #[doc(hidden)]
    pub fn beside_gpus(self, ordinals: &[Option<u32>]) -> Self {
        match alongside_host::gpu::select(ordinals) {
            Ok(sites) => self.beside_sites(sites),
            Err(fault) => {
                tracing::warn!("the devices are not pinned beside their GPUs: {fault}");
                self
            }
        }
    }

    /// As [`beside_gpus`](Self::beside_gpus), for GPUs that have been found.
    #[doc(hidden)]
    pub fn beside_sites(mut self, sites: Vec<Option<alongside_host::gpu::Site>>) -> Self {
        self.host.sites = sites;
        self
    }

    /// Where compiled components are kept between runs, or `None` to keep none.
    ///
    /// The default is `$ALONGSIDE_CACHE_DIR`, else `alongside` in the user's cache directory.
    pub fn cache_directory(mut self, directory: Option<PathBuf>) -> Self {
        self.host.cache_directory = directory;
        self
    }

    /// Lets objects be given this directory or URL, or one beneath it, for reading.
    ///
    /// Until this, [`allow_write`](Self::allow_write) or [`allow_http`](Self::allow_http) is called,
    /// they may be given any directory and any origin.
    pub fn allow_read(mut self, directory: impl Into<PathBuf>) -> Self {
        self.host.allowed.get_or_insert_default().read.push(directory.into());
        self
    }

    /// Lets objects be given this directory or URL, or one beneath it, for reading or writing.
    pub fn allow_write(mut self, directory: impl Into<PathBuf>) -> Self {
        self.host.allowed.get_or_insert_default().write.push(directory.into());
        self
    }

    /// Lets objects be given this origin, to send HTTP requests to.
    pub fn allow_http(mut self, origin: impl Into<String>) -> Self {
        self.host.allowed.get_or_insert_default().http.push(origin.into());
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
