//! How a sandbox begins: made anew, or put back as it was before its last constructor.

use std::mem;
use std::time::Duration;

use alongside_protocol::{Fault, Limits, Progress};
use wasmtime::Store;

use super::failure::Failure;
use super::python::Python;
use super::spares::{Family, Idle};
use super::state::Baseline;
use super::{Answer, Guest, Invocation, Sandbox, Settings};
use crate::runtime::capability::Capabilities;
use crate::runtime::{CancelToken, Runtime};

/// The least time that a Python guest's imports and definitions get, if the guest has a timeout.
pub(super) const LOADING_TIMEOUT: Duration = Duration::from_secs(60);

/// What the host spends on a sandbox, beside its memories and tables.
const SANDBOX_BYTES: usize = 16 << 10;

/// The free memory that a `fresh` Python guest starts with, so that most calls need not grow it.
const FREE_HEAP_BYTES: u32 = 4 << 20;

impl Sandbox {
    /// Makes an instance and runs the constructor.
    pub(crate) async fn start(
        runtime: &Runtime,
        settings: &Settings<'_>,
        constructor: Option<Invocation<'_>>,
        cancel: &CancelToken,
    ) -> Result<Self, Fault> {
        let spare = settings.family.filter(|_| settings.options.fresh).and_then(Family::take);
        let (idle, baseline) =
            spare.map(|spare| (spare.sandbox, spare.baseline)).unwrap_or_default();
        let mut sandbox = Self::resume_or_allocate(idle, runtime, settings, cancel).await?;
        match sandbox.begin(runtime, settings, baseline, constructor, cancel).await {
            Ok(()) => Ok(sandbox),
            Err(fault) => {
                Box::pin(sandbox.retire_unsound(runtime, settings)).await;
                // However it failed, a constructor that has started must not run again.
                Err(if fault.progress == Progress::NeverStarted {
                    fault
                } else {
                    fault.poisoning()
                })
            }
        }
    }

    /// If the host has no room for the idle one, making a new one waits for that, or says why.
    pub(super) async fn resume_or_allocate(
        idle: Option<Idle>,
        runtime: &Runtime,
        settings: &Settings<'_>,
        cancel: &CancelToken,
    ) -> Result<Self, Fault> {
        if let Some(Idle { mut sandbox, .. }) = idle
            && sandbox.store.data_mut().resume(runtime, settings).is_ok()
        {
            return Ok(*sandbox);
        }
        cancel.guard(Self::allocate(runtime, settings)).await?
    }

    /// Takes what a sandbox needs of its host, and runs no guest code yet.
    async fn allocate(runtime: &Runtime, settings: &Settings<'_>) -> Result<Self, Fault> {
        let Settings { component, options, removals, .. } = settings;
        let attempt = || {
            let (_instance_count, _mappings) = loop {
                let count = runtime.instances.charge(1);
                match count
                    .and_then(|count| Ok((count, component.engine.reserve(component.memories)?)))
                {
                    Err(_) if runtime.spares.make_room() => {}
                    places => break places?,
                }
            };
            Ok(Self {
                store: Guest::store(runtime, settings)?,
                instance: None,
                receiver: None,
                python: None,
                baseline: None,
                is_reusable: true,
                spent: false,
                timeout: options.timeout,
                _mappings,
                _instance_count,
            })
        };
        removals.retry(attempt).await
    }

    pub(super) async fn instantiate(&mut self, settings: &Settings<'_>) -> Result<(), Failure> {
        self.store.data_mut().limiter.keep(SANDBOX_BYTES).await.map_err(Fault::poisoning)?;
        let instance = settings.component.linked.instantiate_async(&mut self.store).await;
        let instance = *self.instance.insert(instance.map_err(Failure::Instantiating)?);
        if let Some(interpreter) = &settings.component.interpreter {
            self.python = Some(Python::new(&mut self.store, instance, interpreter)?.into());
        }
        Ok(())
    }

