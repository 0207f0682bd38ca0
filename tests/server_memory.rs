//! A host's memory stays bounded whatever its peers do. It is the only test in its process, whose
//! peak it reads.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

#[path = "server/abuse.rs"]
mod abuse;
#[path = "server/peer.rs"]
mod peer;
#[path = "server/served.rs"]
mod served;

use std::fs;

use self::served::Served;

fn status_mib(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<u64>().unwrap() / 1024
}

#[test]
fn no_abuse_makes_a_host_grow_beyond_its_bounds() {
    let hosts = [Served::tcp(), Served::unix()];
    // Their component stays loaded, so that compiling it is no part of any peak.
    let loaded = hosts.each_ref().map(|it| it.connect().load(testkit::fixture("counter")).unwrap());
    hosts.iter().for_each(Served::assert_serves);
    let [tcp, unix] = &hosts;
    let start = status_mib("VmHWM:");
    // The peak only rises, so the one that may cost the most goes last.
    for (what, abuse, served, bound_mib) in [
        ("garbage", abuse::garbage as fn(&Served), tcp, 32),
        ("oversized frames", abuse::oversized_frames, unix, 32),
        ("idle connections", abuse::idle_connections, tcp, 32),
        ("a deaf stranger", abuse::a_stranger_that_never_reads, unix, 32),
        ("half-sent frames", abuse::half_sent_frames, tcp, 48),
        ("a deaf controller", abuse::a_controller_that_never_reads, unix, 384),
    ] {
        abuse(served);
        let grown = status_mib("VmHWM:").saturating_sub(start);
        println!("after {what}, the peak has grown by {grown} MiB");
        assert!(grown <= bound_mib, "{what} raised the peak by {grown} MiB");
    }
    drop(loaded);
    hosts.iter().for_each(Served::assert_unharmed);
}
