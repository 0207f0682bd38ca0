//! Any bytes, through the frame decoder and then each kind of message's.

#![no_main]

mod ring;

use alongside_protocol::{
    Admission, Encoded, Hello, ToController, ToHost, Version, Wire, decode, encode,
};
use alongside_transport::{Bounds, FrameDecoder, FrameError};

const BOUNDS: Bounds = Bounds { body_bytes: 1 << 20, total_bytes: 4 << 20 };

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let whole = assemble(stream, usize::MAX);
    assert_eq!(whole, assemble(stream, stream.len() % 7 + 1), "the cuts made a difference");
    // As a bare body too, since most mutations of a frame's payload also break its length.
    let bare = stream.get(5..).map(|body| Encoded::new(body.to_vec(), Vec::new()));
    let shared = ring::receive(stream, BOUNDS);
    if whole.1 != Some(FrameError::NoSharedMemory) {
        assert_eq!(shared, whole.0, "a ring that no frame uses made a difference");
    }
    for encoded in shared.iter().chain(&bare) {
        check_stable::<ToHost>(encoded);
        check_stable::<ToController>(encoded);
        check_stable::<Hello>(encoded);
        check_stable::<Admission>(encoded);
    }
});

fn assemble(stream: &[u8], piece_bytes: usize) -> (Vec<Encoded>, Option<FrameError>) {
    let (mut decoder, mut messages) = (FrameDecoder::new(BOUNDS), Vec::new());
    for mut piece in stream.chunks(piece_bytes) {
        while let Some(fed) = decoder.feed(&mut piece).transpose() {
            match fed {
                Ok(message) => messages.push(message),
                Err(error) => return (messages, Some(error)),
            }
        }
    }
    (messages, None)
}

/// What is accepted must be something that can be written, and read back the same.
fn check_stable<M: Wire>(encoded: &Encoded) {
    for version in Version::ALL {
        let read = |encoded| decode::<M>(encoded, version, u64::MAX);
        if let Ok(message) = read(encoded.clone()) {
            let once = encode(&message, version).unwrap();
            assert_eq!(encode(&read(once.clone()).unwrap(), version).unwrap(), once);
        }
    }
}
