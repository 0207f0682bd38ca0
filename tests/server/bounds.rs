//! The limit on the items in a message.

use alongside_protocol::{Limits, Value, Version, decode, encode};
use alongside_transport::Bounds;

#[test]
fn a_message_may_have_as_many_items_as_its_reader_allows_and_the_next_is_not_affected() {
    let pair = Value::Items(vec![Value::Unit; 2]);
    let encoded = encode(&Value::Items(vec![pair; 10]), Version::NEWEST).unwrap();
    assert!(decode::<Value>(encoded.clone(), Version::NEWEST, 30).is_ok());
    let refusal = decode::<Value>(encoded.clone(), Version::NEWEST, 29).unwrap_err();
    assert!(refusal.to_string().contains("too many items"), "{refusal}");
    assert!(decode::<Value>(encoded, Version::NEWEST, u64::MAX).is_ok());
}

#[test]
fn a_host_has_room_for_the_items_of_the_largest_call_and_constructor_that_it_allows() {
    for message_bytes in [1 << 20, 256 << 20, 64 << 30] {
        let items = Bounds::items_to_host(&Limits { message_bytes, ..Limits::for_memory(1 << 30) });
        let values = 2 * message_bytes / 8;
        assert!((values + 1..=values + (8 << 20)).contains(&items), "{message_bytes}: {items}");
    }
}
