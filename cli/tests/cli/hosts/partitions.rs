//! A host and a controller in network namespaces of their own, joined by a link that can be cut.

use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::background::{Background, eventually};
use super::rig::{Host, TOKEN, assert_has, host_command};
use crate::rig::{command, finish};

/// It lasts as long as the process that holds it.
struct Namespace(Background);

impl Namespace {
    fn new() -> Self {
        let holding = ["--net", "sh", "-c", "echo made; exec cat"];
        let mut holder = Background::start(command("unshare").args(holding));
        holder.until_it_says("made");
        Self(holder)
    }

    fn inside(&self, inner: &Command) -> Command {
        let mut outer = command("nsenter");
        outer.arg(format!("--net=/proc/{}/ns/net", self.0.id()));
        outer.arg(inner.get_program()).args(inner.get_args()).env("ALONGSIDE_TOKEN", TOKEN);
        outer
    }

    fn ip(&self, words: &str) {
        finish(&mut self.inside(command("ip").args(words.split(' ')))).exits(0);
    }
}

struct Network {
    host: Host,
    /// The host's, then the controller's.
    sides: [Namespace; 2],
}

impl Network {
    fn new(lease: &str) -> Self {
        let sides = [Namespace::new(), Namespace::new()];
        let other = sides[1].0.id();
        sides[0].ip(&format!("link add name wire type veth peer name wire netns {other}"));
        for (side, number) in sides.iter().zip(1..) {
            side.ip(&format!("address add 10.77.0.{number}/24 dev wire"));
            side.ip("link set wire up");
        }
        let flags = format!("--listen tcp://10.77.0.1:0 --insecure --lease {lease}");
        let mut host = sides[0].inside(&host_command(&flags));
        Self { host: Host::launch(&mut host, tempfile::tempdir().unwrap()), sides }
    }

    fn control(&self, run: &Command) -> Background {
        Background::start(&mut self.sides[1].inside(run))
    }
}

#[test]
#[ignore = "needs the right to make network namespaces; scripts/test runs it where it can"]
fn both_sides_find_a_partition_by_the_lease_whichever_end_is_cut() {
    let cut = |end: usize| {
        let mut network = Network::new("2s");
        let mut controller = network.control(&network.host.run_witness());
        controller.until_it_says("ping");
        network.sides[end].ip("link set wire down");

        let ran = controller.finish().exits(1).prints("lease of 2s");
        assert_eq!(ran.outcomes(), json!([[1], "host-lost"]));
        eventually("the destructor ran", || network.host.witness_is_destructed());
        network.host.process.until_it_says("dropped a controller");
        assert_has(network.host.process.stderr(), "lease of 2s");

        network.sides[end].ip("link set wire up");
        let mut next = network.control(&network.host.run("probe", "--json", &["bump()"]));
        assert_eq!(next.finish().exits(0).outcomes(), json!([[1]]));
    };
    thread::scope(|scope| _ = [0, 1].map(|end| scope.spawn(move || cut(end))));
}

#[test]
#[ignore = "needs the right to make network namespaces; scripts/test runs it where it can"]
fn a_partition_shorter_than_the_lease_loses_nothing() {
    let network = Network::new("30s");
    let calls = ["push(0)", "sleep(700)", "push(0)"];
    let mut controller =
        network.control(&network.host.run("probe", r#"--json --new probe("a")"#, &calls));
    controller.until_it_says("push");
    network.sides[0].ip("link set wire down");
    // The length of the partition.
    thread::sleep(Duration::from_secs(1));
    network.sides[0].ip("link set wire up");
    assert_eq!(controller.finish().exits(0).outcomes(), json!([[1], [null], [2]]));
}
