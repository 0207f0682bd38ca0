//! The tasks here take no real time. Each moves a clock that belongs to the test.

use std::sync::Arc;

use alongside_protocol::sync::Mutex;
use tokio::runtime::{Builder, Runtime};

use self::Thread::{Here, Worker};
use super::*;

const IDLE_READER: Caller = Caller::Reader { request_bytes: 0, more_waiting: false };
const BUSY_READER: Caller = Caller::Reader { request_bytes: 0, more_waiting: true };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Thread {
    Here,
    Worker,
}

/// A worker that runs only when the test lets it.
fn paused_worker() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Where each task runs, given the microseconds that it is expected to take and that it does take.
fn threads<const N: usize>(caller: Caller, tasks: [(u64, u64); N]) -> [Thread; N] {
    let worker = paused_worker();
    let clock = Arc::new(Mutex::new(Instant::now()));
    let ran = Arc::new(Mutex::new([false; N]));
    let tasks = tasks.into_iter().enumerate().map(|(nth, (expected, actual))| {
        let (clock, ran) = (clock.clone(), ran.clone());
        Task::new(worker.handle(), Duration::from_micros(expected), async move {
            *clock.lock() += Duration::from_micros(actual);
            ran.lock()[nth] = true;
        })
    });
    ReadyWork::collect(tasks).unwrap().dispatch_with_clock(caller, || *clock.lock());
    let ran_here = *ran.lock();
    worker.block_on(tokio::task::yield_now());
    assert_eq!(*ran.lock(), [true; N], "a task was lost");
    ran_here.map(|here| if here { Here } else { Worker })
}

/// As [`threads`], for tasks that take as long as expected.
fn threads_for<const N: usize>(caller: Caller, micros: [u64; N]) -> [Thread; N] {
    threads(caller, micros.map(|time| (time, time)))
}

#[test]
fn a_blocked_caller_runs_one_task_however_long_and_the_others_if_they_are_brief() {
    assert_eq!(threads_for(Caller::Blocked, [1_000_000]), [Here]);
    assert_eq!(threads_for(Caller::Blocked, [15, 16, 15, 500]), [Here, Worker, Here, Here]);
}

#[test]
fn after_a_task_overruns_the_others_go_to_their_workers() {
    assert_eq!(threads(Caller::Blocked, [(1, 60); 4]), [Here; 4]);
    assert_eq!(threads(Caller::Blocked, [(1, 61); 4]), [Here, Worker, Worker, Here]);
}

#[test]
fn an_idle_reader_takes_a_call_only_if_no_device_is_slow() {
    assert_eq!(threads_for(IDLE_READER, [15, 100, 100]), [Here, Worker, Here]);
    assert_eq!(threads_for(IDLE_READER, [101, 1]), [Worker; 2]);
}

#[test]
fn a_busy_reader_takes_a_call_only_if_all_devices_together_are_brief() {
    assert_eq!(threads_for(BUSY_READER, [5, 5, 5]), [Here; 3]);
    assert_eq!(threads_for(BUSY_READER, [5, 5, 6]), [Worker; 3]);
}

#[test]
fn a_reader_takes_no_large_request() {
    let reader = |request_bytes| Caller::Reader { request_bytes, more_waiting: false };
    assert_eq!(threads_for(reader(256 << 10), [1]), [Here]);
    assert_eq!(threads_for(reader((256 << 10) + 1), [1]), [Worker]);
}

#[test]
fn a_caller_that_is_far_from_a_devices_cores_starts_only_brief_tasks() {
    let worker = paused_worker();
    for (micros, runs_here) in [(15, true), (16, false)] {
        let (report, ran) = std::sync::mpsc::channel();
        let work = async move { report.send(()).unwrap() };
        let mut task = Task::new(worker.handle(), Duration::from_micros(micros), work);
        task.is_far = true;
        ReadyWork::collect([task].into_iter()).unwrap().run_here();
        assert_eq!(ran.try_recv().is_ok(), runs_here);
        worker.block_on(tokio::task::yield_now());
        assert_eq!(ran.try_recv().is_ok(), !runs_here);
    }
}

#[test]
fn a_task_that_has_to_wait_is_finished_by_its_worker() {
    let worker = paused_worker();
    let (wake, woken) = tokio::sync::oneshot::channel();
    let (report, steps) = std::sync::mpsc::channel();
    let task = Task::new(worker.handle(), Duration::ZERO, async move {
        report.send("started").unwrap();
        woken.await.unwrap();
        report.send("finished").unwrap();
    });
    ReadyWork::collect([task].into_iter()).unwrap().run_here();
    wake.send(()).unwrap();
    assert_eq!(steps.try_iter().collect::<Vec<_>>(), ["started"]);
    worker.block_on(tokio::task::yield_now());
    assert_eq!(steps.try_iter().collect::<Vec<_>>(), ["finished"]);
}

#[test]
fn a_call_with_large_inputs_is_never_expected_to_be_brief() {
    let estimates = DurationEstimates::new();
    estimates.record(0, Duration::from_micros(1));
    assert_eq!(estimates.expected(0, 256 << 10), Duration::from_micros(1));
    assert_eq!(estimates.expected(0, (256 << 10) + 1), Duration::MAX);
}

#[test]
fn one_slow_call_changes_little_and_a_few_change_all() {
    let (estimates, micros) = (DurationEstimates::new(), Duration::from_micros);
    estimates.record(1, micros(2));
    let expected = [500, 500, 500, 500, 3].map(|took| {
        estimates.record(1, micros(took));
        estimates.expected(1, 0)
    });
    assert_eq!(expected, [8, 32, 128, 500, 3].map(micros));
    assert!(estimates.expected(2, 0) > Duration::from_secs(1));
}
