//! Well-framed nonsense from a controller that has the token.

use std::sync::Arc;

use alongside::{Device, ErrorKind};
use alongside_protocol::{
    ArrayId, Call, CallId, Census, ComponentId, Encoded, Fault, Notice, Request, Response, Uid,
    Value, Version, decode, encode,
};
use alongside_protocol::{ToController, ToHost};
use proptest::prelude::{Rng, any};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use testkit::eventually;

use crate::messages::{DEVICES, Loaded, plain, put};
use crate::peer::{Peer, framed};
use crate::served::Served;

const KEPT: ArrayId = ArrayId::Put(1);

fn fault(response: Response) -> Option<Fault> {
    match response {
        Response::Failed(fault) => Some(fault),
        Response::Outcomes(outcomes) => outcomes.into_iter().find_map(Result::err),
        _ => None,
    }
}

fn edited(mut call: Call, edit: impl FnOnce(&mut Call)) -> Request {
    edit(&mut call);
    Request::Call(call)
}

#[test]
fn a_senseless_request_fails_and_the_connection_goes_on() {
    use ErrorKind::{HostLost, InvalidArgument, InvalidComponent};
    let served = Served::tcp();
    let mut peer = Peer::opened(&served);
    let counter = Loaded::new(&mut peer, 1, "counter", "add");
    let copy = Loaded::new(&mut peer, 2, "copy", "copy");
    assert_eq!(fault(peer.ask(put(KEPT, &DEVICES))), None);

    let (absent, twice) = (Device::new(9), vec![DEVICES[0]; 2]);
    let many: Vec<_> = (0..100_000).map(Device::new).collect();
    let given = |id, values| edited(counter.add(id), |it| it.arguments = Arc::new(plain(values)));
    let built = |id, edit: fn(&mut alongside_protocol::Blueprint)| {
        edited(counter.add(id), |it| edit(Arc::make_mut(it.blueprint.as_mut().unwrap())))
    };
    for (what, request, kind) in [
        ("an unknown object", edited(counter.add(1), |it| it.blueprint = None), HostLost),
        ("an unknown component", built(2, |it| it.component = ComponentId(9)), HostLost),
        ("an unknown constructor", built(3, |it| it.constructor = Some(99)), InvalidArgument),
        ("no constructor", built(4, |it| it.constructor = None), InvalidArgument),
        ("an unknown function", edited(counter.add(5), |it| it.function = 99), InvalidArgument),
        (
            "an unknown device",
            edited(counter.add(6), |it| it.targets[1].device = absent),
            InvalidArgument,
        ),
        (
            "a target twice",
            edited(counter.add(7), |it| it.targets[1] = it.targets[0]),
            InvalidArgument,
        ),
        ("a wrong type", given(8, vec![Value::Bool(true)]), InvalidArgument),
        ("a wrong range", given(9, vec![Value::Signed(i64::MAX)]), InvalidArgument),
        ("too few values", given(10, Vec::new()), InvalidArgument),
        ("too many values", given(11, vec![Value::Signed(1); 100_000]), InvalidArgument),
        ("no value of its own", given(12, vec![Value::PerDevice(Vec::new())]), InvalidArgument),
        ("an unknown argument", Request::Call(copy.copy(13, ArrayId::Put(9))), HostLost),
        ("an unknown array", Request::Read(ArrayId::Put(9), DEVICES.into()), HostLost),
        ("a read twice", Request::Read(KEPT, twice.clone()), InvalidArgument),
        ("a removal twice", Request::Remove(Uid(8), twice.clone()), InvalidArgument),
        ("a shard twice", put(ArrayId::Put(2), &twice), InvalidArgument),
        ("a shard astray", put(ArrayId::Put(2), &[absent]), InvalidArgument),
        ("countless devices", Request::Remove(Uid(8), many), InvalidArgument),
        ("no component", Request::Load(ComponentId(3), "text".into()), InvalidComponent),
    ] {
        let fault = fault(peer.ask(request));
        assert_eq!(fault.as_ref().map(|it| it.kind), Some(kind), "{what}: {fault:?}");
    }
    peer.send(&ToHost::Notice(Notice::Cancel(CallId(99))));
    peer.send(&ToHost::Notice(Notice::Delete(ArrayId::Put(99), vec![absent])));
    peer.send(&ToHost::Notice(Notice::Unload(ComponentId(99))));
    assert_eq!(fault(peer.ask(Request::Call(counter.add(20)))), None);
    assert_eq!(fault(peer.ask(Request::Call(copy.copy(21, KEPT)))), None);
    assert_eq!(served.host.census().components, 2, "a load that failed holds no place");
    drop(peer);
    served.assert_unharmed();
}

#[test]
fn a_session_is_opened_first_and_once() {
    let served = Served::unix();
    let mut early = Peer::admitted(&served);
    early.send(&ToHost::Request(1, Request::Census));
    assert!(early.goodbye().contains("must open a session"));
    let mut twice = Peer::opened(&served);
    twice.send(&ToHost::Open(Device::new(0)));
    assert!(twice.goodbye().contains("already open"));
    let mut last = Peer::admitted(&served);
    last.send(&ToHost::Open(Device::new(u32::MAX)));
    assert_eq!(fault(last.ask(put(KEPT, &DEVICES[..1]))).unwrap().kind, ErrorKind::InvalidArgument);
    served.assert_unharmed();
}

