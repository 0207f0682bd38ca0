//! What an operator can see: `ps`, metrics and the log.

use std::io::{self, Write};
use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::background::{Background, eventually};
use super::rig::{Host, TOKEN, assert_has, connect, host_command, probe, push};
use crate::rig::{alongside, finish, run};

#[test]
fn ps_lists_each_live_instance_with_devices_numbered_by_its_own_addresses() {
    let hosts = [Host::start("--devices 2"), Host::start("")];
    let probe = probe(&connect([&hosts[1]]));
    let ps = |flags: &[&str]| {
        let mut ps = alongside(&["ps", "--host", &hosts[0].address, &hosts[1].address]);
        finish(ps.args(flags).env("ALONGSIDE_TOKEN", TOKEN)).exits(0)
    };
    assert_eq!(ps(&["--json"]).stdout, "");
    push(&probe).unwrap();

    let lines = ps(&["--json"]).lines();
    let bytes = lines[0]["memory_bytes"].as_u64().filter(|bytes| *bytes > 0);
    let (uid, host) = (probe.uid(), &hosts[1].address);
    let line =
        json!({"device": 2, "uid": uid, "class": "probe", "memory_bytes": bytes, "host": host});
    assert_eq!(lines, [line]);
    ps(&[]).prints("DEVICE").prints("probe").prints(host);
}

#[test]
fn metrics_follow_what_the_host_holds_and_does() {
    let host = Host::start("--devices 2 --max-instances 9 --metrics 127.0.0.1:0");
    let shows = |line| host.http("GET /metrics").contains(&format!("\nalongside_{line}\n"));
    let cluster = connect([&host]);
    let probe = probe(&cluster);
    push(&probe).unwrap();
    probe.call::<Vec<u32>>("check", ([1],)).wait().unwrap_err();
    for line in [
        "devices 2",
        "controllers 1",
        "instances 2",
        "instances_limit 9",
        "call_seconds_count 2",
        r#"calls_total{outcome="ok"} 3"#,
        r#"calls_total{outcome="guest-error"} 1"#,
    ] {
        assert!(shows(line), "no {line:?} in:\n{}", host.http("GET /metrics"));
    }
    cluster.close();
    eventually("all was freed", || shows("controllers 0") && shows("guest_memory_bytes 0"));
}

#[test]
fn the_metrics_address_answers_health_checks_and_refuses_the_rest() {
    let host = Host::start("--metrics 127.0.0.1:0");
    for (request, status) in
        [("GET /", 404), ("PUT /health", 405), ("\0", 400), ("GET /health", 200)]
    {
        assert_has(host.http(request), &format!("HTTP/1.1 {status} "));
    }
    assert!(host.http("HEAD /metrics").ends_with("\r\n\r\n"));
}

#[test]
fn every_line_of_a_json_log_is_json() {
    let mut host = Host::start("--log-format json");
    connect([&host]).close();
    host.process.signal(Signal::TERM);
    let log = host.process.finish().exits(0).stderr;
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events[0]["address"], host.address);
    assert!(events.iter().any(|it| it["message"] == "a controller connected"), "{log}");
    assert!(events.iter().all(|it| it["level"].is_string() && it["timestamp"].is_string()));
}

#[test]
fn a_log_level_leaves_out_what_is_less_severe() {
    let mut host = Host::start("--log-level warn");
    connect([&host]).close();
    host.process.signal(Signal::TERM);
    assert_eq!(host.process.finish().exits(0).stderr, "");
}

#[test]
fn a_log_that_nobody_reads_does_not_hold_up_the_host() {
    let (_reader, pipe) = io::pipe().unwrap();
    let mut filler = pipe.try_clone().unwrap();
    // It keeps the pipe full until the reader is dropped.
    thread::spawn(move || filler.write_all(&vec![b'\n'; 4 << 20]));
    let folder = tempfile::tempdir().unwrap();
    let address = format!("unix:{}/socket", folder.path().display());
    let mut command = host_command(&format!("--listen {address}"));
    let mut host = Background::start_with(&mut command, |_| pipe.into());
    host.until_it_says("listening on");
    run("probe", &format!("--host {address}"), &["bump()"]).exits(0).prints("[1]");
    host.signal(Signal::TERM);
    host.finish().exits(0);
}
