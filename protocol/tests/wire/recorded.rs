//! The format is that of the recordings. Their README says how to make a new version.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::Path;
use std::{env, fs};

use alongside_protocol::wire::handshake::Greeting;
use alongside_protocol::wire::{Order, Outgoing, ToController, ToHost};
use alongside_protocol::{Request, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, U32Deserializer};

use crate::samples::{self, ARRAYS};
use crate::streams::{BOUNDS, outgoing, read, written};

/// The recording with this name, having checked that it is what this build writes.
pub(crate) fn recording(name: &str, ours: &[u8]) -> Vec<u8> {
    let directory = format!("tests/recordings/v{}", Greeting::OURS.newest);
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    let path = directory.join(format!("{name}.bin"));
    if env::var_os("ALONGSIDE_RECORD").is_some() && !path.exists() {
        fs::create_dir_all(directory).and_then(|()| fs::write(&path, ours)).unwrap();
    }
    let recorded = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    assert!(recorded == ours, "the format of {name} has changed; see tests/recordings/README.md");
    recorded
}

fn check<M: Serialize + DeserializeOwned + PartialEq + Debug>(
    samples: impl IntoIterator<Item = (&'static str, M)>,
) {
    let bytes = |message: &M| written([Outgoing::new(message, Order::default(), &BOUNDS).unwrap()]);
    for (name, sample) in samples {
        let recorded = recording(name, &bytes(&sample));
        let decoded = read::<M>(&recorded);
        assert_eq!(decoded, [sample], "{name}");
        assert_eq!(bytes(&decoded[0]), recorded, "{name}");
    }
}

#[test]
fn the_handshake_is_as_recorded() {
    let greeting = recording("greeting", &Greeting::OURS.to_bytes());
    assert!(greeting.starts_with(b"ALONGSID") && greeting.len() == 12);
    check(samples::hellos());
    check(samples::admissions());
}

#[test]
fn messages_to_a_host_are_as_recorded() {
    check(samples::to_host());
}

#[test]
fn messages_to_a_controller_are_as_recorded() {
    check(samples::to_controller());
}

#[test]
fn a_chunked_message_and_one_that_passes_it_are_as_recorded() {
    let large = ToHost::Request(1, samples::put(ARRAYS[0], [samples::bytes((512 << 10) + 1)]));
    let small = ToHost::Request(2, Request::Census);
    let recorded = recording("chunked", &written([&large, &small].map(outgoing)));
    assert!(read::<ToHost>(&recorded) == [small, large]);
}

#[track_caller]
fn assert_complete<T: Serialize + DeserializeOwned + Debug>(cases: impl IntoIterator<Item = T>) {
    let tags: BTreeSet<_> = cases.into_iter().map(|case| encode(&case).unwrap().body[0]).collect();
    // Serde's refusal says how many cases there are, even of an enum that cannot be matched in full.
    let refusal = T::deserialize(U32Deserializer::<Error>::new(u32::MAX)).unwrap_err().to_string();
    assert!(refusal.ends_with(&format!("i < {}", tags.len())), "{tags:?} lacks a case: {refusal}");
}

#[test]
fn every_case_of_every_enum_is_recorded() {
    let (mut requests, mut notices, mut responses) = (Vec::new(), Vec::new(), Vec::new());
    for (_, message) in samples::to_host() {
        match message {
            ToHost::Request(_, request) => requests.push(request),
            ToHost::Notice(notice) => notices.push(notice),
            ToHost::Open(_) => {}
        }
    }
    for (_, message) in samples::to_controller() {
        if let ToController::Response(_, response) = message {
            responses.push(response);
        }
    }
    assert_complete(samples::to_host().into_iter().map(|(_, message)| message));
    assert_complete(samples::to_controller().into_iter().map(|(_, message)| message));
    assert_complete(requests);
    assert_complete(notices);
    assert_complete(responses);
    assert_complete(samples::values());
    assert_complete(samples::types());
    assert_complete(samples::operands());
    assert_complete(samples::likes());
    assert_complete(samples::ARRAYS);
    assert_complete(samples::AXIS_TYPES);
    assert_complete(samples::DTYPES);
    assert_complete(samples::KINDS);
    assert_complete(samples::MEMORY_KINDS);
    assert_complete(samples::PROGRESS);
    assert_complete(samples::ROLES);
    assert_complete(samples::STREAMS);
}
