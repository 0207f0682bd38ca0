//! Each of a host's limits, obeyed and exceeded.

use alongside::ErrorKind::*;
use alongside::{Array, Bytes, Callable, Object, Options, Tensor};
use testkit::{Rig, eventually};

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{FIRST, MIB, act, function, ping, probe, run, scripted, tiny, unruly};

/// An object for [`assert_unharmed`].
fn witness(rig: &Rig) -> Object {
    let object = scripted(rig, Options::new(), &Deed::Nothing, &Deed::Panic);
    assert_eq!(ping(&object).expect("a new object answers"), 1);
    object
}

/// Checks that a [`witness`] has kept its state, and still runs its destructor.
#[track_caller]
fn assert_unharmed(witness: Object) {
    assert_eq!(ping(&witness).expect("the instance is sound"), 2);
    fails(witness.close(), Trap, "asked to panic");
}

/// A function whose memory starts with `answers`. Each call returns the next as its `result`: a list,
/// for one, is an address and a length.
fn replaying<const WORDS: usize>(rig: &Rig, result: &str, answers: &[[u32; WORDS]]) -> Callable {
    let bytes = answers.as_flattened().iter().flat_map(|word| word.to_le_bytes());
    let stride = 4 * WORDS;
    let data: String = bytes.map(|byte| format!("\\{byte:02x}")).collect();
    let text = format!(
        r#"(component
            (core module $m
                (memory (export "memory") 641) (data (i32.const 0) "{data}")
                (global $next (mut i32) (i32.const 0))
                (func (export "run") (result i32)
                    (global.get $next)
                    (global.set $next (i32.add (global.get $next) (i32.const {stride})))))
            (core instance $i (instantiate $m))
            (alias core export $i "memory" (core memory $memory))
            (func (export "run") (result {result})
                (canon lift (core func $i "run") (memory $memory))))"#
    );
    let component = rig.load_bytes(wat::parse_str(text).expect("the text is well formed"));
    function(&component.expect("the component is valid"), "run")
}

#[test]
fn instances_are_limited_over_all_devices_until_one_is_closed() {
    let rig = Rig::configured(2, |config| config.limits.instances = 3);
    let (first, pair) = (witness(&rig), unruly(&rig, Options::new()).on(rig.devices()));
    assert_eq!(pair.call::<Vec<u32>>("ping", ()).wait().unwrap(), [1, 1]);
    let late = unruly(&rig, Options::new());
    let error = fails(ping(&late), Limit, "limit of 3 live instances");
    assert!(!error.message().contains("constructor"), "{error}");
    assert_unharmed(first);
    assert_eq!(ping(&late).unwrap(), 1);
}

#[test]
fn all_guests_memory_is_limited_together_and_the_error_says_so() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 32 << 20);
    let (neighbour, holder) = (witness(&rig), unruly(&rig, Options::new()));
    let reserve = |object: &Object| object.call::<bool>("try-reserve", (20 * MIB,)).wait().unwrap();
    assert_eq!([reserve(&holder), reserve(&neighbour)], [true, false]);
    fails(act(&holder, Deed::Allocate), OutOfMemory, "all guests' memory is 32.0 MiB");
    assert!(reserve(&neighbour), "a poisoned instance holds no memory");
    assert_unharmed(neighbour);
}

#[test]
fn array_memory_limits_puts_arguments_and_results_until_an_array_is_deleted() {
    let rig = Rig::configured(1, |config| config.limits.array_memory_bytes = 3 << 20);
    let tensor = || Tensor::from_vec(&[2 << 20], vec![0_u8; 2 << 20]).unwrap();
    let (object, relay) = (witness(&rig), probe(&rig, Options::new(), "a"));
    let put = || rig.put(tensor(), FIRST);
    let pass = || relay.call::<Array>("relay", (tensor(), 0, [0; 0])).wait();
    let make = || object.call::<Array>("huge-tensor", (2 * MIB,)).wait();
    let ways: [&dyn Fn() -> _; 3] = [&put, &pass, &make];
    for first in ways {
        let held = first().unwrap();
        for second in ways {
            fails(second(), Limit, "array memory is 3.0 MiB");
        }
        held.delete();
        eventually("the array was freed", || rig.usage().unwrap().array_memory_bytes == 0);
    }
    assert_unharmed(object);
}

#[test]
fn a_components_size_is_limited() {
    let fitting = tiny("", "i32.const 7");
    let rig = Rig::configured(1, |config| config.limits.component_bytes = fitting.len() as u64);
    fails(rig.load_bytes(tiny("", "nop i32.const 7")), Limit, "the component is");
    fails(rig.load(testkit::fixture("counter")), Limit, "the component is");
    assert_eq!(run(&rig, Options::new(), fitting).unwrap(), 7);
}

