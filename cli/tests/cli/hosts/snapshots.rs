//! Recovering from the loss of a host.

use alongside::ErrorKind::HostLost;
use alongside::{Cluster, Object, Snapshot};

use super::rig::{Host, connect, fails, load};

fn walk(walker: &Object) -> Vec<Vec<f64>> {
    (0..10).map(|_| walker.call("step", ()).wait().unwrap()).collect()
}

fn walker(cluster: &Cluster) -> Object {
    load(cluster, "walker").class("walker").unwrap().create((7, 0.1)).unwrap().on(cluster.devices())
}

#[test]
fn an_object_whose_host_was_killed_goes_on_elsewhere_exactly_as_an_unbroken_one_does() {
    let mut old = [Host::start("--devices 2"), Host::start("--devices 1")];
    let new = [Host::start("--devices 1"), Host::start("--devices 2 --listen tcp://127.0.0.1:0")];
    let (before, after, file) = (connect(&old), connect(&new), new[0].path("walker.snapshot"));
    let (broken, unbroken) = (walker(&before), walker(&after));
    assert_eq!(walk(&broken), walk(&unbroken));
    broken.snapshot().wait().unwrap().save(&file).unwrap();
    walk(&broken);
    old[1].process.kill();
    fails(HostLost, broken.snapshot().wait());

    let restored = unbroken.class().restore(&Snapshot::load(file).unwrap()).unwrap();
    assert_eq!(walk(&restored.on(after.devices())), walk(&unbroken));
}

#[test]
fn the_hook_gets_every_state_on_each_of_several_hosts() {
    let hosts = [Host::start("--devices 1"), Host::start("--devices 2")];
    let cluster = connect(&hosts);
    let class = load(&cluster, "stash").class("stash").unwrap();
    let stash = class.create((alongside::per_device([[1_u8], [2]]),)).unwrap();
    let saved = stash.on(&cluster.devices()[..2]).snapshot().wait().unwrap();
    let restored = class.restore(&saved).unwrap().on(cluster.devices());
    assert_eq!(restored.call::<Vec<Vec<u8>>>("contents", ()).wait().unwrap(), [[1, 2]; 3]);
}
