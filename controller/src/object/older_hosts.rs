//! Running a guest that imports `arrays@1.1.0` on hosts that have only 1.0.0.
//!
//! The two differ only in the last cases of `dtype`, so the guest's code suits both. The component's
//! declaration of its import is changed to the older one. Such a host never gives it a tensor of the
//! newer dtypes, and traps if it makes one.

use std::ops::Range;

use alongside_arrays::DType;
use bytes::Bytes;

const NEWER: &[u8] = b"alongside:guest/arrays@1.1.0";
const OLDER: &[u8] = b"alongside:guest/arrays@1.0.0";

// From the component model's binary format.
const HEADER_BYTES: usize = 8;
const TYPE_SECTION: u8 = 7;
const IMPORT_SECTION: u8 = 10;
const ENUM: u8 = 0x6d;

/// The component with its import changed, or `None` if it has no such import or is damaged.
pub(super) fn with_older_arrays(component: &[u8]) -> Option<Bytes> {
    let (header, mut rest) = component.split_at_checked(HEADER_BYTES)?;
    let newer_dtype = dtype_enum(|_| true);
    let older_dtype = dtype_enum(|dtype| !dtype.is_narrow());
    let (mut changed, mut imports_newer) = (header.to_vec(), false);
    while let Some((&id, after_id)) = rest.split_first() {
        let (length, after_length) = read_length(after_id)?;
        let (section, later) = after_length.split_at_checked(length)?;
        let (place, replacement) = match id {
            TYPE_SECTION => (find(section, &newer_dtype), &older_dtype[..]),
            IMPORT_SECTION => (find(section, NEWER), OLDER),
            _ => (None, &[][..]),
        };
        imports_newer |= id == IMPORT_SECTION && place.is_some();
        let parts = match place {
            Some(place) => [&section[..place.start], replacement, &section[place.end..]],
            None => [section, &[], &[]],
        };
        changed.push(id);
        write_length(parts.iter().map(|part| part.len()).sum(), &mut changed);
        parts.iter().for_each(|part| changed.extend_from_slice(part));
        rest = later;
    }
    imports_newer.then(|| changed.into())
}

fn dtype_enum(has: fn(&DType) -> bool) -> Vec<u8> {
    let names: Vec<_> = DType::KNOWN.iter().copied().filter(has).map(DType::name).collect();
    let mut bytes = vec![ENUM];
    write_length(names.len(), &mut bytes);
    for name in names {
        write_length(name.len(), &mut bytes);
        bytes.extend(name.replace('_', "-").bytes());
    }
    bytes
}

fn find(section: &[u8], wanted: &[u8]) -> Option<Range<usize>> {
    let start = section.windows(wanted.len()).position(|window| window == wanted)?;
    Some(start..start + wanted.len())
}

/// A LEB128 number of at most 32 bits, and the bytes after it.
fn read_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let last = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let (digits, rest) = bytes.split_at(last + 1);
    Some((digits.iter().rev().fold(0, |high, byte| high << 7 | usize::from(byte & 0x7f)), rest))
}

fn write_length(mut length: usize, bytes: &mut Vec<u8>) {
    while length >= 0x80 {
        bytes.push(length.to_le_bytes()[0] | 0x80);
        length >>= 7;
    }
    bytes.push(length.to_le_bytes()[0]);
}

#[cfg(test)]
mod tests {
    use super::*;

    const COPY: &[u8] = include_bytes!("../../bundled/copy.wasm");

    #[test]
    fn only_a_whole_component_with_the_newer_import_is_changed() {
        let older = with_older_arrays(COPY).unwrap();
        assert!(find(&older, OLDER).is_some() && find(&older, &dtype_enum(|_| true)).is_none());
        assert_eq!(with_older_arrays(&older), None);
        for length in [0, 7, 9, 10, COPY.len() - 1] {
            assert_eq!(with_older_arrays(&COPY[..length]), None);
        }
    }
}
