//! Hosts that are away, and that come back.

use std::time::Duration;
use std::{fs, thread};

use alongside::{Cluster, Component, ErrorKind};
use alongside_host::{Config, ServerConfig};
use alongside_protocol::{Census, Limits, Version, encode};
use alongside_transport::Address;
use tempfile::TempDir;
use testkit::{eventually, fixture};

use crate::served::{Served, controller, pattern};

fn serve_in(folder: &TempDir, config: Config) -> Served {
    let listen = Some(Address::Unix(folder.path().join("host.sock")));
    Served::new(config, ServerConfig { listen, ..ServerConfig::default() })
}

fn lose(served: Served, cluster: &Cluster) {
    served.server.stop();
    assert_eq!(cluster.instances().unwrap_err().kind(), ErrorKind::HostLost);
}

fn add(cluster: &Cluster, component: &Component, device: u32) -> alongside::Result<i32> {
    let counter = component.class("counter")?.create((5,))?.on(cluster.device(device)?);
    let pending = counter.call("add", (1,)).submit()?;
    assert!(pending.wait_for(Duration::from_secs(60)), "the call is stuck");
    pending.wait()
}

#[test]
fn a_component_is_loaded_while_one_host_is_down_and_reaches_it_once_it_is_back() {
    let folder = TempDir::new().unwrap();
    let (away, stays) = (serve_in(&folder, Config::new(1)), Served::unix());
    let cluster = controller().connect([away.address(), stays.address()]).unwrap();
    lose(away, &cluster);

    let component = cluster.load(fixture("counter")).unwrap();
    assert_eq!(add(&cluster, &component, 1).unwrap(), 6);
    assert_eq!(add(&cluster, &component, 0).unwrap_err().kind(), ErrorKind::HostLost);
    let _back = serve_in(&folder, Config::new(1));
    assert_eq!(add(&cluster, &component, 0).unwrap(), 6);
}

#[test]
fn a_component_too_large_for_a_host_that_is_back_holds_up_no_other() {
    const PADDING_BYTES: usize = 68 << 20;
    let folder = TempDir::new().unwrap();
    let served = serve_in(&folder, Config::new(1));
    let cluster = served.connect();
    // A custom section with no name. Postcard writes a length as WebAssembly does.
    let length = encode(&PADDING_BYTES, Version::NEWEST).unwrap().body;
    let counter = fs::read(fixture("counter")).unwrap();
    let padded = [&counter[..], &[0], &length, &vec![0; PADDING_BYTES]].concat();
    let [small, large] = [counter, padded].map(|bytes| cluster.load_bytes(bytes).unwrap());
    lose(served, &cluster);

    let config = Config::new(1);
    let [message_bytes, array_memory_bytes, component_bytes] = [512 << 10; 3];
    let limits = Limits { message_bytes, array_memory_bytes, component_bytes, ..config.limits };
    let _back = serve_in(&folder, Config { limits, ..config });
    assert_eq!(add(&cluster, &small, 0).unwrap(), 6);
    assert_eq!(add(&cluster, &large, 0).unwrap_err().kind(), ErrorKind::HostLost);
}

#[test]
fn requests_that_race_with_closing_leave_nothing_on_the_host() {
    let served = Served::unix();
    let mut kept = Vec::new();
    for _ in 0..20 {
        let cluster = served.connect();
        let put = || cluster.put(pattern(1 << 16), cluster.devices());
        thread::scope(|scope| {
            let putting = scope.spawn(|| (0..1000).map_while(|_| put().ok()).collect::<Vec<_>>());
            put().unwrap();
            cluster.close();
            kept.push(putting.join().unwrap());
        });
    }
    eventually("every table was empty", || served.host.census() == Census::default());
}

#[test]
fn connecting_names_all_hosts_that_never_came() {
    let (folder, served) = (TempDir::new().unwrap(), Served::unix());
    let [a, b, c] = ["a", "b", "c"].map(|it| format!("unix:{}", folder.path().join(it).display()));
    let hasty = controller().connect_timeout(Duration::ZERO);
    let error = hasty.connect([&a, &served.address(), &b, &c]).unwrap_err().to_string();
    assert!(error.contains(&format!("cannot connect to {a}: ")), "{error}");
    assert!(error.ends_with(&format!("; nor to {b}, {c}")), "{error}");
}
