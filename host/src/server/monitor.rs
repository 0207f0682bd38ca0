//! `/metrics` and `/health`, one HTTP request to a connection.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use alongside_protocol::Fault;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::handshakes::PendingHandshakes;
use super::listener::{bind_tcp, unusable};
use super::{ServerState, misconfigured};

const MAX_REQUEST_BYTES: usize = 8192;
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

pub(super) fn bind(address: &str) -> Result<(TcpListener, SocketAddr), Fault> {
    let bare = ["tcp://", "http://"]
        .iter()
        .find_map(|scheme| address.strip_prefix(scheme))
        .unwrap_or(address);
    let candidates = bare.to_socket_addrs();
    let candidates = candidates.map_err(|error| {
        misconfigured(format!("the metrics address {address:?} is not HOST:PORT: {error}"))
    })?;
    bind_tcp(&candidates.collect::<Vec<_>>()).map_err(|error| unusable(address, &error))
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<ServerState>) {
    let mut handshakes = PendingHandshakes::default();
    loop {
        if let Some((socket, _)) = handshakes.check(listener.accept().await).await {
            let shared = shared.clone();
            handshakes.spawn(async move { _ = exchange(socket, &shared).await });
        }
    }
}

async fn exchange(mut socket: TcpStream, shared: &ServerState) -> io::Result<()> {
    let mut received = Vec::with_capacity(MAX_REQUEST_BYTES);
    let (with_body, (status, content_type, body)) = loop {
        let full = received.len() >= MAX_REQUEST_BYTES;
        let ended = full || socket.read_buf(&mut received).await? == 0;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        match (request.parse(&received), request.method, request.path) {
            (Ok(httparse::Status::Partial), ..) if !ended => {}
            (Ok(httparse::Status::Complete(_)), Some(method), Some(path)) => {
                break (method != "HEAD", answer(method, path, shared));
            }
            _ => break (true, ("400 Bad Request", TEXT, "bad request\n".into())),
        }
    };
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    socket.write_all((head + if with_body { &body } else { "" }).as_bytes()).await?;
    socket.shutdown().await
}

fn answer(
    method: &str,
    target: &str,
    shared: &ServerState,
) -> (&'static str, &'static str, String) {
    let ServerState { host, metrics, stopping, .. } = shared;
    match (method, target.split('?').next().unwrap_or(target)) {
        ("GET" | "HEAD", "/metrics") => (
            "200 OK",
            OPENMETRICS,
            metrics.render(host.device_count(), &host.census(), &host.limits()),
        ),
        ("GET" | "HEAD", "/health" | "/healthz") if *stopping.borrow() => {
            ("503 Service Unavailable", TEXT, "stopping\n".into())
        }
        ("GET" | "HEAD", "/health" | "/healthz") => ("200 OK", TEXT, "ok\n".into()),
        ("GET" | "HEAD", _) => ("404 Not Found", TEXT, "there are /metrics and /health\n".into()),
        _ => ("405 Method Not Allowed", TEXT, "use GET\n".into()),
    }
}
