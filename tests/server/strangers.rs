//! Peers that are not admitted, or that break the framing, harm nobody else.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use alongside::{Cluster, Device, ErrorKind};
use alongside_protocol::{Admission, Hello, Request, ToHost};
use alongside_transport::handshake::Greeting;
use parking_lot::Mutex;
use testkit::eventually;

use crate::abuse;
use crate::peer::{Peer, framed};
use crate::served::{Served, TOKEN, controller};

const FUTURE: Greeting = Greeting { oldest: 900, newest: 901 };

/// Does this to a host of each kind, side by side.
fn survives(abuse: fn(&Served)) {
    thread::scope(|scope| {
        for serve in [Served::tcp, Served::unix] {
            scope.spawn(move || {
                let served = serve();
                abuse(&served);
                served.assert_unharmed();
            });
        }
    });
}

#[test]
fn a_wrong_token_is_denied() {
    survives(|served| {
        let error = Cluster::builder().token("a guess").connect([served.address()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied);
        assert!(error.message().contains("the token is wrong"), "{error}");
        assert!(!format!("{error:?}").contains(TOKEN) && !format!("{error:?}").contains("a guess"));
    });
}

#[test]
fn without_a_token_nothing_that_follows_is_served() {
    survives(|served| {
        let mut peer = Peer::greeted(served);
        let hello = framed(&Hello { token: None, lease: None });
        let open = framed(&ToHost::Open(Device::new(0)));
        peer.offer(&[hello, open, framed(&ToHost::Request(1, Request::Census))].concat());
        let refusal = peer.receive::<Admission>().unwrap().unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::Denied);
        assert!(refusal.message.contains("needs a token"), "{refusal}");
        assert_eq!(peer.last_bytes(), b"");
    });
}

#[test]
fn garbage_ends_only_its_own_connection() {
    survives(abuse::garbage);
}

#[test]
fn an_oversized_frame_ends_only_its_own_connection() {
    survives(abuse::oversized_frames);
}

#[test]
fn a_half_sent_frame_holds_up_nobody() {
    survives(abuse::half_sent_frames);
}

#[test]
fn a_thousand_idle_connections_lock_nobody_out() {
    survives(abuse::idle_connections);
}

#[test]
fn a_stranger_that_never_reads_is_dropped() {
    survives(abuse::a_stranger_that_never_reads);
}

#[test]
fn a_controller_that_keeps_asking_and_never_reads_is_dropped() {
    let served = Served::tcp();
    abuse::a_controller_that_never_reads(&served);
    served.assert_unharmed();
}

#[test]
fn a_controller_names_both_versions_when_they_differ() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp://{}", listener.local_addr().unwrap());
    let host = thread::spawn(move || {
        let (mut socket, _) = listener.accept()?;
        socket.write_all(&FUTURE.to_bytes()).and_then(|()| socket.read_to_end(&mut Vec::new()))
    });
    let error = controller().connect([address]).unwrap_err().to_string();
    let ours = Greeting::OURS;
    let both =
        format!("the host speaks {FUTURE} of the protocol, but the controller speaks {ours}");
    assert!(error.contains(&both), "{error}");
    assert_eq!(host.join().unwrap().unwrap(), ours.to_bytes().len(), "the token must not be sent");
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_host_logs_both_versions_when_they_differ_and_never_a_token() {
    let log = Log::default();
    let writer = log.clone();
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    logger.with_writer(move || writer.clone()).init();
    let logged = |text: &str| String::from_utf8_lossy(&log.0.lock()).contains(text);

    let served = Served::tcp();
    let mut peer = Peer::silent(&served);
    assert!(peer.offer(&FUTURE.to_bytes()));
    let ours = Greeting::OURS;
    assert_eq!(peer.last_bytes(), ours.to_bytes());
    let both =
        format!("the controller speaks {FUTURE} of the protocol, but the host speaks {ours}");
    eventually("both versions were logged", || logged(&both));

    Cluster::builder().token("a guess").connect([served.address()]).unwrap_err();
    eventually("the refusal was logged", || logged("the token is wrong"));
    served.assert_unharmed();
    assert!(!logged(TOKEN) && !logged("a guess"));
}
