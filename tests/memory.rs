//! The process's memory stays bounded whatever guests do. This is the only test in its process, so
//! that nothing else moves the figures.

#![cfg(target_os = "linux")]

#[path = "sandbox/deed.rs"]
mod deed;

use std::fs;
use std::time::Duration;

use alongside::{Class, Cluster, Device, ErrorKind, Options, Value};

use self::deed::Deed;

const MIB: u64 = 1 << 20;
const GUEST_LIMIT_BYTES: u64 = 48 * MIB;

/// A figure from the kernel: `VmRSS` for now, or `VmHWM` for the peak.
fn resident_bytes(figure: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("Linux has this file");
    let line = status.lines().find(|line| line.starts_with(figure));
    let kib = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok());
    kib.expect("the figure is a number") << 10
}

fn misbehave(class: &Class) {
    let first = Device::new(0);
    let create = |class: &Class, deeds: (&Deed, &Deed)| {
        class.create(deeds).expect("the deeds are known").on(first)
    };
    let options = Options::new().memory_limit_bytes(GUEST_LIMIT_BYTES);
    let limited = class.with_options(options.clone());
    let hurried = class.with_options(options.timeout(Duration::from_millis(200)));
    let nothing = &Deed::Nothing;

    let hoards = [Deed::Allocate, Deed::HoardTensors, Deed::HoardHandles, Deed::Poll(1_000_000)];
    for deed in hoards.iter().chain(&[Deed::Recurse, Deed::Panic, Deed::Exit(1)]) {
        for [constructor, method, destructor] in
            [[deed, nothing, nothing], [nothing, deed, nothing], [nothing, nothing, deed]]
        {
            let object = create(&limited, (constructor, destructor));
            let called = object.call::<String>("act", (method,)).wait();
            assert_ne!(called.is_ok(), object.close().is_ok(), "{deed:?} fails once");
        }
    }
    for deed in
        [Deed::Spin, Deed::Sleep, Deed::Fill, Deed::Flood(u64::MAX), Deed::HoardEmptyTensors]
    {
        let object = create(&hurried, (nothing, nothing));
        assert!(object.call::<String>("act", (deed,)).wait().is_err());
    }
    // Expanded, this list would take 400 MB.
    let huge = create(&limited, (nothing, nothing)).call::<Value>("huge-list", (10_000_000,));
    assert_eq!(huge.wait().err().map(|error| error.kind()), Some(ErrorKind::Limit));
}

#[test]
fn resident_memory_stays_bounded_through_every_misdeed_and_does_not_creep() {
    let builder = Cluster::builder().cache_directory(Some(testkit::cache_directory()));
    let cluster = builder.local(1).unwrap();
    let class = cluster.load(testkit::fixture("unruly")).unwrap().class("unruly").unwrap();
    let settled = || {
        testkit::eventually("the guests were gone", || cluster.usage().unwrap().store_entries == 0);
        resident_bytes("VmRSS")
    };
    let peak_at_start = resident_bytes("VmHWM");

    misbehave(&class);
    let warm = settled();
    misbehave(&class);
    misbehave(&class);
    let (crept, peak) = (settled().saturating_sub(warm), resident_bytes("VmHWM") - peak_at_start);
    println!("the peak rose by {} MiB, and {} KiB crept in", peak / MIB, crept >> 10);

    // One guest at its limit, the tensor buffers that are kept for reuse, and what the host copies.
    assert!(peak < 3 * GUEST_LIMIT_BYTES, "the peak rose by {} MiB", peak / MIB);
    assert!(crept < 16 * MIB, "{} MiB crept in", crept / MIB);
}
