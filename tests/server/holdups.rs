//! What goes wrong in one call leaves the others their answers.

use std::fs;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use alongside::{Device, Options};
use alongside_protocol::{CallId, ComponentId, Gate, Reply, Request, Response, Uid, Value};
use testkit::{eventually, fixture};

use crate::messages::Loaded;
use crate::served::Served;

#[test]
fn a_panic_while_a_call_is_answered_leaves_no_later_call_hanging() {
    let served = Served::unix();
    let session = served.host.open(Device::new(0), Arc::new(drop), Gate::default());
    let ask = |request| {
        let (sender, answer) = mpsc::channel();
        session.submit(request, Reply::new(move |response| _ = sender.send(response)));
        answer.recv_timeout(Duration::from_secs(60)).expect("it is answered")
    };
    let load = Request::Load(ComponentId(1), fs::read(fixture("counter")).unwrap().into());
    let Response::Loaded(exports) = ask(load) else { panic!("it does not load") };
    let first = Loaded::of(ComponentId(1), &exports, "add").add(1);

    // This unwinds as a panic does, without the hook that the other tests watch.
    let panicking = Reply::new(|_| std::panic::resume_unwind(Box::new(())));
    session.submit(Request::Call(first.clone()), panicking);
    let second = alongside_protocol::Call { id: CallId(2), uid: Uid(1), ..first };
    let Response::Outcomes(outcomes) = ask(Request::Call(second)) else { panic!("it failed") };
    let totals: Vec<_> = outcomes.into_iter().map(|outcome| outcome.unwrap().value).collect();
    assert_eq!(totals, [Value::Signed(7), Value::Signed(7)]);
}

#[test]
fn requests_are_read_while_a_method_that_was_brief_is_in_one_long_instruction() {
    let text = r#"(component
        (core module $m (memory 16384)
            (func (export "fill") (param i32) (memory.fill (i32.const 0) (i32.const 1) (local.get 0))))
        (core instance $i (instantiate $m))
        (func (export "fill") (param "bytes" u32) (canon lift (core func $i "fill"))))"#;
    let served = Served::unix();
    let cluster = served.connect();
    let component = cluster.load_bytes(wat::parse_str(text).unwrap()).unwrap();
    let component = component.with_options(Options::new().memory_limit_bytes(2 << 30));
    let fill = component.function("fill").unwrap().on(Device::new(0));
    (0..100).for_each(|_| fill.call::<()>((0,)).wait().unwrap());

    let long = fill.call::<()>((1 << 30,)).submit().unwrap();
    eventually("the call arrived", || served.host.census().calls == 1 || long.is_done());
    assert_eq!(cluster.usage().unwrap().calls, 1);
    long.wait().unwrap();
    served.assert_serves();
}
