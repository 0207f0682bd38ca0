//! One controller's dealings with a host.

mod components;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use alongside_arrays::Device;
use alongside_protocol::{
    ArrayId, Call, CallId, Census, ErrorKind, Fault, Gate, Notice, OutputSink, Piece, Request,
    Responder, Response, Returned, Target, Uid,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::components::Components;
use crate::departures::Departures;
use crate::device::DeviceState;
use crate::gather::gather;
use crate::host::Shared;
use crate::job::PendingCall;
use crate::turn::Turn;

/// How long pending calls may go on once their controller has left.
const GRACE: Duration = Duration::from_secs(5);

/// All that one controller keeps on a host, which no other can name. Dropping it closes it.
pub struct Session(Arc<State>);

pub(crate) struct State {
    host: Arc<Shared>,
    /// What the controller calls each device, in ascending order.
    ids: Vec<Device>,
    devices: Vec<Arc<DeviceState>>,
    components: Arc<Components>,
    calls: Mutex<FxHashMap<CallId, Arc<PendingCall>>>,
}

impl Session {
    pub(crate) fn new(state: Arc<State>) -> Self {
        Self(state)
    }

    /// Gives a request its place in the order, and returns without waiting for any guest.
    ///
    /// A call or removal on idle instances comes back as a [`Turn`], which the caller may run.
    pub fn submit(&self, request: Request, respond: Responder) -> Option<Turn> {
        let state = &self.0;
        if let Err(fault) = state.check(&request) {
            respond(Response::Failed(fault));
            return None;
        }
        let answer = |result: Result<_, _>| result.unwrap_or_else(Response::Failed);
        match request {
            Request::Call(call) => return state.call(call, respond),
            Request::Remove(uid, devices) => return state.remove(uid, &devices, respond),
            Request::Load(id, bytes) => state.components.load(id, bytes, respond),
            Request::Bind(..) => {
                let why = "this host cannot bind a program to an interpreter";
                respond(Response::Failed(Fault::new(ErrorKind::Denied, why)));
            }
            Request::Put(id, pieces) => respond(answer(state.put(id, pieces))),
            Request::Read(id, devices) => respond(answer(state.read(id, &devices))),
            Request::Census => respond(Response::Census(state.host.census(&state.ids))),
            Request::Close => state.close(respond),
        }
        None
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

impl State {
    pub(crate) fn new(
        host: &Arc<Shared>,
        ids: Vec<Device>,
        output: OutputSink,
        gate: Gate,
    ) -> Arc<Self> {
        let departures = Departures::new(Departures::PATIENCE);
        let device = |(worker, id)| {
            DeviceState::new(host, worker, id, output.clone(), gate.clone(), departures.clone())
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
            Request::Call(call) => self.check_distinct(call.targets.iter().map(|it| it.device)),
            Request::Remove(_, devices) | Request::Read(_, devices) => {
                self.check_distinct(devices.iter().copied())
            }
            Request::Put(_, pieces) => {
                self.check_distinct(pieces.iter().flat_map(|it| &it.devices).copied())
            }
            Request::Load(..) | Request::Bind(..) | Request::Census | Request::Close => Ok(()),
        }
    }

    fn call(self: &Arc<Self>, call: Call, respond: Responder) -> Option<Turn> {
        let (id, state) = (call.id, self.clone());
        let pending = Arc::new(PendingCall::new(call));
        // A call whose entry had been replaced could never be cancelled.
        if !Arc::ptr_eq(self.calls.lock().entry(id).or_insert_with(|| pending.clone()), &pending) {
            let message = format!("call {} is already pending", id.0);
            respond(Response::Failed(Fault::new(ErrorKind::InvalidArgument, message)));
            return None;
        }
        let targets = &pending.call.targets;
        let parts = gather(targets.len(), move |outcomes| {
            drop(state.calls.lock().remove(&id));
            respond(Response::Outcomes(outcomes));
        });
        let component = |id| self.components.get(id);
        Turn::of(parts.zip(targets).map(|(part, target): (_, &Target)| {
            match self.device(target.device) {
                Ok(device) => device.call(&pending, *target, part, &component),
                Err(fault) => {
                    part.finish(Err(fault));
                    None
                }
            }
        }))
    }

    fn cancel(&self, id: CallId) {
        let Some(pending) = self.calls.lock().get(&id).cloned() else { return };
        pending.cancel.request();
        for device in pending.call.targets.iter().filter_map(|it| self.device(it.device).ok()) {
            device.withdraw(&pending.call);
        }
    }

    fn cancel_all(&self) {
        let mut pending: Vec<_> = self.calls.lock().keys().copied().collect();
        // Latest first, or stopping one call would let the next one start.
        pending.sort_unstable();
        pending.into_iter().rev().for_each(|id| self.cancel(id));
    }

    fn remove(&self, uid: Uid, devices: &[Device], respond: Responder) -> Option<Turn> {
        let parts = gather(devices.len(), |outcomes| respond(Response::Outcomes(outcomes)));
        Turn::of(parts.zip(devices).map(|(part, device)| {
            let device = self.device(*device).ok();
            match device.and_then(|device| Some((device, device.store.get(uid)?))) {
                Some((device, entry)) => device.remove(entry, part),
                None => {
                    part.finish(Ok(Returned::NOTHING));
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

    fn close(self: &Arc<Self>, respond: Responder) {
        let mut entries = Vec::new();
        for device in &self.devices {
            device.store.seal();
            entries.extend(device.store.entries().into_iter().map(|entry| (device, entry)));
        }
        let state = self.clone();
        let impatience = self.devices.first().filter(|_| !entries.is_empty()).map(|device| {
            device.worker.spawn(async move {
                tokio::time::sleep(GRACE).await;
                state.cancel_all();
            })
        });
        let state = self.clone();
        let parts = gather(entries.len(), move |outcomes| {
            impatience.inspect(|task| task.abort());
            // Only a controller that reused a uid can have a call that no removal waited for.
            state.cancel_all();
            for fault in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
                tracing::warn!(kind = %fault.kind, error = &*fault.message, "a destructor failed");
            }
            state.devices.iter().for_each(|device| device.shards.clear());
            state.components.clear();
            respond(Response::Done);
        });
        for (part, (device, entry)) in parts.zip(entries) {
            drop(device.remove(entry, part));
        }
    }

    /// Adds what this session holds to `census`, with these ids for the devices.
    pub(crate) fn count(&self, ids: &[Device], census: &mut Census) {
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
        self.0.close(Box::new(drop));
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("devices", &self.0.ids).finish_non_exhaustive()
    }
}
