//! Peers that go silent without closing their connections.

use std::thread;
use std::time::Duration;

use alongside::ErrorKind::HostLost;
use rustix::process::Signal;
use serde_json::json;

use super::background::{Background, PATIENCE, eventually};
use super::rig::{Host, assert_has, connect, fails, probe, push, witness};

/// A controller in the middle of a call, with an object whose state its next call shows.
fn napping(host: &Host, flags: &str) -> Background {
    let flags = format!(r#"--json --new probe("a") {flags}"#);
    let mut run = host.run("probe", &flags, &["push(0)", "sleep(1000)", "push(0)"]);
    let mut controller = Background::start(&mut run);
    controller.until_it_says("push");
    controller
}

fn assert_lost_nothing(mut controller: Background) {
    assert_eq!(controller.finish().exits(0).outcomes(), json!([[1], [null], [2]]));
}

#[test]
fn the_lease_finds_a_stopped_host_which_frees_everything_once_it_goes_on() {
    let host = Host::start("--lease 2s");
    let cluster = connect([&host]);
    let witness = witness(&cluster, 0, host.path(""));
    host.process.signal(Signal::STOP);
    let pending = witness.call::<u32>("ping", ()).submit().unwrap();
    assert!(pending.wait_for(PATIENCE));
    assert_has(fails(HostLost, pending.wait()), "lease of 2s");

    host.process.signal(Signal::CONT);
    eventually("the destructor ran", || host.witness_is_destructed());
    fails(HostLost, witness.call::<u32>("ping", ()).wait());
    assert_eq!(push(&probe(&cluster)).unwrap(), [1]);
}

#[test]
fn the_lease_finds_a_stopped_controller_but_not_one_that_asked_for_longer() {
    let host = Host::start("--lease 2s");
    let patient = napping(&host, "--lease 1h");
    patient.signal(Signal::STOP);
    let mut other = Background::start(&mut host.run_witness());
    other.until_it_says("ping");
    other.signal(Signal::STOP);

    eventually("the destructor ran", || host.witness_is_destructed());
    other.signal(Signal::CONT);
    assert_eq!(other.finish().exits(1).outcomes(), json!([[1], "host-lost"]));
    patient.signal(Signal::CONT);
    assert_lost_nothing(patient);
}

#[test]
fn a_pause_shorter_than_the_lease_loses_nothing() {
    let host = Host::start("--lease 5s");
    let controller = napping(&host, "");
    for paused in [&controller, &host.process] {
        paused.signal(Signal::STOP);
        // Several heartbeats are missed.
        thread::sleep(Duration::from_millis(1500));
        paused.signal(Signal::CONT);
    }
    assert_lost_nothing(controller);
}

#[test]
fn a_call_that_computes_for_longer_than_the_lease_loses_nothing() {
    let host = Host::start("--lease 2s");
    let probe = probe(&connect([&host]));
    push(&probe).unwrap();
    probe.call::<()>("spin", (3000,)).wait().unwrap();
    assert_eq!(push(&probe).unwrap(), [2]);
}
