//! Growing and recycling buffers.

use alongside_arrays::Buffer;

#[test]
fn a_buffer_keeps_its_contents_and_alignment_as_it_grows() {
    let (mut buffer, mut expected) = (Buffer::with_capacity(0).unwrap(), Vec::new());
    for byte in 0..100 {
        let chunk = vec![byte; usize::from(byte) * 99 + 1];
        buffer.extend_from_slice(&chunk).unwrap();
        expected.extend(chunk);
        assert!(buffer.as_ptr().addr().is_multiple_of(16));
    }
    let address = buffer.as_ptr();
    let frozen = buffer.freeze();
    assert_eq!((frozen.as_ptr(), &frozen[..]), (address, &expected[..]));
}

#[test]
fn a_large_buffer_is_reused_after_its_last_owner_and_shows_nothing_old() {
    let size = 9 << 20;
    let first = Buffer::copy_of(&vec![0xff; size]).unwrap();
    let (address, tail) = (first.as_ptr(), first.slice(size - 1..));
    drop(first);
    let meanwhile = Buffer::with_capacity(size).unwrap();
    assert_ne!(meanwhile.as_ptr(), address);
    drop(tail);

    let mut second = Buffer::with_capacity(size).unwrap();
    assert_eq!((second.as_ptr(), second.len()), (address, 0));
    second.resize(size).unwrap();
    assert!(second[..] == vec![0; size]);
}

#[test]
fn an_impossible_allocation_is_an_error_that_spares_the_contents() {
    for size in [1 << 60, usize::MAX] {
        assert!(Buffer::with_capacity(size).unwrap_err().is_out_of_memory());
        let mut buffer = Buffer::default();
        buffer.extend_from_slice(b"kept").unwrap();
        assert!(buffer.resize(size).unwrap_err().is_out_of_memory());
        assert_eq!(&buffer[..], b"kept");
    }
}
