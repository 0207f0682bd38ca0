//! Each version's format is that of its recordings. Their README says how to extend the protocol.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::Path;
use std::{env, fs};

use alongside_protocol::{
    DecodeError, Encoded, Request, ToController, ToHost, Version, Wire, decode, encode,
};
use alongside_transport::Message;
use alongside_transport::handshake::Greeting;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, U32Deserializer};

use crate::samples::{self, ARRAYS};
use crate::streams::{outgoing_in, read_in, written};

/// The newest version that a release speaks. Nothing is recorded for it, or for an older one.
const FROZEN: Version = Version::V1;

/// The recording with this name, having checked that it is what this build writes.
///
/// A version's directory holds only what is new or different, so the rest is an older version's.
pub(crate) fn recording(version: Version, name: &str, ours: &[u8]) -> Vec<u8> {
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let path = |version: Version| recordings.join(format!("v{version}/{name}.bin"));
    let find = || {
        let older = Version::ALL.into_iter().filter(|older| *older <= version);
        older.rev().find_map(|older| fs::read(path(older)).ok())
    };
    if env::var_os("ALONGSIDE_RECORD").is_some()
        && version > FROZEN
        && find().as_deref() != Some(ours)
    {
        fs::create_dir_all(path(version).parent().unwrap()).unwrap();
        fs::write(path(version), ours).unwrap();
    }
    let advice = "see tests/recordings/README.md";
    let recorded = find().unwrap_or_else(|| panic!("version {version} lacks {name}; {advice}"));
    assert!(recorded == ours, "the format of {name} in version {version} has changed; {advice}");
    recorded
}

fn check<M: Message + PartialEq + Debug>(
    version: Version,
    samples: impl IntoIterator<Item = (&'static str, M)>,
) {
    let bytes = |message: &M| written([outgoing_in(version, message)]);
    for (name, sample) in samples {
        let recorded = recording(version, name, &bytes(&sample));
        let decoded = read_in::<M>(version, &recorded);
        assert_eq!(decoded, [sample], "{name}");
        assert_eq!(bytes(&decoded[0]), recorded, "{name}");
    }
}

#[test]
fn the_handshake_is_as_recorded() {
    for version in Version::ALL {
        let greeting = recording(version, "greeting", &Greeting::up_to(version).to_bytes());
        assert!(greeting.starts_with(b"ALONGSID") && greeting.len() == 12);
        check(version, samples::hellos());
        check(version, samples::admissions());
    }
}

#[test]
fn messages_to_a_host_are_as_recorded() {
    for version in Version::ALL {
        check(version, samples::to_host(version));
    }
}

#[test]
fn messages_to_a_controller_are_as_recorded() {
    for version in Version::ALL {
        check(version, samples::to_controller(version));
    }
}

#[test]
fn a_chunked_message_and_one_that_passes_it_are_as_recorded() {
    for version in Version::ALL {
        let large = ToHost::Request(1, samples::put(ARRAYS[0], [samples::bytes((512 << 10) + 1)]));
        let small = ToHost::Request(2, Request::Census);
        let ours = written([&large, &small].map(|message| outgoing_in(version, message)));
        assert!(
            read_in::<ToHost>(version, &recording(version, "chunked", &ours)) == [small, large]
        );
    }
}

/// The cases that a version's decoder knows must be those of the samples: no more, and no fewer.
#[track_caller]
fn assert_complete<T: Wire>(version: Version, cases: impl IntoIterator<Item = T>) {
    let tag = |case| encode(&case, version).unwrap().body[0];
    let is_known = |tag: &u8| {
        let bare = Encoded::new(vec![*tag], Vec::new());
        !matches!(decode::<T>(bare, version, 0), Err(DecodeError::UnknownCase { .. }))
    };
    let recorded: BTreeSet<_> = cases.into_iter().map(tag).collect();
    assert_eq!(recorded, (0..128).filter(is_known).collect(), "in version {version}");
}

#[test]
fn every_case_of_every_enum_is_recorded() {
    for version in Version::ALL {
        let (mut requests, mut notices, mut responses) = (Vec::new(), Vec::new(), Vec::new());
        for (_, message) in samples::to_host(version) {
            match message {
                ToHost::Request(_, request) => requests.push(request),
                ToHost::Notice(notice) => notices.push(notice),
                ToHost::Open(_) => {}
            }
        }
        for (_, message) in samples::to_controller(version) {
            if let ToController::Response(_, response) = message {
                responses.push(response);
            }
        }
        assert_complete(version, samples::to_host(version).into_iter().map(|(_, message)| message));
        assert_complete(
            version,
            samples::to_controller(version).into_iter().map(|(_, message)| message),
        );
        assert_complete(version, requests);
        assert_complete(version, notices);
        assert_complete(version, responses);
        assert_complete(version, samples::values());
        assert_complete(version, samples::types());
        assert_complete(version, samples::operands());
        assert_complete(version, samples::likes());
        assert_complete(version, samples::ARRAYS);
        assert_complete(version, samples::AXIS_TYPES);
        let later = samples::narrow_dtypes().filter(|_| version >= Version::V2);
        assert_complete(version, samples::DTYPES.into_iter().chain(later));
        assert_complete(version, samples::KINDS);
        assert_complete(version, samples::MEMORY_KINDS);
        assert_complete(version, samples::PROGRESS);
        assert_complete(version, samples::ROLES);
        assert_complete(version, samples::STREAMS);
    }
}

/// The compiler checks this for the other enums, but these cannot be matched in full.
#[test]
fn every_case_of_the_array_enums_has_a_layout() {
    #[track_caller]
    fn check<T: DeserializeOwned + Debug>(samples: &[T]) {
        // Serde's refusal says how many cases there are.
        let refusal = T::deserialize(U32Deserializer::<Error>::new(u32::MAX)).unwrap_err();
        let count = format!("i < {}", samples.len());
        assert!(refusal.to_string().ends_with(&count), "{samples:?} lacks a case: {refusal}");
    }
    check(&samples::AXIS_TYPES);
    check(&samples::DTYPES.into_iter().chain(samples::narrow_dtypes()).collect::<Vec<_>>());
    check(&samples::MEMORY_KINDS);
}
