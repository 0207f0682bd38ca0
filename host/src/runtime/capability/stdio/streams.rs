//! The standard streams that a guest has open. Its input is always at its end.

use std::any::Any;
use std::ptr;
use std::sync::{Arc, Weak};

use alongside_protocol::Stream;
use bytes::Bytes;
use rustc_hash::FxHashMap;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, DynPollable, InputStream, OutputStream, Pollable, StreamError,
    StreamResult, subscribe,
};

use super::Printer;
use crate::runtime::capability::{Duplicate, wasi};
use crate::runtime::sandbox::Guest;

/// The most that a guest may write at once, and so the longest that a write keeps the worker.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// By their places in WASI's table, which other streams take once these are dropped. The input is
/// `None`.
#[derive(Default)]
pub(super) struct Open(FxHashMap<u32, Weak<Option<Stream>>>);

struct Input {
    _which: Arc<Option<Stream>>,
}

struct Output {
    printer: Arc<Printer>,
    stream: Stream,
    _which: Arc<Option<Stream>>,
}

pub(super) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    wasi::interface(linker, "cli/stdin")?
        .func_wrap("get-stdin", |mut store, ()| Ok((input(store.data_mut())?,)))?;
    for (name, stream) in [("stdout", Stream::Stdout), ("stderr", Stream::Stderr)] {
        wasi::interface(linker, &format!("cli/{name}"))?
            .func_wrap(&format!("get-{name}"), move |mut store, ()| {
                Ok((output(store.data_mut(), stream)?,))
            })?;
    }
    Ok(())
}

/// For a standard stream, or a pollable of one.
pub(super) fn duplicate(guest: &mut Guest, ty: ResourceType, place: u32) -> Option<Duplicate> {
    let open = guest.capabilities.stdio.open.0.iter();
    let open: FxHashMap<_, _> =
        open.filter_map(|(place, which)| Some((*place, *which.upgrade()?))).collect();
    if ty == ResourceType::host::<DynPollable>() {
        let table = guest.ctx().table;
        let pollable: &dyn Any = table.get(&Resource::<DynPollable>::new_borrow(place)).ok()?;
        let children =
            |stream: &u32| table.iter_children(&Resource::<()>::new_borrow(*stream)).ok();
        let mut of_streams = open.keys().filter_map(children).flatten();
        return of_streams.any(|child| ptr::addr_eq(child, pollable)).then(|| Box::new(ready) as _);
    }
    match *open.get(&place)? {
        None if ty == ResourceType::host::<DynInputStream>() => {
            Some(Box::new(|guest| Ok(input(guest)?.rep())))
        }
        Some(stream) if ty == ResourceType::host::<DynOutputStream>() => {
            Some(Box::new(move |guest| Ok(output(guest, stream)?.rep())))
        }
        _ => None,
    }
}

fn input(guest: &mut Guest) -> Result<Resource<DynInputStream>> {
    open(guest, None, |_which| Box::new(Input { _which }) as _)
}

fn output(guest: &mut Guest, stream: Stream) -> Result<Resource<DynOutputStream>> {
    let printer = guest.capabilities.stdio.printer.clone();
    open(guest, Some(stream), |_which| Box::new(Output { printer, stream, _which }) as _)
}

fn open<T: Send + 'static>(
    guest: &mut Guest,
    which: Option<Stream>,
    make: impl FnOnce(Arc<Option<Stream>>) -> T,
) -> Result<Resource<T>> {
    let which = Arc::new(which);
    let opened = guest.ctx().table.push(make(which.clone()))?;
    guest.capabilities.stdio.open.0.insert(opened.rep(), Arc::downgrade(&which));
    Ok(opened)
}

/// All three streams are always ready, so a pollable of any is as good as one that owns an input.
fn ready(guest: &mut Guest) -> Result<u32> {
    let stream = open(guest, None, |_which| Input { _which })?;
    Ok(subscribe(guest.ctx().table, stream)?.rep())
}

#[wasmtime_wasi::async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {}
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl InputStream for Input {
    fn read(&mut self, _: usize) -> StreamResult<Bytes> {
        Err(StreamError::Closed)
    }
}

impl OutputStream for Output {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(StreamError::trap("the guest wrote more than `check-write` allowed"));
        }
        self.printer.print(self.stream, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}
