//! Times a job's stages by their spans.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::span::{EnteredSpan, Span};

/// For how long at least one of a job's partitions was in each stage. Stages overlap, so they may
/// add up to more than the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timings {
    /// In no stage at all: waiting for other jobs, for memory or for a device.
    pub queued: Duration,
    /// Opening the key, compiling the circuit, and sending both to a device.
    pub load: Duration,
    /// Making witnesses.
    pub synthesis: Duration,
    /// On a device.
    pub device: Duration,
    /// Finishing and verifying.
    pub finalize: Duration,
    /// From submission to the last proof, or until now.
    pub total: Duration,
}

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Load,
    Synthesis,
    Device,
    Finalize,
}

/// The meter that runs during every stage.
const ANY: usize = 4;

pub(crate) struct Clock {
    submitted: Instant,
    meters: Mutex<[Meter; 5]>,
}

#[derive(Clone, Copy)]
struct Meter {
    open_spans: usize,
    /// When a span last opened or closed.
    changed: Instant,
    total: Duration,
}

impl Meter {
    fn read(&self, now: Instant) -> Duration {
        self.total + if self.open_spans > 0 { now - self.changed } else { Duration::ZERO }
    }
}

/// An entered span, whose time counts towards a stage.
pub(crate) struct Timed<'a> {
    clock: &'a Clock,
    stage: Stage,
    _span: EnteredSpan,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let submitted = Instant::now();
        Self { submitted, meters: Mutex::new([Meter { open_spans: 0, changed: submitted, total: Duration::ZERO }; 5]) }
    }

    pub(crate) fn enter(&self, stage: Stage, span: Span) -> Timed<'_> {
        self.count(stage, 1);
        Timed { clock: self, stage, _span: span.entered() }
    }

    /// The timings so far.
    pub(crate) fn running(&self) -> Timings {
        let meters = self.meters.lock();
        self.read(&meters, Instant::now())
    }

    /// The timings when the last span closed, however much later they are asked for.
    pub(crate) fn stopped(&self) -> Timings {
        let meters = self.meters.lock();
        self.read(&meters, meters[ANY].changed)
    }

    fn read(&self, meters: &[Meter; 5], now: Instant) -> Timings {
        let [load, synthesis, device, finalize, any] = meters.map(|meter| meter.read(now));
        let total = now - self.submitted;
        Timings { queued: total.saturating_sub(any), load, synthesis, device, finalize, total }
    }

    fn count(&self, stage: Stage, spans: isize) {
        let mut meters = self.meters.lock();
        let now = Instant::now();
        for index in [stage as usize, ANY] {
            let meter = meters[index];
            let open_spans = meter.open_spans.saturating_add_signed(spans);
            meters[index] = Meter { open_spans, changed: now, total: meter.read(now) };
        }
    }
}

impl Drop for Timed<'_> {
    fn drop(&mut self) {
        self.clock.count(self.stage, -1);
    }
}
