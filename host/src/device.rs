//! One controller's objects and shards on one device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use alongside_arrays::Device;
use alongside_protocol::{
    Call, ComponentId, ErrorKind, Fault, Gate, Gpu, InstanceInfo, OutputSink, Target, Value,
};
use tokio::runtime::Handle;

use crate::cancel::Cancel;
use crate::component::Compiled;
use crate::departures::{Departure, Departures};
use crate::gather::Part;
use crate::host::Shared;
use crate::instance::{Instance, Recipe};
use crate::job::{CallJob, PendingCall};
use crate::lane::Lane;
use crate::pace::Pace;
use crate::sandbox::Output;
use crate::shards::ShardTable;
use crate::store::KeyedStore;
use crate::turn::{Turn, Work};
use crate::worker::Worker;

pub(crate) struct DeviceState {
    pub(crate) id: Device,
    pub(crate) host: Arc<Shared>,
    pub(crate) worker: Handle,
    pub(crate) gpu: Option<Gpu>,
    pub(crate) output: OutputSink,
    gate: Gate,
    pub(crate) departures: Arc<Departures>,
    pub(crate) store: KeyedStore<Entry>,
    pub(crate) shards: ShardTable,
}

/// An object on a device, from the first call that reaches it until its destructor has run.
pub(crate) struct Entry {
    recipe: Recipe,
    lane: Lane<Box<Instance>, Job>,
    pace: Pace,
    /// Calls that have yet to end. The lane cannot tell, as it is still busy while the last is answered.
    unended: AtomicUsize,
}

enum Job {
    Call(CallJob),
    Remove(Part, Option<Departure>),
}

impl DeviceState {
    pub(crate) fn new(
        host: &Arc<Shared>,
        worker: &Worker,
        id: Device,
        output: OutputSink,
        gate: Gate,
        departures: Arc<Departures>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            host: host.clone(),
            worker: worker.handle.clone(),
            gpu: worker.gpu.clone(),
            output,
            gate,
            departures,
            store: KeyedStore::new(),
            shards: ShardTable::new(id),
        })
    }

    /// Queues this device's part of a call.
    pub(crate) fn call(
        self: &Arc<Self>,
        pending: &Arc<PendingCall>,
        target: Target,
        part: Part,
        component: &impl Fn(ComponentId) -> Option<Arc<Compiled>>,
    ) -> Option<Work> {
        let mut job = CallJob::new(self, pending, target, part);
        // The entry comes first: the controller sends its blueprint only once, whatever else fails.
        let entry = self.entry(&pending.call, target, component);
        match entry.and_then(|entry| job.bind(self).map(|()| entry)) {
            Ok(entry) => {
                entry.unended.fetch_add(1, Relaxed);
                self.enqueue(entry, Job::Call(job))
            }
            Err(fault) => {
                job.finish(self, None, Err(fault));
                None
            }
        }
    }

    /// Queues an object's removal, behind its calls.
    pub(crate) fn remove(self: &Arc<Self>, entry: Arc<Entry>, part: Part) -> Option<Work> {
        let departure = (entry.unended.load(Relaxed) == 0).then(|| self.departures.begin());
        self.enqueue(entry, Job::Remove(part, departure))
    }

    /// Fails a cancelled call now, if it is still waiting behind others.
    pub(crate) fn withdraw(&self, call: &Call) {
        let Some(entry) = self.store.get(call.uid) else { return };
        let wanted = |job: &Job| matches!(job, Job::Call(job) if job.call().id == call.id);
        if let Some(Job::Call(job)) = entry.lane.withdraw(wanted) {
            self.end(&entry, job, Err(Cancel::fault()));
        }
    }

    fn entry(
        &self,
        call: &Call,
        target: Target,
        component: &impl Fn(ComponentId) -> Option<Arc<Compiled>>,
    ) -> Result<Arc<Entry>, Fault> {
        let lost = |what| Fault::new(ErrorKind::HostLost, format!("{what} was lost with its host"));
        let create = || {
            let (facts, blueprint) = target
                .construct
                .zip(call.blueprint.as_ref())
                .ok_or_else(|| lost("the instance"))?;
            let component = component(blueprint.component).ok_or_else(|| lost("the component"))?;
            let recipe = Recipe::new(&self.host, call.uid, blueprint.clone(), component, facts)?;
            Ok::<_, Fault>(Entry::new(recipe))
        };
        let entry = self.store.get_or_create(call.uid, create)?;
        entry.ok_or_else(|| Fault::new(ErrorKind::Deleted, "the cluster is closed"))
    }

    fn enqueue(self: &Arc<Self>, entry: Arc<Entry>, job: Job) -> Option<Work> {
        let first = entry.lane.enqueue(job)?;
        let expected = match &first {
            (_, Job::Call(job)) if job.inputs.size_bytes() <= Turn::BRIEF_BYTES => {
                entry.pace.expected(job.call().function)
            }
            _ => Duration::MAX,
        };
        Some(Work::new(&self.worker, expected, self.clone().drain(entry, first)))
    }

    fn end(&self, entry: &Entry, job: CallJob, result: Result<(Value, Vec<Output>), Fault>) {
        entry.unended.fetch_sub(1, Relaxed);
        job.finish(self, Some(&entry.recipe.component), result);
    }

    /// Runs an entry's jobs until there are none.
    async fn drain(self: Arc<Self>, entry: Arc<Entry>, mut next: (Box<Instance>, Job)) {
        let Entry { recipe, lane, pace, .. } = &*entry;
        let mut slice = None;
        loop {
            let (mut instance, job) = next;
            match job {
                Job::Call(mut job) => {
                    if !self.gate.is_open() {
                        // If the call is cancelled meanwhile, the instance finds that for itself.
                        _ = Box::pin(job.pending.cancel.guard(self.gate.opened())).await;
                    }
                    let began = Instant::now();
                    let result = instance.call(&self, recipe, &mut job).await;
                    pace.record(job.call().function, began.elapsed());
                    self.end(&entry, job, result);
                }
                Job::Remove(part, departure) => {
                    let repeated = matches!(*instance, Instance::Removed);
                    let outcome = Box::pin(instance.remove(&self, recipe)).await;
                    // A repeated removal must not take an entry that was made after the first.
                    if !repeated {
                        self.store.remove(recipe.uid);
                    }
                    drop(departure);
                    part.finish(outcome);
                }
            }
            let Some(waiting) = lane.next(instance) else { return };
            next = waiting;
            // A run of short calls shares the worker as one long call does. The first yield also
            // frees a caller that started its own call on its own thread.
            let ticker = &self.host.engine.ticker;
            if slice != Some(ticker.now()) {
                tokio::task::yield_now().await;
                slice = Some(ticker.now());
            }
        }
    }
}

impl Entry {
    fn new(recipe: Recipe) -> Self {
        Self { recipe, lane: Lane::new(Box::default()), pace: Pace::unknown(), unended: 0.into() }
    }

    /// What `ps` shows, if there is a live instance.
    pub(crate) fn describe(&self, device: Device) -> Option<InstanceInfo> {
        let Recipe { uid, memory, .. } = &self.recipe;
        let class = self.recipe.constructor().and_then(|export| export.signature.class.clone());
        Some(InstanceInfo::new(device, *uid, class, memory.used())).filter(|it| it.memory_bytes > 0)
    }
}