    /// Imports are to Python what compiling is to other guests, so they have a timeout of their
    /// own. Other guests are instantiated under their constructor's.
    async fn begin(
        &mut self,
        runtime: &Runtime,
        settings: &Settings<'_>,
        baseline: Option<Box<Baseline>>,
        constructor: Option<Invocation<'_>>,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let (limits, rank, timeout) = (&runtime.limits, settings.rank, self.timeout);
        let mut preparing = Some(baseline);
        if let Some(baseline) = preparing.take_if(|_| settings.component.interpreter.is_some()) {
            let prepare = async |this: &mut Self| this.prepare(limits, settings, baseline).await;
            let timeout = timeout.map(|timeout| timeout.max(LOADING_TIMEOUT));
            Box::pin(self.enter(runtime, rank, timeout, cancel, prepare)).await?;
        }
        let work = async |this: &mut Self| {
            if let Some(baseline) = preparing {
                this.prepare(limits, settings, baseline).await?;
            }
            if let Some(constructor) = constructor
                && let Answer::Constructed(receiver) = this.invoke(limits, constructor).await?
            {
                this.receiver = Some(receiver);
            }
            Ok(())
        };
        self.enter(runtime, rank, timeout, cancel, work).await
    }

    /// Brings the instance to where its constructor begins.
    async fn prepare(
        &mut self,
        limits: &Limits,
        settings: &Settings<'_>,
        baseline: Option<Box<Baseline>>,
    ) -> Result<(), Failure> {
        let is_new = self.instance.is_none();
        if is_new {
            self.instantiate(settings).await?;
        }
        match baseline {
            Some(baseline) => Box::pin(self.go_back(settings, baseline, is_new)).await,
            None if settings.options.fresh => Box::pin(self.load_fresh(limits, settings)).await,
            None if self.python.is_some() => Box::pin(self.load(limits, settings)).await,
            None => Ok(()),
        }
    }

    async fn load(&mut self, limits: &Limits, settings: &Settings<'_>) -> Result<(), Failure> {
        self.prefault(settings.component).await?;
        if let Some(python) = &self.python {
            python.load(&mut self.store, settings, limits).await?;
        }
        Ok(self.learn_pages(settings.component).await?)
    }

    async fn go_back(
        &mut self,
        settings: &Settings<'_>,
        mut baseline: Box<Baseline>,
        is_new: bool,
    ) -> Result<(), Failure> {
        if is_new {
            self.clear(settings.component).await?;
        }
        self.reset(settings.component, &mut baseline).await?;
        self.baseline = Some(baseline);
        if let Some(python) = &self.python {
            python.reseed(&mut self.store, 0).await?;
        }
        Ok(())
    }

    /// Takes a baseline, unless another instance would have come to a different one: if this one
    /// has drawn random numbers, seeded its generators, read the time of day or written to a file.
    async fn load_fresh(
        &mut self,
        limits: &Limits,
        settings: &Settings<'_>,
    ) -> Result<(), Failure> {
        let had_varying_input = |store: &mut Store<Guest>| {
            let Capabilities { random, clocks, .. } = &mut store.data_mut().capabilities;
            mem::take(&mut random.was_used) | mem::take(&mut clocks.was_read)
        };
        let mut is_repeatable = !had_varying_input(&mut self.store);
        if let Some(python) = &self.python {
            python.reseed(&mut self.store, 0).await?;
            had_varying_input(&mut self.store);
            python.load(&mut self.store, settings, limits).await?;
            is_repeatable &= !had_varying_input(&mut self.store);
            // The free memory counts towards the limit, so a guest with little gets none.
            let has_room = settings.memory.left_if_alone() / 8 >= FREE_HEAP_BYTES.into();
            let free_bytes = if has_room { FREE_HEAP_BYTES } else { 0 };
            is_repeatable = is_repeatable && python.reseed(&mut self.store, free_bytes).await?;
        }
        if is_repeatable && !self.store.data().capabilities.files.may_have_written(settings.options)
        {
            self.baseline = self.baseline(settings.component).await?.map(Box::new);
        }
        Ok(())
    }
}
