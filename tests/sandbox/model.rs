//! Random interleavings of create, call, fail, cancel and drop, from several threads.
//!
//! A seed fixes what each thread does; the scheduler picks how they interleave. What the callers
//! were told is then checked against what the guests printed.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use alongside::{Class, Device, ErrorKind, Object, Pending, Progress, Value};
use parking_lot::Mutex;
use testkit::Rig;

use crate::seeded::Seeded;

const THREADS: u64 = 4;
const STEPS: usize = 150;

/// One call, as its caller saw it.
struct Sent {
    uid: u64,
    devices: Vec<Device>,
    /// The line that it prints, if any. No two calls print the same.
    line: Option<String>,
    pending: Pending<Value>,
}

/// What the callers were told about one instance.
#[derive(Debug, Default)]
struct Told {
    poisonings: Vec<ErrorKind>,
    said: BTreeSet<String>,
    /// Lines of calls that were cancelled while they ran.
    perhaps_said: BTreeSet<String>,
}

/// Pairs of lines, the first of which must come before the second.
type Order = BTreeSet<(String, String)>;

#[test]
fn every_instance_ends_once_all_devices_agree_on_one_order_and_every_table_ends_empty() {
    let mut endings = BTreeSet::new();
    for seed in 0..8 {
        println!("seed {seed}");
        let rig = Rig::new(3);
        let (told, mut order) = settle(interleave(&rig, seed));
        rig.assert_empties();

        let mut logs = BTreeMap::<_, Vec<_>>::new();
        for line in rig.output().into_iter().filter(|it| it.stream == alongside::Stream::Stdout) {
            logs.entry((line.uid, line.device)).or_default().push(line.text);
        }
        assert!(logs.keys().all(|instance| told.contains_key(instance)));
        for (instance, told) in &told {
            let log = logs.remove(instance).unwrap_or_default();
            check_instance(&log, told, &mut order);
            endings.insert(told.poisonings.first().map_or("sound", |kind| kind.as_str()));
        }
        assert_acyclic(order);
    }
    assert_eq!(endings, BTreeSet::from(["cancelled", "sound", "trap"]));
}

/// Each thread's calls, in the order that it submitted them.
fn interleave(rig: &Rig, seed: u64) -> Vec<Vec<Sent>> {
    let class = rig.guest("probe").class("probe").expect("the guest has this class");
    let slots = [(); 4].map(|()| Mutex::new(None));
    thread::scope(|scope| {
        let (class, slots) = (&class, &slots);
        let start = |nth| scope.spawn(move || play(rig, class, slots, seed * THREADS + nth));
        let threads: Vec<_> = (0..THREADS).map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("no thread panics")).collect()
    })
}

fn play(rig: &Rig, class: &Class, slots: &[Mutex<Option<Object>>], seed: u64) -> Vec<Sent> {
    let mut random = Seeded(seed);
    let mut sent = Vec::<Sent>::new();
    for step in 0..STEPS {
        let slot = &slots[random.below(slots.len())];
        let create = || class.create(("it",)).expect("a probe takes a label");
        let devices = random.some_of(rig.devices());
        let object = slot.lock().get_or_insert_with(create).on(devices.clone());
        let (call, line) = match random.below(20) {
            0 | 1 => {
                slot.lock().take();
                continue;
            }
            2 => {
                object.close().expect("no destructor fails");
                slot.lock().take();
                continue;
            }
            3..=5 => {
                sent.last().inspect(|last| last.pending.cancel());
                continue;
            }
            6 => {
                sent.last().inspect(|last| _ = last.pending.per_device::<Value>());
                continue;
            }
            7 => (object.call("panic-on", ([random.below(3)],)), None),
            8..=10 => (object.call("sleep", (random.below(10),)), None),
            _ => {
                let line = format!("{seed}.{step}");
                (object.call("say", (&line,)), Some(line))
            }
        };
        match call.submit() {
            Ok(pending) => sent.push(Sent { uid: object.uid(), devices, line, pending }),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Deleted, "{error}"),
        }
    }
    sent
}

/// Waits for every call. A thread's calls on one object must run in the order that it sent them.
fn settle(threads: Vec<Vec<Sent>>) -> (BTreeMap<(u64, Device), Told>, Order) {
    let (mut told, mut order) = (BTreeMap::<_, Told>::new(), Order::new());
    for calls in threads {
        let mut latest = BTreeMap::new();
        for Sent { uid, devices, line, pending } in calls {
            if let Some(line) = &line {
                order.extend(latest.insert(uid, line.clone()).map(|before| (before, line.clone())));
            }
            let results = pending.per_device::<Value>();
            let error = pending.wait().err();
            for (device, result) in devices.into_iter().zip(results) {
                let told = told.entry((uid, device)).or_default();
                let failed = (device, Progress::Failed);
                let started = error.as_ref().is_some_and(|it| it.progress().contains(&failed));
                match (result.map_err(|error| error.kind()), started) {
                    (Ok(_), false) => told.said.extend(line.clone()),
                    (Err(kind @ (ErrorKind::Trap | ErrorKind::Cancelled)), true) => {
                        told.poisonings.push(kind);
                        told.perhaps_said.extend(line.clone());
                    }
                    (Err(ErrorKind::Poisoned | ErrorKind::Cancelled), false) => {}
                    other => panic!("a call ended as {other:?}"),
                }
            }
        }
    }
    (told, order)
}

fn check_instance(log: &[String], told: &Told, order: &mut Order) {
    let Some((first, rest)) = log.split_first() else {
        // Never reached, or cancelled before its constructor had printed.
        assert!(told.said.is_empty(), "{told:?}");
        assert!(matches!(told.poisonings[..], [] | [ErrorKind::Cancelled]), "{told:?}");
        return;
    };
    assert_eq!(first, "construct it");
    let (lines, destructions) = match rest {
        [lines @ .., last] if last == "destruct it" => (lines, 1),
        lines => (lines, 0),
    };
    assert_eq!(destructions + told.poisonings.len(), 1, "{log:?} {told:?}");
    let mut certain: Vec<_> = lines.iter().filter(|it| !told.perhaps_said.contains(*it)).collect();
    certain.sort();
    assert_eq!(certain, Vec::from_iter(&told.said));
    order.extend(lines.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())));
}

fn assert_acyclic(mut order: Order) {
    while !order.is_empty() {
        let waiting: BTreeSet<_> = order.iter().map(|(_, after)| after.clone()).collect();
        let before = order.len();
        order.retain(|(first, _)| waiting.contains(first));
        assert!(order.len() < before, "no one order fits {order:?}");
    }
}
