//! Watches a job from another thread.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use snarkmill::JobControl;

/// What a job is doing. Of partitions in several stages, the one on a device counts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Waiting for its turn.
    #[default]
    Queued,
    /// Having its request parsed and checked.
    Parsing,
    /// Waiting for its key and compiled circuit.
    Loading,
    /// Having witnesses made.
    Synthesizing,
    /// On a device.
    Computing,
    /// Being finished, verified or aggregated.
    Finalizing,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Progress {
    /// What it is doing.
    pub stage: Stage,
    /// How many partitions it has.
    pub partitions: usize,
    /// How many of them are proved and verified.
    pub partitions_done: usize,
}

/// Names one job, and shows its progress to every clone.
#[derive(Clone, Default)]
pub struct Tracker {
    label: Arc<str>,
    state: Arc<Mutex<(Progress, Option<JobControl>)>>,
}

impl Tracker {
    /// `label` stands for the job in [`DeviceStatus::jobs`](crate::DeviceStatus::jobs).
    pub fn new(label: &str) -> Self {
        Self { label: label.into(), state: Arc::default() }
    }

    /// How far the job has come.
    pub fn progress(&self) -> Progress {
        let (own, control) = self.state.lock().clone();
        let Some(control) = control else { return own };
        let parts = control.progress();
        let stage = match parts {
            _ if parts.computing > 0 => Stage::Computing,
            _ if parts.staging > 0 => Stage::Synthesizing,
            _ if parts.finishing > 0 || own.stage == Stage::Finalizing => Stage::Finalizing,
            _ if parts.done == 0 && !control.timings().load.is_zero() => Stage::Loading,
            _ => Stage::Queued,
        };
        Progress { stage, partitions_done: parts.done, ..own }
    }

    pub(crate) fn label(&self) -> &str {
        &self.label
    }

    pub(crate) fn expect(&self, partitions: usize) {
        *self.state.lock() = (Progress { partitions, ..Progress::default() }, None);
    }

    pub(crate) fn enter(&self, stage: Stage) {
        self.state.lock().0.stage = stage;
    }

    pub(crate) fn follow(&self, control: JobControl) {
        self.state.lock().1 = Some(control);
    }
}
