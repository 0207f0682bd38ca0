//! A connection to a host, on which a test may write anything.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use alongside::Device;
use alongside_protocol::{
    Admission, Hello, Request, Response, ToController, ToHost, Token, Version,
};
use alongside_transport::handshake::Greeting;
use alongside_transport::{Address, Bounds, FrameDecoder, Message, MessageEncoder, decode_message};

use crate::served::{Served, TOKEN};

const UNBOUNDED: Bounds = Bounds { body_bytes: u64::MAX, total_bytes: u64::MAX };

/// Only so that a test fails, and does not hang.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

pub(crate) trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

pub(crate) struct Peer {
    pub(crate) socket: Box<dyn Socket>,
    decoder: FrameDecoder,
    unread: Vec<u8>,
}

pub(crate) fn framed(message: &impl Message) -> Vec<u8> {
    let mut frames = Vec::new();
    let encoder = MessageEncoder { version: Version::NEWEST, bounds: UNBOUNDED };
    encoder.encode(message).unwrap().frame_into(&mut frames);
    frames
}

impl Peer {
    /// One that has said nothing.
    pub(crate) fn silent(served: &Served) -> Self {
        let socket: Box<dyn Socket> = match served.server.address() {
            Address::Unix(path) => {
                let socket = UnixStream::connect(path).unwrap();
                socket.set_read_timeout(PATIENCE).and(socket.set_write_timeout(PATIENCE)).unwrap();
                Box::new(socket)
            }
            Address::Tcp { host, port, .. } => {
                let socket = TcpStream::connect((host.as_str(), *port)).unwrap();
                socket.set_read_timeout(PATIENCE).and(socket.set_write_timeout(PATIENCE)).unwrap();
                Box::new(socket)
            }
        };
        Self { socket, decoder: FrameDecoder::new(UNBOUNDED), unread: Vec::new() }
    }

    /// One that has exchanged greetings.
    pub(crate) fn greeted(served: &Served) -> Self {
        let (mut peer, mut greeting) = (Self::silent(served), [0; 12]);
        peer.socket.write_all(&Greeting::OURS.to_bytes()).unwrap();
        peer.socket.read_exact(&mut greeting).unwrap();
        peer
    }

    /// One that has shown the token.
    pub(crate) fn admitted(served: &Served) -> Self {
        let mut peer = Self::greeted(served);
        peer.send(&Hello { token: Token::new(TOKEN).ok(), lease: None });
        peer.receive::<Admission>().unwrap().unwrap();
        peer
    }

    /// One that has a session.
    pub(crate) fn opened(served: &Served) -> Self {
        let mut peer = Self::admitted(served);
        peer.send(&ToHost::Open(Device::new(0)));
        peer
    }

    pub(crate) fn send(&mut self, message: &impl Message) {
        self.socket.write_all(&framed(message)).unwrap();
    }

    /// Writes to a host that may hang up at any point, and says whether it took everything.
    pub(crate) fn offer(&mut self, bytes: &[u8]) -> bool {
        self.socket.write_all(bytes).inspect_err(assert_hung_up).is_ok()
    }

    /// The next message, unless the host has hung up.
    pub(crate) fn receive<M: Message>(&mut self) -> Option<M> {
        loop {
            let mut rest = &self.unread[..];
            let message = self.decoder.feed(&mut rest).unwrap();
            self.unread = rest.to_vec();
            if let Some(message) = message {
                return Some(decode_message(message, Version::NEWEST, u64::MAX).unwrap());
            }
            let mut buffer = [0; 4096];
            let count = self.socket.read(&mut buffer).inspect_err(assert_hung_up).ok();
            self.unread.extend(&buffer[..count.filter(|count| *count > 0)?]);
        }
    }

    /// Makes a request, while no other that will be answered is pending.
    pub(crate) fn ask(&mut self, request: Request) -> Response {
        self.send(&ToHost::Request(u64::MAX, request));
        match self.receive() {
            Some(ToController::Response(u64::MAX, response)) => response,
            other => panic!("the host answered {other:?}"),
        }
    }

    /// Waits for the host to hang up, and gives the bytes that it sent until then.
    pub(crate) fn last_bytes(mut self) -> Vec<u8> {
        _ = self.socket.read_to_end(&mut self.unread).inspect_err(assert_hung_up);
        self.unread
    }

    /// Waits for the host to say why it is hanging up.
    pub(crate) fn goodbye(mut self) -> String {
        loop {
            if let ToController::Goodbye(why) = self.receive().expect("the host says goodbye") {
                return why;
            }
        }
    }
}

fn assert_hung_up(error: &io::Error) {
    assert!(
        !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut),
        "the host is stuck"
    );
}
