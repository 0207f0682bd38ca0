//! One controller's objects, shards and calls on a host.
//!
//! A call passes through these modules:
//!
//! | Module | Its part |
//! |---|---|
//! | this one | finds the call's devices, and replies once for all of them |
//! | `device`, `store` | finds the object's entry on one device, or makes it, and queues the call there |
//! | `inputs`, `shards` | takes hold of the shards among the arguments |
//! | `instance` | constructs on the first call, and remembers a failure |
//! | `job` | keeps the result's tensors on the device |
//! | `stopwatch` | notes the time of each stage, if the controller is tracing |

mod components;
mod device;
mod host;
mod inputs;
mod instance;
mod job;
mod shards;
mod stopwatch;
mod store;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{
    ArrayId, Call, CallId, Census, ErrorKind, Fault, Gate, Notice, Outcome, OutputSink, Piece,
    Reply, Request, Response, Returned, Uid,
};
use alongside_transport::SharedHeap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::components::Components;
use self::device::DeviceState;
pub use self::host::Host;
use self::host::HostState;
use self::job::PendingCall;
use self::stopwatch::Stopwatch;
use crate::limits::PendingRemovals;
use crate::schedule::ReadyWork;

/// How long pending calls may go on once their controller has left.
const GRACE: Duration = Duration::from_secs(5);

/// All that one controller keeps on a host, which no other can name. Dropping it closes it.
pub struct Session(Arc<SessionState>);

struct SessionState {
    host: Arc<HostState>,
    /// What the controller calls each device, in ascending order.
    ids: Vec<Device>,
    devices: Vec<Arc<DeviceState>>,
    components: Arc<Components>,
    calls: Mutex<FxHashMap<CallId, Arc<PendingCall>>>,
}

impl Session {
    /// Gives a request its place in the order, and returns without waiting for any guest.
    ///
    /// A call or removal on idle instances comes back as [`ReadyWork`], which the caller may run.
    pub fn submit(&self, request: Request, reply: Reply) -> Option<ReadyWork> {
        let state = &self.0;
        if let Err(fault) = state.check(&request) {
            reply.fail(fault);
            return None;
        }
        let answer = |result: Result<_, _>| result.unwrap_or_else(Response::Failed);
        match request {
            Request::Call(call) => return state.call(call, Stopwatch::default(), reply),
            Request::TimedCall(call) => {
                let (stopwatch, reply) = Stopwatch::start(&call, reply);
                return state.call(call, stopwatch, reply);
            }
            Request::Clock => reply.send(Stopwatch::read_clock()),
            Request::Remove(uid, devices) => return state.remove(uid, &devices, reply),
            Request::Load(id, bytes) => state.components.load(id, bytes, reply),
            Request::Bind(id, binding) => reply.send(answer(state.components.bind(id, binding))),
            Request::Put(id, pieces) => reply.send(answer(state.put(id, pieces))),
            Request::Read(id, devices) => reply.send(answer(state.read(id, &devices))),
            Request::Census => reply.send(Response::Census(state.host.census(&state.ids))),
            Request::Close => state.close(reply),
        }
        None
    }

    /// Has its guests make their large tensors where the controller can read them in place.
    pub(crate) fn make_tensors_in(&self, heap: &SharedHeap) {
        self.0.devices.iter().for_each(|device| _ = device.heap.set(heap.clone()));
    }

    /// Acts on a notice at once.
    pub fn notify(&self, notice: Notice) {
        let state = &self.0;
        match notice {
            Notice::Cancel(id) => state.cancel(id),
            Notice::Unload(id) => state.components.unload(id),
            Notice::Delete(id, devices) => {
                for device in devices.iter().filter_map(|device| state.device(*device).ok()) {
                    device.shards.remove(id);
                }
            }
        }
    }
}

impl SessionState {
    fn new(host: &Arc<HostState>, ids: Vec<Device>, output: OutputSink, gate: Gate) -> Arc<Self> {
        let removals = PendingRemovals::new(PendingRemovals::PATIENCE);
        let device = |(worker, id)| {
            DeviceState::new(host, worker, id, output.clone(), gate.clone(), removals.clone())
        };
        Arc::new(Self {
            host: host.clone(),
            devices: host.workers.iter().zip(ids.iter().copied()).map(device).collect(),
            ids,
            components: Components::new(host.clone()),
            calls: Mutex::default(),
        })
    }

    fn device(&self, device: Device) -> Result<&Arc<DeviceState>, Fault> {
        let index = self.ids.binary_search(&device).ok();
        index.and_then(|index| self.devices.get(index)).ok_or_else(|| {
            Fault::new(ErrorKind::InvalidArgument, format!("this host has no device {device}"))
        })
    }

