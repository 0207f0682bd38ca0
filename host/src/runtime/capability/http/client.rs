//! Sending a guest's request, and passing on the response as it comes.

use std::error::Error as _;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, iter};

use bytes::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use reqwest::redirect::Policy;
use reqwest::{Url, retry};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio::time::{Sleep, sleep, timeout};
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

const MAX_IDLE_CONNECTIONS_PER_ORIGIN: usize = 8;

/// One host's connections. It keeps no cookies, and nothing else of one request for the next.
#[derive(Default)]
pub(crate) struct Client(OnceCell<reqwest::Client>);

/// A response's body, and what is `held` until that has ended.
struct Incoming<T> {
    body: reqwest::Body,
    held: Option<T>,
    patience: Option<Duration>,
    /// Runs while the guest waits for the next piece.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Client {
    pub(super) async fn send(
        self: Arc<Self>,
        url: Url,
        request: Request<WasiBody>,
        options: RequestOptions,
        held: impl Send + Unpin + 'static,
    ) -> Result<Response<WasiBody>, Error> {
        let client = self.0.get_or_try_init(build).await?;
        let (head, body) = request.into_parts();
        let mut request = client.request(head.method, url).headers(head.headers);
        if !body.is_end_stream() {
            request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
        }
        // The client does not say when it has connected, so the two timeouts can only be added.
        let connecting = options.connect_timeout.unwrap_or_default();
        let patience =
            options.first_byte_timeout.unwrap_or(Duration::MAX).saturating_add(connecting);
        let response =
            timeout(patience, request.send()).await.or(Err(Error::HttpResponseTimeout))?;
        let (held, patience) = (Some(held), options.between_bytes_timeout);
        let response = Response::from(response.map_err(explain)?);
        Ok(response.map(|body| Incoming { body, held, patience, timer: None }.boxed_unsync()))
    }
}

/// This reads the system's certificates, which takes a while.
async fn build() -> Result<reqwest::Client, Error> {
    let builder = reqwest::Client::builder()
        .redirect(Policy::none())
        .retry(retry::never())
        .http1_only()
        .http1_title_case_headers()
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_ORIGIN);
    spawn_blocking(|| builder.build()).await.or(Err(Error::ConfigurationError))?.map_err(explain)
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
                    return Poll::Ready(frame.map(|it| it.or(Err(Error::HttpResponseIncomplete))));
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
        Some(_) => Some(ErrorCode::HttpResponseIncomplete),
        None => failure.downcast_ref().cloned(),
    }
}

/// WASI's code for the cause, or else its text.
fn explain(error: reqwest::Error) -> Error {
    let causes = || iter::successors(error.source(), |&cause| cause.source());
    let kind = causes().find_map(|cause| cause.downcast_ref().map(io::Error::kind));
    match kind {
        Some(io::ErrorKind::ConnectionRefused) => Error::ConnectionRefused,
        Some(io::ErrorKind::TimedOut) => Error::ConnectionTimeout,
        _ if error.is_request() && !error.is_connect() => Error::ConnectionTerminated,
        _ => Error::InternalError(Some(causes().last().unwrap_or(&error).to_string())),
    }
}
