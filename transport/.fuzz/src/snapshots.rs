//! Any bytes as a snapshot, and as the body of one whose checksums are right.

#![no_main]

use alongside::Snapshot;

const PREAMBLE_BYTES: usize = 24;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes.to_vec());
    // Cut so that a stored snapshot is a good seed for both.
    if let Some(body) = bytes.get(PREAMBLE_BYTES..bytes.len().saturating_sub(blake3::OUT_LEN)) {
        check(sealed(body));
    }
});

/// A snapshot has one form, so what is accepted must be written back as it was.
fn check(bytes: Vec<u8>) {
    if let Ok(snapshot) = Snapshot::from_bytes(bytes.clone()) {
        assert!(snapshot.device_count() > 0);
        assert_eq!(snapshot.to_bytes(), bytes);
    }
}

fn sealed(body: &[u8]) -> Vec<u8> {
    let length = (PREAMBLE_BYTES + body.len() + blake3::OUT_LEN) as u64;
    let mut bytes = [&b"\x89ALONG\r\n"[..], &1_u32.to_le_bytes(), &length.to_le_bytes()].concat();
    bytes.extend(&blake3::hash(&bytes).as_bytes()[..4]);
    bytes.extend(body);
    bytes.extend(blake3::hash(&bytes).as_bytes());
    bytes
}
