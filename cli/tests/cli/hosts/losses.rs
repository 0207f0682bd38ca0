//! What a controller sees when a host is killed, and when it comes back.

use alongside::ErrorKind::HostLost;
use alongside::{Array, Progress, Sharding, Tensor};

use super::background::{PATIENCE, eventually};
use super::rig::{Host, assert_has, connect, fails, load, probe, push, witness};

fn numbers() -> Tensor {
    Tensor::from_slice(&[4], &[1.0_f32, 2.0, 3.0, 4.0]).unwrap()
}

#[test]
fn a_killed_host_fails_its_pending_calls_and_the_others_carry_on() {
    let mut hosts = [Host::start(""), Host::start("--listen tcp://127.0.0.1:0"), Host::start("")];
    let cluster = connect(&hosts);
    let (probe, devices) = (probe(&cluster), cluster.devices());
    push(&probe).unwrap();
    let naps = alongside::per_device([0, 3_600_000, 3_600_000]);
    let pending = probe.call::<()>("sleep", (naps,)).submit().unwrap();
    hosts[1].process.kill();
    hosts[2].process.kill();

    assert!(pending.wait_for(PATIENCE));
    let error = fails(HostLost, pending.wait());
    assert_has(&error, &hosts[1].address);
    let progress = |error: alongside::Error| Vec::from_iter(error.progress().iter().map(|it| it.1));
    assert_eq!(progress(error), [Progress::Finished, Progress::Failed, Progress::Failed]);

    let later = progress(fails(HostLost, push(&probe)));
    assert_eq!(later, [Progress::Finished, Progress::NeverStarted, Progress::NeverStarted]);
    assert_eq!(push(&probe.on([devices[0]])).unwrap(), [3]);
}

#[test]
fn one_lost_host_does_not_stop_removal_on_the_others() {
    let mut hosts = [Host::start(""), Host::start("")];
    let cluster = connect(&hosts);
    let (closed, dropped) = (probe(&cluster), probe(&cluster));
    let _kept = witness(&cluster, 1, hosts[1].path(""));
    push(&closed).and(push(&dropped)).unwrap();
    hosts[0].process.kill();

    fails(HostLost, closed.close());
    assert_eq!(hosts[1].ps().len(), 2);
    drop(dropped);
    eventually("the dropped object was removed", || hosts[1].ps().len() == 1);
    cluster.close();
    assert!(hosts[1].witness_is_destructed());
}

#[test]
fn after_a_restart_old_things_are_lost_and_new_ones_work() {
    for flags in ["", "--listen tcp://127.0.0.1:0"] {
        let mut host = Host::start(flags);
        let cluster = connect([&host]);
        let (component, devices) = (load(&cluster, "probe"), cluster.devices());
        let create = || component.class("probe").unwrap().create(("a",)).unwrap().on(devices);
        let (bump, scale) =
            (component.function("bump").unwrap().on(devices), component.function("scale").unwrap());
        let (object, array) = (create(), cluster.put(numbers(), devices).unwrap());
        push(&object).unwrap();
        bump.call::<Vec<u64>>(()).wait().unwrap();

        host.process.kill();
        fails(HostLost, push(&object));
        let host = host.start_again("");

        fails(HostLost, push(&object));
        fails(HostLost, array.read());
        fails(HostLost, scale.call::<Array>((&array, 2.0)).wait());
        assert!(host.ps().iter().all(|it| it["class"] != "probe"), "it was constructed anew");

        assert_eq!(push(&create()).unwrap(), [1]);
        assert_eq!(bump.call::<Vec<u64>>(()).wait().unwrap(), [1]);
        let array = cluster.put(numbers(), devices).unwrap();
        let doubled = scale.call::<Array>((&array, 2.0)).wait().unwrap().read().unwrap();
        assert_eq!(doubled.as_slice::<f32>().unwrap(), [2.0, 4.0, 6.0, 8.0]);
        fails(HostLost, push(&object));
    }
}

#[test]
fn a_host_that_comes_back_with_other_devices_is_refused_until_it_has_the_same() {
    let mut host = Host::start("--devices 2");
    let cluster = connect([&host]);
    let put = || cluster.put(numbers(), cluster.devices());
    host.process.kill();
    fails(HostLost, put());

    let mut host = host.start_again("--devices 3");
    assert_has(fails(HostLost, put()), "has 3 devices where it had 2");
    host.process.kill();
    let _host = host.start_again("--devices 2");
    assert_eq!(put().unwrap().read().unwrap(), numbers());
}

#[test]
fn a_host_that_comes_back_with_lower_limits_refuses_only_what_is_over_them() {
    let mut host = Host::start("");
    let cluster = connect([&host]);
    let class = load(&cluster, "probe").class("probe").unwrap();
    host.process.kill();
    fails(HostLost, cluster.instances());

    let _host = host
        .start_again("--max-array-memory 1MiB --max-message-size 1MiB --max-component-size 1MiB");
    let probe = class.create(("a",)).unwrap().on(cluster.devices());
    assert_eq!(push(&probe).unwrap(), [1]);
    let large = Tensor::from_vec(&[200 << 20], vec![0_u8; 200 << 20]).unwrap();
    fails(alongside::ErrorKind::Limit, cluster.put(large, cluster.devices()));
    assert_eq!(push(&probe).unwrap(), [2]);
}

#[test]
fn a_replicated_array_is_read_from_a_replica_that_survives() {
    let mut hosts = [Host::start(""), Host::start("")];
    let cluster = connect(&hosts);
    let whole = cluster.put(numbers(), Sharding::replicated(cluster.devices().clone())).unwrap();
    let split = cluster.put(numbers(), cluster.devices()).unwrap();
    hosts[0].process.kill();

    assert_eq!(whole.read().unwrap(), numbers());
    assert_eq!(fails(HostLost, split.read()).device(), Some(cluster.devices()[0]));
    assert_eq!(split.shards()[1].data().unwrap().as_slice::<f32>().unwrap(), [3.0, 4.0]);
}
