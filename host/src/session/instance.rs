//! The life of an object on one device: unconstructed, live, poisoned, removed.

use std::hash::BuildHasher;
use std::mem;
use std::sync::{Arc, OnceLock};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{
    Arguments, Blueprint, CallId, ErrorKind, Fault, Outcome, Rank, Returned, Role, Uid,
};
use rustc_hash::FxBuildHasher;

use super::device::DeviceState;
use super::inputs::Inputs;
use super::job::{CallJob, PendingCall};
use super::stopwatch::{Stage, Stopwatch};
use crate::limits::Budget;
use crate::runtime::{
    CallOutput, CancelToken, Compiled, Export, Family, Invocation, Runtime, Sandbox, Settings,
};

/// What stays the same through an instance's life, restarts included.
pub(super) struct InstanceSpec {
    pub(super) uid: Uid,
    pub(super) blueprint: Arc<Blueprint>,
    pub(super) component: Arc<Compiled>,
    /// The device's rank as the constructor and destructor see it.
    pub(super) rank: Rank,
    pub(super) memory: Arc<Budget>,
    /// A restored object's saved states, in place of the blueprint's arguments. They may be large,
    /// so they are let go once no instance can need them.
    saved: Mutex<Option<Arc<Arguments>>>,
    family: OnceLock<Arc<Family>>,
}

impl InstanceSpec {
    pub(super) fn new(
        runtime: &Runtime,
        uid: Uid,
        mut blueprint: Arc<Blueprint>,
        component: Arc<Compiled>,
        rank: Rank,
    ) -> Result<Self, Fault> {
        blueprint.options.check()?;
        let mut saved = None;
        if let Some(index) = blueprint.constructor {
            let signature = &component.export(index)?.signature;
            if signature.role != Role::Constructor {
                let message = format!("`{}` is not a constructor", signature.path());
                return Err(Fault::new(ErrorKind::InvalidArgument, message));
            }
            if signature.restores() {
                saved = Some(mem::take(&mut Arc::make_mut(&mut blueprint).arguments));
            }
        }
        let memory = runtime.memory_budget(blueprint.options.memory_limit_bytes);
        let family = blueprint.options.fresh.then(|| runtime.spares.family().into());
        let (saved, family) = (saved.into(), family.unwrap_or_default());
        Ok(Self { uid, blueprint, component, rank, memory, saved, family })
    }

    /// That of a fork. A restored object's saved states are not needed again, as it cannot restart.
    pub(super) fn for_fork(&self, runtime: &Runtime, uid: Uid) -> Self {
        let Self { blueprint, component, rank, .. } = self;
        let family = match blueprint.options.fresh {
            true => runtime.spares.family(),
            false => self.family.get_or_init(|| runtime.spares.family()).clone(),
        };
        Self {
            uid,
            family: family.into(),
            blueprint: blueprint.clone(),
            component: component.clone(),
            rank: *rank,
            memory: runtime.memory_budget(blueprint.options.memory_limit_bytes),
            saved: self.saved.lock().clone().filter(|_| blueprint.options.fresh).into(),
        }
    }

    pub(super) fn constructor(&self) -> Option<&Export> {
        self.component.export(self.blueprint.constructor?).ok()
    }

    /// A number that is the same for all instances of its class, and likely another for other classes.
    pub(super) fn class_key(&self) -> usize {
        let hash = FxBuildHasher.hash_one((self.blueprint.component, self.blueprint.constructor));
        usize::try_from(hash >> 32).unwrap_or_default()
    }

    /// Functions keep no state that a caller could miss, and nor does a fresh object.
    fn is_replaceable(&self) -> bool {
        self.blueprint.options.fresh || self.constructor().is_none()
    }

    fn settings_on<'a>(&'a self, device: &'a DeviceState) -> Settings<'a> {
        Settings {
            component: &self.component,
            options: &self.blueprint.options,
            uid: self.uid,
            device: device.id,
            gpu: device.gpu.as_ref(),
            rank: self.rank,
            output: &device.output,
            memory: &self.memory,
            removals: &device.removals,
            family: self.family.get().map(Arc::as_ref),
            heap: device.heap.get(),
        }
    }

