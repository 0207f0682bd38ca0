//! From messages to a connection's bytes, and back.

use std::fmt::Debug;

use alongside_protocol::wire::{
    self, Bounds, Courier, Decoder, FrameError, Lease, Order, Outgoing,
};
use alongside_protocol::{Encoded, decode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, DuplexStream};

pub(crate) const BOUNDS: Bounds = Bounds { body_bytes: 2 << 20, total_bytes: 8 << 20 };

pub(crate) fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&u32::try_from(payload.len()).unwrap().to_le_bytes()[..], &[kind], payload].concat()
}

pub(crate) fn outgoing<M: Serialize>(message: &M) -> Outgoing
where
    for<'a> Order: From<&'a M>,
{
    Outgoing::new(message, message.into(), &BOUNDS).unwrap()
}

/// Runs `test` on a runtime of its own.
pub(crate) fn run<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

/// A courier, and the far end of its connection, which holds `room` bytes.
pub(crate) fn courier(room: usize) -> (Courier, DuplexStream) {
    let (near, far) = tokio::io::duplex(room);
    (Courier::new(wire::split(near).1, drop), far)
}

/// What is written for messages that were all waiting before the first could be sent.
pub(crate) fn written(messages: impl IntoIterator<Item = Outgoing>) -> Vec<u8> {
    let ((courier, mut far), mut bytes) = (courier(1 << 20), Vec::new());
    messages.into_iter().for_each(|message| courier.outbox().push(message));
    courier.close();
    let sending = courier.run(Lease::new(Lease::MAX).unwrap());
    run(async { tokio::try_join!(sending, far.read_to_end(&mut bytes)) }).unwrap();
    bytes
}

/// The messages in a stream that arrives in these pieces.
pub(crate) fn assembled<'a>(
    bounds: Bounds,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Encoded>, FrameError> {
    let (mut decoder, mut messages) = (Decoder::new(bounds), Vec::new());
    for mut piece in pieces {
        while let Some(message) = decoder.feed(&mut piece)? {
            messages.push(message);
        }
        assert!(piece.is_empty(), "the decoder left bytes that it could have taken");
    }
    Ok(messages)
}

pub(crate) fn read<M: DeserializeOwned + Debug>(bytes: &[u8]) -> Vec<M> {
    assembled(BOUNDS, [bytes]).unwrap().into_iter().map(|it| decode(it, None).unwrap()).collect()
}
