//! Asking a host to stop.

use alongside::ErrorKind::{Cancelled, HostLost};
use rustix::process::Signal;

use super::background::eventually;
use super::rig::{Host, assert_has, connect, fails, probe, push, witness};

#[test]
fn sigterm_gives_calls_a_while_and_then_runs_destructors_and_removes_the_socket() {
    let mut host = Host::start("--metrics 127.0.0.1:0");
    let cluster = connect([&host]);
    let _witness = witness(&cluster, 0, host.path(""));
    let [brief, endless, late] = [(); 3].map(|()| probe(&cluster));
    let naps = [(&brief, 1000), (&endless, 3_600_000)];
    let [brief, endless] = naps.map(|(it, nap)| it.call::<()>("sleep", (nap,)).submit().unwrap());
    eventually("both calls had started", || cluster.instances().unwrap().len() == 3);
    host.process.signal(Signal::TERM);

    eventually("it was unhealthy", || host.http("GET /health").starts_with("HTTP/1.1 503"));
    assert_has(fails(HostLost, push(&late)), "shutting down");
    brief.wait().unwrap();
    fails(Cancelled, endless.wait());
    host.process.finish().exits(0).says("stopped");
    assert!(host.witness_is_destructed());
    assert!(!host.path("socket").exists());
}

#[test]
fn either_signal_stops_a_host_cleanly_from_the_moment_that_it_says_it_listens() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut host = Host::start("");
        host.process.signal(signal);
        let ran = host.process.finish().exits(0);
        assert_eq!(ran.stdout, format!("listening on {}\n", host.address));
        assert!(!host.path("socket").exists());
    }
}

#[test]
fn a_second_signal_does_not_wait_for_calls() {
    let mut host = Host::start("");
    let cluster = connect([&host]);
    let pending = probe(&cluster).call::<()>("sleep", (3_600_000,)).submit().unwrap();
    eventually("the call had started", || cluster.instances().unwrap().len() == 1);
    host.process.signal(Signal::INT);
    host.process.until_it_says("stopping");
    host.process.signal(Signal::TERM);
    host.process.finish().exits(143);
    fails(HostLost, pending.wait());
}