    /// The export that a call names, if this object can serve it.
    fn callee(&self, index: usize) -> Result<&Export, Fault> {
        let export = self.component.export(index)?;
        let signature = &export.signature;
        let own_class = |constructor: &Export| {
            let theirs = &constructor.signature;
            theirs.class == signature.class && theirs.interface == signature.interface
        };
        match signature.role {
            Role::Function | Role::Static => Ok(export),
            Role::Method if self.constructor().is_some_and(own_class) => Ok(export),
            _ => {
                let message = format!("`{}` cannot be called on this object", signature.path());
                Err(Fault::new(ErrorKind::InvalidArgument, message))
            }
        }
    }
}

#[derive(Default)]
pub(super) enum Instance {
    #[default]
    Unconstructed,
    Live(Sandbox),
    Poisoned {
        by: CallId,
        cause: String,
    },
    Removed,
}

impl Instance {
    /// Runs a call, after the constructor if this is the first.
    pub(super) async fn call(
        &mut self,
        device: &DeviceState,
        spec: &InstanceSpec,
        job: &mut CallJob,
    ) -> Result<CallOutput, Fault> {
        let (call, cancel) = (&job.pending.call, &job.pending.cancel);
        let options = &spec.blueprint.options;
        cancel.check()?;
        let export = spec.callee(call.function)?;
        // A snapshot must not pass off a new instance's state for the one that was lost.
        self.admit(options.restart && !export.signature.saves(), job.target.reported)?;
        let inputs = mem::take(&mut job.inputs).ready(cancel).await;
        let tensors = inputs.inspect_err(|_| job.input_failed = cancel.check().is_ok())?;
        let invocation = Invocation {
            export,
            arguments: &call.arguments.values,
            tensors,
            rank: job.target.rank,
        };
        spec.component.check_dtypes(&invocation)?;

        let result = match self.live(device, spec, cancel, &job.pending.stopwatch).await {
            Ok(sandbox) => sandbox.call(&device.host.runtime, invocation, cancel).await,
            Err(fault) => Err(fault),
        };
        match &result {
            Err(fault) if fault.poisoned => {
                Box::pin(self.poison(device, spec, call.id, &export.signature.name, fault)).await;
            }
            _ if options.fresh || matches!(self, Self::Live(sandbox) if sandbox.is_spent()) => {
                let destroyed = Box::pin(self.destroy(device, spec, Self::Unconstructed)).await;
                return result.and_then(|result| destroyed.map(|()| result));
            }
            _ => {}
        }
        result
    }

    /// A copy for the object that `child` describes, after the constructor if that has yet to run.
    pub(super) async fn fork(
        &mut self,
        device: &DeviceState,
        spec: &InstanceSpec,
        child: &InstanceSpec,
        PendingCall { call, cancel, stopwatch }: &PendingCall,
    ) -> Result<Self, Fault> {
        cancel.check()?;
        self.admit(false, None)?;
        if spec.blueprint.options.fresh {
            return Ok(Self::Unconstructed);
        }
        let forked = async {
            let sandbox = self.live(device, spec, cancel, stopwatch).await?;
            sandbox.fork(&device.host.runtime, &child.settings_on(device), cancel).await
        };
        let forked = forked.await;
        if let Err(fault @ Fault { poisoned: true, .. }) = &forked {
            self.poison(device, spec, call.id, "fork", fault).await;
        }
        forked.map(Self::Live)
    }

    /// Runs the destructor, if there is a sound instance to run it on.
    pub(super) async fn remove(&mut self, device: &DeviceState, spec: &InstanceSpec) -> Outcome {
        self.destroy(device, spec, Self::Removed).await.map(|()| Returned::NOTHING)
    }

    /// Poisons an instance whose call the host's own code broke off, and gives that call's failure.
    pub(super) fn abandon(&mut self, spec: &InstanceSpec, by: CallId) -> Fault {
        let fault = host_failure();
        *self = match spec.is_replaceable() {
            true => Self::Unconstructed,
            false => Self::Poisoned { by, cause: format!("the instance is unusable, as {fault}") },
        };
        fault
    }

