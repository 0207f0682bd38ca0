//! What all handles to an object share: its order of calls, and its removal.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, OnceLock};

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::sync::{Mutex, MutexGuard};
use alongside_protocol::{
    self as protocol, Blueprint, ErrorKind, Rank, Request, Signature, Target, Uid,
};
use smallvec::SmallVec;
use tokio::sync::{SetOnce, oneshot};

use super::loading::LoadedComponent;
use super::registry::Presence;
use super::snapshot::{self, Restoring};
use crate::call::CallLimiter;
use crate::cluster::{CallDevices, ClusterState, next_id, outcomes, pick};
use crate::link::ReadyWork;
use crate::value::Checked;
use crate::{Error, Placement, Result};

/// An object, or the instances that a component's functions share.
pub(crate) struct ObjectState {
    pub(crate) uid: Uid,
    pub(crate) limiter: CallLimiter,
    component: Arc<LoadedComponent>,
    pub(crate) options: Arc<protocol::Options>,
    pub(crate) constructor: Option<Arc<Signature>>,
    restoring: Option<Restoring>,
    /// The devices whose order the constructor sees.
    pub(crate) home: OnceLock<DeviceList>,
    /// Held while a message is sent to all hosts, which gives every device the same order.
    lifecycle: Mutex<Lifecycle>,
}

pub(crate) struct Constructor {
    pub(crate) signature: Arc<Signature>,
    pub(crate) arguments: Checked,
    pub(crate) restoring: Option<Restoring>,
}

pub(crate) enum Lifecycle {
    Open {
        /// The constructor's, whose arrays it keeps for devices yet to be reached.
        arguments: Checked,
        /// The devices of its calls that other processes of the job shared. The registry has only ours.
        spanned: BTreeSet<Device>,
    },
    /// With a signal for when the removal has finished.
    Closed(Arc<SetOnce<()>>),
}

/// The next place in an object's order. Nothing else is sent for the object until this is dropped.
pub(crate) struct OrderGuard<'a> {
    pub(crate) targets: SmallVec<[Target; 1]>,
    pub(crate) blueprint: Option<Blueprint>,
    _order: MutexGuard<'a, Lifecycle>,
}

impl ObjectState {
    pub(crate) fn new(
        component: &Arc<LoadedComponent>,
        mut constructor: Option<Constructor>,
        options: Arc<protocol::Options>,
    ) -> Arc<Self> {
        let restoring = constructor.as_mut().and_then(|constructor| constructor.restoring.take());
        let (constructor, arguments) =
            constructor.map(|constructor| (constructor.signature, constructor.arguments)).unzip();
        Arc::new(Self {
            uid: Uid(next_id()),
            limiter: CallLimiter::for_object(),
            component: component.clone(),
            options,
            constructor,
            restoring,
            home: OnceLock::new(),
            lifecycle: Mutex::new(Lifecycle::Open {
                arguments: arguments.unwrap_or_default(),
                spanned: BTreeSet::new(),
            }),
        })
    }

    /// The state of a fork, and all devices that have, or are due to have, an instance to copy.
    pub(crate) fn for_fork(&self) -> Result<(Arc<Self>, Option<DeviceList>)> {
        self.cluster().hosts.check_open()?;
        let Lifecycle::Open { arguments, spanned } = &*self.lifecycle.lock() else {
            return Err(closed());
        };
        let home = self.home.clone();
        let mut others = spanned.clone();
        others.extend(self.cluster().registry.devices(self.uid));
        let devices = home.get().map(|home| {
            others.retain(|device| home.position(*device).is_none());
            DeviceList::new(home.iter().copied().chain(others))
        });
        let lifecycle = Lifecycle::Open { arguments: arguments.clone(), spanned: spanned.clone() };
        let child = Self {
            uid: Uid(next_id()),
            limiter: CallLimiter::for_object(),
            component: self.component.clone(),
            options: self.options.clone(),
            constructor: self.constructor.clone(),
            restoring: self
                .restoring
                .as_ref()
                .map(|restoring| restoring.for_fork(devices.is_some())),
            home,
            lifecycle: Mutex::new(lifecycle),
        };
        Ok((Arc::new(child), devices.transpose()?))
    }

    pub(crate) fn cluster(&self) -> &Arc<ClusterState> {
        &self.component.cluster
    }

    /// Whether it could be sent to a device again. A restored object lets go of its states.
    pub(crate) fn keeps_blueprint(&self) -> bool {
        self.restoring.is_none()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.cluster().hosts.check_open().is_err()
            || matches!(*self.lifecycle.lock(), Lifecycle::Closed(_))
    }

    /// Checks the devices of an `on`.
    pub(crate) fn place(&self, placement: Placement) -> Result<CallDevices> {
        let named = placement.named(&self.cluster().hosts)?;
        self.home.get_or_init(|| named.devices.clone());
        Ok(named)
    }