    /// Refuses a device that is named twice. That also keeps the work of a request, and the size of
    /// its answer, within what the host's own devices can account for.
    fn check_distinct(&self, devices: impl Iterator<Item = Device>) -> Result<(), Fault> {
        let refuse = |why: String| Err(Fault::new(ErrorKind::InvalidArgument, why));
        let most = self.devices.len();
        let mut devices: SmallVec<[_; 16]> = devices.take(most + 1).collect();
        devices.sort_unstable();
        match devices.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => refuse(format!("device {} is named twice", pair[0])),
            None if devices.len() > most => refuse(format!("this host has only {most} devices")),
            None => Ok(()),
        }
    }

    fn check(&self, request: &Request) -> Result<(), Fault> {
        match request {
            Request::Call(call) | Request::TimedCall(call) => {
                self.check_distinct(call.targets.iter().map(|target| target.device))
            }
            Request::Remove(_, devices) | Request::Read(_, devices) => {
                self.check_distinct(devices.iter().copied())
            }
            Request::Put(_, pieces) => {
                self.check_distinct(pieces.iter().flat_map(|piece| &piece.devices).copied())
            }
            Request::Load(..) | Request::Bind(..) | Request::Census | Request::Close => Ok(()),
            Request::Clock => Ok(()),
        }
    }

    fn call(self: &Arc<Self>, call: Call, stopwatch: Stopwatch, reply: Reply) -> Option<ReadyWork> {
        let (id, state) = (call.id, self.clone());
        let pending = Arc::new(PendingCall::new(call, stopwatch));
        // A call whose entry had been replaced could never be cancelled.
        if !Arc::ptr_eq(self.calls.lock().entry(id).or_insert_with(|| pending.clone()), &pending) {
            let message = format!("call {} is already pending", id.0);
            reply.fail(Fault::new(ErrorKind::InvalidArgument, message));
            return None;
        }
        let targets = &pending.call.targets;
        let parts = Reply::gather(targets.len(), move |outcomes| {
            drop(state.calls.lock().remove(&id));
            reply.send(Response::Outcomes(outcomes));
        });
        let component = |id| self.components.get(id);
        ReadyWork::collect(parts.zip(targets).filter_map(|(part, target)| {
            match self.device(target.device) {
                Ok(device) => device.call(&pending, *target, part, &component),
                Err(fault) => {
                    part.fail(fault);
                    None
                }
            }
        }))
    }

    fn cancel(&self, id: CallId) {
        let Some(pending) = self.calls.lock().get(&id).cloned() else { return };
        pending.cancel.cancel();
        for device in
            pending.call.targets.iter().filter_map(|target| self.device(target.device).ok())
        {
            device.withdraw(&pending.call);
        }
    }

    fn cancel_all(&self) {
        let mut pending: Vec<_> = self.calls.lock().keys().copied().collect();
        // Latest first, or stopping one call would let the next one start.
        pending.sort_unstable();
        pending.into_iter().rev().for_each(|id| self.cancel(id));
    }

    fn remove(&self, uid: Uid, devices: &[Device], reply: Reply) -> Option<ReadyWork> {
        let parts =
            Reply::gather(devices.len(), |outcomes| reply.send(Response::Outcomes(outcomes)));
        ReadyWork::collect(parts.zip(devices).filter_map(|(part, device)| {
            let device = self.device(*device).ok();
            match device.and_then(|device| Some((device, device.store.get(uid)?))) {
                Some((device, entry)) => device.remove(entry, part),
                None => {
                    part.send(Ok(Returned::NOTHING));
                    None
                }
            }
        }))
    }

    fn put(&self, id: ArrayId, pieces: Vec<Piece>) -> Result<Response, Fault> {
        let mut admitted = Vec::new();
        for Piece { tensor, devices } in pieces {
            let shard = self.host.array_memory.admit(tensor)?;
            for device in devices {
                admitted.push((self.device(device)?, shard.clone()));
            }
        }
        let outcomes = vec![Ok(Returned::NOTHING); admitted.len()];
        for (device, shard) in admitted {
            device.shards.insert(id, shard);
        }
        Ok(Response::Outcomes(outcomes))
    }

    fn read(&self, id: ArrayId, devices: &[Device]) -> Result<Response, Fault> {
        let read = |device: &Device| match self.device(*device)?.shards.get(id)?.get() {
            Some(Ok(shard)) => Ok(shard.tensor().clone()),
            Some(Err(fault)) => Err(fault.clone()),
            None => Err(Fault::new(ErrorKind::InvalidArgument, "the array has not been made yet")),
        };
        devices.iter().map(read).collect::<Result<_, _>>().map(Response::Shards)
    }

    fn close(self: &Arc<Self>, reply: Reply) {
        let mut entries = Vec::new();
        for device in &self.devices {
            device.store.seal();
            entries.extend(device.store.entries().into_iter().map(|entry| (device, entry)));
        }
        let state = self.clone();
        let grace_timer = self.devices.first().filter(|_| !entries.is_empty()).map(|device| {
            device.worker.spawn(async move {
                tokio::time::sleep(GRACE).await;
                state.cancel_all();
            })
        });
        let state = self.clone();
        let parts = Reply::gather(entries.len(), move |outcomes: Vec<Outcome>| {
            grace_timer.inspect(|task| task.abort());
            // Only a controller that reused a uid can have a call that no removal waited for.
            state.cancel_all();
            let mut faults = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
            if let Some(Fault { kind, message, .. }) = faults.next() {
                let others = faults.count();
                tracing::warn!(%kind, error = &**message, others, "a destructor failed");
            }
            state.devices.iter().for_each(|device| device.shards.clear());
            state.components.clear();
            reply.send(Response::Done);
        });
        for (part, (device, entry)) in parts.zip(entries) {
            drop(device.remove(entry, part));
        }
    }

    /// Adds what this session holds to `census`, with these ids for the devices.
    fn count(&self, ids: &[Device], census: &mut Census) {
        census.components += self.components.len();
        census.calls += self.calls.lock().len();
        for (device, &id) in self.devices.iter().zip(ids) {
            let entries = device.store.entries();
            census.store_entries += entries.len();
            census.shards += device.shards.len();
            census.instances.extend(entries.iter().filter_map(|entry| entry.describe(id)));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.close(Reply::new(drop));
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("devices", &self.0.ids).finish_non_exhaustive()
    }
}