#[test]
fn a_call_that_never_ends_cannot_be_hidden_behind_another_with_its_id() {
    let served = Served::unix();
    let mut peer = Peer::opened(&served);
    let copy = Loaded::new(&mut peer, 1, "copy", "copy");
    let waits_for_itself = copy.copy(1, ArrayId::Result(CallId(1), 0));
    peer.send(&ToHost::Request(1, Request::Call(waits_for_itself)));
    let refusal = fault(peer.ask(edited(copy.copy(1, KEPT), |it| it.uid = Uid(2)))).unwrap();
    assert!(refusal.message.contains("already pending"), "{refusal}");
    drop(peer);
    served.assert_unharmed();
}

#[test]
fn many_loads_under_one_id_are_all_answered() {
    let served = Served::unix();
    let mut peer = Peer::opened(&served);
    let load = ToHost::Request(1, Request::Load(ComponentId(1), "text".into()));
    assert!(peer.offer(&framed(&load).repeat(10_000)));
    for _ in 0..10_000 {
        assert!(matches!(peer.receive(), Some(ToController::Response(1, Response::Failed(_)))));
    }
    assert_eq!(served.host.census(), Census::default());
    served.assert_unharmed();
}

#[test]
fn one_controller_cannot_name_anothers_arrays_or_components() {
    let served = Served::unix();
    let (mut owner, mut other) = (Peer::opened(&served), Peer::opened(&served));
    let counter = Loaded::new(&mut owner, 1, "counter", "add");
    assert_eq!(fault(owner.ask(put(KEPT, &DEVICES))), None);
    other.send(&ToHost::Notice(Notice::Delete(KEPT, DEVICES.into())));
    for request in [Request::Read(KEPT, DEVICES.into()), Request::Call(counter.add(1))] {
        assert_eq!(fault(other.ask(request.clone())).unwrap().kind, ErrorKind::HostLost);
        assert_eq!(fault(owner.ask(request)), None);
    }
}

/// A message that decodes, and differs from `message` in a byte or two.
fn mutated(message: &ToHost, runner: &mut TestRunner) -> Option<ToHost> {
    let Encoded { body, bulk, .. } = encode(message, Version::NEWEST).unwrap();
    let mut body = body.to_vec();
    for _ in 0..=runner.rng().next_u32() % 2 {
        let (at, byte, small) =
            any::<(proptest::sample::Index, u8, bool)>().new_tree(runner).ok()?.current();
        *at.get_mut(&mut body) = if small { byte % 4 } else { byte };
    }
    decode(Encoded::new(body, bulk), Version::NEWEST, u64::MAX).ok()
}

#[test]
fn mutated_messages_harm_nobody_and_leave_nothing() {
    let (served, mut runner) = (Served::unix(), TestRunner::deterministic());
    // It keeps the components compiled from one round to the next.
    let mut keeper = Peer::opened(&served);
    let load = |peer: &mut Peer| {
        (Loaded::new(peer, 1, "counter", "add"), Loaded::new(peer, 2, "copy", "copy"))
    };
    load(&mut keeper);
    let mut sent = 0;
    for _ in 0..20 {
        let mut peer = Peer::opened(&served);
        let (counter, copy) = load(&mut peer);
        for id in 1..=30 {
            let result = ArrayId::Result(CallId(id + 40), 0);
            let requests = [
                put(KEPT, &DEVICES),
                Request::Call(counter.add(id)),
                Request::Call(copy.copy(id + 40, KEPT)),
                Request::Call(copy.copy(id + 80, result)),
                Request::Read(result, DEVICES.into()),
                Request::Remove(Uid(id), DEVICES.into()),
            ];
            let notices = [Notice::Cancel(CallId(id + 80)), Notice::Delete(result, DEVICES.into())];
            let requests = requests.map(|it| ToHost::Request(id, it));
            for message in requests.into_iter().chain(notices.map(ToHost::Notice)) {
                // These two would end the round early.
                let goes_on = |it: &ToHost| {
                    !matches!(it, ToHost::Open(_) | ToHost::Request(_, Request::Close))
                };
                let mutant = mutated(&message, &mut runner).filter(goes_on);
                sent += usize::from(mutant.as_ref().is_some_and(|it| *it != message));
                peer.send(&mutant.unwrap_or(message));
            }
        }
        peer.send(&ToHost::Request(u64::MAX, Request::Census));
        while !matches!(
            peer.receive().expect("the connection lasts"),
            ToController::Response(u64::MAX, _)
        ) {}
    }
    assert!(sent > 1000, "only {sent} mutants were sent");
    drop(keeper);
    eventually("no call was pending", || served.host.census().calls == 0);
    served.assert_unharmed();
}
