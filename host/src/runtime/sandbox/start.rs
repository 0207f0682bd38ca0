//! How a sandbox begins and ends: made anew, or put back as it was before its last constructor.

use std::time::Duration;

use alongside_protocol::{Fault, Limits, Progress};

use super::failure::Failure;
use super::python::Python;
use super::spares::Spare;
use super::state::Baseline;
use super::{Answer, Guest, Invocation, Sandbox, Settings};
use crate::runtime::{CancelToken, Runtime};

/// The least time that a Python guest's imports and definitions get, if the guest has a timeout.
const LOADING_TIMEOUT: Duration = Duration::from_secs(60);

/// What the host spends on a sandbox, beside its memories and tables.
const SANDBOX_BYTES: usize = 16 << 10;

/// Unmapping more than this would hold up the device's other guests.
const DISCARD_ELSEWHERE_BYTES: u64 = 32 << 20;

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
        let spare = settings.options.fresh.then(|| runtime.spares.take(settings.memory)).flatten();
        let (kept, baseline) = spare.map(|spare| (spare.sandbox, spare.baseline)).unzip();
        let mut sandbox = match kept.flatten().and_then(|kept| kept.resume(runtime, settings)) {
            Some(sandbox) => sandbox,
            None => cancel.guard(Self::allocate(runtime, settings)).await??,
        };
        match sandbox.begin(runtime, settings, baseline, constructor, cancel).await {
            Ok(()) => Ok(sandbox),
            Err(fault) => {
                sandbox.is_reusable = false;
                Box::pin(sandbox.retire(runtime, settings)).await;
                // However it failed, a constructor that has started must not run again.
                Err(if fault.progress == Progress::NeverStarted {
                    fault
                } else {
                    fault.poisoning()
                })
            }
        }
    }

    /// Ends the instance without running any more of its code. What can serve the next call of a
    /// `fresh` object is kept.
    pub(crate) async fn retire(mut self, runtime: &Runtime, settings: &Settings<'_>) {
        let Some(baseline) = self.baseline.take() else { return self.discard().await };
        let has_grown = self.store.data().limiter.kept_bytes() != baseline.charged_bytes;
        let clear = async |this: &mut Self| this.clear(settings.component).await;
        let (rank, cancel) = (settings.rank, CancelToken::default());
        let is_kept = self.is_reusable
            && !has_grown
            && self.enter(runtime, rank, None, &cancel, clear).await.is_ok();
        let sandbox = if is_kept {
            self.store.data_mut().suspend().await;
            Some(Box::new(self))
        } else {
            self.discard().await;
            None
        };
        runtime.spares.put(Spare { owner: settings.memory.clone(), baseline, sandbox });
    }

    pub(super) async fn discard(mut self) {
        let guest = self.store.data_mut();
        guest.capabilities.files.remove_scratch().await;
        if guest.limiter.budget.used() > DISCARD_ELSEWHERE_BYTES {
            _ = tokio::task::spawn_blocking(move || drop(self)).await;
        }
    }

    /// Takes what a sandbox needs of its host, and runs no guest code yet.
    pub(super) async fn allocate(
        runtime: &Runtime,
        settings: &Settings<'_>,
    ) -> Result<Self, Fault> {
        let Settings { component, options, removals, .. } = settings;
        let attempt = || {
            let (_instance_count, _mappings) = loop {
                let count = runtime.instances.charge(1);
                match count.and_then(|it| Ok((it, component.engine.reserve(component.memories)?))) {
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

    /// Takes a spare back into use. If the host has no room, making a new one will say why.
    fn resume(mut self: Box<Self>, runtime: &Runtime, settings: &Settings<'_>) -> Option<Self> {
        self.store.data_mut().resume(runtime, settings).ok().map(|()| *self)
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
        match (baseline, &self.python) {
            (Some(baseline), _) => Box::pin(self.go_back(settings, baseline, is_new)).await,
            (None, _) if settings.options.fresh => {
                Box::pin(self.load_fresh(limits, settings)).await
            }
            (None, Some(python)) => Box::pin(python.load(&mut self.store, settings, limits)).await,
            (None, None) => Ok(()),
        }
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
    /// has drawn random numbers, seeded its generators or written to its /tmp.
    async fn load_fresh(
        &mut self,
        limits: &Limits,
        settings: &Settings<'_>,
    ) -> Result<(), Failure> {
        let drew = |store: &mut wasmtime::Store<Guest>| {
            std::mem::take(&mut store.data_mut().capabilities.random.was_used)
        };
        let mut is_repeatable = !drew(&mut self.store);
        if let Some(python) = &self.python {
            python.reseed(&mut self.store, 0).await?;
            drew(&mut self.store);
            python.load(&mut self.store, settings, limits).await?;
            is_repeatable &= !drew(&mut self.store);
            // The free memory counts towards the limit, so a guest with little gets none.
            let has_room = settings.memory.left_if_alone() / 8 >= FREE_HEAP_BYTES.into();
            let free_bytes = if has_room { FREE_HEAP_BYTES } else { 0 };
            is_repeatable = is_repeatable && python.reseed(&mut self.store, free_bytes).await?;
        }
        if is_repeatable && self.store.data().capabilities.files.is_scratch_empty() {
            self.baseline = self.baseline(settings.component).await?.map(Box::new);
        }
        Ok(())
    }
}