#[test]
fn the_size_of_arguments_is_limited() {
    let rig = Rig::configured(1, |config| config.limits.message_bytes = 1000);
    let object = probe(&rig, Options::new(), "a");
    fails(object.call::<()>("say", ("x".repeat(1001),)).wait(), Limit, "as a tensor");
    object.call::<()>("say", ("x".repeat(900),)).wait().unwrap();
    assert_eq!(rig.output().pop().unwrap().text.len(), 900);
}

// A result that is a little too large is counted once it has been read, and one that is far too
// large is refused unread. The two errors differ, which shows that each way was taken.

#[test]
fn the_size_of_a_result_is_limited() {
    let rig = Rig::configured(1, |config| config.limits.message_bytes = 1000);
    let object = witness(&rig);
    let string = |bytes: u32| object.call::<String>("huge-string", (bytes,)).wait();
    fails(string(1001), Limit, "the message is 1001 bytes");
    fails(string(40 * MIB), Limit, "the result is over the host's limit of 1000 B");
    assert_eq!(string(1000).unwrap().len(), 1000);
    assert_unharmed(object);
}

#[test]
fn the_size_of_a_result_of_bytes_alone_is_limited() {
    let rig = Rig::configured(1, |config| config.limits.message_bytes = 1000);
    let run = replaying(&rig, "(list u8)", &[[0, 1001], [0, 40 * MIB], [0, 1000]]);
    let next = || run.call::<Bytes>(()).wait();
    fails(next(), Limit, "the message is 1001 bytes");
    fails(next(), Limit, "the result is over the host's limit of 1000 B");
    assert_eq!(next().unwrap().len(), 1000, "it is the same instance");
}

#[test]
fn bytes_that_may_be_an_error_instead_are_limited_by_their_size_and_not_as_items() {
    let rig = Rig::configured(1, |config| {
        (config.limits.message_bytes, config.limits.list_items) = (1000, 10);
    });
    let (ok, err, oops) = (0, 1, u32::from_le_bytes(*b"oops"));
    let answers = [[ok, 0, 1001], [err, 0, 40 * MIB], [err, 48, 4], [ok, 0, 1000], [oops; 3]];
    let run = replaying(&rig, "(result (list u8) (error string))", &answers);
    let next = || run.call::<Bytes>(()).wait();
    fails(next(), Limit, "the message is 1001 bytes");
    fails(next(), Limit, "the result is over the host's limit of 1000 B");
    fails(next(), GuestError, "oops");
    assert_eq!(next().unwrap().len(), 1000, "it is the same instance");
}

#[test]
fn the_items_of_a_result_are_limited() {
    let rig = Rig::configured(1, |config| config.limits.list_items = 1000);
    let object = witness(&rig);
    let list = |items: u32| object.call::<Vec<u32>>("huge-list", (items,)).wait();
    fails(list(1001), Limit, "the lists hold more than the host's limit of 1000 items");
    fails(list(1_000_000), Limit, "the result is over the host's limit of 1000 list items");
    assert_eq!(list(1000).unwrap(), Vec::from_iter(0..1000));
    assert_unharmed(object);
}

#[test]
fn strings_in_a_list_may_fill_a_message_however_few_items_are_allowed() {
    let rig = Rig::configured(1, |config| config.limits.list_items = 1);
    let run = replaying(&rig, "(list string)", &[[8, 1], [16, 40 * MIB]]);
    assert_eq!(run.call::<Vec<String>>(()).wait().unwrap()[0].len(), 40 << 20);
}

#[test]
fn the_items_of_arguments_are_limited_unless_the_call_has_only_bytes() {
    let rig = Rig::configured(1, |config| config.limits.list_items = 1000);
    let component = rig.guest("probe");
    let floats = |count| function(&component, "echo-floats").call((vec![0.5_f32; count],)).wait();
    assert_eq!(floats(1000).ok(), Some(vec![0.5_f32; 1000]));
    fails(floats(1001), Limit, "as a tensor");

    let bytes = Bytes::from((0..=250).collect::<Vec<u8>>().repeat(20_000));
    let echoed: Bytes = function(&component, "echo-bytes").call((&bytes,)).wait().unwrap();
    assert!(echoed == bytes);
    let joined: Bytes = function(&component, "join-bytes").call((&bytes, &bytes)).wait().unwrap();
    assert!(joined == bytes.repeat(2));
}

#[test]
fn a_guest_cannot_pass_the_hosts_functions_more_than_a_message() {
    let rig = Rig::configured(1, |config| config.limits.message_bytes = 1000);
    let object = unruly(&rig, Options::new());
    assert_eq!(act(&object, Deed::Poll(1000)).unwrap(), "1000");
    fails(act(&object, Deed::Poll(9_000_000)), OutOfMemory, "more data");
    fails(ping(&object), Poisoned, "more data");
}

#[test]
fn nesting_is_limited() {
    let echo = |nesting| {
        let rig = Rig::configured(1, |config| config.limits.nesting = nesting);
        function(&rig.guest("probe"), "echo-floats").call::<Vec<f32>>(([0.5],)).wait()
    };
    assert_eq!(echo(2).unwrap(), [0.5]);
    fails(echo(1), Limit, "nested more deeply");
}
