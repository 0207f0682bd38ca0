//! Taking the hosts' answers to a call.

use std::sync::Arc;

use alongside_arrays::{Device, DeviceList, Sharding, Spec};
use alongside_protocol::sync::Mutex;
use alongside_protocol::{ArrayId, CallId, Fault, Layout, Outcome, Progress, Signature, Type};
use smallvec::SmallVec;
use tokio::sync::SetOnce;

use super::join::Joining;
use super::merge::merge;
use crate::array::{Array, Readiness, Storage};
use crate::cluster::{CallDevices, ClusterState};
use crate::object::{ObjectState, snapshot};
use crate::value::{Checked, Value, decode};
use crate::{Error, Result};

/// A call that has been sent.
pub(super) struct SentCall {
    pub(super) id: CallId,
    pub(super) cluster: Arc<ClusterState>,
    pub(super) signature: Arc<Signature>,
    pub(super) on: CallDevices,
    /// The devices that this process runs, if others of the job run the rest.
    part: Option<DeviceList>,
    constructor: Option<Arc<Signature>>,
    /// Whether joining results along their first axis keeps the arguments' order.
    joinable: bool,
    /// Whether it spans processes, and its devices were given tensors of different shapes.
    uneven: bool,
    /// There from the call's end until its result is taken.
    completion: Mutex<Option<Completion>>,
    ended: SetOnce<()>,
}

struct Completion {
    result: Result<Value>,
    outcomes: Vec<Outcome>,
    /// The result's tensors on the devices, by their number in it.
    storage: Vec<Arc<Storage>>,
}

/// A call's arrays, before they exist.
pub(super) struct Promised {
    pub(super) arrays: Vec<Array>,
    readiness: Arc<Readiness>,
}

impl Promised {
    pub(super) fn new(
        cluster: &Arc<ClusterState>,
        specs: &[Spec],
        id: impl Fn(usize) -> ArrayId,
    ) -> Self {
        let readiness = Arc::<Readiness>::default();
        let array = |(nth, spec): (usize, &Spec)| {
            let sharding = spec.sharding()?.clone();
            let storage = Storage::new(cluster, id(nth), sharding.devices());
            let layout =
                Layout { shape: spec.shape().clone(), sharding, weak_type: spec.weak_type() };
            Some(
                Array::new(spec.dtype(), layout, storage, Some(readiness.clone()))
                    .labelled(spec.label()),
            )
        };
        Self { arrays: specs.iter().enumerate().filter_map(array).collect(), readiness }
    }
}

impl SentCall {
    pub(super) fn new(
        id: CallId,
        object: &ObjectState,
        signature: Arc<Signature>,
        on: CallDevices,
        part: Option<DeviceList>,
        arguments: &Checked,
    ) -> Arc<Self> {
        let mut split =
            arguments.shardings().filter(|sharding| !sharding.is_replicated()).peekable();
        let joinable = match split.peek() {
            Some(_) => split.all(|sharding| sharding.joins_in_order(&on.devices)),
            None => arguments.shardings().next().is_none(),
        };
        let (cluster, constructor) = (object.cluster().clone(), object.constructor.clone());
        Arc::new(Self {
            id,
            cluster,
            signature,
            on,
            uneven: part.is_some() && arguments.is_uneven(),
            part,
            constructor,
            joinable,
            completion: Mutex::new(None),
            ended: SetOnce::new(),
        })
    }

    /// The devices that it was sent to, each of which has an outcome.
    pub(super) fn here(&self) -> &DeviceList {
        self.part.as_ref().unwrap_or(&self.on.devices)
    }

    pub(super) fn complete(&self, outcomes: Vec<Outcome>, promised: Option<Promised>) {
        let storage: Vec<_> = match &promised {
            Some(promised) => promised.arrays.iter().map(|array| array.storage().clone()).collect(),
            None => {
                let most = outcomes
                    .iter()
                    .flatten()
                    .map(|returned| returned.tensors.len())
                    .max()
                    .unwrap_or(0);
                (0..most)
                    .map(|nth| {
                        Storage::new(&self.cluster, ArrayId::Result(self.id, nth), &self.on.devices)
                    })
                    .collect()
            }
        };
        let result = self.result(
            &outcomes,
            &storage,
            promised.as_ref().map(|promised| &promised.arrays[..]),
        );
        if let Some(Promised { readiness, .. }) = promised {
            _ = readiness.set(result.as_ref().map(drop).map_err(Error::clone));
        }
        *self.completion.lock() = Some(Completion { result, outcomes, storage });
        _ = self.ended.set(());
    }

