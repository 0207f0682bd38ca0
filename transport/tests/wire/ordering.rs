//! A small message passes a large one, unless their order matters.

use std::sync::Arc;

use alongside_protocol::{
    Arguments, ArrayId, Blueprint, Call, CallId, ComponentId, Notice, Operand, Request, Response,
    Uid,
};
use alongside_protocol::{ToController, ToHost};
use alongside_transport::Lease;
use tokio::io::AsyncReadExt;

use crate::samples::{self, array, bytes};
use crate::streams::{BOUNDS, assembled, connection, decode, outgoing, read, run, written};

const LARGE: usize = 600 << 10;
const KEPT: ArrayId = ArrayId::Put(1);
const OTHER: ArrayId = ArrayId::Put(2);

fn ask(request: Request) -> ToHost {
    ToHost::Request(0, request)
}

fn call(id: u64, uid: u64, arrays: &[ArrayId]) -> ToHost {
    ask(Request::Call(samples::call(id, uid, arrays.iter().copied().map(array).collect())))
}

/// A call on object `id` that constructs it from component 1, with these operands.
fn first_call(id: u64, operands: Vec<Operand>) -> ToHost {
    let blueprint = Blueprint {
        component: ComponentId(1),
        constructor: None,
        arguments: Arc::new(Arguments { values: Vec::new(), operands }),
        options: Arc::default(),
    };
    ask(Request::Call(Call { blueprint: Some(blueprint.into()), ..samples::call(id, id, vec![]) }))
}

/// Call 1, on object 1, which takes `KEPT`.
fn large_call() -> ToHost {
    first_call(1, vec![array(KEPT), Operand::Whole(bytes(LARGE))])
}

fn result_of(call: u64) -> ArrayId {
    ArrayId::Result(CallId(call), 0)
}

fn delete(id: ArrayId) -> ToHost {
    ToHost::Notice(Notice::Delete(id, Vec::new()))
}

fn cancel(id: u64) -> ToHost {
    ToHost::Notice(Notice::Cancel(CallId(id)))
}

fn unload(id: u64) -> ToHost {
    ToHost::Notice(Notice::Unload(ComponentId(id)))
}

fn remove(uid: u64) -> ToHost {
    ask(Request::Remove(Uid(uid), Vec::new()))
}

fn fetch(id: ArrayId) -> ToHost {
    ask(Request::Read(id, Vec::new()))
}

/// The positions of `messages`, in the order that they arrive.
fn arrivals(messages: &[ToHost]) -> Vec<usize> {
    let arrived = read::<ToHost>(&written(messages.iter().map(outgoing)));
    arrived.iter().map(|it| messages.iter().position(|sent| sent == it).unwrap()).collect()
}

#[test]
fn a_small_message_passes_a_large_one_that_it_does_not_depend_on() {
    for small in [
        call(2, 2, &[OTHER]),
        first_call(2, vec![array(KEPT)]),
        fetch(KEPT),
        delete(OTHER),
        cancel(2),
        remove(2),
        unload(2),
        ask(Request::Census),
    ] {
        assert_eq!(arrivals(&[large_call(), small.clone()]), [1, 0], "{small:?}");
    }
}

#[test]
fn a_small_message_stays_behind_a_large_one_that_it_depends_on() {
    let put = ask(samples::put(KEPT, [bytes(LARGE)]));
    let load = ask(Request::Load(ComponentId(1), bytes(LARGE).bytes().clone()));
    let after_call = vec![
        call(2, 1, &[]),
        call(2, 2, &[result_of(1)]),
        first_call(2, vec![array(result_of(1))]),
        fetch(result_of(1)),
        delete(result_of(1)),
        delete(KEPT),
        cancel(1),
        remove(1),
        unload(1),
        ask(Request::Close),
    ];
    for (large, smalls) in [
        (large_call(), after_call),
        (put, vec![call(2, 2, &[KEPT]), fetch(KEPT), delete(KEPT)]),
        (load, vec![first_call(2, Vec::new()), unload(1)]),
    ] {
        for small in smalls {
            assert_eq!(arrivals(&[large.clone(), small.clone()]), [0, 1], "{small:?}");
        }
    }
}

#[test]
fn a_message_that_is_held_back_holds_back_those_that_depend_on_it() {
    let held = call(2, 2, &[result_of(1), OTHER]);
    for small in [call(3, 2, &[]), call(3, 3, &[result_of(2)]), delete(OTHER), cancel(2), remove(2)]
    {
        assert_eq!(arrivals(&[large_call(), held.clone(), small.clone()]), [0, 1, 2], "{small:?}");
    }
}

