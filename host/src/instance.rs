//! The life of an object on one device: unconstructed, live, poisoned, removed.

use std::mem;
use std::sync::Arc;

use alongside_protocol::{
    Arguments, Blueprint, CallId, ErrorKind, Facts, Fault, Outcome, Returned, Role, Uid, Value,
};
use parking_lot::Mutex;

use crate::budget::{Budget, Scope};
use crate::cancel::Cancel;
use crate::component::{Compiled, Export};
use crate::device::DeviceState;
use crate::host::Shared;
use crate::job::{CallJob, Inputs};
use crate::sandbox::{Invocation, Output, Sandbox};

/// What stays the same through an instance's life, restarts included.
pub(crate) struct Recipe {
    pub(crate) uid: Uid,
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) component: Arc<Compiled>,
    /// The device's place as the constructor and destructor see it.
    pub(crate) facts: Facts,
    pub(crate) memory: Arc<Budget>,
    /// A restored object's saved states, in place of the blueprint's arguments. They may be large,
    /// so they are let go once no instance can need them.
    saved: Mutex<Option<Arc<Arguments>>>,
}

impl Recipe {
    pub(crate) fn new(
        host: &Shared,
        uid: Uid,
        mut blueprint: Arc<Blueprint>,
        component: Arc<Compiled>,
        facts: Facts,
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
        let memory = host.guest_memory.child(Scope::OneGuest, blueprint.options.memory_limit_bytes);
        Ok(Self { uid, blueprint, component, facts, memory, saved: saved.into() })
    }

    pub(crate) fn constructor(&self) -> Option<&Export> {
        self.component.export(self.blueprint.constructor?).ok()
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
pub(crate) enum Instance {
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
    pub(crate) async fn call(
        &mut self,
        device: &DeviceState,
        recipe: &Recipe,
        job: &mut CallJob,
    ) -> Result<(Value, Vec<Output>), Fault> {
        let (call, cancel) = (&job.pending.call, &job.pending.cancel);
        let options = &recipe.blueprint.options;
        cancel.check()?;
        let export = recipe.callee(call.function)?;
        // A snapshot must not pass off a new instance's state for the one that was lost.
        self.admit(options.restart && !export.signature.saves(), job.target.reported)?;
        let inputs = mem::take(&mut job.inputs).ready(cancel).await;
        let tensors = inputs.inspect_err(|_| job.starved = cancel.check().is_ok())?;
        let invocation = Invocation {
            export,
            arguments: &call.arguments.values,
            tensors,
            facts: job.target.facts,
        };

        let mut result = self.run(device, recipe, invocation, cancel).await;
        match &mut result {
            Err(fault) if fault.poisoned => {
                // Functions keep no state that a caller could miss, and nor does a fresh object.
                let replaceable = options.fresh || recipe.constructor().is_none();
                let next = if replaceable {
                    Self::Unconstructed
                } else {
                    poisoned(call.id, export, fault)
                };
                if let Self::Live(sandbox) = mem::replace(self, next) {
                    Box::pin(sandbox.discard()).await;
                }
            }
            _ if options.fresh => {
                let destroyed = Box::pin(self.destroy(device, recipe, Self::Unconstructed)).await;
                return result.and_then(|result| destroyed.map(|()| result));
            }
            _ => {}
        }
        result
    }

    /// Runs the destructor, if there is a sound instance to run it on.
    pub(crate) async fn remove(&mut self, device: &DeviceState, recipe: &Recipe) -> Outcome {
        self.destroy(device, recipe, Self::Removed).await.map(|()| Returned::NOTHING)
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

    async fn run(
        &mut self,
        device: &DeviceState,
        recipe: &Recipe,
        invocation: Invocation<'_>,
        cancel: &Cancel,
    ) -> Result<(Value, Vec<Output>), Fault> {
        loop {
            if let Self::Live(sandbox) = self {
                let timeout = recipe.blueprint.options.timeout;
                return sandbox.call(&device.host, invocation, timeout, cancel).await;
            }
            *self = Self::Live(Box::pin(construct(device, recipe, cancel)).await?);
            if !recipe.blueprint.options.fresh {
                *recipe.saved.lock() = None;
            }
        }
    }

    async fn destroy(
        &mut self,
        device: &DeviceState,
        recipe: &Recipe,
        next: Self,
    ) -> Result<(), Fault> {
        let Self::Live(mut sandbox) = mem::replace(self, next) else { return Ok(()) };
        let result = sandbox.destruct(&device.host, recipe.facts).await;
        sandbox.discard().await;
        result.map_err(|fault| Fault { message: format!("in the destructor: {fault}"), ..fault })
    }
}

async fn construct(
    device: &DeviceState,
    recipe: &Recipe,
    cancel: &Cancel,
) -> Result<Sandbox, Fault> {
    let saved = recipe.saved.lock().clone();
    let arguments = saved.as_ref().unwrap_or(&recipe.blueprint.arguments);
    let blame = |fault| Fault { in_constructor: recipe.constructor().is_some(), ..fault };
    let bind = || Inputs::bind(device, arguments, recipe.facts);
    let inputs = cancel.guard(device.departures.retry(bind)).await?.map_err(blame)?;
    let tensors = inputs.ready(cancel).await.map_err(blame)?;
    let constructor = recipe.constructor().map(|export| Invocation {
        export,
        arguments: &arguments.values,
        tensors,
        facts: recipe.facts,
    });
    // A sandbox that the host refuses to make is none of the constructor's doing.
    let started = Sandbox::start(device, recipe, constructor, cancel).await;
    started.map_err(|fault| if fault.poisoned { blame(fault) } else { fault })
}

fn poisoned(by: CallId, called: &Export, fault: &Fault) -> Instance {
    let culprit = match fault.in_constructor {
        true => "its constructor".to_owned(),
        false => format!("an earlier call of `{}`", called.signature.name),
    };
    let cause = format!("the instance is unusable, as {culprit} failed ({}): {fault}", fault.kind);
    Instance::Poisoned { by, cause }
}
