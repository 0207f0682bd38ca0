//! What counts towards an instance's memory limit.

use alongside::ErrorKind::*;
use alongside::{Array, Options};
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{MIB, act, memory_limit, ping, run, tiny, unruly};

/// Grows a memory by this many pages of 64 KiB, and traps if that is refused.
fn grow(memory: u32, pages: u32) -> String {
    format!(
        "(if (i32.eq (memory.grow {memory} (i32.const {pages})) (i32.const -1)) (then unreachable))"
    )
}

#[test]
fn the_limit_is_1_gib_by_default_and_can_be_raised_to_4() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 16 << 30);
    let grower = |pages| tiny("(memory 0)", &(grow(0, pages) + "memory.size"));
    assert_eq!(run(&rig, Options::new(), grower(16_383)).unwrap(), 16_383);
    fails(run(&rig, Options::new(), grower(16_385)), OutOfMemory, "limit is 1.0 GiB");
    let most = Options::new().memory_limit_bytes(4 << 30);
    assert_eq!(run(&rig, most.clone(), grower(65_535)).unwrap(), 65_535);
    fails(run(&rig, most, grower(65_537)), OutOfMemory, "4.0 GiB");
}

#[test]
fn a_guest_may_survive_a_refusal_which_is_not_blamed_for_a_later_trap() {
    let rig = Rig::new(1);
    let object = unruly(&rig, memory_limit(16 * MIB));
    let reserve = |bytes| object.call::<bool>("try-reserve", (bytes,)).wait().unwrap();
    assert_eq!([reserve(32 * MIB), reserve(8 * MIB), reserve(32 * MIB)], [false, true, false]);
    fails(act(&object, Deed::Recurse), Trap, "call stack exhausted");
}

#[test]
fn memories_and_tables_count_together() {
    let rig = Rig::new(1);
    let limit = || memory_limit(2 * MIB);
    let body = grow(0, 20) + "i32.const 0";
    assert_eq!(run(&rig, limit(), tiny("(memory 0)", &body)).unwrap(), 0);
    for other in ["(memory 20)", "(table 160000 funcref)"] {
        let component = tiny(&format!("(memory 0) {other}"), &body);
        fails(run(&rig, limit(), component), OutOfMemory, "limit is 2.0 MiB");
    }
}

#[test]
fn a_growth_that_fails_neither_earns_nor_costs_anything() {
    let rig = Rig::new(1);
    let in_vain = "(drop (memory.grow 1 (i32.const 10))) (drop (memory.grow 0 (i32.const -1)))";
    let twice = |pages| {
        let body = [&grow(0, 20), in_vain, &grow(0, pages), "memory.size"].concat();
        run(&rig, memory_limit(2 * MIB), tiny("(memory 0) (memory 0 1)", &body))
    };
    assert_eq!(twice(10).unwrap(), 30);
    fails(twice(20), OutOfMemory, "limit is 2.0 MiB");
}

#[test]
fn a_component_that_starts_larger_than_its_limit_runs_out_of_memory() {
    let rig = Rig::new(1);
    let data = format!(r#"(memory 32) (data (i32.const 0) "{}")"#, "x".repeat(2 << 20));
    fails(run(&rig, memory_limit(MIB), tiny(&data, "i32.const 0")), OutOfMemory, "1.0 MiB");
    fails(ping(&unruly(&rig, memory_limit(1))), OutOfMemory, "limit is 1 B");
    rig.assert_empties();
}

#[test]
fn a_tensor_counts_until_it_is_returned() {
    let rig = Rig::new(1);
    let object = unruly(&rig, memory_limit(8 * MIB));
    let make = |bytes: u64| object.call::<Array>("huge-tensor", (bytes,)).wait();
    let _kept = [(); 3].map(|()| make(4 << 20).unwrap());
    assert!(rig.usage().unwrap().array_memory_bytes >= 12 << 20);
    fails(make(1 << 40), OutOfMemory, "1.0 TiB more was needed");
}

#[test]
fn handles_are_limited_however_much_memory_there_is() {
    let rig = Rig::new(1);
    let hoarded = act(&unruly(&rig, Options::new()), Deed::HoardEmptyTensors);
    fails(hoarded, OutOfMemory, "limit of 100000 handles");
}

#[test]
fn a_component_cannot_have_any_number_of_memories() {
    let rig = Rig::new(1);
    let with_memories = |count| {
        let instances = "(core instance (instantiate $m))".repeat(count);
        let text = format!(
            r#"(component
                (core module $m (memory 1) (func (export "run") (result i32) i32.const 7))
                (core instance $i (instantiate $m)) {instances}
                (func (export "run") (result s32) (canon lift (core func $i "run"))))"#
        );
        run(&rig, Options::new(), wat::parse_str(text).unwrap())
    };
    assert_eq!(with_memories(15).unwrap(), 7);
    fails(with_memories(16), Limit, "16 memories");
    rig.assert_empties();
}
