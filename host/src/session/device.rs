//! One controller's objects and shards on one device.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use alongside_arrays::Device;
use alongside_protocol::{
    Call, CallId, ComponentId, ErrorKind, Fault, Gate, Gpu, InstanceInfo, Outcome, OutputSink,
    Reply, Target, Uid, Value,
};
use alongside_transport::SharedHeap;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::host::HostState;
use super::instance::{Instance, InstanceSpec, host_failure};
use super::job::{CallJob, PendingCall};
use super::shards::ShardTable;
use super::store::KeyedStore;
use crate::gpu::Cores;
use crate::limits::{PendingRemovals, Removal};
use crate::runtime::{CallOutput, CancelToken, Compiled};
use crate::schedule::{DurationEstimates, SerialQueue, Task, TimeSlice, Worker, unless_panicking};

pub(super) struct DeviceState {
    pub(super) id: Device,
    pub(super) host: Arc<HostState>,
    pub(super) worker: Handle,
    pub(super) gpu: Option<Gpu>,
    cores: Cores,
    pub(super) output: OutputSink,
    gate: Gate,
    pub(super) removals: Arc<PendingRemovals>,
    pub(super) store: KeyedStore<Entry>,
    pub(super) shards: ShardTable,
    /// Memory that is shared with the controller, if that is on this machine.
    pub(super) heap: OnceLock<SharedHeap>,
    /// For the first call of an instance, with its constructor, and for its removal. An instance has
    /// only one of each, so these go by earlier instances of its component.
    first_calls: DurationEstimates,
    removal_times: DurationEstimates,
}

/// An object on a device, from the first call that reaches it until its destructor has run.
pub(super) struct Entry {
    spec: InstanceSpec,
    queue: SerialQueue<Box<Instance>, Job>,
    estimates: DurationEstimates,
    /// Calls that have yet to end. The queue cannot tell, as it is still busy while the last is answered.
    unfinished_calls: AtomicUsize,
}

enum Job {
    Call(CallJob),
    /// Copies the instance for the entry of a new object.
    Fork(CallJob, Arc<Entry>, oneshot::Sender<Instance>),
    /// The first job of that entry, which keeps any other waiting until the copy has been made.
    Receive(oneshot::Receiver<Instance>),
    Remove(Reply<Outcome>, Option<Removal>),
}

