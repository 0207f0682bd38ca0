//! Memory that a Unix socket's ends share, with peers that follow docs/protocol.md and some that do not.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use alongside_protocol::ToHost;
use alongside_protocol::{Version, encode};
use alongside_transport::{
    ConnectionReader, ConnectionWriter, Lease, Outgoing, Socket, WriteHalf, handshake,
};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use crate::recorded::recording;
use crate::samples::{self, ARRAYS};
use crate::streams::{BOUNDS, decode, frame, head_payload, outgoing, outgoing_in, read, run};

const HEADER: u64 = 4096;
const SLOT: u64 = 256 << 10;
pub(crate) const RING: u64 = HEADER + 8 * SLOT;

fn large(bytes: usize) -> ToHost {
    ToHost::Request(1, samples::put(ARRAYS[0], [samples::bytes(bytes)]))
}

fn halves(socket: &Socket) -> (ConnectionReader, WriteHalf) {
    let (mut reader, writer) = alongside_transport::split(socket.stream());
    reader.trust(BOUNDS, None);
    (reader, writer)
}

fn host(stream: UnixStream) -> (ConnectionReader, WriteHalf) {
    host_in(Version::V1, stream)
}

pub(crate) fn host_in(version: Version, stream: UnixStream) -> (ConnectionReader, WriteHalf) {
    let socket = Socket::new(stream);
    let (mut reader, mut writer) = halves(&socket);
    handshake::offer_memory(&socket, &mut reader, &mut writer, version);
    (reader, writer)
}

pub(crate) async fn controller(stream: UnixStream) -> (ConnectionReader, WriteHalf) {
    let socket = Socket::new(stream);
    let (mut reader, mut writer) = halves(&socket);
    handshake::accept_memory(&socket, &mut reader, &mut writer).await.unwrap();
    (reader, writer)
}

/// Sends all, and ends the stream.
async fn send(writer: WriteHalf, messages: impl IntoIterator<Item = Outgoing>) {
    let writer = ConnectionWriter::new(writer, drop);
    messages.into_iter().for_each(|message| writer.queue().push(message));
    writer.close();
    writer.run(Lease::new(Lease::MAX).unwrap()).await.unwrap();
}

/// What the socket carries for one message.
fn carried(
    writer: impl Future<Output = WriteHalf> + Send,
    mut far: &UnixStream,
    message: Outgoing,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| run(async { send(writer.await, [message]).await }));
        far.read_to_end(&mut bytes).unwrap();
    });
    bytes
}

/// A host's halves, the controller's end of its socket, and the file that came there.
fn offered() -> ((ConnectionReader, WriteHalf), UnixStream, File) {
    offered_in(Version::V1)
}

pub(crate) fn offered_in(version: Version) -> ((ConnectionReader, WriteHalf), UnixStream, File) {
    let (near, far) = UnixStream::pair().unwrap();
    let (halves, mut heartbeat, mut space) =
        (host_in(version, near), [1; 5], [MaybeUninit::uninit(); 64]);
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(&far, &mut [IoSliceMut::new(&mut heartbeat)], &mut beside, RecvFlags::empty())
        .unwrap();
    assert_eq!(heartbeat[..], frame(0, &[]));
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = beside.drain().next() else {
        panic!("no file came")
    };
    (halves, far, files.next().unwrap().into())
}

pub(crate) fn bytes_at(file: &File, offset: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset).unwrap();
    bytes
}

#[test]
fn messages_of_any_size_arrive_whole_and_in_order_both_ways() {
    let messages = [512 << 10, (2 << 20) - 1, 7 << 20, (1 << 20) + 1, 3].map(large);
    run(async {
        let (near, far) = UnixStream::pair().unwrap();
        let ((near_reader, near), (far_reader, far)) = (host(near), controller(far).await);
        for (writer, mut reader) in [(near, far_reader), (far, near_reader)] {
            let receive = async {
                for message in &messages {
                    assert!(decode::<ToHost>(reader.next().await.unwrap()).unwrap() == *message);
                }
            };
            let sending = tokio::spawn({
                let messages = messages.each_ref().map(outgoing);
                async move { send(writer, messages).await }
            });
            receive.await;
            sending.await.unwrap();
        }
    });
}

#[test]
fn a_host_fills_the_slots_that_it_is_allowed_and_sends_the_rest_as_recorded() {
    Version::ALL.into_iter().for_each(check_slots);
}

