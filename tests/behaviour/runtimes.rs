//! Use with any async runtime, and from inside one.

use alongside::{Array, Cluster};
use testkit::{Rig, fixture};

use crate::gate::Gate;
use crate::samples::{D0, counter, floats, probe, ramp};

/// Uses every awaitable form. It is spawned, so each must be `Send`.
async fn awaits(cluster: Cluster) {
    let guest = cluster.load_async(fixture("probe")).await.unwrap();
    let object = guest.class("probe").unwrap().create(("a",)).unwrap().on(cluster.devices());
    assert_eq!(object.call::<Vec<u64>>("push", (0,)).await.unwrap(), [1, 1]);
    let pending = object.on(D0).call::<u64>("push", (0,)).submit_async().await.unwrap();
    pending.done().await;
    assert_eq!(pending.await.unwrap(), 2);
    object.call::<()>("sleep", (1,)).await.unwrap();

    let x = cluster.put_async(ramp(&[4]), cluster.devices()).await.unwrap();
    let y: Array = guest.function("unlike").unwrap().call((&x,)).await.unwrap();
    assert_eq!(x.shards()[0].data_async().await.unwrap(), ramp(&[2]));
    assert_eq!(y.read_async().await.unwrap(), ramp(&[4]));
    object.close_async().await.unwrap();
    cluster.close_async().await;
}

async fn assert_awaiting_works() {
    let rig = Rig::new(2);
    tokio::spawn(awaits(Cluster::clone(&rig))).await.unwrap();
    assert_eq!(rig.printed("destruct a"), [0, 1]);
}

fn assert_blocking_works() {
    let rig = Rig::new(2);
    let (object, counter) = (probe(&rig, "a"), counter(&rig, 0).on(rig.devices()));
    // More calls than Tokio lets a task make before it has to yield.
    for total in 1..300 {
        assert_eq!(counter.call::<Vec<i32>>("add", (1,)).wait().unwrap(), [total; 2]);
        object.on(D0).call::<()>("say", (total.to_string(),)).wait().unwrap();
    }
    // These start on this thread, and have to move to a worker.
    object.on(D0).call::<()>("sleep", (2,)).wait().unwrap();
    object.on(D0).call::<()>("spin", (30,)).wait().unwrap();
    assert_eq!(floats(&rig.put(ramp(&[2]), rig.devices()).unwrap()), [0.0, 1.0]);
    object.close().unwrap();
    assert_eq!(rig.printed("destruct a"), [0]);
}

#[tokio::test]
async fn everything_can_be_awaited_on_one_thread() {
    assert_awaiting_works().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn everything_can_be_awaited_on_many_threads() {
    assert_awaiting_works().await;
}

#[test]
fn blocking_needs_no_runtime() {
    assert_blocking_works();
}

#[tokio::test]
async fn blocking_works_inside_a_runtime_with_one_thread() {
    assert_blocking_works();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn blocking_works_inside_a_task_of_a_runtime_with_many_threads() {
    tokio::spawn(async { assert_blocking_works() }).await.unwrap();
}

#[tokio::test]
async fn awaiting_a_call_leaves_the_thread_to_other_tasks() {
    let rig = Rig::new(1);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(D0));
    gate.hold(&object);
    // This task runs only once the call below has yielded.
    tokio::spawn(async { drop(gate) });
    assert_eq!(object.call::<u64>("push", (0,)).await.unwrap(), 1);
}
