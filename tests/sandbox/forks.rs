//! A fork is an exact copy, or is refused.

use alongside::ErrorKind::*;
use alongside::{Array, Object, Options, Tensor, Value};
use tempfile::TempDir;
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{FIRST, FOREVER, act, machine, ping, probe, unruly};
use crate::seeded::Seeded;

fn step(machine: &Object, step: (u32, u32)) -> u64 {
    machine.call("step", step).wait().expect("a step succeeds")
}

#[test]
fn forks_and_resets_at_random_answer_as_instances_that_replayed_their_calls() {
    let rig = Rig::new(1);
    let fresh = machine(&rig, Options::new().fresh(true));
    for seed in 0..6 {
        let mut random = Seeded(seed);
        let mut living = vec![(machine(&rig, Options::new()), Vec::new())];
        for _ in 0..60 {
            let which = random.below(living.len());
            let kind = [0, 0, 0, 1, 2, 2, 2, 3, 4][random.below(9)];
            let next = (kind, u32::try_from(random.below(1 << 30)).unwrap());
            let (object, steps) = &mut living[which];
            let (answer, steps) = match random.below(8) {
                0 | 1 => {
                    let fork = (object.fork().unwrap(), steps.clone());
                    living.push(fork);
                    continue;
                }
                2 if which > 0 => {
                    living.swap_remove(which).0.close().unwrap();
                    continue;
                }
                3 => (step(&fresh, next), &[next][..]),
                _ => {
                    steps.push(next);
                    (step(object, next), &steps[..])
                }
            };
            let replay = machine(&rig, Options::new());
            let expected = steps.iter().map(|each| step(&replay, *each)).collect::<Vec<_>>().pop();
            assert_eq!(Some(answer), expected, "seed {seed}, after {steps:?}");
        }
    }
}

#[test]
fn a_fork_has_one_place_in_the_order_and_all_of_the_objects_devices() {
    let rig = Rig::new(3);
    let class = rig.guest("probe").class("probe").unwrap();
    let object = class.create(("a",)).unwrap().on(rig.pick(&[1, 0]));
    object.on(rig.devices()[2]).call::<u64>("push", (9,)).wait().unwrap();
    let _earlier = [1, 2].map(|entry| object.call::<Value>("push", (entry,)).submit().unwrap());
    let twin = object.fork().unwrap();
    object.call::<Value>("push", (3,)).wait().unwrap();
    twin.call::<Value>("push", (4,)).wait().unwrap();

    let logs = |it: &Object| it.on(rig.devices()).call::<Vec<Vec<u64>>>("log", ()).wait().unwrap();
    assert_eq!(logs(&object), [vec![1, 2, 3], vec![1, 2, 3], vec![9]]);
    object.close().unwrap();
    assert_eq!(logs(&twin), [vec![1, 2, 4], vec![1, 2, 4], vec![9]]);
    assert_eq!(rig.printed("construct a"), [0, 1, 2]);
    fails(object.fork(), Deleted, "closed");
    drop((class, object, twin, _earlier));
    rig.assert_empties();
    assert_eq!(rig.printed("destruct a"), [0, 0, 1, 1, 2, 2]);
}

#[test]
fn an_object_that_has_no_instance_yet_can_be_forked() {
    let rig = Rig::new(1);
    let unplaced = rig.guest("probe").class("probe").unwrap().create(("unplaced",)).unwrap();
    let fresh = probe(&rig, Options::new().fresh(true), "fresh");
    for object in [unplaced, fresh, probe(&rig, Options::new(), "placed")] {
        assert_eq!(object.fork().unwrap().on(FIRST).call::<u64>("push", (0,)).wait().unwrap(), 1);
    }
    assert_eq!(rig.printed("construct placed"), [0]);
}

#[test]
fn a_fork_keeps_a_tensor_and_its_streams_when_its_parent_goes() {
    let rig = Rig::new(1);
    let tensor = Tensor::from_vec(&[2], vec![1.5_f32, 2.0]).unwrap();
    let class = rig.guest("probe").class("keeper").unwrap();
    let keeper = class.create((&tensor,)).unwrap().on(FIRST).fork().unwrap().fork().unwrap();
    assert_eq!(keeper.call::<f64>("sum", ()).wait().unwrap(), 3.5);
    keeper.call::<Array>("get", ()).wait().unwrap();

    let speaker = probe(&rig, Options::new(), "a").fork().unwrap().fork().unwrap();
    speaker.call::<()>("say", ("hello",)).wait().unwrap();
    let lines = rig.output();
    assert_eq!(lines.iter().find(|line| line.text == "hello").unwrap().uid, speaker.uid());
}

#[test]
fn a_fork_counts_towards_the_limits_and_a_refusal_harms_nothing() {
    let rig = Rig::configured(1, |config| config.limits.instances = 2);
    let object = unruly(&rig, Options::new());
    assert_eq!(ping(&object).unwrap(), 1);
    let alone = rig.usage().unwrap().guest_memory_bytes;
    let twin = object.fork().unwrap();
    assert_eq!(rig.usage().unwrap().guest_memory_bytes, 2 * alone);
    fails(object.fork(), Limit, "2 live instances");
    drop(twin);
    assert_eq!(ping(&object.fork().unwrap()).unwrap(), 2);
    assert_eq!(ping(&object).unwrap(), 2);
}

#[test]
fn a_fork_reads_the_directories_that_its_parent_has_opened() {
    let (rig, folder) = (Rig::new(1), TempDir::new().unwrap());
    std::fs::write(folder.path().join("a"), "text").unwrap();
    let object = unruly(&rig, Options::new().read_dir("/data", folder.path()));
    let read = |object: &Object| act(object, Deed::ReadFile("/data/a".into())).unwrap();
    assert_eq!(read(&object), "text");
    assert_eq!(read(&object.fork().unwrap().fork().unwrap()), "text");
}

#[test]
fn a_poisoned_instance_cannot_be_forked_and_a_failed_fork_leaves_its_parent_alone() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new().timeout(std::time::Duration::from_millis(500)), "a");
    let twin = object.fork().unwrap();
    fails(twin.call::<()>("spin", (FOREVER,)).wait(), Timeout, "500ms");
    fails(twin.fork(), Poisoned, "spin");
    assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 1);
}

#[test]
fn a_component_with_state_that_the_host_cannot_reach_is_refused() {
    let rig = Rig::new(1);
    for (items, change, cause) in [
        ("(table 1 funcref)", "(table.set (i32.const 0) (ref.null func))", "changes its tables"),
        ("(data \"x\")", "(data.drop 0)", "drops segments"),
        ("(memory 1) (memory 1)", "", "more than one memory"),
        ("(global (mut funcref) (ref.null func))", "(global.set 0 (ref.null func))", "a reference"),
    ] {
        let text = format!(
            r#"(component
                (type $t (resource (rep i32)))
                (core func $new (canon resource.new $t))
                (core module $m
                    (import "" "new" (func $new (param i32) (result i32)))
                    {items}
                    (func (export "create") (result i32) {change} (call $new (i32.const 0))))
                (core instance $i (instantiate $m (with "" (instance (export "new" (func $new))))))
                (export $thing "thing" (type $t))
                (func (export "[constructor]thing") (result (own $thing))
                    (canon lift (core func $i "create"))))"#
        );
        let class = rig.load_bytes(wat::parse_str(text).unwrap()).unwrap().class("thing").unwrap();
        let error = fails(class.create(()).unwrap().on(FIRST).fork(), InvalidArgument, cause);
        assert_eq!(error.device(), Some(FIRST));
    }
    rig.assert_empties();
}
