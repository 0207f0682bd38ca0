//! From messages to a connection's bytes, and back.

use alongside_protocol::{DecodeError, Encoded, Version, Wire};
use alongside_transport::{
    Bounds, ConnectionWriter, FrameDecoder, FrameError, Lease, Message, MessageEncoder, Outgoing,
};
use tokio::io::{AsyncReadExt, DuplexStream};

pub(crate) const BOUNDS: Bounds = Bounds { body_bytes: 2 << 20, total_bytes: 8 << 20 };

pub(crate) fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&u32::try_from(payload.len()).unwrap().to_le_bytes()[..], &[kind], payload].concat()
}

/// The payload of the frame that announces a body and buffers of these lengths.
pub(crate) fn head_payload(lengths: &[u64]) -> Vec<u8> {
    postcard::to_stdvec(lengths).unwrap()
}

pub(crate) fn outgoing<M: Message>(message: &M) -> Outgoing {
    outgoing_in(Version::NEWEST, message)
}

pub(crate) fn outgoing_in<M: Message>(version: Version, message: &M) -> Outgoing {
    MessageEncoder { version, bounds: BOUNDS }.encode(message).unwrap()
}

/// Decodes in the newest version, with any number of items.
pub(crate) fn decode<M: Wire>(encoded: Encoded) -> Result<M, DecodeError> {
    alongside_protocol::decode(encoded, Version::NEWEST, u64::MAX)
}

/// Runs `test` on a runtime of its own.
pub(crate) fn run<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

/// A writer, and the far end of its connection, which holds `room` bytes.
pub(crate) fn connection(room: usize) -> (ConnectionWriter, DuplexStream) {
    let (near, far) = tokio::io::duplex(room);
    (ConnectionWriter::new(alongside_transport::split(near).1, drop), far)
}

/// What is written for messages that were all waiting before the first could be sent.
pub(crate) fn written(messages: impl IntoIterator<Item = Outgoing>) -> Vec<u8> {
    let ((writer, mut far), mut bytes) = (connection(1 << 20), Vec::new());
    messages.into_iter().for_each(|message| writer.queue().push(message));
    writer.close();
    let sending = writer.run(Lease::new(Lease::MAX).unwrap());
    run(async { tokio::try_join!(sending, far.read_to_end(&mut bytes)) }).unwrap();
    bytes
}

/// The messages in a stream that arrives in these pieces.
pub(crate) fn assembled<'a>(
    bounds: Bounds,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Encoded>, FrameError> {
    let (mut decoder, mut messages) = (FrameDecoder::new(bounds), Vec::new());
    for mut piece in pieces {
        while let Some(message) = decoder.feed(&mut piece)? {
            messages.push(message);
        }
        assert!(piece.is_empty(), "the decoder left bytes that it could have taken");
    }
    Ok(messages)
}

pub(crate) fn read<M: Message>(bytes: &[u8]) -> Vec<M> {
    read_in(Version::NEWEST, bytes)
}

pub(crate) fn read_in<M: Message>(version: Version, bytes: &[u8]) -> Vec<M> {
    let decode = |encoded| alongside_protocol::decode(encoded, version, u64::MAX).unwrap();
    assembled(BOUNDS, [bytes]).unwrap().into_iter().map(decode).collect()
}
