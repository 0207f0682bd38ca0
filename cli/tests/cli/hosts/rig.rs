//! Hosts, and objects by which a test can tell what a host did.

use std::fmt::Debug;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;

use alongside::{Cluster, Component, Device, Error, ErrorKind, Object, Options, Value};
use tempfile::TempDir;

use super::background::{Background, PATIENCE};
use crate::rig::{Ran, alongside, finish, prepare, root};

pub(super) const TOKEN: &str = "open-sesame-4711";

/// A host with a folder of its own, which holds its socket and which objects may write to.
pub(super) struct Host {
    pub(super) process: Background,
    pub(super) address: String,
    folder: TempDir,
}

/// `alongside host` with `flags` split at spaces. Unless they say otherwise, its lease is so long
/// that nothing which a test sees can be owed to it.
pub(super) fn host_command(flags: &str) -> Command {
    // Or each host would compile them, and starve the heartbeats of the others.
    static COMPILED: Once = Once::new();
    COMPILED.call_once(|| {
        for fixture in ["probe", "unruly"] {
            finish(&mut alongside(&["inspect", &format!("tests/fixtures/{fixture}.wasm")]));
        }
    });
    let mut command = alongside(&["host"]);
    command.args(flags.split_whitespace());
    if !flags.contains("--lease") {
        command.arg("--lease=1h");
    }
    command
}

/// Runs a host that is expected to refuse to start.
pub(super) fn refused(command: &mut Command) -> Ran {
    Background::start(command).finish()
}

impl Host {
    pub(super) fn start(flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = host_command(flags);
        if !flags.contains("--listen") {
            command.arg(format!("--listen=unix:{}/socket", folder.path().display()));
        }
        Self::launch(command.env("ALONGSIDE_TOKEN", TOKEN), folder)
    }

    pub(super) fn launch(command: &mut Command, folder: TempDir) -> Self {
        let mut process = Background::start(command.arg("--allow-write").arg(folder.path()));
        process.until_it_says("listening on ");
        let stdout = process.stdout();
        let address = stdout.lines().next().unwrap().strip_prefix("listening on ").unwrap().into();
        Self { process, address, folder }
    }

    /// Starts another process at the address of one that has ended.
    pub(super) fn start_again(self, flags: &str) -> Self {
        let mut command = host_command(flags);
        command.args(["--listen", &self.address]).env("ALONGSIDE_TOKEN", TOKEN);
        Self::launch(&mut command, self.folder)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `alongside run` on this host.
    pub(super) fn run(&self, fixture: &str, flags: &str, calls: &[&str]) -> Command {
        let mut command = prepare(fixture, flags, calls);
        command.args(["--host", &self.address]).env("ALONGSIDE_TOKEN", TOKEN);
        command
    }

    /// `alongside run` with a sound witness, and then a call on another instance that never ends.
    pub(super) fn run_witness(&self) -> Command {
        let folder = self.folder.path().display();
        let flags = format!(
            r#"--json --new unruly(nothing,write-file("/out/destructed")) --write-dir /out={folder}"#
        );
        self.run("unruly", &flags, &["ping()", "local:component/unruly#act(sleep)"])
    }

    pub(super) fn witness_is_destructed(&self) -> bool {
        self.path("destructed").exists()
    }

    pub(super) fn ps(&self) -> Vec<serde_json::Value> {
        let mut ps = alongside(&["ps", "--json", "--host", &self.address]);
        finish(ps.env("ALONGSIDE_TOKEN", TOKEN)).exits(0).lines()
    }

    /// The whole answer to a request to its metrics address.
    pub(super) fn http(&self, request: &str) -> String {
        let stdout = self.process.stdout();
        let address = stdout.lines().nth(1).unwrap().strip_prefix("metrics on http://").unwrap();
        let mut socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(format!("{request} HTTP/1.1\r\nHost: it\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        answer
    }
}

pub(super) fn connect<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> Cluster {
    Cluster::builder().token(TOKEN).connect(hosts.into_iter().map(|it| &it.address)).unwrap()
}

pub(super) fn load(cluster: &Cluster, fixture: &str) -> Component {
    cluster.load(root().join(format!("tests/fixtures/{fixture}.wasm"))).unwrap()
}

/// A probe on all devices.
pub(super) fn probe(cluster: &Cluster) -> Object {
    load(cluster, "probe").class("probe").unwrap().create(("a",)).unwrap().on(cluster.devices())
}

pub(super) fn push(probe: &Object) -> alongside::Result<Vec<u64>> {
    probe.call("push", (0,)).wait()
}

/// A live instance whose destructor writes the file `destructed` in `folder`.
pub(super) fn witness(cluster: &Cluster, device: u32, folder: PathBuf) -> Object {
    let deed = |name: &str, payload| Value::Case(name.into(), Box::new(payload));
    let last = deed("write-file", Value::String("/out/destructed".into()));
    let class = load(cluster, "unruly").class("unruly").unwrap();
    let class = class.with_options(Options::new().write_dir("/out", folder));
    let object = class.create((deed("nothing", Value::Unit), last)).unwrap();
    let object = object.on(Device::new(device));
    assert_eq!(object.call::<u32>("ping", ()).wait().unwrap(), 1);
    object
}

#[track_caller]
pub(super) fn fails<T: Debug>(kind: ErrorKind, result: alongside::Result<T>) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error:?}");
    error
}

#[track_caller]
pub(super) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
