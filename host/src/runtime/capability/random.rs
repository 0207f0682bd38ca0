//! Random bytes, made a piece at a time so that a large request shares the worker.

use alongside_protocol::Fault;
use bytesize::ByteSize;
use wasmtime::Result;
use wasmtime::component::{ComponentNamedList, Linker, LinkerInstance, Lower};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::random::{WasiRandomCtx, WasiRandomView};

use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::{Guest, yield_now};

const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Well under a time slice's worth.
const PIECE_BYTES: usize = 64 << 10;

type Generator = fn(&mut WasiRandomCtx, u64) -> Result<Vec<u8>>;

pub(crate) struct Random {
    /// Set whenever the guest is given any.
    pub(crate) was_used: bool,
}

impl Capability for Random {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        let secure = &mut wasi::interface(linker, "random/random")?;
        define(secure, "get-random-bytes", random::Host::get_random_bytes)?;
        getter(secure, "get-random-u64", random::Host::get_random_u64)?;
        let seed = &mut wasi::interface(linker, "random/insecure-seed")?;
        getter(seed, "insecure-seed", insecure_seed::Host::insecure_seed)?;
        let insecure = &mut wasi::interface(linker, "random/insecure")?;
        getter(insecure, "get-insecure-random-u64", insecure::Host::get_insecure_random_u64)?;
        define(insecure, "get-insecure-random-bytes", insecure::Host::get_insecure_random_bytes)
    }

    fn grant(_: &mut Grant<'_>) -> Result<Self, Fault> {
        Ok(Self { was_used: false })
    }
}

fn define(interface: &mut LinkerInstance<Guest>, name: &str, generator: Generator) -> Result<()> {
    interface.func_wrap_async(name, move |mut store, (wanted,): (u64,)| {
        Box::new(async move { Ok((serve(store.data_mut(), generator, wanted).await?,)) })
    })
}

fn getter<R: 'static>(
    interface: &mut LinkerInstance<Guest>,
    name: &str,
    get: fn(&mut WasiRandomCtx) -> Result<R>,
) -> Result<()>
where
    (R,): ComponentNamedList + Lower,
{
    interface.func_wrap(name, move |mut store, ()| Ok((get(state(store.data_mut()))?,)))
}

fn state(guest: &mut Guest) -> &mut WasiRandomCtx {
    guest.capabilities.random.was_used = true;
    guest.random()
}

async fn serve(guest: &mut Guest, generator: Generator, wanted: u64) -> Result<Vec<u8>> {
    let Ok(length @ ..=MAX_REQUEST_BYTES) = usize::try_from(wanted) else {
        let limit = ByteSize(MAX_REQUEST_BYTES as u64);
        wasmtime::bail!("it asked for {wanted} random bytes at once, and the limit is {limit}");
    };
    let _charge = guest.limiter.budget.charge(length)?;
    generate(state(guest), generator, length).await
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

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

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
