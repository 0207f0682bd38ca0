//! Whatever arrives, decoding gives messages or an error, within its bounds.

use std::sync::Arc;
use std::thread;

use alongside_protocol::{
    Admission, Binding, ClassSignature, ComponentId, DecodeError, Encoded, ErrorKind, Exports,
    Fault, Hello, Limits, Member, Request, Role, Signature, ToController, ToHost, Type, Value,
    Version, Wire, encode,
};
use alongside_transport::{Bounds, MessageEncoder};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::allocations::largest_during;
use crate::samples::{self, ARRAYS};
use crate::streams::{BOUNDS, assembled, decode, frame, head_payload, outgoing, written};

const WHOLE: u8 = 1;
const HEAD: u8 = 2;
const CHUNK: u8 = 3;

fn head(lengths: &[u64]) -> Vec<u8> {
    frame(HEAD, &head_payload(lengths))
}

fn body(bytes: Vec<u8>) -> Encoded {
    Encoded::new(bytes, Vec::new())
}

/// Each sample's frames.
static STREAMS: std::sync::LazyLock<Vec<Vec<u8>>> = std::sync::LazyLock::new(|| {
    let to_host = samples::to_host(Version::NEWEST).into_iter().map(|(_, it)| outgoing(&it));
    let to_controller =
        samples::to_controller(Version::NEWEST).into_iter().map(|(_, it)| outgoing(&it));
    to_host.chain(to_controller).map(|message| written([message])).collect()
});

/// What is accepted must be something that can be written, and read back the same.
fn check_stable<M: Wire>(encoded: &Encoded) {
    for version in Version::ALL {
        let decode = |encoded| alongside_protocol::decode::<M>(encoded, version, u64::MAX);
        if let Ok(message) = decode(encoded.clone()) {
            let once = encode(&message, version).unwrap();
            assert_eq!(encode(&decode(once.clone()).unwrap(), version).unwrap(), once);
        }
    }
}

fn check_contained(stream: &[u8]) {
    let ((), largest) = largest_during(|| {
        for encoded in assembled(BOUNDS, [stream]).unwrap_or_default() {
            check_stable::<ToHost>(&encoded);
            check_stable::<ToController>(&encoded);
            check_stable::<Hello>(&encoded);
            check_stable::<Admission>(&encoded);
        }
    });
    assert!(largest as u64 <= BOUNDS.total_bytes + 16, "{largest} bytes were allocated at once");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_stream_gives_the_same_messages_however_it_is_cut(
        picks in vec(any::<Index>(), 1..5),
        cuts in vec(any::<Index>(), 0..20),
    ) {
        let heartbeat = frame(0, &[]);
        let stream = picks.iter().map(|pick| &pick.get(&STREAMS)[..]).collect::<Vec<_>>().join(&heartbeat[..]);
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len())).chain([0, stream.len()]).collect();
        cuts.sort_unstable();
        let messages = assembled(BOUNDS, cuts.windows(2).map(|it| &stream[it[0]..it[1]])).unwrap();
        prop_assert_eq!(messages.len(), picks.len());
        prop_assert_eq!(messages, assembled(BOUNDS, [&stream[..]]).unwrap());
    }

    #[test]
    fn a_mutated_stream_is_read_or_refused_within_bounds(
        pick: Index,
        edits in vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut stream = pick.get(&STREAMS).clone();
        for (at, byte) in edits {
            *at.get_mut(&mut stream) = byte;
        }
        check_contained(&stream);
    }

    #[test]
    fn garbage_is_read_or_refused_within_bounds(
        garbage in vec(prop_oneof![0..7_u8, any::<u8>()], 0..64),
        kind in 0..8_u8,
    ) {
        check_contained(&garbage);
        check_contained(&frame(kind, &garbage));
    }
}

#[test]
fn a_stream_may_arrive_a_byte_at_a_time() {
    let stream = STREAMS.concat();
    let messages = assembled(BOUNDS, stream.chunks(1)).unwrap();
    assert_eq!(messages.len(), STREAMS.len());
    assert_eq!(messages, assembled(BOUNDS, [&stream[..]]).unwrap());
}

