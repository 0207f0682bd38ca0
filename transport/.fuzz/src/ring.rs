//! Reading a stream as a host does from a controller that shares its ring.

use std::fs::File;
use std::io::{Cursor, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use alongside_protocol::Encoded;
use alongside_transport::{Bounds, Socket, handshake, split};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

const HEADER_BYTES: u64 = 4096;
const SLOT_BYTES: u64 = 256 << 10;

/// The messages up to the stream's end or its first error. The stream's last bytes also fill the
/// ring's header and its first slots.
pub fn receive(stream: &[u8], bounds: Bounds) -> Vec<Encoded> {
    let (mut reader, mut writer) =
        split(tokio::io::join(Cursor::new(stream.to_vec()), tokio::io::sink()));
    let (host, controller) = UnixStream::pair().unwrap();
    handshake::offer_memory(&Socket::new(host), &mut reader, &mut writer, alongside_protocol::Version::NEWEST);
    reader.trust(bounds, None);

    let memory = offered(&controller);
    let tail = &stream[stream.len().saturating_sub(256)..];
    for offset in [0, HEADER_BYTES, HEADER_BYTES + SLOT_BYTES] {
        memory.write_all_at(tail, offset).unwrap();
    }
    std::iter::repeat_with(|| reader.try_next()).map_while(Result::ok).flatten().collect()
}

fn offered(socket: &UnixStream) -> File {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0; 5])], &mut beside, RecvFlags::empty()).unwrap();
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = beside.drain().next() else {
        panic!("the host offered no memory");
    };
    files.next().unwrap().into()
}
