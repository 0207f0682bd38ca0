//! Tensors that are read in place, with peers that follow docs/protocol.md and some that do not.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use alongside_arrays::{DType, Shape, Tensor};
use alongside_protocol::{ComponentId, Request, ToHost, Version, encode};
use alongside_transport::{ConnectionWriter, SharedHeap};

use crate::rings::{RING, bytes_at, controller, host_in, offered_in};
use crate::samples::{self, ARRAYS};
use crate::streams::{decode, frame, head_payload, outgoing, run};

const MIB: usize = 1 << 20;
const UNIT: u64 = 256 << 10;
/// The header of the heap that the host reads, and its first unit.
const COUNTS: u64 = 2 * RING;
const UNITS: u64 = COUNTS + 8192;

fn tensor(dtype: DType, bytes: bytes::Bytes) -> Tensor {
    Tensor::from_bytes(dtype, Shape::new([bytes.len()]).unwrap(), bytes).unwrap()
}

fn shared(heap: &SharedHeap, value: u8) -> Tensor {
    let mut buffer = heap.allocate(DType::UInt8, MIB).unwrap();
    buffer.append(&vec![value; MIB]);
    tensor(DType::UInt8, buffer.freeze())
}

fn put(tensors: impl IntoIterator<Item = Tensor>) -> ToHost {
    ToHost::Request(1, samples::put(ARRAYS[0], tensors))
}

fn places(pairs: &[[u32; 2]]) -> Vec<u8> {
    frame(7, &Vec::from_iter(pairs.iter().flatten().flat_map(|number| number.to_le_bytes())))
}

#[test]
fn shared_and_other_buffers_keep_their_order_and_a_block_waits_for_both_ends() {
    run(async {
        let (near, far) = UnixStream::pair().unwrap();
        let (mut reader, _) = host_in(Version::V2, near);
        let writer = ConnectionWriter::new(controller(far).await.1, drop);
        let heap = writer.queue().heap().unwrap();
        let plain = |length| samples::bytes(length);
        let expected = |value| tensor(DType::UInt8, vec![value; MIB].into());

        let (one, two) = (shared(heap, 1), shared(heap, 2));
        let start = one.bytes().as_ptr();
        writer.queue().push(outgoing(&put([plain(5000), one.clone(), plain(6000), two, one])));
        writer.flush();
        let received = decode::<ToHost>(reader.next().await.unwrap()).unwrap();

        assert_ne!(shared(heap, 3).bytes().as_ptr(), start);
        assert!(received == put([plain(5000), expected(1), plain(6000), expected(2), expected(1)]));
        drop(received);
        assert_eq!(shared(heap, 4).bytes().as_ptr(), start);
    });
}

#[test]
fn a_heap_takes_only_large_number_tensors_that_fit_and_that_the_peer_can_read() {
    let ((_, writer), _far, file) = offered_in(Version::V2);
    let writer = ConnectionWriter::new(writer, drop);
    let takes = |dtype, bytes| writer.queue().heap().unwrap().allocate(dtype, bytes).is_some();
    assert!(!takes(DType::Float32, MIB));
    file.write_all_at(&[1], UNITS + 1024 * UNIT + 4096).unwrap();
    assert!(takes(DType::Float32, MIB));
    assert!(!takes(DType::Float32, MIB - 4) && !takes(DType::Float32, 257 * MIB));
    assert!(!takes(DType::Bool, MIB) && !takes(DType::String, MIB));
}

#[test]
fn only_numbers_stay_where_the_controller_can_change_them() {
    let ones = || bytes::Bytes::from(vec![1; 5000]);
    let load = ToHost::Request(1, Request::Load(ComponentId(1), ones()));
    let [bools, numbers] = [DType::Bool, DType::UInt8].map(|dtype| put([tensor(dtype, ones())]));
    for (message, stays) in [(load, false), (bools, false), (numbers, true)] {
        let ((mut reader, _), mut far, file) = offered_in(Version::V2);
        let body = encode(&message, Version::V2).unwrap().body;
        file.write_all_at(&ones(), UNITS + 3 * UNIT).unwrap();
        let head = frame(2, &head_payload(&[body.len() as u64, 5000]));
        far.write_all(&[head, places(&[[0, 3]]), frame(3, &body)].concat()).unwrap();

        let received = decode::<ToHost>(run(reader.next()).unwrap()).unwrap();
        assert!(received == message);
        file.write_all_at(&[9], UNITS + 3 * UNIT).unwrap();
        assert_eq!(received != message, stays);
        drop(received);
        assert_eq!(bytes_at(&file, COUNTS + 3 * 4, 4), 1_u32.to_le_bytes());
    }
}

#[test]
fn places_that_do_not_fit_are_refused() {
    let head = || frame(2, &head_payload(&[3, UNIT + 1, 5]));
    for (version, stream, why) in [
        (Version::V1, [head(), places(&[[0, 0]])].concat(), "but there is none"),
        (Version::V2, places(&[[0, 0]]), "over the limit of 0"),
        (Version::V2, [head(), places(&[[2, 0]])].concat(), "malformed"),
        (Version::V2, [head(), places(&[[0, 1023]])].concat(), "malformed"),
        (Version::V2, [head(), places(&[[1, u32::MAX]])].concat(), "malformed"),
        (Version::V2, [head(), places(&[[1, 0], [0, 0]])].concat(), "malformed"),
        (Version::V2, [head(), places(&[[0, 0], [0, 0]])].concat(), "malformed"),
        (Version::V2, [head(), places(&[[1, 0]]), places(&[[0, 0]])].concat(), "malformed"),
        (Version::V2, [head(), frame(3, &[1]), places(&[[0, 0]])].concat(), "malformed"),
        (Version::V2, [head(), frame(7, &[0; 7])].concat(), "malformed"),
    ] {
        let ((mut reader, _), mut far, _) = offered_in(version);
        far.write_all(&stream).unwrap();
        let error = run(reader.next()).unwrap_err().to_string();
        assert!(error.contains(why), "{stream:?}: {error}");
    }
}
