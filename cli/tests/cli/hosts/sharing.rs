//! The memory that a host shares with a controller on a Unix socket.

use std::fs;

use alongside::{Cluster, Tensor};

use super::background::eventually;
use super::rig::{Host, connect};
use crate::rig::command;

/// How much of it the host has touched, if it has any.
fn shared_kib(host: &Host) -> Option<u64> {
    let maps = fs::read_to_string(format!("/proc/{}/smaps", host.process.id())).unwrap();
    let resident = |mapping: &str| -> Option<u64> {
        let kib = mapping.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"))?;
        kib.trim().parse().ok()
    };
    maps.split("memfd:alongside").skip(1).filter_map(resident).reduce(|sum, kib| sum + kib)
}

/// Of bools, which pass through the rings. The host would not touch numbers that lie in a heap.
fn send_a_mib_there_and_back(cluster: &Cluster) {
    let bools = Vec::from_iter((0..1_u32 << 20).map(|nth| nth.count_ones() % 2 == 1));
    let sent = Tensor::from_vec(&[1 << 20], bools).unwrap();
    assert!(cluster.put(&sent, cluster.devices()[0]).unwrap().read().unwrap() == sent);
}

#[test]
fn a_large_array_goes_through_it_both_ways_and_it_ends_with_the_connection() {
    let host = Host::start("");
    let cluster = connect([&host]);
    send_a_mib_there_and_back(&cluster);
    assert!(shared_kib(&host) > Some(2048));
    cluster.close();
    eventually("it was unmapped", || shared_kib(&host).is_none());
}

#[test]
fn a_host_whose_files_may_not_be_so_large_serves_without_it() {
    let (folder, mut shell) = (tempfile::tempdir().unwrap(), command("sh"));
    shell.args(["-c", r#"ulimit -f 64 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_alongside")]);
    shell.args(["host", &format!("--listen=unix:{}/socket", folder.path().display())]);
    let host = Host::launch(&mut shell, folder);
    let cluster = connect([&host]);
    send_a_mib_there_and_back(&cluster);
    assert_eq!(shared_kib(&host), None);
}
