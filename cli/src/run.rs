//! `alongside run`: calls on all devices, in order.
//!
//! `plan` checks every call, through `invocation` for its syntax, `arguments` for its types and
//! `inputs` for its files. `outputs` saves a result's arrays, and `json` or `human` prints it.
//! `snapshots` restores the object and saves it. `trace` writes a timeline.

mod arguments;
mod human;
mod inputs;
mod invocation;
mod json;
mod number;
mod outputs;
mod plan;
mod sandbox;
mod snapshots;
mod table;
mod trace;
mod wave;

use std::path::PathBuf;

use alongside::{Cluster, Value};
use anyhow::Result;
use clap::Args;

use self::human::Human;
use self::outputs::Saved;
use self::plan::{Plan, Step};
use self::sandbox::Sandbox;
use self::snapshots::Snapshots;
use self::trace::Tracing;
use crate::cluster::Target;
use crate::console;
use crate::interrupt::Interrupt;
use crate::status::Status;

/// What a line of JSON calls a failure to save. No guest's function can have this name.
const SAVE_AS_CALL: &str = "--save";

const EXAMPLES: &str = r#"Examples:
  Keep a counter on each of four devices:
    alongside run example:counter --devices 4 --new 'counter(5)' --call 'add(1)' --call 'add(2)'

  Split a table's rows over the devices, and get each device's column means:
    alongside run example:moments --devices 4 --new 'moments()' \
        --call 'update("rows.npy")' --call 'mean()'

  Call a function, save the array that it returns, and print JSON:
    alongside run example:copy --call 'copy("rows.npy")' --out results --json

  Save an object after its calls, and go on from there later:
    alongside run example:counter --new 'counter(5)' --call 'add(1)' --save counter.snapshot
    alongside run example:counter --restore counter.snapshot --call 'add(1)'

  Use the devices of two hosts that `alongside host` started:
    alongside run example:counter --host unix:a.sock unix:b.sock --new 'counter(5)' --call 'add(1)'

Exit status: 0 on success, 1 if a call or a connection failed, 2 for bad usage or input, 130 after
Ctrl-C."#;

/// Call a component's methods or functions on every device
///
/// Arguments are WAVE text, such as 7, 2.5, true, "text", [1, 2], (1, 2), {x: 1}, some(1) and
/// circle(2). Where a tensor is wanted, a string names a .npy file, which is split along its first
/// axis over the devices.
#[derive(Clone, Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Run {
    /// A WebAssembly component's file, or a bundled one such as example:counter
    component: PathBuf,

    /// Create an object, whose methods the calls name
    #[arg(long, value_name = "CLASS(ARGS)", group = "object")]
    new: Option<String>,

    /// Call a method of the object, or else a function; repeat for more calls, made in order
    #[arg(long = "call", value_name = "NAME(ARGS)", required_unless_present = "save")]
    calls: Vec<String>,

    /// Go on to the next call after one fails
    #[arg(long)]
    keep_going: bool,

    /// Save the arrays in results as .npy files in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print a line of JSON for each call
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    tracing: Tracing,

    #[command(flatten)]
    snapshots: Snapshots,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    sandbox: Sandbox,
}

impl Run {
    pub(crate) async fn execute(self, interrupt: &Interrupt) -> Result<Status> {
        let timeline = match self.tracing.start() {
            Ok(timeline) => timeline,
            Err(error) => return self.abandon(&error),
        };
        let run = self.clone();
        let status = match interrupt.unless_blocking(move || Plan::new(&run)).await {
            Ok(plan) => {
                if self.keep_going || plan.steps.iter().all(Result::is_ok) {
                    timeline.begin_calls();
                }
                Ok(self.follow(plan, interrupt).await)
            }
            Err(error) => self.abandon(&error),
        };
        let status = timeline.finish().max(status?);
        Ok(if interrupt.has_come() { Status::Interrupted } else { status })
    }

    /// Reports a failure that came before any call. To a script, it is the failure of each call that
    /// would have been tried.
    fn abandon(&self, error: &anyhow::Error) -> Result<Status> {
        console::error(error);
        if self.json {
            let calls = self.calls.iter().map(String::as_str);
            // A run without calls was asked only to save.
            let tried = calls.chain(self.calls.is_empty().then_some(SAVE_AS_CALL));
            for call in tried.take(if self.keep_going { usize::MAX } else { 1 }) {
                console::print(&json::failure(call, error))?;
            }
        }
        Ok(Status::of(error))
    }

    async fn follow(&self, plan: Plan, interrupt: &Interrupt) -> Status {
        let Plan { cluster, object, steps } = plan;
        let called = self.call_all(&cluster, steps, interrupt).await;
        let saved = match (&object, &called) {
            (Some(object), Ok(status)) if *status == Status::Success || self.keep_going => {
                self.snapshots.save(object, interrupt).await
            }
            _ => Ok(()),
        };
        let closed = match object {
            Some(object) => object.close_async().await,
            None => Ok(()),
        };
        cluster.close_async().await;

        let fail = |error: anyhow::Error| {
            console::error(&error);
            Status::Failed
        };
        let status = called.unwrap_or_else(fail);
        let unsaved = |error: anyhow::Error| match self.json {
            true => console::print(&json::failure(SAVE_AS_CALL, &error))
                .map_or_else(|_| fail(error), |()| Status::Failed),
            false => fail(error),
        };
        let status = saved.map_or_else(|error| status.max(unsaved(error)), |()| status);
        closed.map_or_else(|error| status.max(fail(error.into())), |()| status)
    }

    /// Fails only if standard output does.
    async fn call_all(
        &self,
        cluster: &Cluster,
        steps: Vec<Result<Step>>,
        interrupt: &Interrupt,
    ) -> Result<Status> {
        let mut calls: Vec<_> = (1..).zip(&self.calls).zip(steps).collect();
        if !self.keep_going && calls.iter().any(|(_, step)| step.is_err()) {
            // The first mistake then ends the run before any guest has done anything.
            calls.retain(|(_, step)| step.is_err());
        }
        let mut human = Human::new(cluster.devices().clone());
        let mut status = Status::Success;
        for ((number, text), step) in calls {
            let outcome = async {
                let step = step?;
                self.call(number, &step, interrupt)
                    .await
                    .map(|(result, saved)| (step, result, saved))
            };
            match outcome.await {
                Ok((_, result, saved)) if self.json => {
                    console::print(&json::success(text, &result, &saved))?;
                }
                Ok((step, result, saved)) => {
                    console::print(&human.success(text, &step, &result, &saved))?;
                }
                Err(error) => {
                    status = status.max(Status::of(&error));
                    if self.json {
                        console::print(&json::failure(text, &error))?;
                    } else {
                        console::error(&error);
                    }
                }
            }
            if interrupt.has_come() || (status != Status::Success && !self.keep_going) {
                break;
            }
        }
        human.hints().for_each(console::remark);
        Ok(status)
    }

    async fn call(
        &self,
        number: usize,
        step: &Step,
        interrupt: &Interrupt,
    ) -> Result<(Value, Saved)> {
        let call = step.callable.call::<Value>(&step.arguments);
        let pending = interrupt.unless(call.submit_async()).await??;
        if interrupt.unless(pending.done()).await.is_err() {
            pending.cancel();
        }
        let result = pending.await?;
        let saved = match &self.out {
            Some(folder) => {
                let stem = format!("{number}-{}", step.callable.signature().name);
                Saved::write(folder, &stem, &result).await?
            }
            None => Saved::default(),
        };
        Ok((result, saved))
    }
}
