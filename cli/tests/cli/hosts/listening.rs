//! Where a host will listen, and where it will not.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::background::Background;
use super::rig::{Host, TOKEN, connect, host_command, refused};
use crate::rig::{alongside, finish, run};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn the_default_socket_is_its_users_alone() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = host_command("");
    let mut host = Host::launch(command.env("XDG_RUNTIME_DIR", folder.path()), folder);
    let (private, socket) = (host.path("alongside"), host.path("alongside/host.sock"));
    assert_eq!(host.address, format!("unix:{}", socket.display()));
    assert_eq!((mode(&private), mode(&socket)), (0o700, 0o600));
    finish(&mut alongside(&["ps", "--host", &host.address])).exits(0);

    host.process.kill();
    fs::set_permissions(&private, Permissions::from_mode(0o777)).unwrap();
    refused(&mut command).exits(1).says("not this user's alone");
}

#[test]
fn a_stale_socket_is_replaced_and_a_live_one_is_not() {
    let mut host = Host::start("--devices 2");
    let mut rival = host_command(&format!("--listen {}", host.address));
    refused(&mut rival).exits(1).says("another process is listening");
    assert_eq!(connect([&host]).devices().len(), 2);

    host.process.kill();
    assert!(host.path("socket").exists());
    let host = host.start_again("--devices 3");
    assert_eq!(connect([&host]).devices().len(), 3);
}

#[test]
fn a_lock_that_another_holds_on_the_sockets_folder_does_not_stop_a_host() {
    let mut host = Host::start("");
    host.process.kill();
    let folder = File::open(host.path("")).unwrap();
    folder.lock().unwrap();
    assert!(host.start_again("").ps().is_empty());
}

#[test]
fn a_file_or_a_port_that_is_taken_is_a_failure_and_is_left_alone() {
    let host = Host::start("--listen tcp://127.0.0.1:0");
    let mut rival = host_command(&format!("--listen {}", host.address));
    refused(rival.env("ALONGSIDE_TOKEN", TOKEN)).exits(1).says("cannot listen on tcp://");

    let file = host.path("notes");
    fs::write(&file, "mine").unwrap();
    refused(&mut host_command(&format!("--listen unix:{}", file.display()))).exits(1);
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn tcp_needs_a_token_and_off_loopback_tls() {
    refused(&mut host_command("--listen tcp://127.0.0.1:0")).exits(2).says("needs a token");
    for address in ["tcp://0.0.0.0:0", "tcp://[::]:0"] {
        let mut command = host_command(&format!("--listen {address}"));
        refused(command.env("ALONGSIDE_TOKEN", TOKEN)).exits(2).says("--insecure");
    }
}

#[test]
fn bad_usage_is_status_2_and_says_what_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, why) in [
        ("--listen 127.0.0.1:0", "unix:PATH"),
        ("--listen tls://127.0.0.1:0", "--tls-cert"),
        ("--tls-cert Cargo.toml", "--tls-key"),
        ("--tls-cert Cargo.toml --tls-key Cargo.toml", "PEM"),
        ("--devices 0", "from 1 to"),
        ("--devices tpu", "or `gpu`"),
        ("--lease 1ms", "100 ms"),
        ("--allow-read missing", "missing"),
        ("--token-file missing", "cannot read missing"),
        ("--token-file /dev/null", "empty"),
        ("--metrics 9100", "HOST:PORT"),
        ("--log-level loud", "debug"),
    ] {
        refused(host_command(flags).env("XDG_RUNTIME_DIR", folder.path())).exits(2).says(why);
    }
    let address = format!("unix:{}/socket", folder.path().display());
    for flag in ["--devices=1", "--max-instances=1"] {
        run("probe", &format!("--host {address} {flag}"), &["bump()"])
            .exits(2)
            .says("cannot be used");
    }
    for flag in ["--lease=1m", "--token-file=t", "--tls-ca=c", "--connect-timeout=1s"] {
        run("probe", flag, &["bump()"]).exits(2).says("--host");
    }
    finish(&mut alongside(&["ps"])).exits(2).says("--host");
}

#[test]
fn gpu_devices_without_a_gpu_say_so() {
    let folder = tempfile::tempdir().unwrap();
    let run = alongside(&["run", "example:copy", "--call=copy()"]);
    for mut command in [host_command(""), run] {
        command.arg("--devices=gpu").env("XDG_RUNTIME_DIR", folder.path());
        refused(command.env("CUDA_VISIBLE_DEVICES", "")).exits(2).says("no NVIDIA GPU");
    }
}

#[test]
fn a_controller_waits_for_a_host_that_is_still_starting_but_not_for_ever() {
    let mut host = Host::start("");
    host.process.kill();
    fs::remove_file(host.path("socket")).unwrap();
    let mut patient =
        Background::start(&mut host.run("probe", "--connect-timeout 1m", &["bump()"]));
    let hasty = finish(&mut host.run("probe", "--json --connect-timeout 500ms", &["bump()"]));
    assert_eq!(hasty.exits(1).says(&host.address).outcomes()[0], "host-lost");

    let _host = host.start_again("");
    patient.finish().exits(0).prints("[1]");
}
