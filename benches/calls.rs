//! What a call costs: `cargo bench --bench calls`.

use std::time::Duration;

use alongside::{Array, Bytes, Class, Cluster, Device, Options, Tensor};
use divan::counter::BytesCount;
use divan::{Bencher, black_box};

const FIRST: Device = Device::new(0);
const BULK_BYTES: usize = 16 << 20;

fn main() {
    // `cargo test --all-targets` runs this program too, without the flag.
    if std::env::args().any(|argument| argument == "--bench") {
        divan::main();
    }
}

fn cluster(devices: usize) -> Cluster {
    let builder = Cluster::builder().cache_directory(Some(testkit::cache_directory()));
    builder.local(devices).expect("an embedded host starts")
}

fn counter(cluster: &Cluster) -> Class {
    cluster.load("example:counter").and_then(|it| it.class("counter")).expect("it is bundled")
}

mod call {
    use super::*;

    fn on_one_device(bencher: Bencher, options: Options) {
        let class = counter(&cluster(1)).with_options(options);
        let object = class.create((0,)).expect("it takes a start").on(FIRST);
        let add = || object.call::<i32>("add", (0,)).wait().expect("it adds");
        add();
        bencher.bench_local(add);
    }

    #[divan::bench(min_time = 1)]
    fn one_device(bencher: Bencher) {
        on_one_device(bencher, Options::new());
    }

    #[divan::bench(min_time = 1)]
    fn one_device_with_a_timeout(bencher: Bencher) {
        on_one_device(bencher, Options::new().timeout(Duration::from_secs(1)));
    }

    #[divan::bench(min_time = 1)]
    fn four_devices(bencher: Bencher) {
        let cluster = cluster(4);
        let object =
            counter(&cluster).create((0,)).expect("it takes a start").on(cluster.devices());
        let add = || object.call::<Vec<i32>>("add", (0,)).wait().expect("it adds");
        add();
        bencher.bench_local(add);
    }
}

#[divan::bench(min_time = 1)]
fn create_call_remove(bencher: Bencher) {
    let class = counter(&cluster(1));
    bencher.bench_local(|| {
        let object = class.create((0,)).expect("it takes a start").on(FIRST);
        object.call::<i32>("add", (1,)).wait().and_then(|_| object.close()).expect("it adds");
    });
}

/// Each starts from a buffer of the caller's, and ends with bytes that the caller can read.
mod sixteen_mib {
    use super::*;

    fn bench<T>(bencher: Bencher, mut work: impl FnMut(&[u8]) -> T) {
        let source = vec![7; BULK_BYTES];
        // The first rounds fault in the pages that later ones reuse.
        (0..3).for_each(|_| drop(work(&source)));
        let bencher = bencher.counter(BytesCount::new(BULK_BYTES));
        bencher.bench_local(|| drop(black_box(work(black_box(&source)))));
    }

    #[divan::bench]
    fn plain_copy(bencher: Bencher) {
        let mut target = vec![0; BULK_BYTES];
        bench(bencher, |source| black_box(&mut target).copy_from_slice(source));
    }

    #[divan::bench]
    fn put_copy_read(bencher: Bencher) {
        let cluster = cluster(1);
        let copy = cluster.load("example:copy").and_then(|it| it.function("copy"));
        let copy = copy.expect("it is bundled");
        let round_trip = |source: &[u8]| {
            let array = cluster.put(Tensor::from_slice(&[source.len()], source)?, FIRST)?;
            copy.call::<Array>((&array,)).wait()?.read()
        };
        bench(bencher, |source| round_trip(source).expect("it copies"));
    }

    #[divan::bench]
    fn echo_bytes(bencher: Bencher) {
        let probe = cluster(1).load(testkit::fixture("probe"));
        let echo = probe.and_then(|it| it.function("echo-bytes")).expect("a fixture").on(FIRST);
        let bytes = Bytes::from(vec![7; BULK_BYTES]);
        bench(bencher, |_| echo.call::<Bytes>((&bytes,)).wait().expect("it echoes"));
    }
}
