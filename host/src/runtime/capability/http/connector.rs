//! Opening a connection: to the server itself, or through the proxy in the host's environment.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower_service::Service;

/// How long a connection is silent before the system asks whether its peer is still there.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

type Failure = Box<dyn Error + Send + Sync>;

/// Gives a stream that leads to a server. TLS with that server goes on top.
#[derive(Clone)]
pub(super) struct Connector {
    proxies: Arc<Matcher>,
    /// This adds TLS only for a proxy whose own URL is `https`.
    first_hop: HttpsConnector<HttpConnector>,
    direct: HttpConnector,
}

pub(super) struct Stream {
    inner: MaybeHttpsStream<TokioIo<TcpStream>>,
    /// Whether a proxy reads the requests, which must then name their server.
    is_proxied: bool,
}

/// This reads the system's certificates, which takes a while.
pub(super) fn build(proxies: Arc<Matcher>) -> Option<HttpsConnector<Connector>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let provider = CryptoProvider::get_default()?.clone();
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let tls = Arc::new(tls.ok()?.with_root_certificates(roots).with_no_client_auth());
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_nodelay(true);
    direct.set_keepalive(Some(KEEPALIVE));
    direct.set_keepalive_interval(Some(KEEPALIVE));
    direct.set_keepalive_retries(Some(KEEPALIVE_PROBES));
    let first_hop = HttpsConnector::from((direct.clone(), tls.clone()));
    Some(HttpsConnector::from((Connector { proxies, first_hop, direct }, tls)))
}

impl Connector {
    async fn connect(mut self, server: Uri) -> Result<Stream, Failure> {
        let Some(proxy) = self.proxies.intercept(&server) else {
            let inner = MaybeHttpsStream::Http(self.direct.call(server).await?);
            return Ok(Stream { inner, is_proxied: false });
        };
        if server.scheme() == Some(&Scheme::HTTP) {
            let inner = self.first_hop.call(proxy.uri().clone()).await?;
            return Ok(Stream { inner, is_proxied: true });
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.first_hop);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Stream { inner: tunnel.call(server).await?, is_proxied: false })
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, Failure>> + Send>>;

    /// The connectors beneath this one are always ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        Box::pin(self.clone().connect(server))
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.inner.connected().proxy(self.is_proxied)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
