//! A snapshot as bytes. docs/reference/snapshots.md has the layout.

use alongside_protocol::printable;
use bytes::{Buf, BufMut, Bytes};

use super::Snapshot;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89ALONG\r\n";
const VERSION: u32 = 1;

/// The magic, the version, the length, and a checksum of those. It is the same in every version, so
/// a damaged number is never taken for a newer format or a truncation.
pub(super) const PREAMBLE_BYTES: usize = 24;
const PREAMBLE_CHECKSUM_BYTES: usize = 4;

/// The pieces that make the snapshot when laid end to end. The states are not copied.
pub fn encode(Snapshot { class, states }: &Snapshot) -> Vec<Bytes> {
    let mut table = Vec::new();
    table.put_u64_le(class.len() as u64);
    table.put_slice(class.as_bytes());
    table.put_u64_le(states.len() as u64);
    states.iter().for_each(|state| table.put_u64_le(state.len() as u64));

    let framing = PREAMBLE_BYTES + table.len() + blake3::OUT_LEN;
    let length = states.iter().map(Bytes::len).sum::<usize>() + framing;
    let mut pieces = vec![preamble(VERSION, length as u64).into(), table.into()];
    pieces.extend_from_slice(states);
    let mut hasher = blake3::Hasher::new();
    pieces.iter().for_each(|piece: &Bytes| _ = hasher.update(piece));
    pieces.push(Bytes::copy_from_slice(hasher.finalize().as_bytes()));
    pieces
}

fn preamble(version: u32, length: u64) -> Vec<u8> {
    let mut preamble = MAGIC.to_vec();
    preamble.put_u32_le(version);
    preamble.put_u64_le(length);
    let checksum = blake3::hash(&preamble);
    preamble.put_slice(&checksum.as_bytes()[..PREAMBLE_CHECKSUM_BYTES]);
    preamble
}

/// The length that a snapshot which starts with these bytes should have.
pub(super) fn declared_length(start: &[u8]) -> Result<u64> {
    if !start.iter().zip(MAGIC).all(|(found, expected)| found == expected) {
        return Err(Error::invalid("this is not a snapshot, or its first bytes are corrupted"));
    }
    let Some(found) = start.get(..PREAMBLE_BYTES) else {
        let size = start.len();
        return Err(Error::invalid(format!("the snapshot is truncated: it has only {size} bytes")));
    };
    let mut fields = &found[MAGIC.len()..];
    let (version, length) = (fields.get_u32_le(), fields.get_u64_le());
    if found != preamble(version, length) || version == 0 {
        return Err(corrupted("its header does not match its checksum"));
    }
    if version > VERSION {
        return Err(Error::invalid(format!(
            "the snapshot is newer than this release: its format is version {version}, and this \
             reads up to {VERSION}"
        ))
        .help("upgrade Alongside"));
    }
    Ok(length)
}

/// Fails unless a snapshot of `size` bytes is as long as it `declared`.
pub(super) fn check_length(size: u64, declared: u64) -> Result<()> {
    if size < declared {
        let message = format!("the snapshot is truncated: it has {size} of its {declared} bytes");
        return Err(Error::invalid(message));
    }
    if size > declared {
        return Err(corrupted(&format!("more follows the end of its {declared} bytes")));
    }
    Ok(())
}

pub(super) fn decode(bytes: Bytes) -> Result<Snapshot> {
    check_length(bytes.len() as u64, declared_length(&bytes)?)?;
    let (contents, _) = bytes
        .split_last_chunk::<{ blake3::OUT_LEN }>()
        .filter(|(contents, checksum)| blake3::hash(contents) == **checksum)
        .ok_or_else(|| corrupted("its contents do not match their checksum"))?;
    let body = contents.get(PREAMBLE_BYTES..).map(|body| bytes.slice_ref(body));
    body.and_then(read_body).ok_or_else(|| corrupted("its table does not describe its contents"))
}

fn read_body(mut body: Bytes) -> Option<Snapshot> {
    let class_bytes = body.try_get_u64_le().ok()?;
    let class = String::from_utf8(split(&mut body, class_bytes)?.into()).ok()?;
    let count = body.try_get_u64_le().ok().filter(|count| *count > 0)?;
    let lengths = split(&mut body, count.checked_mul(size_of::<u64>() as u64)?)?;
    let lengths = lengths.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    let states = lengths.map(|length| split(&mut body, length)).collect::<Option<_>>()?;
    // The name goes into messages, and no name in WIT needs escaping.
    (body.is_empty() && printable(&class, usize::MAX) == class)
        .then_some(Snapshot { class, states })
}

fn split(bytes: &mut Bytes, length: u64) -> Option<Bytes> {
    let length = usize::try_from(length).ok().filter(|length| *length <= bytes.len())?;
    Some(bytes.split_to(length))
}

fn corrupted(why: &str) -> Error {
    Error::invalid(format!("the snapshot is corrupted: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Snapshot {
        Snapshot { class: "pool".into(), states: ["abc", "", "de"].map(Bytes::from).into() }
    }

    fn refusal(bytes: &[u8]) -> String {
        Snapshot::from_bytes(bytes.to_vec()).expect_err("this should be refused").to_string()
    }

    /// Bytes with this body, whose checksums are right.
    fn sealed(body: &[u8]) -> Vec<u8> {
        let length = PREAMBLE_BYTES + body.len() + blake3::OUT_LEN;
        let contents = [&preamble(VERSION, length as u64), body].concat();
        [&contents[..], blake3::hash(&contents).as_bytes()].concat()
    }

    #[test]
    fn a_snapshot_comes_back_equal() {
        assert_eq!(Snapshot::from_bytes(sample().to_bytes()).ok(), Some(sample()));
    }

    #[test]
    fn every_truncation_and_every_flipped_bit_is_called_what_it_is() {
        let bytes = sample().to_bytes();
        for at in 0..bytes.len() {
            assert!(refusal(&bytes[..at]).contains("truncated"), "cut at {at}");
            for bit in 0..8 {
                let mut damaged = bytes.clone();
                damaged[at] ^= 1 << bit;
                assert!(refusal(&damaged).contains("corrupted"), "bit {bit} of byte {at}");
            }
        }
        assert!(refusal(&[&bytes[..], b"\n"].concat()).contains("more follows"));
    }

    #[test]
    fn a_newer_format_is_refused_with_its_version() {
        assert!(
            refusal(&preamble(2, 1000))
                .contains("newer than this release: its format is version 2")
        );
    }

    #[test]
    fn sizes_that_the_bytes_cannot_hold_are_refused_whatever_the_checksums_say() {
        assert!(refusal(&preamble(VERSION, u64::MAX)).contains("truncated"));
        let tables: [&[u64]; 6] =
            [&[], &[u64::MAX], &[0, 0], &[0, 1 << 61], &[0, 1, 1 << 40], &[0, 1, 0, 0]];
        for table in tables {
            let body: Vec<_> = table.iter().flat_map(|number| number.to_le_bytes()).collect();
            assert!(refusal(&sealed(&body)).contains("its table"), "{table:?}");
        }
    }
}
