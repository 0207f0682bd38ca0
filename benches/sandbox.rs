//! How well the sandbox holds, in figures: `cargo bench --bench sandbox [-- PART...]`.
//!
//! Each part runs in a process of its own, so that none sees another's memory. `--quick` shortens
//! the parts that repeat something.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, iter};

use alongside::{Builder, Class, Cluster, Device, ErrorKind, Object, Options};
use anyhow::{Context, Result, bail, ensure};

const FIRST: Device = Device::new(0);
const HOUR_MILLIS: u64 = 3_600_000;

/// A part takes the number to divide its repetitions by.
type Part = fn(usize) -> Result<()>;

const PARTS: [(&str, Part); 4] =
    [("timeout", timeout), ("neighbour", neighbour), ("instances", instances), ("cycles", cycles)];

fn main() -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|it| it.starts_with("--"));
    let has = |flag| flags.iter().any(|it| it == flag);
    // `cargo test --all-targets` runs this program too, without the flag.
    if !has("--bench") {
        return Ok(());
    }
    let wanted = |(name, _): &(&str, Part)| names.is_empty() || names.iter().any(|it| it == name);
    let mut parts = PARTS.into_iter().filter(wanted);
    if has("--alone") {
        let (_, part) = parts.next().context("there is no such part")?;
        return part(if has("--quick") { 20 } else { 1 });
    }
    // Compiled here, so that no part's figures include the compiler's memory.
    let cluster = builder().local(1)?;
    class(&cluster, "counter").and(class(&cluster, "probe"))?;
    row("what", "measured", "aim");
    for (name, _) in parts {
        let status =
            Command::new(env::current_exe()?).args(&flags).args(["--alone", name]).status()?;
        ensure!(status.success(), "`{name}` ended with {status}");
    }
    Ok(())
}

fn timeout(divisor: usize) -> Result<()> {
    const TIMEOUT: Duration = Duration::from_millis(50);
    let class = class(&builder().local(1)?, "probe")?.with_options(Options::new().timeout(TIMEOUT));
    for method in ["spin", "sleep"] {
        let lateness = || {
            let object = class.create(("late",))?.on(FIRST);
            object.call::<u64>("push", (0,)).wait()?;
            let started = Instant::now();
            match object.call::<()>(method, (HOUR_MILLIS,)).wait() {
                Err(error) if error.kind() == ErrorKind::Timeout => {}
                other => bail!("`{method}` ended as {other:?}"),
            }
            Ok(started.elapsed().saturating_sub(TIMEOUT))
        };
        let what = format!("a 50 ms timeout stops `{method}` late by");
        row(&what, &spread(100 / divisor, lateness)?, "10 ms");
    }
    Ok(())
}

fn neighbour(divisor: usize) -> Result<()> {
    let cluster = builder().local(1)?;
    let probe = class(&cluster, "probe")?;
    let spin = |_| probe.create(("hog",))?.on(FIRST).call::<()>("spin", (HOUR_MILLIS,)).submit();
    let hogs = (0..8).map(spin).collect::<Result<Vec<_>, _>>()?;
    let counter = live_counter(&class(&cluster, "counter")?)?;
    // A blocking call starts on the caller's thread. A submitted one has to get the worker's.
    for (how, submitted) in [("blocking", false), ("submitted", true)] {
        let time = || {
            let (started, call) = (Instant::now(), counter.call::<i32>("add", (0,)));
            if submitted { call.submit()?.wait() } else { call.wait() }?;
            Ok(started.elapsed())
        };
        let what = format!("a {how} call beside 8 spinning guests");
        row(&what, &spread(2000 / divisor, time)?, "p99 20 ms");
    }
    hogs.iter().for_each(|hog| hog.cancel());
    Ok(())
}

fn instances(_: usize) -> Result<()> {
    const COUNT: u32 = 10_000;
    const LIMIT: u32 = 20_000;
    let cluster = builder().max_instances(LIMIT).max_guest_memory_bytes(64 << 30).local(1)?;
    let class = class(&cluster, "counter")?;
    let before_kib = resident_kib()?;
    let mut live = (0..COUNT).map(|_| live_counter(&class)).collect::<Result<Vec<_>, _>>()?;
    let each_kib = (resident_kib()? - before_kib) / f64::from(COUNT);
    row("10,000 live instances, each", &format!("{each_kib:.1} KiB resident"), "64 KiB");

    let refusal = loop {
        match live_counter(&class) {
            Ok(object) => live.push(object),
            Err(error) => break error,
        }
    };
    ensure!(refusal.kind() == ErrorKind::Limit, "one too many ended as {refusal:?}");
    ensure!(live[0].call::<i32>("add", (1,)).wait()? == 2, "the others were harmed");
    row("instances until `limit`", &live.len().to_string(), "");
    println!("    {}", refusal.message());
    Ok(())
}

fn cycles(divisor: usize) -> Result<()> {
    let class = class(&builder().local(1)?, "counter")?;
    let tenth = 20_000 / divisor;
    let mut resident = Vec::new();
    for _ in 0..10 {
        (0..tenth).try_for_each(|_| live_counter(&class)?.close())?;
        resident.push(resident_kib()?);
    }
    let (first, last) = (resident[0], resident[9]);
    let peak = resident.into_iter().fold(first, f64::max);
    let what = format!("resident from cycle {tenth} to {}", 10 * tenth);
    row(&what, &format!("{first} KiB to {last} KiB, at most {peak} KiB"), "flat");
    Ok(())
}

fn builder() -> Builder {
    Cluster::builder().cache_directory(Some(testkit::cache_directory()))
}

fn class(cluster: &Cluster, name: &str) -> alongside::Result<Class> {
    cluster.load(testkit::fixture(name))?.class(name)
}

fn live_counter(class: &Class) -> alongside::Result<Object> {
    let object = class.create((0,))?.on(FIRST);
    object.call::<i32>("add", (1,)).wait().map(|_| object)
}

fn spread(count: usize, measure: impl FnMut() -> Result<Duration>) -> Result<String> {
    let mut times = iter::repeat_with(measure).take(count).collect::<Result<Vec<_>>>()?;
    times.sort();
    let [median, p99, most] = [50, 99, 100].map(|rank| times[(count * rank).div_ceil(100) - 1]);
    Ok(format!("median {median:.1?}, p99 {p99:.1?}, most {most:.1?}"))
}

fn resident_kib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status").context("this part needs Linux")?;
    let figure = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    Ok(figure.context("the kernel gives no VmRSS")?.trim().parse()?)
}

fn row(what: &str, measured: &str, aim: &str) {
    println!("{what:<44}{measured:<48}{aim}");
}