#[test]
fn a_binding_keeps_its_place_among_messages_about_itself_and_its_image() {
    let bind = |id, image, program_bytes| {
        ask(Request::Bind(ComponentId(id), samples::binding(image, program_bytes)))
    };
    let load = |id| ask(Request::Load(ComponentId(id), bytes(LARGE).bytes().clone()));
    let on_image = first_call(2, Vec::new());
    for (large, small, order) in [
        (load(5), bind(1, 5, 0), [0, 1]),
        (bind(1, 5, LARGE), unload(5), [0, 1]),
        (bind(1, 5, LARGE), unload(1), [0, 1]),
        (bind(1, 5, LARGE), first_call(2, Vec::new()), [0, 1]),
        (load(6), bind(1, 5, 0), [1, 0]),
        (bind(1, 5, LARGE), bind(2, 5, 0), [1, 0]),
        (bind(3, 1, LARGE), on_image, [1, 0]),
    ] {
        assert_eq!(arrivals(&[large, small.clone()]), order, "{small:?}");
    }
}

#[test]
fn a_hosts_last_words_pass_no_answer() {
    let large = ToController::Response(1, Response::Shards(vec![bytes(LARGE)]));
    let small = ToController::Response(2, Response::Shards(Vec::new()));
    let (done, goodbye) =
        (ToController::Response(3, Response::Done), ToController::Goodbye("".into()));
    let arrived = read::<ToController>(&written([&large, &done, &goodbye, &small].map(outgoing)));
    assert!(arrived == [small, large, done, goodbye]);
}

#[test]
fn neither_lane_starves_the_other() {
    let (writer, far) = connection(1024);
    let (queue, sending) = (writer.queue(), writer.run(Lease::new(Lease::MAX).unwrap()));
    // A new small call is always waiting, until the large message has arrived.
    let receiving = async {
        let (mut reader, _writer) = alongside_transport::split(far);
        reader.trust(BOUNDS, None);
        queue.push(outgoing(&ask(samples::put(KEPT, [bytes(4 << 20)]))));
        for passed in 0..100 {
            queue.push(outgoing(&call(passed, 2, &[])));
            writer.flush();
            if decode::<ToHost>(reader.next().await.unwrap()).unwrap() != call(passed, 2, &[]) {
                return passed;
            }
        }
        panic!("the large message never arrived");
    };
    let passed = run(async {
        tokio::select! {
            ended = sending => panic!("the sending ended: {ended:?}"),
            passed = receiving => passed,
        }
    });
    assert!(passed >= 8, "only {passed} small calls passed 16 chunks");
}

#[test]
fn an_idle_connection_carries_heartbeats_which_are_no_messages() {
    let (writer, mut far) = connection(1024);
    let sending = writer.run(Lease::new(Lease::MIN).unwrap());
    let mut heard = [1; 15];
    run(async {
        tokio::select! {
            ended = sending => panic!("the sending ended: {ended:?}"),
            read = far.read_exact(&mut heard) => read.unwrap(),
        }
    });
    assert_eq!((heard, assembled(BOUNDS, [&heard[..]])), ([0; 15], Ok(Vec::new())));
}

#[test]
fn the_gate_is_shut_while_too_much_is_waiting() {
    let (writer, mut far) = connection(1 << 20);
    let (queue, large) = (writer.queue(), ask(samples::put(KEPT, [bytes(4 << 20)])));
    // The first is being written, and does not count.
    for _ in 0..17 {
        assert!(queue.gate().is_open());
        queue.push(outgoing(&large));
    }
    assert!(!queue.gate().is_open());
    let (lease, mut sink) = (Lease::new(Lease::MAX).unwrap(), tokio::io::sink());
    run(async {
        tokio::select! {
            ended = writer.run(lease) => panic!("{ended:?}"),
            ended = tokio::io::copy(&mut far, &mut sink) => panic!("{ended:?}"),
            () = queue.gate().opened() => {}
        }
    });
}

#[test]
fn large_answers_to_reads_hold_up_more_reads_and_no_calls() {
    let (writer, _far) = connection(1);
    let queue = writer.queue();
    let answer = ToController::Response(1, Response::Shards(vec![bytes(4 << 20)]));
    (0..20).for_each(|_| queue.push(outgoing(&answer)));
    assert!(queue.gate().is_open() && !queue.read_gate().is_open());
    writer.close();
    assert!(queue.read_gate().is_open());
}