fn check_slots(version: Version) {
    let (((_, writer), far, file), message) = (offered(), large((512 << 10) + 1));
    file.write_all_at(&3_u64.to_le_bytes(), RING).unwrap();
    let frames = recording(
        version,
        "slots",
        &carried(async { writer }, &far, outgoing_in(version, &message)),
    );
    let encoded = encode(&message, version).unwrap();
    let (body, buffer) = (&encoded.body, &encoded.bulk[0]);
    assert_eq!(bytes_at(&file, RING + HEADER, body.len()), body[..]);
    assert!(bytes_at(&file, RING + HEADER + SLOT, 512 << 10) == buffer[..512 << 10]);
    assert!(frames.ends_with(&frame(5, &buffer[512 << 10..])) && frames.len() < 64);
}

#[test]
fn a_host_copies_a_slot_out_and_then_allows_another() {
    let ((mut reader, _), mut far, file) = offered();
    assert_eq!(bytes_at(&file, 0, 8), 8_u64.to_le_bytes());
    file.write_all_at(b"abc", HEADER).unwrap();
    far.write_all(&[frame(4, &[1, 3]), frame(6, &[3, 0, 0, 0])].concat()).unwrap();
    let message = run(reader.next()).unwrap();
    file.write_all_at(b"xyz", HEADER).unwrap();
    assert_eq!(message.body, b"abc"[..]);
    assert_eq!(bytes_at(&file, 0, 8), 9_u64.to_le_bytes());
}

#[test]
fn a_controller_cannot_resize_the_memory() {
    let (_host, _far, file) = offered();
    assert!(file.set_len(0).is_err() && file.set_len(4 * RING).is_err());
    assert_eq!(file.metadata().unwrap().len(), 2 * RING);
}

#[test]
fn a_slot_that_does_not_fit_is_refused() {
    let head = |length: u64| frame(4, &head_payload(&[length]));
    let slot = |length: u32| frame(6, &length.to_le_bytes());
    for (stream, why) in [
        (slot(1), "belongs to no message"),
        ([head(3), slot(0)].concat(), "1 to 3 bytes"),
        ([head(3), slot(4)].concat(), "1 to 3 bytes"),
        ([head(3), frame(6, &[3])].concat(), "1 to 3 bytes"),
        ([head(3), frame(6, &[3, 0, 0, 0, 0])].concat(), "over the limit of 4"),
        ([head(1 << 20), slot((256 << 10) + 1)].concat(), "1 to 262144 bytes"),
    ] {
        let ((mut reader, _), mut far, _) = offered();
        far.write_all(&stream).unwrap();
        let error = run(reader.next()).unwrap_err().to_string();
        assert!(error.contains(why), "{stream:?}: {error}");
    }
}

#[test]
fn a_controller_that_the_file_does_not_reach_gets_everything_by_the_socket() {
    let ((near, far), message) = (UnixStream::pair().unwrap(), large(1 << 20));
    let frames = carried(async { host(near).1 }, &far, outgoing(&message));
    assert!(read::<ToHost>(&frames) == [message]);
}

#[test]
fn a_controller_uses_only_memory_that_is_large_enough_and_cannot_shrink() {
    for (length, seals, used) in [
        (2 * RING, SealFlags::SHRINK, true),
        (2 * RING, SealFlags::GROW, false),
        (RING, SealFlags::SHRINK, false),
    ] {
        let file = File::from(memfd_create("offered", MemfdFlags::ALLOW_SEALING).unwrap());
        file.set_len(length).and(file.write_all_at(&8_u64.to_le_bytes(), 0)).unwrap();
        fcntl_add_seals(&file, seals).unwrap();
        let ((near, far), files) = (UnixStream::pair().unwrap(), [file.as_fd()]);
        let mut space = [MaybeUninit::uninit(); 64];
        let mut beside = SendAncillaryBuffer::new(&mut space);
        beside.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(&far, &[IoSlice::new(&frame(0, &[]))], &mut beside, SendFlags::empty())
            .unwrap();

        // A socket that is closed with bytes unread resets its peer.
        let _unclosed = near.try_clone().unwrap();
        let frames = carried(async { controller(near).await.1 }, &far, outgoing(&large(1 << 20)));
        assert_eq!(frames.len() < 1 << 20, used, "{length} bytes, {seals:?}");
    }
}
