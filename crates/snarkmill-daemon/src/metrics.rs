//! Prometheus metrics, under our names and under cuzk's.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use snarkmill_service::{Answer, DeviceStatus, ProofKind, ServiceError};

use crate::convert::status_name;
use crate::{Phase, Status};

/// Only names of our own go in labels, never a client's text.
type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

const OUTCOMES: [&str; 3] = ["completed", "failed", "cancelled"];

pub(crate) struct Metrics {
    jobs: Family<Labels, Counter>,
    duration: Histograms,
    /// The sum of `duration`, which a histogram does not give back.
    seconds: Family<Labels, Counter<f64, AtomicU64>>,
    queue_wait: Histograms,
    stages: Histograms,
}

impl Default for Metrics {
    fn default() -> Self {
        // From 10 ms to 22 minutes.
        let histograms = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.0, 18)));
        let (jobs, seconds) = Default::default();
        Self { jobs, duration: histograms(), seconds, queue_wait: histograms(), stages: histograms() }
    }
}

impl Metrics {
    pub(crate) fn record(&self, kind: ProofKind, result: &Result<Answer, ServiceError>, total: Duration) {
        let times = match result {
            Ok(answer) => &answer.times,
            Err(ServiceError::Cancelled) => return self.count(kind, "cancelled"),
            Err(ServiceError::QueueFull(_)) => return,
            Err(_) => return self.count(kind, "failed"),
        };
        self.count(kind, "completed");
        self.duration.get_or_create(&labels(kind, None)).observe(total.as_secs_f64());
        self.seconds.get_or_create(&labels(kind, None)).inc_by(total.as_secs_f64());
        self.queue_wait.get_or_create(&labels(kind, None)).observe(times.queue.as_secs_f64());
        for (stage, time) in times.stages() {
            self.stages.get_or_create(&labels(kind, Some(("stage", stage)))).observe(time.as_secs_f64());
        }
    }

    pub(crate) fn count(&self, kind: ProofKind, outcome: &str) {
        self.counter(kind, outcome).inc();
    }

    fn counter(&self, kind: ProofKind, outcome: &str) -> Counter {
        self.jobs.get_or_create_owned(&labels(kind, Some(("outcome", outcome))))
    }

    /// Completed, failed and cancelled jobs. Asking also makes each series exist from the start,
    /// without which Prometheus misses its first increase.
    pub(crate) fn totals(&self) -> [u64; 3] {
        OUTCOMES.map(|outcome| ProofKind::ALL.iter().map(|&kind| self.counter(kind, outcome).get()).sum())
    }

    /// In the OpenMetrics format.
    pub(crate) fn text(&self, status: &Status) -> String {
        let mut registry = Registry::with_prefix("snarkmill");
        registry.register("jobs", "Jobs that have ended", self.jobs.clone());
        registry.register("job_seconds", "Time from a request to its verified proof", self.duration.clone());
        registry.register("queue_wait_seconds", "Time that a job waited for its turn", self.queue_wait.clone());
        registry.register("stage_seconds", "Time that a job had work in a stage", self.stages.clone());

        let (engine, memory) = (&status.engine, &status.engine.memory);
        registry.register("refused", "Requests too large, or past a queue's limit", ConstCounter::new(status.refused));
        registry.register("retries", "Partitions that were computed again", ConstCounter::new(engine.retries));
        for (name, help, value) in [
            ("ready", "1 once warm, and until draining", u64::from(status.phase == Phase::Ready)),
            ("uptime_seconds", "Time since the daemon started", status.uptime_seconds),
            ("request_bytes", "Requests being received or worked on", status.request_bytes),
            ("memory_budget_bytes", "The budget of host memory", memory.budget),
            ("memory_used_bytes", "The part of the budget that is taken", memory.used),
            ("memory_pool_bytes", "Host buffers, pinned if there is a GPU", memory.pool),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }

        let unfinished = ProofKind::ALL.map(|kind| {
            (labels(kind, None), status.jobs.iter().filter(|job| job.kind == status_name(kind)).count() as u64)
        });
        registry.register("unfinished_jobs", "Jobs waiting or running", gauges(unfinished));
        let keys = engine.keys.iter().map(|key| (vec![("circuit", key.circuit.clone())], key.bytes));
        registry.register("key_bytes", "Keys that are open", gauges(keys));

        let label = |device: &DeviceStatus| vec![("device", device.id.clone())];
        let mut per_device = |name, help, value: fn(&DeviceStatus) -> u64| {
            registry.register(name, help, gauges(engine.devices.iter().map(|device| (label(device), value(device)))));
        };
        per_device("device_healthy", "0 while quarantined", |device| device.healthy.into());
        per_device("device_memory_bytes", "The device's own memory", |device| device.memory_total);
        per_device("device_memory_free_bytes", "The part of it that no process holds", |device| device.memory_free);
        let busy = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for device in &engine.devices {
            busy.get_or_create(&label(device)).inc_by(device.busy_seconds);
        }
        registry.register("device_busy_seconds", "Time spent computing partitions", busy);

        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a string");
        text
    }

    /// In the classic format, by hand: OpenMetrics cannot spell both `x` and `x_total`.
    pub(crate) fn cuzk_text(&self, status: &Status) -> String {
        let queued = status.jobs.iter().filter(|job| job.is_pending()).count();
        let mut text = String::new();
        for (name, kind, value) in [
            ("proofs_completed_total", "counter", status.completed),
            ("proofs_failed_total", "counter", status.failed),
            ("uptime_seconds", "gauge", status.uptime_seconds),
            ("queue_depth", "gauge", queued as u64),
            ("running_jobs", "gauge", (status.jobs.len() - queued) as u64),
            ("gpu_workers", "gauge", status.engine.devices.iter().filter(|device| device.healthy).count() as u64),
        ] {
            text += &format!("# TYPE cuzk_{name} {kind}\ncuzk_{name} {value}\n");
        }
        let sample = |name: &str, kind, value: f64| format!("cuzk_{name}{{proof_kind=\"{}\"}} {value}\n", label(kind));
        for outcome in ["completed", "failed"] {
            let name = format!("proofs_{outcome}");
            text += &format!("# TYPE cuzk_{name} counter\n");
            text.extend(ProofKind::ALL.map(|kind| sample(&name, kind, self.counter(kind, outcome).get() as f64)));
        }
        text += "# TYPE cuzk_proof_duration_seconds summary\n";
        for kind in ProofKind::ALL {
            text += &sample("proof_duration_seconds_count", kind, self.counter(kind, "completed").get() as f64);
            text += &sample("proof_duration_seconds_sum", kind, self.seconds.get_or_create(&labels(kind, None)).get());
        }
        text
    }
}

fn label(kind: ProofKind) -> String {
    status_name(kind).replace('-', "_")
}

fn labels(kind: ProofKind, other: Option<(&'static str, &str)>) -> Labels {
    [("proof_kind", label(kind))].into_iter().chain(other.map(|(name, value)| (name, value.into()))).collect()
}

fn gauges(values: impl IntoIterator<Item = (Labels, u64)>) -> Family<Labels, Gauge<u64, AtomicU64>> {
    let family = Family::<Labels, Gauge<u64, AtomicU64>>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value);
    }
    family
}
