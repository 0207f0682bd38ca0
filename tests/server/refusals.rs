//! What a host says when it turns something down.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use alongside_host::{Config, Host, Server, ServerConfig};
use alongside_protocol::{Hello, Request, ToController, Token};
use alongside_transport::Address;
use testkit::eventually;

use crate::peer::{Peer, framed};
use crate::served::{Served, TOKEN};

#[test]
fn a_stranger_whose_time_runs_out_is_counted_as_refused_and_a_controller_is_not() {
    let metrics = Some("127.0.0.1:0".into());
    let served = Served::new(Config::new(2), ServerConfig { metrics, ..ServerConfig::default() });
    drop(Peer::opened(&served));
    Peer::silent(&served).last_bytes();
    eventually("the stranger was counted", || {
        let mut socket = TcpStream::connect(served.server.metrics_address().unwrap()).unwrap();
        socket.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
        let mut page = String::new();
        socket.read_to_string(&mut page).unwrap();
        page.contains("alongside_refused_connections_total 1\n")
    });
}

#[test]
fn a_host_that_is_stopping_hangs_up_on_a_newcomer_and_does_not_claim_to_be_full() {
    let served = Served::unix();
    let (mut seated, mut late) = (Peer::opened(&served), Peer::greeted(&served));
    seated.ask(Request::Census);
    let server = served.server;
    let stopping = thread::spawn(|| server.stop());
    assert!(matches!(seated.receive(), Some(ToController::Goodbye(_))));
    late.offer(&framed(&Hello { token: Token::new(TOKEN).ok(), lease: None }));
    assert_eq!(late.last_bytes(), b"");
    drop(seated);
    stopping.join().unwrap();
}

#[test]
fn a_socket_path_that_is_too_long_is_named_as_the_cause() {
    let folder = tempfile::TempDir::new().unwrap();
    let listen = Some(Address::Unix(folder.path().join("x".repeat(200))));
    let host = Host::new(Config { cache_directory: None, ..Config::new(1) }).unwrap();
    let fault =
        Server::start(host, ServerConfig { listen, ..ServerConfig::default() }).unwrap_err();
    assert!(fault.message.contains("give a shorter"), "{fault}");
}