    fn admit(&mut self, restart: bool, reported: Option<CallId>) -> Result<(), Fault> {
        match self {
            Self::Unconstructed | Self::Live(_) => {}
            Self::Poisoned { by, .. } if restart && reported >= Some(*by) => {
                *self = Self::Unconstructed
            }
            Self::Poisoned { cause, .. } => {
                return Err(Fault { poisoned: true, ..Fault::new(ErrorKind::Poisoned, &**cause) });
            }
            Self::Removed => return Err(Fault::new(ErrorKind::Deleted, "the object is closed")),
        }
        Ok(())
    }

    /// The sandbox, which is made and constructed if this is its first use.
    async fn live(
        &mut self,
        device: &DeviceState,
        spec: &InstanceSpec,
        cancel: &CancelToken,
        stopwatch: &Stopwatch,
    ) -> Result<&mut Sandbox, Fault> {
        loop {
            if let Self::Live(sandbox) = self {
                stopwatch.note(device.id, Stage::Running);
                return Ok(sandbox);
            }
            stopwatch.note(device.id, Stage::Constructing);
            *self = Self::Live(Box::pin(construct(device, spec, cancel)).await?);
            if !spec.blueprint.options.fresh {
                *spec.saved.lock() = None;
            }
        }
    }

    async fn poison(
        &mut self,
        device: &DeviceState,
        spec: &InstanceSpec,
        by: CallId,
        called: &str,
        fault: &Fault,
    ) {
        let next =
            if spec.is_replaceable() { Self::Unconstructed } else { poisoned(by, called, fault) };
        if let Self::Live(sandbox) = mem::replace(self, next) {
            sandbox.retire_unsound(&device.host.runtime, &spec.settings_on(device)).await;
        }
    }

    async fn destroy(
        &mut self,
        device: &DeviceState,
        spec: &InstanceSpec,
        next: Self,
    ) -> Result<(), Fault> {
        let Self::Live(mut sandbox) = mem::replace(self, next) else { return Ok(()) };
        let result = sandbox.destruct(&device.host.runtime, spec.rank).await;
        sandbox.retire(&device.host.runtime, &spec.settings_on(device)).await;
        result.map_err(|fault| Fault { message: format!("in the destructor: {fault}"), ..fault })
    }
}

async fn construct(
    device: &DeviceState,
    spec: &InstanceSpec,
    cancel: &CancelToken,
) -> Result<Sandbox, Fault> {
    let saved = spec.saved.lock().clone();
    let arguments = saved.as_ref().unwrap_or(&spec.blueprint.arguments);
    let blame = |fault| Fault { in_constructor: spec.constructor().is_some(), ..fault };
    let bind = || Inputs::bind(device, arguments, spec.rank);
    let inputs = cancel.guard(device.removals.retry(bind)).await?.map_err(blame)?;
    let tensors = inputs.ready(cancel).await.map_err(blame)?;
    let constructor = spec.constructor().map(|export| Invocation {
        export,
        arguments: &arguments.values,
        tensors,
        rank: spec.rank,
    });
    if let Some(constructor) = &constructor {
        spec.component.check_dtypes(constructor).map_err(blame)?;
    }
    let settings = spec.settings_on(device);
    // A sandbox that the host refuses to make is none of the constructor's doing.
    let started = Sandbox::start(&device.host.runtime, &settings, constructor, cancel).await;
    started.map_err(|fault| if fault.poisoned { blame(fault) } else { fault })
}

/// The failure of a job in which the host panicked.
pub(super) fn host_failure() -> Fault {
    Fault::new(ErrorKind::Trap, "the runtime failed while it served the guest").poisoning()
}

fn poisoned(by: CallId, called: &str, fault: &Fault) -> Instance {
    let culprit = match fault.in_constructor {
        true => "its constructor".to_owned(),
        false => format!("an earlier call of `{called}`"),
    };
    let cause = format!("the instance is unusable, as {culprit} failed ({}): {fault}", fault.kind);
    Instance::Poisoned { by, cause }
}