    /// Takes the next place in the order for a call on `devices`, and records them, or the `part`
    /// of them that this process runs. A snapshot or a fork, which `copying` names, must reach all of
    /// the object's state.
    pub(crate) fn next_in_order(
        &self,
        devices: &DeviceList,
        part: Option<&DeviceList>,
        copying: Option<&str>,
    ) -> Result<OrderGuard<'_>> {
        self.cluster().hosts.check_open()?;
        let mut order = self.lifecycle.lock();
        let Lifecycle::Open { arguments, spanned } = &mut *order else {
            return Err(closed());
        };
        let home = self.home.get().unwrap_or(devices);
        if let Some(constructor) = &self.constructor {
            arguments.check_constructor(constructor, home, devices)?;
        }
        if let Some(restoring) = &self.restoring {
            // Checked against the home that wins, as an `on` may be racing with this first call.
            restoring.check(self.home.get_or_init(|| devices.clone()), devices)?;
        }
        if let Some(copy) = copying {
            let restored = home.iter().copied().filter(|_| self.restoring.is_some());
            let recorded = self.cluster().registry.devices(self.uid);
            snapshot::check_covered(
                restored.chain(recorded).chain(spanned.iter().copied()),
                devices,
                copy,
            )?;
        }
        if part.is_some() {
            spanned.extend(devices.iter());
        }
        let home = self.home.get_or_init(|| devices.clone());

        // Recorded before sending: a call that fails may still have constructed the instance.
        let here = part.unwrap_or(devices);
        let known: SmallVec<[_; 8]> = self.cluster().registry.record(self.uid, here);
        let target = |(nth, (&device, known))| {
            let index = part.and_then(|_| devices.position(device)).unwrap_or(nth);
            let rank = Rank { index, count: devices.len() };
            let at_home =
                || home.position(device).map_or(rank, |index| Rank { index, count: home.len() });
            let (construct, reported) = match known {
                // The instance that serves functions may be replaced whenever it is missing.
                Presence::Present { reported } if self.constructor.is_some() => (None, reported),
                _ => (Some(at_home()), None),
            };
            Target { device, rank, construct, reported }
        };
        let targets: SmallVec<[_; 1]> = here.iter().zip(known).enumerate().map(target).collect();
        let reached = targets.iter().filter(|target| target.construct.is_some()).count();
        let blueprint = (reached > 0).then(|| {
            let restorer =
                |restoring: &Restoring| restoring.constructor(home, &self.cluster().hosts, reached);
            let (restorer, states) = self.restoring.as_ref().map(restorer).unzip();
            Blueprint {
                component: self.component.id,
                constructor: restorer
                    .or(self.constructor.as_ref().map(|constructor| constructor.index)),
                arguments: states.unwrap_or_else(|| arguments.wire.clone()),
                options: self.options.clone(),
            }
        });
        Ok(OrderGuard { targets, blueprint, _order: order })
    }

    /// Removes the object and waits. A caller that is `blocking` anyway may run the destructor.
    pub(crate) async fn close(&self, blocking: bool) -> Result<()> {
        let hosts = &self.cluster().hosts;
        if hosts.check_open().is_err() {
            // A cluster that closes removes all of its objects, and a forked child owns none.
            hosts.closed().await;
            return Ok(());
        }
        let (report, reported) = oneshot::channel();
        let (work, removed) = self.remove(|result| {
            if let Err(Err(error)) = report.send(result) {
                warn(&error);
            }
        });
        match work {
            Some(work) if blocking => work.run_here(),
            // Dropping the work hands it to the workers.
            _for_the_workers => {}
        }
        let home = self.home.get().map_or(&[][..], |devices| devices);
        hosts.wait_for(home, removed.wait()).await;
        reported.await.unwrap_or(Ok(()))
    }

    /// Starts the removal, unless it has been started, in which case `report` is never called.
    fn remove(
        &self,
        report: impl FnOnce(Result<()>) + Send + 'static,
    ) -> (Option<ReadyWork>, Arc<SetOnce<()>>) {
        let mut lifecycle = self.lifecycle.lock();
        let removed = match &*lifecycle {
            Lifecycle::Closed(removed) => return (None, removed.clone()),
            Lifecycle::Open { .. } => Arc::new(SetOnce::new()),
        };
        let arguments = mem::replace(&mut *lifecycle, Lifecycle::Closed(removed.clone()));
        let ClusterState { hosts, registry, .. } = &**self.cluster();
        let devices = registry.take(self.uid);
        let (signal, constructor, recorded) =
            (removed.clone(), self.constructor.clone(), devices.clone());
        let done = move |outcomes: Vec<protocol::Outcome>| {
            // Until now, a call that was still waiting might have needed the constructor's arrays.
            drop(arguments);
            let failure = recorded
                .into_iter()
                .zip(outcomes)
                .find_map(|(device, outcome)| Some((device, outcome.err()?)));
            let class = constructor.as_ref().and_then(|constructor| constructor.class.as_deref());
            report(failure.map_or(Ok(()), |(device, fault)| {
                Err(Error::from(fault).on(device).in_class(class))
            }));
            _ = signal.set(());
        };
        let request = |positions: &[usize]| Request::Remove(self.uid, pick(&devices, positions));
        (hosts.scatter(&devices, request, outcomes, done), removed)
    }
}

impl Drop for ObjectState {
    fn drop(&mut self) {
        if self.cluster().hosts.process.is_current() {
            self.remove(|result| result.unwrap_or_else(|error| warn(&error)));
        }
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Deleted, "the object is closed")
}

fn warn(error: &Error) {
    // What a lost host held is gone already, which is all that the removal was for.
    if error.kind() != ErrorKind::HostLost {
        tracing::warn!(kind = %error.kind(), error = error.to_string(), "an object's removal failed");
    }
}
