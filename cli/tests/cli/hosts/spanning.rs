//! One controller, and devices on several hosts.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::thread;
use std::time::Instant;

use alongside::ErrorKind::{GuestError, InvalidArgument, Trap};
use alongside::{Array, Cluster, Device, Progress, Spec, Specialization, Tensor, per_device};
use serde_json::json;

use super::background::eventually;
use super::rig::{Host, TOKEN, assert_has, connect, fails, load, probe, push};
use crate::rig::{alongside, finish};

/// With devices 0 and 1, and 2 to 4.
fn two_hosts() -> [Host; 2] {
    [Host::start("--devices 2"), Host::start("--devices 3 --listen tcp://127.0.0.1:0")]
}

fn counting(length: u16) -> Tensor {
    Tensor::from_vec(&[length.into()], (0..length).map(f32::from).collect()).unwrap()
}

#[test]
fn devices_are_numbered_in_the_order_of_the_addresses() {
    let [a, b] = two_hosts();
    for (order, expected) in [([&a, &b], [&a, &a, &b, &b, &b]), ([&b, &a], [&b, &b, &b, &a, &a])] {
        let cluster = connect(order);
        let addresses = cluster.devices().iter().map(|it| cluster.address(*it).unwrap());
        assert_eq!(Vec::from_iter(addresses), expected.map(|it| it.address.as_str()));
        let ids: Vec<u32> = probe(&cluster).call("check", ([0; 0],)).wait().unwrap();
        assert_eq!(ids, [0, 1, 2, 3, 4]);
    }
}

