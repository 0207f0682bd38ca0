//! What a host counts, in Prometheus's terms. No label holds a user's text.

use std::time::Duration;

use alongside_protocol::{Census, Fault, Limits, Response};
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

const PREFIX: &str = "alongside";

pub(super) struct Metrics {
    pub(super) controllers: Gauge,
    pub(super) refused: Counter,
    pub(super) received_bytes: Counter,
    pub(super) sent_bytes: Counter,
    calls: Family<[(&'static str, &'static str); 1], Counter>,
    /// The most common of those, at hand.
    good_calls: Counter,
    call_seconds: Histogram,
    registry: Registry,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let calls = Family::<_, Counter>::default();
        let good_calls = calls.get_or_create(&[("outcome", "ok")]).clone();
        let mut metrics = Self {
            controllers: Gauge::default(),
            refused: Counter::default(),
            received_bytes: Counter::default(),
            sent_bytes: Counter::default(),
            calls,
            good_calls,
            call_seconds: Histogram::new(exponential_buckets(1e-5, 4.0, 12)),
            registry: Registry::with_prefix(PREFIX),
        };
        let registry = &mut metrics.registry;
        registry.register("controllers", "Connected controllers", metrics.controllers.clone());
        registry.register(
            "refused_connections",
            "Connections that failed the handshake",
            metrics.refused.clone(),
        );
        registry.register(
            "received_bytes",
            "Bytes of messages from controllers",
            metrics.received_bytes.clone(),
        );
        registry.register("sent_bytes", "Bytes written to controllers", metrics.sent_bytes.clone());
        registry.register(
            "calls",
            "Calls, once for each device, by `ok` or the kind of error",
            metrics.calls.clone(),
        );
        registry.register(
            "call_seconds",
            "From a call's arrival to its answer",
            metrics.call_seconds.clone(),
        );
        metrics
    }

    pub(super) fn record_call(&self, took: Duration, response: &Response) {
        let failed =
            |fault: &Fault| self.calls.get_or_create(&[("outcome", fault.kind.as_str())]).inc();
        self.call_seconds.observe(took.as_secs_f64());
        match response {
            Response::Outcomes(all) | Response::Timed(all, _) => {
                all.iter().for_each(|outcome| {
                    _ = outcome.as_ref().map_or_else(failed, |_| self.good_calls.inc())
                });
            }
            Response::Failed(fault) => _ = failed(fault),
            _ => {}
        }
    }

    /// All metrics, in the OpenMetrics text format.
    pub(super) fn render(&self, devices: u32, census: &Census, limits: &Limits) -> String {
        let mut now = Registry::with_prefix(PREFIX);
        for (name, help, value) in [
            ("devices", "Devices served", devices.into()),
            ("instances", "Live instances", census.instances.len() as u64),
            ("instances_limit", "The limit on live instances", limits.instances.into()),
            ("pending_calls", "Calls that are running or waiting", census.calls as u64),
            ("shards", "Shards on all devices", census.shards as u64),
            ("components", "Loaded components, once for each controller", census.components as u64),
            ("guest_memory_bytes", "The memory of all instances", census.guest_memory_bytes),
            ("guest_memory_limit_bytes", "The limit on that", limits.guest_memory_bytes),
            (
                "array_memory_bytes",
                "The memory of all shards and tensor arguments",
                census.array_memory_bytes,
            ),
            ("array_memory_limit_bytes", "The limit on that", limits.array_memory_bytes),
        ] {
            now.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = encode_registry(&mut text, &self.registry)
            .and(encode_registry(&mut text, &now))
            .and(encode_eof(&mut text));
        text
    }
}
