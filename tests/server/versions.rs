//! Controllers and hosts that speak different versions of the protocol.

use std::sync::{Arc, mpsc};

use alongside::{Array, Builder, Cluster, DType, ErrorKind, Shape, Tensor};
use alongside_host::{Config, ServerConfig};
use alongside_protocol::Version::{self, V1};
use alongside_protocol::{Binding, ComponentId, Request, ToHost};
use alongside_transport::Address;
use tempfile::TempDir;
use testkit::fixture;

use crate::peer::Peer;
use crate::served::{Served, assert_works, controller};

const NEWEST: Version = Version::NEWEST;

/// On a Unix socket in `folder`, or else on loopback.
fn host(version: Version, folder: Option<&TempDir>) -> Served {
    let listen = folder.map(|folder| Address::Unix(folder.path().join("host.sock")));
    let settings = ServerConfig { listen, max_protocol_version: version, ..Default::default() };
    Served::new(Config::new(2), settings)
}

/// Uses each kind of message that version 1 has.
fn assert_all_of_version_1_works(builder: Builder, served: &Served) {
    let (printed, lines) = mpsc::channel();
    let builder = builder.on_output(move |line| _ = printed.send(line.text));
    let cluster = builder.connect([served.address()]).unwrap();
    assert_eq!(cluster.protocol_version(), V1);
    assert_works(&cluster, 2 << 20);

    let class = cluster.load(fixture("probe")).unwrap().class("probe").unwrap();
    let probe = class.create(("old",)).unwrap().on(cluster.devices()[0]);
    let refusal = probe.call::<u32>("check", ([0],)).wait().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::GuestError);
    assert_eq!(lines.try_recv().unwrap(), "construct old");
    assert!(cluster.instances().unwrap().iter().any(|instance| instance.uid == probe.uid()));

    let endless = probe.call::<()>("sleep", (3_600_000,)).submit().unwrap();
    endless.cancel();
    assert_eq!(endless.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    cluster.close();
    served.assert_unharmed();
}

#[test]
fn a_new_controller_uses_an_old_host() {
    for folder in [None, Some(&TempDir::new().unwrap())] {
        assert_all_of_version_1_works(controller(), &host(V1, folder));
    }
}

#[test]
fn a_narrow_dtype_says_to_upgrade_an_old_host_which_still_runs_a_new_guest() {
    let served = host(V1, None);
    let cluster = controller().connect([served.address()]).unwrap();
    let tensor = |dtype| Tensor::from_bytes(dtype, Shape::new([1]).unwrap(), vec![1].into());
    let error = cluster.put(tensor(DType::Int4).unwrap(), cluster.devices()[0]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert!(error.message().starts_with("the dtype int4 needs version 2"), "{error}");
    assert!(error.message().contains("upgrade the host at"), "{error}");

    let copy = cluster.load("example:copy").unwrap().function("copy").unwrap();
    let bytes = tensor(DType::UInt8).unwrap();
    let copied: Array = copy.on(cluster.devices()[0]).call((&bytes,)).wait().unwrap();
    assert_eq!(copied.read().unwrap(), bytes);
}

#[test]
fn an_old_controller_uses_a_new_host() {
    for folder in [None, Some(&TempDir::new().unwrap())] {
        assert_all_of_version_1_works(controller().max_protocol_version(V1), &host(NEWEST, folder));
    }
}

#[test]
fn a_cluster_has_the_version_of_its_oldest_host() {
    let (old, new) = (host(V1, None), host(NEWEST, None));
    let mixed = controller().connect([new.address(), old.address()]).unwrap();
    assert_eq!(mixed.protocol_version(), V1);
    assert_eq!(new.connect().protocol_version(), NEWEST);
    assert_eq!(Cluster::local(1).unwrap().protocol_version(), NEWEST);
}

#[test]
fn a_host_may_come_back_in_another_version() {
    let folder = TempDir::new().unwrap();
    let mut served = host(V1, Some(&folder));
    let cluster = served.connect();
    let _kept = cluster.load(fixture("counter")).unwrap();
    for version in [NEWEST, V1] {
        served.server.stop();
        assert_eq!(cluster.instances().unwrap_err().kind(), ErrorKind::HostLost);
        served = host(version, Some(&folder));
        assert_works(&cluster, 1 << 10);
        assert_eq!(cluster.protocol_version(), version);
    }
}

#[test]
fn a_message_of_a_later_version_than_was_agreed_ends_only_its_own_connection() {
    let served = host(V1, None);
    let binding = Binding { image: ComponentId(1), exports: Arc::default(), program: "".into() };
    let mut peer = Peer::opened(&served);
    peer.send(&ToHost::Request(1, Request::Bind(ComponentId(2), binding)));
    assert!(peer.goodbye().contains("`Request` has no case 7 in version 1"));
    served.assert_unharmed();
}
