//! The controller's view of all devices.

mod builder;
mod hosts;
mod placement;
mod repeats;
mod usage;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::{Census, Gpu, InstanceInfo, Request, Response, Version, portable};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::builder::Builder;
pub(crate) use self::hosts::{Hosts, Peer, failure, outcomes, pick};
pub(crate) use self::placement::CallDevices;
pub use self::placement::Placement;
pub use self::repeats::{Repeat, Repeats};
pub use self::usage::{Traffic, Usage};
use crate::call::CallLimiter;
use crate::object::{ComponentCache, Registry};
use crate::process::block_on;
use crate::{Error, Result};

/// The devices of a job, and the way to load components and put arrays on them.
///
/// Clones are handles to the same cluster, and so is all that is made from it. It closes when the
/// last is dropped, and a normal exit of the process waits for that.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<ClusterState>);

/// What all handles to a cluster share.
pub(crate) struct ClusterState {
    pub(crate) hosts: Arc<Hosts>,
    pub(crate) registry: Registry,
    pub(crate) components: ComponentCache,
    pub(crate) limiter: CallLimiter,
}

/// A number that this process has not used before. At a billion a second, 63 bits last 292 years.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Cluster {
    /// Starts a host in this process, with this many devices and the default limits.
    #[cfg(feature = "embedded")]
    pub fn local(devices: usize) -> Result<Self> {
        Self::builder().local(devices)
    }

    /// Connects to hosts in other processes, with the token in `$ALONGSIDE_TOKEN` if there is one.
    /// See [`Builder::connect`].
    pub fn connect(addresses: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Self::builder().connect(addresses)
    }

    /// Starts on a cluster with settings other than the defaults.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn of(peers: Vec<Peer>, foreign: &BTreeSet<Device>) -> Result<Self> {
        let hosts = Hosts::new(peers, foreign)?;
        Ok(Self(Arc::new(ClusterState {
            hosts,
            registry: Registry::default(),
            components: ComponentCache::default(),
            limiter: CallLimiter::for_cluster(),
        })))
    }

    /// All devices, in id order.
    pub fn devices(&self) -> &DeviceList {
        &self.0.hosts.devices
    }

    /// Whether a device is one that this process runs, as all are unless the cluster is a part.
    #[doc(hidden)]
    pub fn can_address(&self, device: Device) -> bool {
        self.0.hosts.can_address(device)
    }

    /// The device with this id.
    pub fn device(&self, id: u32) -> Result<Device> {
        let device = Device::new(id);
        self.0.hosts.check_devices(&[device]).map(|()| device)
    }

    /// The GPU that a device is beside, if it is beside one.
    pub fn gpu(&self, device: Device) -> Option<&Gpu> {
        self.0.hosts.locate(device)?.1
    }

    /// The address of a device's host, unless that is embedded.
    pub fn address(&self, device: Device) -> Option<&str> {
        self.0.hosts.locate(device)?.0.address.as_deref()
    }

    /// The live instances on all devices, by device and then uid.
    pub fn instances(&self) -> Result<Vec<InstanceInfo>> {
        block_on(self.instances_async())
    }

    /// As [`instances`](Self::instances).
    pub async fn instances_async(&self) -> Result<Vec<InstanceInfo>> {
        Ok(self.census().await?.into_iter().flat_map(|host| host.instances).collect())
    }

    /// What the controller and its hosts hold now.
    pub fn usage(&self) -> Result<Usage> {
        block_on(self.usage_async())
    }

    /// As [`usage`](Self::usage).
    pub async fn usage_async(&self) -> Result<Usage> {
        let hosts = self.census().await?;
        Ok(Usage::new(self.0.registry.len(), &hosts))
    }

    /// What has passed between the controller and its hosts.
    pub fn traffic(&self) -> Traffic {
        self.0.hosts.counters.read()
    }

    /// The newest version of the protocol that all hosts spoke when they were last reached.
    #[doc(hidden)]
    pub fn protocol_version(&self) -> Version {
        self.0.hosts.version()
    }

    /// Whether every host can run a Python program on a shared interpreter.
    #[doc(hidden)]
    pub fn can_bind(&self) -> bool {
        self.protocol_version() >= Version::V2
    }

    /// Serializes devices, meshes, shardings and specs, or any value that holds them, by device id.
    /// An equal mesh or sharding is written once.
    pub fn encode(&self, value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
        let unwritable = |why| Error::invalid(format!("the value cannot be encoded: {why}"));
        portable::to_bytes(value).map_err(unwritable)
    }

    /// Reads what [`encode`](Self::encode) wrote. A device that this cluster lacks is an error.
    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        let count = u32::try_from(self.devices().len()).ok();
        portable::from_bytes(bytes, count)
            .map_err(|why| Error::invalid(format!("the value cannot be decoded: {why}")))
    }

    /// Closes the cluster for all of its handles, and waits until all that it owned is freed.
    ///
    /// Pending calls get 5 s and are then cancelled. Sound instances run their destructors.
    pub fn close(&self) {
        block_on(self.close_async());
    }

    /// As [`close`](Self::close).
    pub async fn close_async(&self) {
        self.0.hosts.start_closing();
        self.0.hosts.closed().await;
    }

    async fn census(&self) -> Result<Vec<Census>> {
        let census = |response| match response {
            Response::Census(census) => Ok(census),
            other => Err(failure(other).into()),
        };
        self.0.hosts.ask_all(Request::Census).await?.into_iter().map(census).collect()
    }
}

impl Drop for ClusterState {
    fn drop(&mut self) {
        self.hosts.start_closing();
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("devices", &self.devices().len()).finish_non_exhaustive()
    }
}