    /// Waits until the call [has ended](Self::has_ended).
    pub(super) async fn ended(&self) {
        if !self.has_ended() {
            self.cluster.hosts.wait_for(&self.on.devices, self.ended.wait()).await;
        }
    }

    /// Whether it has ended on all of its devices. To a forked child, which no answer will ever
    /// reach, it has.
    pub(super) fn has_ended(&self) -> bool {
        self.ended.initialized() || !self.cluster.hosts.process.is_current()
    }

    pub(super) fn peek(&self) -> Result<Value> {
        self.completion.lock().as_ref().ok_or_else(collected)?.result.clone()
    }

    /// Takes the result, and lets go of whatever is not a part of it.
    pub(super) fn collect(&self) -> Result<Value> {
        let completion = self.completion.lock().take();
        completion.ok_or_else(collected)?.result
    }

    /// Each device's own result, with its tensors as arrays on that device alone.
    pub(super) fn per_device(&self) -> Vec<Result<Value>> {
        let Some(completion) = &*self.completion.lock() else {
            return self.here().iter().map(|_| Err(collected())).collect();
        };
        let own = |(&device, outcome): (&Device, &Outcome)| {
            let returned = outcome.as_ref().map_err(|fault| self.failure(device, fault))?;
            decode(&returned.value, self.signature.result.success(), &|nth| {
                let (tensor, storage) =
                    returned.tensors.get(nth).zip(completion.storage.get(nth))?;
                let layout = Layout {
                    shape: tensor.shape.clone(),
                    sharding: Sharding::single(device),
                    weak_type: false,
                };
                Some(Value::Array(Array::new(tensor.dtype, layout, storage.share(), None)))
            })
        };
        self.here().iter().zip(&completion.outcomes).map(own).collect()
    }

    fn result(
        &self,
        outcomes: &[Outcome],
        storage: &[Arc<Storage>],
        promised: Option<&[Array]>,
    ) -> Result<Value> {
        let devices = self.here().iter().copied();
        let returned = devices
            .clone()
            .zip(outcomes)
            .map(|(device, outcome)| outcome.as_ref().map_err(|fault| self.failure(device, fault)));
        let merged = returned.collect::<Result<SmallVec<[_; 8]>>>().and_then(|returned| {
            let joining = Joining {
                on: &self.on,
                here: self.here(),
                returned: &returned,
                storage,
                promised,
                joinable: self.joinable,
                uneven: self.uneven,
            };
            let values: SmallVec<[_; 8]> =
                returned.iter().map(|returned| &returned.value).collect();
            let merged = merge(&values, self.signature.result.success(), &joining)
                .map_err(|error| error.calling(&self.signature))?;
            Ok(match self.signature.saves() {
                true => snapshot::labelled(&self.signature, merged),
                false => merged,
            })
        });
        let progress = |outcome: &Outcome| {
            outcome.as_ref().map_or_else(|fault| fault.progress, |_| Progress::Finished)
        };
        merged.map_err(|error| {
            error.with_progress(devices.zip(outcomes.iter().map(progress)).collect())
        })
    }

    fn failure(&self, device: Device, fault: &Fault) -> Error {
        let culprit =
            if fault.in_constructor { self.constructor.as_ref() } else { Some(&self.signature) };
        let value = match (fault.value.as_deref(), culprit.map(|culprit| &culprit.result)) {
            (Some((value, tensors)), Some(Type::Result(_, err))) => {
                decode(value, err, &|nth| tensors.get(nth).cloned().map(Value::Tensor))
                    .ok()
                    .map(|value| (value, Type::clone(err)))
            }
            _ => None,
        };
        let error = match culprit.is_some_and(|culprit| culprit.restores()) {
            true => Error::from(Fault { in_constructor: false, ..fault.clone() })
                .prefixed("in restoring the snapshot"),
            false => Error::from(fault.clone()),
        };
        error.on(device).calling(&self.signature).with_value(value)
    }
}

fn collected() -> Error {
    Error::invalid("the call's result has already been taken")
}
