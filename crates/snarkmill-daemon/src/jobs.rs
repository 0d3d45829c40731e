//! The table of jobs, keyed by our own ids.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use snarkmill_service::{CircuitId, Priority, Tracker};
use tokio::sync::{Notify, SetOnce};

use crate::proto::AwaitProofResponse;

/// The most results that wait to be collected. The largest has 23 kB.
const MAX_RESULTS: usize = 10_000;

/// The most of a `request_id` that is kept for logs and status.
const MAX_LABEL: usize = 200;

/// How a job ended, or that the host budget had no room for it.
pub(crate) type Ending = Result<AwaitProofResponse, tonic::Status>;

pub(crate) struct Job {
    number: u64,
    pub(crate) id: String,
    pub(crate) label: String,
    pub(crate) circuit: CircuitId,
    pub(crate) priority: Priority,
    pub(crate) received: Instant,
    pub(crate) tracker: Tracker,
    pub(crate) cancel: Notify,
    pub(crate) response: SetOnce<Ending>,
}

pub(crate) struct Jobs {
    /// Keeps an id from before a restart, or from another daemon, from naming a job here.
    instance: u32,
    keep_results: Duration,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    count: u64,
    unfinished: BTreeMap<u64, Arc<Job>>,
    /// Oldest first, each with the time that it ended.
    finished: VecDeque<(Instant, Arc<Job>)>,
}

impl Jobs {
    pub(crate) fn new(keep_results: Duration) -> Self {
        Self { instance: RandomState::new().hash_one(0) as u32, keep_results, table: Mutex::default() }
    }

    /// Adds a job, and says how many go before it.
    pub(crate) fn add(&self, label: &str, circuit: CircuitId, priority: Priority) -> (Arc<Job>, usize) {
        let mut table = self.table.lock();
        table.count += 1;
        let id = format!("{:08x}-{}", self.instance, table.count);
        let job = Arc::new(Job {
            number: table.count,
            tracker: Tracker::new(&id),
            id,
            label: label[..label.floor_char_boundary(MAX_LABEL)].into(),
            circuit,
            priority,
            received: Instant::now(),
            cancel: Notify::new(),
            response: SetOnce::new(),
        });
        let ahead = table.unfinished.values().filter(|other| other.priority >= priority).count();
        table.unfinished.insert(job.number, job.clone());
        (job, ahead)
    }

    /// Answers whoever waits for `job`, and with `keep`, whoever asks later.
    pub(crate) fn finish(&self, job: &Arc<Job>, response: Ending, keep: bool) {
        let mut table = self.table.lock();
        table.unfinished.remove(&job.number);
        if keep {
            table.finished.push_back((Instant::now(), job.clone()));
            if table.finished.len() > MAX_RESULTS {
                table.finished.pop_front();
            }
        }
        job.response.set(response).expect("a job ends once");
    }

    pub(crate) fn forget_old_results(&self) {
        let finished = &mut self.table.lock().finished;
        while finished.pop_front_if(|(ended, _)| ended.elapsed() >= self.keep_results).is_some() {}
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Job>> {
        let table = self.table.lock();
        let finished = table.finished.iter().rev().map(|(_, job)| job);
        table.unfinished.values().chain(finished).find(|job| job.id == id).cloned()
    }

    /// In order of arrival.
    pub(crate) fn unfinished(&self) -> Vec<Arc<Job>> {
        self.table.lock().unfinished.values().cloned().collect()
    }
}
