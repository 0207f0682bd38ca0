//! A large transfer holds up no small call.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use alongside::{Cluster, Object};
use parking_lot::{Condvar, Mutex};
use testkit::{eventually, fixture};

use crate::served::{Served, controller, pattern};

/// The kind of the frames that carry large messages.
const BACKGROUND_CHUNK: u8 = 5;

/// Far more than the sockets' buffers hold, and more than a host lets wait for one controller.
const LARGE_BYTES: usize = 96 << 20;

/// Passes a connection on. Each chunk of a large message needs leave, and all else waits behind it.
#[derive(Default)]
struct Valve {
    chunks: Mutex<Chunks>,
    changed: Condvar,
}

#[derive(Default)]
struct Chunks {
    arrived: usize,
    allowed: usize,
}

impl Valve {
    /// Stands between a new controller and the host.
    fn connect(self: &Arc<Self>, served: &Served) -> Cluster {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("tcp://{}", listener.local_addr().unwrap());
        let (valve, host) = (self.clone(), served.address().replace("tcp://", ""));
        thread::spawn(move || {
            let (near, far) = (listener.accept().unwrap().0, TcpStream::connect(host).unwrap());
            thread::scope(|scope| {
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let valve = &valve;
                    scope.spawn(move || {
                        valve.pass(from, to).or_else(|_| to.shutdown(Shutdown::Write))
                    });
                }
            });
        });
        controller().connect([address]).unwrap()
    }

    fn pass(&self, mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        to.set_nodelay(true)?;
        io::copy(&mut from.take(12), &mut to)?;
        loop {
            let mut header = [0; 5];
            from.read_exact(&mut header)?;
            let [length @ .., kind] = header;
            if kind == BACKGROUND_CHUNK {
                let mut chunks = self.chunks.lock();
                chunks.arrived += 1;
                self.changed.wait_while(&mut chunks, |it| it.arrived > it.allowed);
            }
            to.write_all(&header)?;
            io::copy(&mut from.take(u32::from_le_bytes(length).into()), &mut to)?;
        }
    }

    fn allow(&self, chunks: usize) {
        self.chunks.lock().allowed = chunks;
        self.changed.notify_all();
    }

    /// Holds `transfer` part-way, and lets it go on only as far as a call made then needs.
    fn assert_passed<T: Send>(&self, counter: &Object, transfer: impl FnOnce() -> T + Send) -> T {
        let start = self.chunks.lock().arrived;
        self.allow(start + 2);
        thread::scope(|scope| {
            let transfer = scope.spawn(transfer);
            eventually("the transfer was held", || self.chunks.lock().arrived > start + 2);
            let call = counter.call::<i32>("add", (1,)).submit().unwrap();
            // What the sockets had buffered is ahead of the call. The last quarter never passes.
            let (mut allowed, most) = (start + 2, start + LARGE_BYTES / (256 << 10) * 3 / 4);
            while allowed < most && !call.wait_for(Duration::from_millis(10)) {
                allowed += 1;
                self.allow(allowed);
            }
            let passed = call.wait_for(Duration::from_secs(60)) && !transfer.is_finished();
            self.allow(usize::MAX);
            assert!(passed && call.wait().is_ok(), "the call waited for the transfer");
            transfer.join().unwrap()
        })
    }
}

#[test]
fn a_small_call_completes_while_a_transfer_is_held_in_either_direction() {
    let (served, valve) = (Served::tcp(), Arc::<Valve>::default());
    valve.allow(usize::MAX);
    let cluster = valve.connect(&served);
    let (device, sent) = (cluster.devices()[0], pattern(LARGE_BYTES));
    let class = cluster.load(fixture("counter")).unwrap().class("counter").unwrap();
    let counter = class.create((0,)).unwrap().on(device);
    assert_eq!(counter.call::<i32>("add", (1,)).wait().unwrap(), 1);

    let array = valve.assert_passed(&counter, || cluster.put(&sent, device).unwrap());
    assert!(valve.assert_passed(&counter, || array.read().unwrap()) == sent);
}
