//! Objects and components for tests to work on.

use alongside::{Callable, Component, Device, Object, Options, Pending, Result, Value};
use testkit::{Rig, eventually};

use crate::deed::Deed;

pub(crate) const MIB: u32 = 1 << 20;

/// In milliseconds: longer than any test runs.
pub(crate) const FOREVER: u64 = 3_600_000;

pub(crate) const FIRST: Device = Device::new(0);

/// An `unruly` object on the first device, whose constructor and destructor do nothing.
pub(crate) fn unruly(rig: &Rig, options: Options) -> Object {
    scripted(rig, options, &Deed::Nothing, &Deed::Nothing)
}

/// An `unruly` object on the first device, with a deed for its constructor and its destructor.
pub(crate) fn scripted(rig: &Rig, options: Options, first: &Deed, last: &Deed) -> Object {
    let class = rig.guest("unruly").with_options(options).class("unruly");
    class.and_then(|class| class.create((first, last))).expect("the deeds are known").on(FIRST)
}

/// A `probe` on the first device.
pub(crate) fn probe(rig: &Rig, options: Options, label: &str) -> Object {
    let class = rig.guest("probe").with_options(options).class("probe");
    class.and_then(|class| class.create((label,))).expect("a probe takes a label").on(FIRST)
}

/// An object of machine.wat on the first device.
pub(crate) fn machine(rig: &Rig, options: Options) -> Object {
    let bytes = wat::parse_str(include_str!("machine.wat")).expect("the text is well formed");
    let class = rig.load_bytes(bytes).and_then(|it| it.with_options(options).class("machine"));
    class.and_then(|class| class.create(())).expect("it has that class").on(FIRST)
}

/// A new `probe` that is busy for ever in `method`, which is `spin` or `sleep`.
pub(crate) fn busy(rig: &Rig, method: &str, label: &str) -> (Object, Pending<Value>) {
    let object = probe(rig, Options::new(), label);
    let pending = object.call(method, (FOREVER,)).submit().expect("the call is sent");
    eventually("the call started", || !rig.printed(&format!("construct {label}")).is_empty());
    (object, pending)
}

pub(crate) fn act(unruly: &Object, deed: Deed) -> Result<String> {
    unruly.call("act", (deed,)).wait()
}

/// As [`act`], but a failure of I/O is the guest's `err`, and not a panic.
pub(crate) fn attempt(unruly: &Object, deed: Deed) -> Result<String> {
    unruly.call("attempt", (deed,)).wait()
}

/// Counts from 1 on each instance.
pub(crate) fn ping(unruly: &Object) -> Result<u32> {
    unruly.call("ping", ()).wait()
}

pub(crate) fn function(component: &Component, name: &str) -> Callable {
    component.function(name).expect("the component exports it").on(FIRST)
}

pub(crate) fn memory_limit(bytes: u32) -> Options {
    Options::new().memory_limit_bytes(bytes.into())
}

/// A component whose function `run` returns the `s32` that `body` leaves, in a module with `items`.
pub(crate) fn tiny(items: &str, body: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
            (core module $m {items} (func (export "run") (result i32) {body}))
            (core instance $i (instantiate $m))
            (func (export "run") (result s32) (canon lift (core func $i "run"))))"#
    );
    wat::parse_str(text).expect("the text is well formed")
}

/// Loads a [`tiny`] component and calls it.
pub(crate) fn run(rig: &Rig, options: Options, component: Vec<u8>) -> Result<i32> {
    rig.load_bytes(component)?.with_options(options).function("run")?.on(FIRST).call(()).wait()
}
