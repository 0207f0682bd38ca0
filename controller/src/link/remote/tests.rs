//! What a link sends for bindings, as seen by a host that the test plays itself.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use alongside_protocol::Version::{V1, V2};
use alongside_protocol::{
    Admission, Binding, Blueprint, Call, CallId, ComponentId, ErrorKind, Fault, Hello, Limits,
    Notice, Reply, Request, Response, ToController, ToHost, Uid, Version, Welcome,
};
use alongside_transport::handshake::Greeting;
use alongside_transport::{Bounds, FrameDecoder, Message, MessageEncoder, decode_message};
use tempfile::TempDir;

use super::{Settings, connect};
use crate::link::Link;
use crate::process::block_on;

const IMAGE: ComponentId = ComponentId(1);
const BOUND: ComponentId = ComponentId(2);

/// Only so that a test fails, and does not hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// A link, and where its host listens.
struct Rig {
    link: Box<dyn Link>,
    listener: UnixListener,
    address: String,
    _folder: TempDir,
}

/// The host's end of one connection.
struct Host {
    socket: UnixStream,
    decoder: FrameDecoder,
    version: Version,
}

impl Rig {
    fn new(version: Version) -> (Self, Host) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("host.sock");
        let (listener, address) =
            (UnixListener::bind(&path).unwrap(), format!("unix:{}", path.display()));
        let (link, host) = thread::scope(|scope| {
            let host = scope.spawn(|| Host::accept(&listener, version));
            let peers = connect(vec![address.clone()], Settings::default(), Arc::new(drop));
            (block_on(peers).unwrap().remove(0).link, host.join().unwrap())
        });
        (Self { link, listener, address, _folder: folder }, host)
    }

    /// One whose host has the image and its binding.
    fn bound() -> (Self, Host) {
        let (rig, mut host) = Self::new(V2);
        for request in [load(), bind()] {
            let answer = rig.ask(request.clone());
            host.answer(&request, loaded());
            assert_eq!(answer(), loaded());
        }
        (rig, host)
    }

    /// Sends a request. What it returns waits for the answer.
    fn ask(&self, request: Request) -> impl FnOnce() -> Response + use<> {
        let (sender, receiver) = mpsc::channel();
        self.link.request(request, Reply::new(move |response| _ = sender.send(response)));
        move || receiver.recv_timeout(PATIENCE).unwrap()
    }

    fn lose(&self, host: Host) {
        let answer = self.ask(Request::Census);
        drop(host);
        assert_eq!(failure(answer()).kind, ErrorKind::HostLost);
    }

    /// Loses the host, and makes the link reach its successor with a `Census`.
    fn restart(&self, host: Host, version: Version) -> Host {
        self.lose(host);
        drop(self.ask(Request::Census));
        Host::accept(&self.listener, version)
    }

    fn assert_needs_upgrade(&self, request: Request) {
        let fault = failure(self.ask(request)());
        let advice = format!("the host speaks version 1; upgrade the host at {}", self.address);
        assert!(fault.kind == ErrorKind::Denied && fault.message.ends_with(&advice), "{fault:?}");
    }

    /// Nothing has been sent that the test has not seen.
    fn assert_idle(&self, host: &mut Host) {
        drop(self.ask(Request::Census));
        host.answer(&Request::Census, Response::Done);
    }
}

impl Host {
    fn accept(listener: &UnixListener, version: Version) -> Self {
        let (mut socket, _) = listener.accept().unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(&Greeting::up_to(version).to_bytes()).unwrap();
        socket.read_exact(&mut [0; 12]).unwrap();
        let mut host = Self { socket, decoder: FrameDecoder::new(Bounds::WELCOME), version };
        host.receive::<Hello>();
        let limits = Limits::for_memory(1 << 30);
        host.send::<Admission>(&Ok(Welcome {
            host: 1,
            devices: vec![None],
            limits,
            lease: PATIENCE,
        }));
        assert!(matches!(host.receive(), ToHost::Open(_)));
        host
    }

    fn send<M: Message>(&mut self, message: &M) {
        let encoder = MessageEncoder { version: self.version, bounds: Bounds::WELCOME };
        let mut frames = Vec::new();
        encoder.encode(message).unwrap().frame_into(&mut frames);
        self.socket.write_all(&frames).unwrap();
    }

    fn receive<M: Message>(&mut self) -> M {
        loop {
            let mut byte = [0];
            self.socket.read_exact(&mut byte).unwrap();
            if let Some(encoded) = self.decoder.feed(&mut &byte[..]).unwrap() {
                return decode_message(encoded, self.version, u64::MAX).unwrap();
            }
        }
    }