impl DeviceState {
    pub(super) fn new(
        host: &Arc<HostState>,
        worker: &Worker,
        id: Device,
        output: OutputSink,
        gate: Gate,
        removals: Arc<PendingRemovals>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            host: host.clone(),
            worker: worker.handle.clone(),
            gpu: worker.gpu.clone(),
            cores: worker.cores.clone(),
            output,
            gate,
            removals,
            store: KeyedStore::new(),
            shards: ShardTable::new(id),
            heap: OnceLock::new(),
            first_calls: DurationEstimates::new(),
            removal_times: DurationEstimates::new(),
        })
    }

    /// Queues this device's part of a call.
    pub(super) fn call(
        self: &Arc<Self>,
        pending: &Arc<PendingCall>,
        target: Target,
        reply: Reply<Outcome>,
        component: &impl Fn(ComponentId) -> Option<Arc<Compiled>>,
    ) -> Option<Task> {
        let mut job = CallJob::new(self, pending, target, reply);
        // The entry comes first: the controller sends its blueprint only once, whatever else fails.
        let entry = self.entry(&pending.call, target, component);
        let entries = entry.and_then(|entry| {
            job.bind(self)?;
            let child = pending.call.fork.map(|uid| self.entry_of_fork(&entry, uid));
            Ok((child.transpose()?, entry))
        });
        match entries {
            Ok((child, entry)) => {
                entry.unfinished_calls.fetch_add(1, Relaxed);
                let Some(child) = child else { return self.enqueue(entry, Job::Call(job)) };
                let (sender, receiver) = oneshot::channel();
                drop(self.enqueue(child.clone(), Job::Receive(receiver)));
                self.enqueue(entry, Job::Fork(job, child, sender))
            }
            Err(fault) => {
                job.finish(self, None, Err(fault));
                None
            }
        }
    }

    /// Queues an object's removal, behind its calls.
    pub(super) fn remove(
        self: &Arc<Self>,
        entry: Arc<Entry>,
        reply: Reply<Outcome>,
    ) -> Option<Task> {
        let removal = (entry.unfinished_calls.load(Relaxed) == 0).then(|| self.removals.begin());
        self.enqueue(entry, Job::Remove(reply, removal))
    }

    /// Fails a cancelled call now, if it is still waiting behind others.
    pub(super) fn withdraw(&self, call: &Call) {
        let Some(entry) = self.store.get(call.uid) else { return };
        let wanted = |job: &Job| matches!(job, Job::Call(job) | Job::Fork(job, ..) if job.call().id == call.id);
        if let Some(Job::Call(job) | Job::Fork(job, ..)) = entry.queue.withdraw(wanted) {
            self.end(&entry, job, Err(CancelToken::fault()));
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
            let (rank, blueprint) = target
                .construct
                .zip(call.blueprint.as_ref())
                .ok_or_else(|| lost("the instance"))?;
            let component = component(blueprint.component).ok_or_else(|| lost("the component"))?;
            let spec = InstanceSpec::new(
                &self.host.runtime,
                call.uid,
                blueprint.clone(),
                component,
                rank,
            )?;
            Ok::<_, Fault>(Entry::new(spec))
        };
        let entry = self.store.get_or_create(call.uid, create)?;
        entry.ok_or_else(closed)
    }

    fn entry_of_fork(&self, parent: &Entry, uid: Uid) -> Result<Arc<Entry>, Fault> {
        let mut is_new = false;
        let entry = self.store.get_or_create(uid, || {
            is_new = true;
            Ok::<_, Fault>(Entry::new(parent.spec.for_fork(&self.host.runtime, uid)))
        })?;
        match entry.ok_or_else(closed)? {
            entry if is_new => Ok(entry),
            _ => Err(Fault::new(ErrorKind::InvalidArgument, "the fork's uid is in use")),
        }
    }

    fn enqueue(self: &Arc<Self>, entry: Arc<Entry>, job: Job) -> Option<Task> {
        let first = entry.queue.enqueue(job)?;
        let is_far = !self.cores.include_this_thread();
        let expected = match &first {
            // A new instance's pages are placed near the thread that first touches them.
            (instance, _) if is_far && !matches!(**instance, Instance::Live(_)) => Duration::MAX,
            (instance, Job::Call(job)) => {
                let (estimates, key) = self.estimates_for(&entry, instance, job);
                estimates.expected(key, job.inputs.size_bytes())
            }
            (_, Job::Remove(..)) => self.removal_times.expected(entry.spec.class_key(), 0),
            (_, Job::Fork(..) | Job::Receive(_)) => Duration::MAX,
        };
        let mut task = Task::new(&self.worker, expected, self.clone().drain(entry, first));
        task.is_far = is_far;
        Some(task)
    }

    /// Where the time of this call is kept, and under which key.
    fn estimates_for<'a>(
        &'a self,
        entry: &'a Entry,
        instance: &Instance,
        job: &CallJob,
    ) -> (&'a DurationEstimates, usize) {
        let function = job.call().function;
        match instance {
            Instance::Unconstructed if !entry.spec.blueprint.options.fresh => {
                (&self.first_calls, entry.spec.class_key().wrapping_add(function))
            }
            _ => (&entry.estimates, function),
        }
    }

    fn end(&self, entry: &Entry, job: CallJob, result: Result<CallOutput, Fault>) {
        entry.unfinished_calls.fetch_sub(1, Relaxed);
        job.finish(self, Some(&entry.spec.component), result);
    }

    /// Runs an entry's jobs until there are none. No panic may end it, as only it can make the queue
    /// idle again.
    async fn drain(self: Arc<Self>, entry: Arc<Entry>, mut next: (Box<Instance>, Job)) {
        let Entry { spec, queue, .. } = &*entry;
        let mut slice = TimeSlice::default();
        loop {
            let (mut instance, job) = next;
            match job {
                Job::Call(mut job) => {
                    if !self.gate.is_open() {
                        // If the call is cancelled meanwhile, the instance finds that for itself.
                        _ = Box::pin(job.pending.cancel.guard(self.gate.opened())).await;
                    }
                    let (estimates, key) = self.estimates_for(&entry, &instance, &job);
                    let began = Instant::now();
                    let called = unless_panicking(pin!(instance.call(&self, spec, &mut job))).await;
                    let result =
                        called.unwrap_or_else(|| Err(instance.abandon(spec, job.call().id)));
                    estimates.record(key, began.elapsed());
                    _ = catch_unwind(AssertUnwindSafe(|| self.end(&entry, job, result)));
                }
                Job::Fork(job, child, sender) => {
                    _ = Box::pin(job.pending.cancel.guard(self.gate.opened())).await;
                    let mut forking =
                        Box::pin(instance.fork(&self, spec, &child.spec, &job.pending));
                    let forked = unless_panicking(forking.as_mut()).await;
                    drop(forking);
                    let result = forked
                        .unwrap_or_else(|| Err(instance.abandon(spec, job.call().id)))
                        .map(|copy| _ = sender.send(copy))
                        .map(|()| (Value::Unit, Vec::new()));
                    _ = catch_unwind(AssertUnwindSafe(|| self.end(&entry, job, result)));
                }
                Job::Receive(receiver) => {
                    let cause = "the instance was never made, as its fork failed".into();
                    *instance =
                        receiver.await.unwrap_or(Instance::Poisoned { by: CallId(0), cause });
                }
                Job::Remove(reply, removal) => {
                    let repeated = matches!(*instance, Instance::Removed);
                    let began = matches!(*instance, Instance::Live(_)).then(Instant::now);
                    let removed =
                        unless_panicking(Box::pin(instance.remove(&self, spec)).as_mut()).await;
                    let outcome = removed.unwrap_or_else(|| Err(host_failure()));
                    if let Some(began) = began {
                        self.removal_times.record(spec.class_key(), began.elapsed());
                    }
                    // A repeated removal must not take an entry that was made after the first.
                    if !repeated {
                        self.store.remove(spec.uid);
                    }
                    drop(removal);
                    _ = catch_unwind(AssertUnwindSafe(|| reply.send(outcome)));
                }
            }
            let Some(waiting) = queue.next(instance) else { return };
            next = waiting;
            slice.yield_if_over(self.host.runtime.ticker()).await;
        }
    }
}

impl Entry {
    fn new(spec: InstanceSpec) -> Self {
        Self {
            spec,
            queue: SerialQueue::new(Box::default()),
            estimates: DurationEstimates::new(),
            unfinished_calls: 0.into(),
        }
    }

    /// What `ps` shows, if there is a live instance.
    pub(super) fn describe(&self, device: Device) -> Option<InstanceInfo> {
        let InstanceSpec { uid, memory, .. } = &self.spec;
        let class = self.spec.constructor().and_then(|export| export.signature.class.clone());
        let memory_bytes = memory.used();
        (memory_bytes > 0).then(|| InstanceInfo::new(device, *uid, class, memory_bytes))
    }
}

fn closed() -> Fault {
    Fault::new(ErrorKind::Deleted, "the cluster is closed")
}
