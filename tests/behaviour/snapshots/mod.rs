//! Saving objects, and making new ones of what was saved.

mod files;
mod restoring;
mod taking;

use alongside::{Bytes, Class, Object, Snapshot, per_device};
use testkit::Rig;

/// The class that is named as its guest is.
fn class(rig: &Rig, name: &str) -> Class {
    rig.guest(name).class(name).unwrap()
}

/// A stash on the first devices, with these contents.
fn stash(class: &Class, rig: &Rig, contents: &[&'static str]) -> Object {
    let own = per_device(contents.iter().copied().map(Bytes::from));
    class.create((own,)).unwrap().on(&rig.devices()[..contents.len()])
}

fn contents(stash: &Object) -> Vec<Bytes> {
    stash.call("contents", ()).wait().unwrap()
}

fn add(counter: &Object, amount: i32) -> Vec<i32> {
    counter.call("add", (amount,)).wait().unwrap()
}

/// A snapshot of counters with these totals.
fn counters(rig: &Rig, totals: &[i32]) -> Snapshot {
    let counter = class(rig, "counter").create((per_device(totals),)).unwrap();
    counter.on(&rig.devices()[..totals.len()]).snapshot().wait().unwrap()
}