    #[track_caller]
    fn answer(&mut self, expected: &Request, response: Response) {
        match self.receive() {
            ToHost::Request(number, request) if request == *expected => {
                self.send(&ToController::Response(number, response));
            }
            other => panic!("{other:?} came in place of {expected:?}"),
        }
    }

    #[track_caller]
    fn expect_unload(&mut self, id: ComponentId) {
        assert_eq!(self.receive::<ToHost>(), ToHost::Notice(Notice::Unload(id)));
    }
}

fn load() -> Request {
    Request::Load(IMAGE, "an interpreter".into())
}

fn bind() -> Request {
    let binding = Binding { image: IMAGE, exports: Arc::default(), program: "a class".into() };
    Request::Bind(BOUND, binding)
}

fn first_call(component: ComponentId) -> Request {
    let (arguments, options) = Default::default();
    Request::Call(Call {
        id: CallId(3),
        uid: Uid(4),
        blueprint: Some(Arc::new(Blueprint { component, constructor: None, arguments, options })),
        function: 0,
        arguments: Arc::default(),
        targets: Vec::new(),
        promised: None,
        ride_along_bytes: 0,
        fork: None,
    })
}

fn loaded() -> Response {
    Response::Loaded(Arc::default())
}

#[track_caller]
fn failure(response: Response) -> Fault {
    match response {
        Response::Failed(fault) => fault,
        other => panic!("it was answered by {other:?}"),
    }
}

#[test]
fn a_host_that_is_back_gets_the_image_then_the_binding_and_then_new_requests() {
    let (rig, host) = Rig::bound();
    let mut host = rig.restart(host, V2);
    host.answer(&load(), loaded());
    host.answer(&bind(), loaded());
    host.answer(&Request::Census, Response::Done);
    rig.assert_idle(&mut host);
}

#[test]
fn a_binding_is_not_sent_to_a_host_that_refuses_its_image() {
    let (rig, host) = Rig::bound();
    let mut host = rig.restart(host, V2);
    host.answer(&load(), Response::Failed(Fault::new(ErrorKind::Limit, "it is too large")));
    host.answer(&Request::Census, Response::Done);
}

#[test]
fn an_unloaded_image_is_loaded_again_only_for_as_long_as_its_binding_needs_it() {
    let (rig, mut host) = Rig::bound();
    rig.link.notify(Notice::Unload(IMAGE));
    host.expect_unload(IMAGE);

    let mut host = rig.restart(host, V2);
    host.answer(&load(), loaded());
    host.answer(&bind(), loaded());
    host.answer(&Request::Census, Response::Done);
    host.expect_unload(IMAGE);

    rig.link.notify(Notice::Unload(BOUND));
    rig.restart(host, V2).answer(&Request::Census, Response::Done);
}

#[test]
fn an_image_outlives_its_unloaded_binding() {
    let (rig, host) = Rig::bound();
    rig.link.notify(Notice::Unload(BOUND));
    let mut host = rig.restart(host, V2);
    host.answer(&load(), loaded());
    host.answer(&Request::Census, Response::Done);
    rig.assert_idle(&mut host);
}

#[test]
fn an_old_host_is_sent_no_binding_until_it_has_been_upgraded() {
    let (rig, mut host) = Rig::new(V1);
    assert_eq!(rig.link.version(), V1);
    rig.assert_needs_upgrade(bind());
    rig.assert_idle(&mut host);

    rig.lose(host);
    let answer = rig.ask(bind());
    Host::accept(&rig.listener, V2).answer(&bind(), loaded());
    assert_eq!((answer(), rig.link.version()), (loaded(), V2));
}

#[test]
fn a_binding_that_waited_for_a_host_is_refused_if_an_old_one_comes() {
    let (rig, host) = Rig::new(V2);
    rig.lose(host);
    let answer = rig.ask(bind());
    let mut host = Host::accept(&rig.listener, V1);
    assert!(failure(answer()).message.contains("upgrade the host"));
    rig.assert_idle(&mut host);
}

#[test]
fn a_host_that_is_back_in_an_old_version_serves_all_but_the_bindings() {
    let (rig, host) = Rig::bound();
    let mut host = rig.restart(host, V1);
    host.answer(&load(), loaded());
    host.answer(&Request::Census, Response::Done);
    rig.assert_needs_upgrade(first_call(BOUND));

    drop(rig.ask(first_call(IMAGE)));
    host.answer(&first_call(IMAGE), Response::Done);
}
