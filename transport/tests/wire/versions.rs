//! Two sides speak the newest version that both know, and nothing later passes between them.

use std::os::unix::net::UnixStream;

use alongside_protocol::Version::{self, V1, V2};
use alongside_protocol::{ComponentId, ErrorKind, Fault, Request, ToHost, encode};
use alongside_transport::handshake::{self, Greeting, HandshakeError};
use alongside_transport::{MessageEncoder, Side, Socket, decode_message, split};

use crate::samples;
use crate::streams::{BOUNDS, run};

fn bind() -> ToHost {
    ToHost::Request(1, Request::Bind(ComponentId(2), samples::binding(1, 3)))
}

#[test]
fn both_sides_agree_on_the_older_of_their_newest_versions() {
    let greet = async |stream, peer, newest: Version| {
        let (mut reader, mut writer) = split(Socket::new(stream).stream());
        handshake::greet(&mut reader, &mut writer, peer, newest).await.unwrap()
    };
    for (controller, host, agreed) in [(V1, V1, V1), (V1, V2, V1), (V2, V1, V1), (V2, V2, V2)] {
        let (near, far) = UnixStream::pair().unwrap();
        let (near, far) = (greet(near, Side::Host, controller), greet(far, Side::Controller, host));
        assert_eq!(run(async { tokio::join!(near, far) }), (agreed, agreed));
    }
}

#[test]
fn a_later_build_is_spoken_to_for_as_long_as_it_knows_one_of_our_versions() {
    let newest = Version::NEWEST.number();
    for (oldest, agreed) in
        [(1, Some(Version::NEWEST)), (newest, Some(Version::NEWEST)), (newest + 1, None)]
    {
        assert_eq!(Greeting::OURS.agree(Greeting { oldest, newest: 900 }), agreed);
    }
    assert_eq!(Greeting::OURS.agree(Greeting { oldest: 2, newest: 1 }), None);
}

#[test]
fn without_a_shared_version_both_sides_name_the_same_one_to_upgrade() {
    let (old, new) = (Greeting { oldest: 1, newest: 2 }, Greeting { oldest: 3, newest: 4 });
    for (peer, theirs, ours) in [(Side::Host, old, new), (Side::Controller, new, old)] {
        let error = HandshakeError::NoSharedVersion { peer, theirs, ours }.to_string();
        assert!(error.ends_with("; upgrade the host"), "{error}");
    }
}

#[test]
fn a_timed_call_reaches_an_older_host_as_a_plain_one() {
    let call = samples::call(10, 6, Vec::new());
    let (timed, plain) = (Request::TimedCall(call.clone()), Request::Call(call));
    assert_eq!(encode(&timed, V1).unwrap(), encode(&plain, V1).unwrap());
}

#[test]
fn a_later_feature_is_not_sent_and_the_error_says_which_side_to_upgrade() {
    let encoder = MessageEncoder { version: V1, bounds: BOUNDS };
    let fault = Fault::from(encoder.encode(&bind()).unwrap_err());
    assert_eq!(fault.kind, ErrorKind::Denied);
    assert_eq!(
        fault.message,
        "running Python on a shared interpreter needs version 2 of the protocol, but the host \
         speaks version 1; upgrade the host"
    );
}

#[test]
fn a_later_feature_is_not_read_from_a_peer_that_agreed_on_an_older_version() {
    let error = decode_message::<ToHost>(encode(&bind(), V2).unwrap(), V1, u64::MAX).unwrap_err();
    assert!(error.to_string().contains("`Request` has no case 7 in version 1"), "{error}");
}
