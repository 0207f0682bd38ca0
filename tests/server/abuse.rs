//! Ways to wear a host down. Each checks that others are served meanwhile.

use alongside::Device;
use alongside_protocol::ToHost;
use alongside_protocol::{ArrayId, Piece, Request, Response, Version, encode};
use alongside_transport::handshake::Greeting;
use testkit::eventually;

use crate::peer::{Peer, framed};
use crate::served::{Served, pattern};

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&u32::try_from(payload.len()).unwrap().to_le_bytes()[..], &[kind], payload].concat()
}

/// The frame that announces a message with a body and buffers of these lengths.
fn head(lengths: &[u64]) -> Vec<u8> {
    frame(2, &encode(&lengths.to_vec(), Version::NEWEST).unwrap().body)
}

pub(crate) fn garbage(served: &Served) {
    let noise = pattern(1 << 20);
    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0xff; 64], &noise.bytes()[7..]] {
        let mut stranger = Peer::silent(served);
        stranger.offer(garbage);
        assert!(Greeting::OURS.to_bytes().starts_with(&stranger.last_bytes()));

        let mut greeted = Peer::greeted(served);
        greeted.offer(garbage);
        assert_eq!(greeted.last_bytes(), b"");

        let mut admitted = Peer::opened(served);
        admitted.offer(garbage);
        assert!(admitted.goodbye().contains("unknown kind"));
    }
    let mut admitted = Peer::opened(served);
    admitted.offer(&frame(1, &[0xff; 64]));
    assert!(admitted.goodbye().contains("a message is malformed"));
}

pub(crate) fn oversized_frames(served: &Served) {
    for claim in [vec![0xff, 0xff, 0xff, 0xff, 1], head(&[1 << 60]), head(&[8, 1 << 60])] {
        let mut stranger = Peer::greeted(served);
        stranger.offer(&claim);
        assert_eq!(stranger.last_bytes(), b"");

        let mut admitted = Peer::opened(served);
        admitted.offer(&claim);
        assert!(admitted.goodbye().contains("over the limit"));
    }
}

/// Each controller announces 256 MiB, which is allowed, and stops in its first chunk.
pub(crate) fn half_sent_frames(served: &Served) {
    let start = [head(&[256 << 20]), frame(3, &[0; 2000])[..1000].to_vec()].concat();
    let mut peers: Vec<_> = (0..16).map(|_| Peer::opened(served)).collect();
    assert!(peers.iter_mut().all(|peer| peer.offer(&start)));
    let mut stranger = Peer::greeted(served);
    assert!(stranger.offer(&frame(1, &[0; 100])[..50]));
    served.assert_serves();
    assert_eq!(stranger.last_bytes(), b"", "a stranger's time runs out");
}

pub(crate) fn idle_connections(served: &Served) {
    allow_descriptors(4096);
    let idle: Vec<_> = (0..1000).map(|_| Peer::silent(served)).collect();
    served.assert_serves();
    for peer in idle {
        assert!(Greeting::OURS.to_bytes().starts_with(&peer.last_bytes()));
    }
}

/// It shows signs of life, and never the token.
pub(crate) fn a_stranger_that_never_reads(served: &Served) {
    let mut stranger = Peer::silent(served);
    assert!(stranger.offer(&Greeting::OURS.to_bytes()));
    served.assert_serves();
    eventually("the stranger was dropped", || !stranger.offer(&frame(0, &[]).repeat(100)));
}

/// It asks for a shard that is small enough to be copied into each answer: 4 GB in all, if it could.
pub(crate) fn a_controller_that_never_reads(served: &Served) {
    let (mut peer, id, devices) = (Peer::opened(served), ArrayId::Put(1), vec![Device::new(0)]);
    let piece = Piece { tensor: pattern(4000), devices: devices.clone() };
    assert!(matches!(peer.ask(Request::Put(id, vec![piece])), Response::Outcomes(_)));
    let thousand = framed(&ToHost::Request(1, Request::Read(id, devices))).repeat(1000);
    assert!((0..100).all(|_| peer.offer(&thousand)));
    served.assert_serves();
    (0..900).all(|_| peer.offer(&thousand));
    eventually("the controller was dropped", || !peer.offer(&frame(0, &[])));
}

fn allow_descriptors(count: libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it writes one `rlimit` through the pointer.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }, 0);
    limit.rlim_cur = limit.rlim_cur.max(count).min(limit.rlim_max);
    // SAFETY: it reads one `rlimit` through the pointer.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}
