//! Random bytes, made a piece at a time so that a large request shares the worker.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use alongside_protocol::Fault;
use bytesize::ByteSize;
use wasmtime::Result;
use wasmtime::component::{Linker, LinkerInstance};
use wasmtime_wasi::p2::bindings::random::{insecure, random};
use wasmtime_wasi::random::{WasiRandomCtx, WasiRandomView};

use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::Guest;

const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Well under a time slice's worth.
const PIECE_BYTES: usize = 64 << 10;

type Generator = fn(&mut WasiRandomCtx, u64) -> Result<Vec<u8>>;

pub(crate) struct Random;

impl Capability for Random {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        let secure = &mut wasi::interface(linker, "random/random")?;
        define(secure, "get-random-bytes", random::Host::get_random_bytes)?;
        let insecure = &mut wasi::interface(linker, "random/insecure")?;
        define(insecure, "get-insecure-random-bytes", insecure::Host::get_insecure_random_bytes)
    }

    fn grant(_: &mut Grant<'_>) -> Result<Self, Fault> {
        Ok(Self)
    }
}

fn define(interface: &mut LinkerInstance<Guest>, name: &str, generator: Generator) -> Result<()> {
    interface.func_wrap_async(name, move |mut store, (wanted,): (u64,)| {
        Box::new(async move { Ok((serve(store.data_mut(), generator, wanted).await?,)) })
    })
}

async fn serve(guest: &mut Guest, generator: Generator, wanted: u64) -> Result<Vec<u8>> {
    let Ok(length @ ..=MAX_REQUEST_BYTES) = usize::try_from(wanted) else {
        let limit = ByteSize(MAX_REQUEST_BYTES as u64);
        wasmtime::bail!("it asked for {wanted} random bytes at once, and the limit is {limit}");
    };
    let _charge = guest.limiter.budget.charge(length)?;
    generate(guest.random(), generator, length).await
}

async fn generate(
    state: &mut WasiRandomCtx,
    generator: Generator,
    length: usize,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    loop {
        let piece = (length - bytes.len()).min(PIECE_BYTES);
        bytes.extend(generator(state, piece as u64)?);
        if bytes.len() == length {
            return Ok(bytes);
        }
        yield_now().await;
    }
}

/// Tokio's own yield wakes the task only after others have run, which the stopwatch would count.
async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn a_large_request_gives_way_after_each_piece_and_a_small_one_never() {
        for (length, pauses) in [(0, 0), (PIECE_BYTES, 0), (3 * PIECE_BYTES + 1, 3)] {
            let mut state = WasiRandomCtx::default();
            let mut work = pin!(generate(&mut state, random::Host::get_random_bytes, length));
            let mut poll = || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            (0..pauses).for_each(|_| assert!(poll().is_pending()));
            assert!(matches!(poll(), Poll::Ready(Ok(bytes)) if bytes.len() == length));
        }
    }
}