#[test]
fn a_bad_frame_is_refused_before_anything_is_allocated_for_it() {
    let chunk = frame(CHUNK, &[0]);
    for (stream, why) in [
        (vec![0xff, 0xff, 0xff, 0xff, WHOLE], "over the limit of 4096"),
        (vec![0x01, 0x10, 0, 0, HEAD], "4097 bytes is over the limit"),
        (frame(0, &[0]), "over the limit of 0"),
        (frame(7, &[]), "shared memory, but there is none"),
        (frame(9, &[]), "unknown kind 9"),
        (frame(6, &[1, 0, 0, 0]), "in shared memory, but there is none"),
        ([head(&[4097]), chunk.clone()].concat(), "4097 bytes is over the limit"),
        ([head(&[1, 4096]), chunk.clone()].concat(), "4097 bytes is over the limit"),
        (head(&[1, u64::MAX, 2]), "over the limit"),
        (head(&[]), "malformed"),
        (head(&[1, 0]), "malformed"),
        ([head(&[2]), head(&[2])].concat(), "before the last had ended"),
        ([head(&[2, 2]), frame(CHUNK, &[0; 3])].concat(), "over the limit of 2"),
        (frame(HEAD, &[0xff, 0xff, 0xff, 0xff, 0x0f]), "malformed"),
        (chunk, "belongs to no message"),
    ] {
        let (result, largest) = largest_during(|| assembled(Bounds::UNTRUSTED, [&stream[..]]));
        let error = result.unwrap_err().to_string();
        assert!(error.contains(why) && largest < 1024, "{stream:?}: {error}, with {largest} bytes");
    }
}

#[test]
fn a_count_that_the_body_cannot_hold_allocates_little() {
    // A string, packed bytes, and items.
    for tag in [&[7][..], &[8, 0], &[9]] {
        let claim = body([tag, &[0xff, 0xff, 0xff, 0xff, 0x0f]].concat());
        let (result, largest) = largest_during(|| decode::<Value>(claim));
        assert!(result.is_err() && largest < 64 << 10, "{tag:?} took {largest} bytes");
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_never_exhausts_the_stack() {
    fn check<T: Wire>(opening: &[u8], closing: &[u8]) {
        let nested = |depth| body([opening.repeat(depth), vec![0], closing.repeat(depth)].concat());
        assert_eq!(decode::<T>(nested(Limits::MAX_NESTING as usize)).err(), None);
        let refusal = decode::<T>(nested(100_000)).err().map(|error| error.to_string());
        assert_eq!(refusal.as_deref(), Some("its values are nested too deeply"));
    }
    // Half of what the threads that decode have.
    let decoding = thread::Builder::new().stack_size(1 << 20).spawn(|| {
        // Items, a case, and a value for each device.
        [[9, 1], [10, 0], [15, 1]].iter().for_each(|opening| check::<Value>(opening, &[]));
        // A list, a tuple, an option, each side of a result, and a record.
        [&[14][..], &[15, 1], &[16], &[17, 0]].iter().for_each(|it| check::<Type>(it, &[]));
        check::<Type>(&[17], &[0]);
        check::<Type>(&[18, 0, 0, 1, 0], &[0]);
    });
    decoding.unwrap().join().unwrap();
}

#[test]
fn a_message_that_the_peer_would_refuse_is_not_sent() {
    let encoder = MessageEncoder { version: Version::NEWEST, bounds: Bounds::UNTRUSTED };
    let refusal =
        encoder.encode(&ToHost::Request(1, samples::put(ARRAYS[0], [samples::bytes(4096)])));
    assert_eq!(Fault::from(refusal.unwrap_err()).kind, ErrorKind::Limit);
}

#[test]
fn every_part_of_a_bindings_signatures_counts_towards_the_limit_on_items() {
    // A tree of 1022 types, with no list in it.
    let tree = (0..9).fold(Type::Unit, |half, _| Type::Result(half.clone().into(), half.into()));
    let members = vec![Member::new("", Type::Unit, String::new()); 1022];
    let function = |params, result| {
        let mut function = Signature::new(0, "f", Role::Function);
        (function.params, function.result) = (params, result);
        Arc::new(function)
    };
    for functions in [
        vec![function(Vec::new(), tree)],
        vec![function(members, Type::Unit)],
        vec![function(Vec::new(), Type::Unit); 1023],
    ] {
        let mut exports = Exports::default();
        exports.functions = functions;
        let binding = Binding { exports: exports.into(), ..samples::binding(1, 0) };
        let encoded = encode(&Request::Bind(ComponentId(2), binding), Version::V2).unwrap();
        let read =
            |items| alongside_protocol::decode::<Request>(encoded.clone(), Version::V2, items);
        assert!(read(1023).is_ok());
        assert_eq!(read(1022), Err(DecodeError::TooManyItems));
    }
}

#[test]
fn the_deepest_type_that_a_component_may_have_fits_in_a_binding() {
    let depth = 1..Limits::MAX_NESTING;
    let deepest = depth.fold(Type::Enum(Arc::default()), |ty, _| Type::List(ty.into()));
    let (mut method, mut class) = (Signature::new(0, "f", Role::Method), ClassSignature::default());
    method.params = vec![Member::new("x", deepest, String::new())];
    class.methods = vec![method.into()];
    let mut exports = Exports::default();
    exports.classes = vec![class.into()];
    let binding = Binding { exports: exports.into(), ..samples::binding(1, 0) };
    let request = Request::Bind(ComponentId(2), binding);
    assert_eq!(decode(encode(&request, Version::V2).unwrap()), Ok(request));
}
