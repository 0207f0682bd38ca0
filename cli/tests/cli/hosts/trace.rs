//! `run --trace` on a host in another process.

use super::rig::Host;
use crate::rig::finish;
use crate::trace::spans;

#[test]
fn a_host_gives_its_own_times_unless_it_is_too_old() {
    for (version, is_old) in [(1, true), (2, false)] {
        let host = Host::start(&format!("--devices 2 --max-protocol-version {version}"));
        let file = host.path("calls.json");
        let flags = format!("--new counter(5) --trace {}", file.display());
        let ran = finish(&mut host.run("counter", &flags, &["add(1)"])).exits(0).prints("[6, 6]");
        assert_eq!(ran.stderr.contains("upgrade the host"), is_old, "{ran:?}");
        assert_eq!(spans(&file, "counter.add").len(), 2);
        assert_eq!(spans(&file, "construct").len(), if is_old { 0 } else { 2 });
    }
}
