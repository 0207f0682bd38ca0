//! `wasi:http`, for the origins that an object was given.
//!
//! The interface links for every guest, as many import it and never use it. `client` sends the
//! requests that this module admits, and `sizes` limits what a guest can put in one. The host follows
//! no redirect, so one that the guest follows is checked as any request is.

mod client;
mod connector;
mod sizes;

use std::future::ready;
use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault, Origin};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri};
use tokio::sync::Semaphore;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler;
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, FutureIncomingResponse, OutgoingRequest,
};
use wasmtime_wasi_http::{
    DEFAULT_FORBIDDEN_HEADERS, Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView,
    WasiHttpHooks, WasiHttpView,
};

pub(crate) use self::client::Client;
use super::files::Reservation;
use super::{Capability, Grant, network, wasi};
use crate::limits::Budget;
use crate::runtime::sandbox::Guest;

/// For one instance. A request is open until its response has been read or dropped.
const MAX_OPEN_REQUESTS: usize = 32;

/// What the host's buffers for an open request can come to. Bodies pass through them in pieces.
const REQUEST_BYTES: usize = 1 << 20;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(crate) struct Http {
    context: WasiHttpCtx,
    requests: Requests,
}

/// There is nothing in it for a guest that was given no origin.
struct Requests(Option<Access>);

struct Access {
    origins: Vec<Origin>,
    client: Arc<Client>,
    memory: Arc<Budget>,
    open: Arc<Semaphore>,
    threads: tokio::runtime::Handle,
}

impl Capability for Http {
    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
        // Wasmtime's own knows nothing of why a body failed.
        wasi::interface(linker, "http/types")?.func_wrap(
            "http-error-code",
            |mut store, (error,): (Resource<wasmtime::Error>,)| {
                Ok((client::code_of(store.data_mut().http().table.get(&error)?),))
            },
        )?;
        wasi::interface(linker, "http/outgoing-handler")?
            .func_wrap("handle", |mut store, given| Ok((handle(store.data_mut(), given)?,)))?;
        sizes::define(linker)
    }

    fn grant(Grant { runtime, settings, .. }: &mut Grant<'_>) -> Result<Self, Fault> {
        let origins = runtime.origins.grant(&settings.options.http_origins)?;
        let access = if origins.is_empty() {
            None
        } else {
            Some(Access {
                origins,
                client: runtime.http_client.clone(),
                memory: settings.memory.clone(),
                open: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)),
                threads: network::threads()?,
            })
        };
        Ok(Self { context: sizes::context(), requests: Requests(access) })
    }
}

/// Wasmtime's own never frees the options, so a guest would run out of handles.
fn handle(
    guest: &mut Guest,
    (request, options): (Resource<OutgoingRequest>, Option<Resource<types::RequestOptions>>),
) -> wasmtime::Result<Result<Resource<FutureIncomingResponse>, ErrorCode>> {
    let borrowed = options.as_ref().map(|options| Resource::new_borrow(options.rep()));
    let response = outgoing_handler::Host::handle(&mut guest.http(), request, borrowed);
    options.map(|options| guest.http().table.delete(options)).transpose()?;
    response.map(Ok).or_else(|error| error.downcast().map(Err))
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Http { context, requests } = &mut self.capabilities.http;
        WasiHttpCtxView { hooks: requests, table: self.capabilities.wasi.handles(), ctx: context }
    }
}

impl WasiHttpHooks for Requests {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let access = self.0.as_ref().ok_or(Error::HttpRequestDenied);
        let sent = access.and_then(|access| access.send(request, options.unwrap_or_default()));
        Box::new(async { Ok((sent?.await?, Box::new(ready(Ok(()))) as Pending<()>)) })
    }

    /// A guest may see how a response was framed. [`keep_plain_framing`] limits its own say.
    fn forbidden_header_filter(&mut self) -> Arc<dyn Fn(&HeaderName) -> bool + Send + Sync> {
        Arc::new(|name| {
            name != TRANSFER_ENCODING
                && name != CONNECTION
                && DEFAULT_FORBIDDEN_HEADERS.contains(name)
        })
    }

    /// The client sets it from the URL that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        sizes::MAX_WRITE_BYTES
    }
}

impl Access {
    fn send(
        &self,
        mut request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<network::Task<Result<Response<WasiBody>, Error>>, Error> {
        *request.uri_mut() = self.admit(request.uri()).ok_or(Error::HttpRequestDenied)?;
        keep_plain_framing(request.headers_mut());
        let no_room = |fault: Fault| Error::InternalError(Some(fault.message));
        let held = (
            self.open.clone().try_acquire_owned().or(Err(Error::ConnectionLimitReached))?,
            self.memory.charge(REQUEST_BYTES).map_err(no_room)?,
            Reservation::new(ErrorKind::Limit).map_err(no_room)?,
        );
        Ok(self.threads.spawn(self.client.clone().send(request, options, held)).into())
    }

    /// The guest's path as it is, at the origin as it was given, so no two parsers can disagree.
    fn admit(&self, wanted: &Uri) -> Option<Uri> {
        let origin = format!("{}://{}", wanted.scheme()?, wanted.authority()?).parse().ok()?;
        let given = self.origins.iter().find(|given| **given == origin)?;
        let mut parts = given.to_string().parse::<Uri>().ok()?.into_parts();
        if let Some(path) = wanted.path_and_query() {
            parts.path_and_query = Some(path.clone());
        }
        Uri::from_parts(parts).ok()
    }
}

/// A guest may ask for chunks in place of a length, and for its connection to be closed. Any other
/// value could make a server take part of this request for the next one on the connection.
fn keep_plain_framing(headers: &mut HeaderMap) {
    for (name, plain) in [(TRANSFER_ENCODING, "chunked"), (CONNECTION, "close")] {
        let given = headers.remove(&name);
        if given.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(plain.as_bytes())) {
            headers.insert(name, HeaderValue::from_static(plain));
        }
    }
    if headers.contains_key(CONTENT_LENGTH) {
        headers.remove(TRANSFER_ENCODING);
    }
}