#[test]
fn run_takes_several_hosts_after_one_flag_or_after_several() {
    let hosts = two_hosts();
    let [a, b] = hosts.each_ref().map(|it| it.address.as_str());
    let (component, joined) = ("tests/fixtures/probe.wasm", format!("--host={a}"));
    for words in [
        &[component, "--host", a, b][..],
        &["--host", a, b, component],
        &["--host", a, component, "--host", b],
        &[&joined, b, component],
    ] {
        let mut run = alongside(&["run", "--json", r#"--new=probe("a")"#, "--call=check([])"]);
        let ran = finish(run.args(words).env("ALONGSIDE_TOKEN", TOKEN)).exits(0);
        assert_eq!(ran.says("[device 4] destruct a").outcomes(), json!([[0, 1, 2, 3, 4]]));
    }
}

#[test]
fn the_same_host_twice_is_refused_however_it_is_spelt() {
    let [unix, tcp] = two_hosts();
    symlink(unix.path("socket"), unix.path("alias")).unwrap();
    for pair in [
        [&unix.address, &unix.address],
        [&unix.address, &format!("unix:{}", unix.path("alias").display())],
        [&tcp.address, &tcp.address.replace("127.0.0.1", "localhost")],
    ] {
        let error = fails(InvalidArgument, Cluster::builder().token(TOKEN).connect(pair));
        assert_has(error, &format!("twice, as {} and as {}", pair[0], pair[1]));
    }
}

#[test]
fn per_device_values_and_facts_follow_the_calls_order_across_hosts() {
    let hosts = two_hosts();
    let class = load(&connect(&hosts), "probe").class("probe").unwrap();
    let probe =
        class.create((per_device(["a", "b", "c"]),)).unwrap().on([4, 0, 2].map(Device::new));
    let facts = |object: &alongside::Object, method| {
        let all: Vec<BTreeMap<String, u32>> = object.call(method, ()).wait().unwrap();
        Vec::from_iter(all.iter().map(|it| [it["id"], it["index"], it["count"]]))
    };
    let part = probe.on([2, 0].map(Device::new));
    assert_eq!(facts(&part, "facts"), [[2, 0, 2], [0, 1, 2]]);
    assert_eq!(facts(&probe, "born"), [[4, 0, 3], [0, 1, 3], [2, 2, 3]]);
    assert_eq!(probe.call::<Vec<String>>("label", ()).wait().unwrap(), ["a", "b", "c"]);
    probe.call::<Vec<u64>>("push", (per_device([7, 8, 9]),)).wait().unwrap();
    assert_eq!(part.call::<Vec<Vec<u64>>>("log", ()).wait().unwrap(), [[9], [8]]);
}

#[test]
fn each_device_has_its_own_outcome_across_hosts() {
    let hosts = two_hosts();
    let pending = probe(&connect(&hosts)).call::<Vec<u32>>("check", ([1, 3],)).submit().unwrap();
    let each = pending.per_device::<u32>().into_iter().map(Result::ok);
    assert_eq!(Vec::from_iter(each), [Some(0), None, Some(2), None, Some(4)]);
    let error = fails(GuestError, pending.wait());
    let failed = error.progress().iter().filter(|it| it.1 == Progress::Failed);
    assert_eq!(Vec::from_iter(failed.map(|it| it.0.id())), [1, 3]);
}

#[test]
fn chained_calls_keep_shards_on_their_hosts_and_pass_failures_on() {
    let hosts = two_hosts();
    let cluster = connect(&hosts);
    let x = cluster.put(counting(11), [3, 0, 4, 1].map(Device::new)).unwrap();
    let alike = Specialization::new().out_specs_fn(|specs: &[Spec]| Ok(specs.to_vec()));
    let relay = probe(&cluster).class().create(("b",)).unwrap().method("relay").unwrap();
    let (relay, add) = (relay.specialize(alike).unwrap(), load(&cluster, "probe").function("add"));
    let chain = |panic_on: &[u32]| {
        let first = relay.call::<Array>((&x, 100, panic_on)).submit().unwrap();
        add.as_ref().unwrap().call::<Array>((&first.arrays().unwrap()[0], &x)).wait()
    };

    let sum = chain(&[]).unwrap();
    assert_eq!((sum.sharding(), cluster.traffic().array_bytes_sent), (x.sharding(), 44));
    let doubled = Vec::from_iter((0..11_u8).map(|it| f32::from(it * 2)));
    assert_eq!(sum.read().unwrap().as_slice::<f32>().unwrap(), doubled);
    let error = fails(Trap, chain(&[4]));
    assert_eq!(error.device(), Some(Device::new(4)));
}

#[test]
fn one_controller_drives_64_devices_on_8_hosts() {
    let hosts = [(); 8].map(|()| Host::start("--devices 8"));
    let cluster = connect(&hosts);
    let probe = probe(&cluster);
    assert_eq!(probe.call::<Vec<u32>>("check", ([0; 0],)).wait().unwrap(), Vec::from_iter(0..64));

    let before = cluster.traffic().messages_sent;
    let calls = Vec::from_iter((0..50).map(|_| probe.call("push", (0,)).submit().unwrap()));
    for (call, length) in calls.into_iter().zip(1..) {
        let lengths: Vec<u64> = call.wait().unwrap();
        assert_eq!(lengths, [length; 64]);
    }
    assert_eq!(cluster.traffic().messages_sent - before, 50 * 8);

    let x = cluster.put(counting(1000), cluster.devices()).unwrap();
    let relayed: Array = probe.call("relay", (&x, 0, [0; 0])).wait().unwrap();
    assert_eq!(relayed.read().unwrap(), counting(1000));
    assert_eq!(cluster.instances().unwrap().len(), 64);
    probe.close().unwrap();
    assert_eq!(cluster.usage().unwrap().store_entries, 0);
}

#[test]
#[ignore = "takes 9 GiB of memory"]
fn a_3_gib_array_goes_there_and_back_whole_while_small_calls_are_answered() {
    const BYTES: usize = 3 << 30;
    let host = Host::start("--listen tcp://127.0.0.1:0 --lease 5s --max-array-memory 4GiB");
    let cluster = connect([&host]);
    let probe = probe(&cluster);
    let small_calls = || (0..10).for_each(|_| _ = push(&probe).unwrap());
    small_calls();
    // A prime period, so that no chunk could take another's place unnoticed.
    let period = Vec::from_iter((0..250_007_u32).flat_map(u32::to_le_bytes));
    let mut bytes = period.repeat(BYTES / period.len() + 1);
    bytes.truncate(BYTES);
    let tensor = Tensor::from_vec(&[BYTES], bytes).unwrap();

    let started = Instant::now();
    let array = thread::scope(|scope| {
        let put = scope.spawn(|| cluster.put(&tensor, cluster.devices()).unwrap());
        eventually("the array was on its way", || cluster.traffic().array_bytes_sent > 0);
        small_calls();
        assert_eq!(cluster.usage().unwrap().shards, 0, "the calls waited for the array");
        put.join().unwrap()
    });
    let there = started.elapsed();
    let back = thread::scope(|scope| {
        let sent = cluster.traffic().messages_sent;
        let read = scope.spawn(|| array.read().unwrap());
        eventually("the array was asked for", || cluster.traffic().messages_sent > sent);
        small_calls();
        assert_eq!(cluster.traffic().array_bytes_received, 0, "the calls waited for the array");
        read.join().unwrap()
    });
    println!("there in {there:.1?}, and back in {:.1?}", started.elapsed() - there);
    assert!(back.bytes() == tensor.bytes(), "the bytes differ");
}
