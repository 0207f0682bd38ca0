//! The host: what all of a machine's devices and controllers share.

use std::fmt;
use std::sync::{Arc, Weak};

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{Census, ErrorKind, Fault, Gate, Gpu, Limits, OutputSink};

use super::{Session, SessionState};
use crate::config::Config;
use crate::limits::ArrayMemory;
use crate::runtime::Runtime;
use crate::schedule::Worker;

/// Serves one machine's devices. Its threads end once it and all of its sessions are gone.
#[derive(Clone)]
pub struct Host(Arc<HostState>);

pub(super) struct HostState {
    pub(super) runtime: Runtime,
    pub(super) workers: Vec<Worker>,
    pub(super) array_memory: Arc<ArrayMemory>,
    sessions: Mutex<Vec<Weak<SessionState>>>,
}

impl Host {
    /// Starts a worker for each device.
    pub fn new(config: Config) -> Result<Self, Fault> {
        config.check()?;
        let Config { devices, sites, limits, cache_directory, allowed } = config;
        let runtime = Runtime::new(devices, limits, cache_directory, allowed)?;
        let workers = (0..devices)
            .map(|nth| Worker::start(nth, sites.get(nth).and_then(Option::as_ref)))
            .collect::<Result<_, _>>()
            .map_err(|error| {
                Fault::new(ErrorKind::Limit, format!("cannot start a device's thread: {error}"))
            })?;
        Ok(Self(Arc::new(HostState {
            runtime,
            workers,
            array_memory: ArrayMemory::new(limits.array_memory_bytes),
            sessions: Mutex::default(),
        })))
    }

    /// How many devices it serves.
    pub fn device_count(&self) -> u32 {
        u32::try_from(self.0.workers.len()).unwrap_or(u32::MAX)
    }

    /// Each device's GPU, if it is beside one.
    pub fn gpus(&self) -> Vec<Option<Gpu>> {
        self.0.workers.iter().map(|worker| worker.gpu.clone()).collect()
    }

    /// What it holds now.
    pub fn census(&self) -> Census {
        self.0.census(&self.numbered_from(Device::new(0)))
    }

    /// What it will hold.
    pub fn limits(&self) -> Limits {
        self.0.runtime.limits
    }

    /// Admits a controller, which numbers this host's devices from `first_device`. Its calls
    /// start only while `gate` is open.
    pub fn open(&self, first_device: Device, output: OutputSink, gate: Gate) -> Session {
        self.open_as(self.numbered_from(first_device), output, gate)
    }

    /// As [`open`](Self::open), for a controller that gives the devices these ids, which ascend.
    pub fn open_as(&self, ids: Vec<Device>, output: OutputSink, gate: Gate) -> Session {
        let state = SessionState::new(&self.0, ids, output, gate);
        let mut sessions = self.0.sessions.lock();
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&state));
        Session(state)
    }

    fn numbered_from(&self, first: Device) -> Vec<Device> {
        (first.id()..=u32::MAX).map(Device::new).take(self.0.workers.len()).collect()
    }
}

impl HostState {
    /// Counts what all sessions hold, with these ids for the devices.
    pub(super) fn census(&self, ids: &[Device]) -> Census {
        let mut census = Census {
            guest_memory_bytes: self.runtime.guest_memory_bytes(),
            array_memory_bytes: self.array_memory.used_bytes(),
            ..Census::default()
        };
        let sessions: Vec<_> = self.sessions.lock().iter().filter_map(Weak::upgrade).collect();
        for session in sessions {
            session.count(ids, &mut census);
        }
        census.instances.sort_by_key(|instance| (instance.device, instance.uid));
        census
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("devices", &self.device_count()).finish_non_exhaustive()
    }
}
