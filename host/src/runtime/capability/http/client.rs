//! Sending a guest's request, and passing on the response as it comes.
//!
//! This uses `hyper` itself. Clients above it take a URL, and rewrite `..` and `%2e` in its path.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::PROXY_AUTHORIZATION;
use http::uri::Scheme;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::{Notify, OnceCell};
use tokio::task::spawn_blocking;
use tokio::time::{Sleep, sleep, timeout};
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use super::connector::{self, Connector};
use crate::runtime::capability::network::causes;

const MAX_IDLE_CONNECTIONS_PER_ORIGIN: usize = 8;

/// One host's connections. It keeps no cookies, and nothing else of one request for the next.
#[derive(Default)]
pub(crate) struct Client(OnceCell<Pool>);

struct Pool {
    client: legacy::Client<HttpsConnector<Connector>, WasiBody>,
    proxies: Arc<Matcher>,
}

/// A response's body, and what is `held` until that has ended.
struct Incoming<T> {
    body: hyper::body::Incoming,
    held: Option<T>,
    patience: Option<Duration>,
    /// Runs while the guest waits for the next piece.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Client {
    pub(super) async fn send(
        self: Arc<Self>,
        mut request: Request<WasiBody>,
        options: RequestOptions,
        held: impl Send + Unpin + 'static,
    ) -> Result<Response<WasiBody>, Error> {
        let build = || async {
            spawn_blocking(Pool::new).await.ok().flatten().ok_or(Error::ConfigurationError)
        };
        let Pool { client, proxies } = self.0.get_or_try_init(build).await?;
        // In a tunnel, the server would get this header too.
        if request.uri().scheme() == Some(&Scheme::HTTP)
            && let Some(proxy) = proxies.intercept(request.uri())
            && let Some(credentials) = proxy.basic_auth()
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        // The client does not say when it has connected, so the two timeouts can only be added.
        let connecting = options.connect_timeout.unwrap_or_default();
        let patience =
            options.first_byte_timeout.unwrap_or(Duration::MAX).saturating_add(connecting);
        let response = while_sending(patience, request, |request| client.request(request)).await?;
        let (held, patience) = (Some(held), options.between_bytes_timeout);
        let response = response.map_err(|error| explain(&error))?;
        Ok(response.map(|body| Incoming { body, held, patience, timer: None }.boxed_unsync()))
    }
}

/// Waits for the response, until no piece of the request has been taken for `patience`.
async fn while_sending<F: Future>(
    patience: Duration,
    request: Request<WasiBody>,
    send: impl FnOnce(Request<WasiBody>) -> F,
) -> Result<F::Output, Error> {
    let progress = Arc::new(Notify::new());
    let taken = progress.clone();
    let note = move |frame| {
        taken.notify_one();
        frame
    };
    let mut response = pin!(send(request.map(|body| body.map_frame(note).boxed_unsync())));
    loop {
        tokio::select! {
            biased;
            response = &mut response => return Ok(response),
            noted = timeout(patience, progress.notified()) => {
                noted.or(Err(Error::HttpResponseTimeout))?;
            }
        }
    }
}

impl Pool {
    fn new() -> Option<Self> {
        let proxies = Arc::new(Matcher::from_env());
        let client = legacy::Client::builder(TokioExecutor::new())
            .http1_title_case_headers(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_ORIGIN)
            .build(connector::build(proxies.clone())?);
        Some(Self { client, proxies })
    }
}

impl<T: Unpin> Body for Incoming<T> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Self { body, held, patience, timer } = self.get_mut();
        loop {
            match Pin::new(&mut *body).poll_frame(context) {
                // Wasmtime would take this for a stream that is ready and has nothing.
                Poll::Ready(Some(Ok(frame))) if frame.data_ref().is_some_and(Bytes::is_empty) => {}
                Poll::Ready(frame) => {
                    *timer = None;
                    held.take_if(|_| frame.is_none());
                    return Poll::Ready(
                        frame.map(|frame| frame.map_err(|error| explain_cut(&error))),
                    );
                }
                Poll::Pending => break,
            }
        }
        let Some(patience) = *patience else { return Poll::Pending };
        ready!(timer.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }
}

/// WASI's code for the failure of a stream, if that is a body.
pub(super) fn code_of(failure: &wasmtime::Error) -> Option<ErrorCode> {
    match failure.downcast_ref() {
        Some(Error::ConnectionReadTimeout) => Some(ErrorCode::ConnectionReadTimeout),
        Some(Error::ConnectionTerminated) => Some(ErrorCode::ConnectionTerminated),
        Some(_) => Some(ErrorCode::HttpResponseIncomplete),
        None => failure.downcast_ref().cloned(),
    }
}

/// WASI's code for the cause, or else its text.
fn explain(error: &legacy::Error) -> Error {
    match io_kind(error) {
        Some(io::ErrorKind::ConnectionRefused) => Error::ConnectionRefused,
        Some(io::ErrorKind::TimedOut) => Error::ConnectionTimeout,
        _ if !error.is_connect() => Error::ConnectionTerminated,
        _ => Error::InternalError(causes(error).last().map(ToString::to_string)),
    }
}

/// Tells a body that the server ended early, or framed wrongly, from a connection that broke.
fn explain_cut(error: &hyper::Error) -> Error {
    match io_kind(error) {
        Some(io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput) => {
            Error::HttpResponseIncomplete
        }
        _ => Error::ConnectionTerminated,
    }
}

fn io_kind(error: &(dyn std::error::Error + 'static)) -> Option<io::ErrorKind> {
    causes(error).find_map(|cause| cause.downcast_ref().map(io::Error::kind))
}
