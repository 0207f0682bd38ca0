//! A cluster's hosts: which of them serves which device, and whether they can still be asked.

mod messages;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::{ErrorKind, Gpu, Limits, Request, Version};
use tokio::sync::SetOnce;

pub(crate) use self::messages::{failure, outcomes, pick};
use super::usage::Counters;
use crate::link::Link;
use crate::process::{Process, exit};
use crate::{Error, Result};

/// One host, as its link found it.
pub(crate) struct Peer {
    pub(crate) link: Box<dyn Link>,
    /// Where it listens, unless it is embedded.
    pub(crate) address: Option<String>,
    /// Each of its devices, with the GPU that it is beside.
    pub(crate) gpus: Vec<Option<Gpu>>,
    pub(crate) limits: Limits,
}

pub(crate) struct Hosts {
    /// Tells this cluster from others in a trace.
    id: u64,
    peers: Vec<Peer>,
    /// For each device, the index of its host in `peers`, and its own index there. One that
    /// another process of the job runs has none.
    host_of: Vec<Option<(usize, usize)>>,
    has_foreign: bool,
    pub(crate) devices: DeviceList,
    /// What all of the hosts allow.
    pub(crate) limits: Limits,
    pub(crate) counters: Arc<Counters>,
    pub(crate) process: Process,
    closing: AtomicBool,
    closed: SetOnce<()>,
    /// When an exit stops waiting for them to close, once one has begun to wait.
    pub(crate) exit_deadline: OnceLock<Instant>,
}

impl Hosts {
    /// Numbers the peers' devices in order, leaving out the ids of `foreign` ones.
    pub(crate) fn new(peers: Vec<Peer>, foreign: &BTreeSet<Device>) -> Result<Arc<Self>> {
        let limits = peers.iter().map(|peer| peer.limits).reduce(Limits::min);
        let limits = limits.ok_or_else(|| Error::invalid("a cluster needs at least one host"))?;
        let mut served = peers
            .iter()
            .enumerate()
            .flat_map(|(host, peer)| (0..peer.gpus.len()).map(move |nth| (host, nth)));
        let count = served.clone().count() + foreign.len();
        let host = |device| if foreign.contains(&device) { None } else { served.next() };
        let host_of: Vec<_> = (0..).map(Device::new).take(count).map(host).collect();
        let hosts = Arc::new(Self {
            id: super::next_id(),
            devices: DeviceList::new((0..).map(Device::new).take(host_of.len()))?,
            peers,
            host_of,
            has_foreign: !foreign.is_empty(),
            limits,
            counters: Arc::default(),
            process: Process::current(),
            closing: AtomicBool::new(false),
            closed: SetOnce::new(),
            exit_deadline: OnceLock::new(),
        });
        exit::opened(&hosts);
        Ok(hosts)
    }

    /// The newest version of the protocol that all of them speak.
    pub(crate) fn version(&self) -> Version {
        self.peers.iter().map(|peer| peer.link.version()).fold(Version::NEWEST, Ord::min)
    }

    /// A device's host, and its GPU.
    pub(crate) fn locate(&self, device: Device) -> Option<(&Peer, Option<&Gpu>)> {
        let (host, nth) = (*self.host_of.get(device.id() as usize)?)?;
        Some((&self.peers[host], self.peers[host].gpus[nth].as_ref()))
    }

    pub(crate) fn can_address(&self, device: Device) -> bool {
        matches!(self.host_of.get(device.id() as usize), Some(Some(_)))
    }

    /// Those of `devices` that this process runs, in their order.
    pub(crate) fn addressable(&self, devices: &[Device]) -> Vec<Device> {
        devices.iter().copied().filter(|device| self.can_address(*device)).collect()
    }

    /// This process's part of a call on `devices`, unless that is all of it.
    pub(crate) fn part_of(&self, devices: &DeviceList) -> Result<Option<DeviceList>> {
        if !self.has_foreign || devices.iter().all(|device| self.can_address(*device)) {
            return Ok(None);
        }
        let own = self.addressable(devices);
        if own.is_empty() {
            let own = DeviceList::new(self.addressable(&self.devices))?;
            return Err(Error::invalid(format!(
                "this process can address none of the devices {devices:?}: its own are {own:?}"
            ))
            .help("make the call only in the processes that run those devices"));
        }
        Ok(Some(DeviceList::new(own)?))
    }

    /// Fails in a forked child, which has none of the threads that would answer it.
    pub(crate) fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    /// Fails unless requests can be sent.
    pub(crate) fn check_open(&self) -> Result<()> {
        self.check_process()?;
        match self.closing.load(SeqCst) {
            true => Err(Error::new(ErrorKind::Deleted, "the cluster is closed")),
            false => Ok(()),
        }
    }

    /// Fails unless all of these devices are this cluster's.
    pub(crate) fn check_devices(&self, devices: &[Device]) -> Result<()> {
        let count = self.host_of.len();
        match devices.iter().find(|device| device.id() as usize >= count) {
            Some(unknown) => Err(Error::invalid(format!(
                "there is no device {unknown}: the cluster's devices are numbered from 0 to {}",
                count - 1
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn start_closing(self: &Arc<Self>) {
        if !self.process.is_current() || self.closing.swap(true, SeqCst) {
            return;
        }
        let hosts = self.clone();
        self.broadcast(&Request::Close, move |_| {
            exit::closed(&hosts);
            _ = hosts.closed.set(());
        });
    }

    pub(crate) async fn closed(&self) {
        if self.process.is_current() {
            self.closed.wait().await;
        }
    }
}
