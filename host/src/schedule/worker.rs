//! A device's thread.

use std::{io, thread};

use alongside_protocol::Gpu;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::gpu::{Cores, Site};

/// The thread that runs one device's guests, a time slice each. It ends when this is dropped.
pub(crate) struct Worker {
    pub(crate) handle: Handle,
    pub(crate) gpu: Option<Gpu>,
    pub(crate) cores: Cores,
    _stop: oneshot::Sender<()>,
}

impl Worker {
    pub(crate) fn start(index: usize, site: Option<&Site>) -> io::Result<Self> {
        let gpu = site.map(|site| site.gpu.clone());
        let cores = site.map(Cores::near).unwrap_or_default();
        let own_cores = cores.clone();
        let (stop, stopped) = oneshot::channel();
        let (started, handle) = std::sync::mpsc::channel();
        // The runtime is built on its own thread, since dropping one inside the caller's panics.
        thread::Builder::new().name(format!("alongside-device-{index}")).spawn(move || {
            own_cores.pin_this_thread();
            // A poll may be a whole time slice, so look for timers and new calls between any two.
            let mut builder = Builder::new_current_thread();
            builder.enable_time().event_interval(1).global_queue_interval(2);
            match builder.thread_name(format!("alongside-files-{index}")).build() {
                Ok(runtime) => {
                    _ = started.send(Ok(runtime.handle().clone()));
                    _ = runtime.block_on(stopped);
                    runtime.shutdown_background();
                }
                Err(error) => _ = started.send(Err(error)),
            }
        })?;
        Ok(Self { handle: handle.recv().map_err(io::Error::other)??, gpu, cores, _stop: stop })
    }
}
