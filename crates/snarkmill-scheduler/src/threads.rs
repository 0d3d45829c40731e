//! The rayon pools, each behind a queue that is ordered by priority.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::work::guarded;
use crate::{Chore, Priority, Stopped};

/// The host's threads. Clones share them, and rayon's global pool is never used.
///
/// A task cannot be taken off a rayon thread, so each priority that must overtake has a pool of its
/// own, which sleeps when there is no such work.
#[derive(Clone)]
pub struct Threads {
    ordinary: Arc<Lane>,
    high: Arc<Lane>,
    critical: Arc<Lane>,
    finalizer: Arc<Lane>,
}

/// Within a priority, work on admitted jobs goes before work that would admit more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Part,
    Chore,
}

pub(crate) struct Lane {
    pool: Arc<ThreadPool>,
    queue: Mutex<Queue>,
}

type Task = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    tasks: BTreeMap<(Reverse<Priority>, Kind, u64), Task>,
    arrivals: u64,
    running: usize,
}

impl Threads {
    /// Starts pools of `staging` threads for staging, and one of `finishing` threads for finishing.
    pub fn new(staging: NonZeroUsize, finishing: NonZeroUsize) -> Result<Self, Stopped> {
        Ok(Self {
            ordinary: Lane::new("synthesis", staging)?,
            high: Lane::new("high", staging)?,
            critical: Lane::new("critical", staging)?,
            finalizer: Lane::new("finalizer", finishing)?,
        })
    }

    /// The pool that stages work of this priority.
    pub fn pool(&self, priority: Priority) -> &Arc<ThreadPool> {
        &self.staging(priority).pool
    }

    /// Queues `code` for the pool that stages work of this priority.
    pub fn spawn<T: Send + 'static>(&self, priority: Priority, code: impl FnOnce() -> T + Send + 'static) -> Chore<T> {
        self.staging(priority).chore(priority, code)
    }

    /// Queues `code` for the pool that finishes work of this priority.
    pub fn spawn_finishing<T: Send + 'static>(
        &self,
        priority: Priority,
        code: impl FnOnce() -> T + Send + 'static,
    ) -> Chore<T> {
        self.finishing(priority).chore(priority, code)
    }

    pub(crate) fn staging(&self, priority: Priority) -> &Arc<Lane> {
        match priority {
            Priority::Low | Priority::Normal => &self.ordinary,
            Priority::High => &self.high,
            Priority::Critical => &self.critical,
        }
    }

    pub(crate) fn finishing(&self, priority: Priority) -> &Arc<Lane> {
        if priority == Priority::Critical { &self.critical } else { &self.finalizer }
    }
}

impl Lane {
    fn new(name: &'static str, threads: NonZeroUsize) -> Result<Arc<Self>, Stopped> {
        let builder = ThreadPoolBuilder::new().num_threads(threads.get());
        let pool = builder.thread_name(move |index| format!("{name} {index}")).build();
        let pool = pool.map_err(|cause| Stopped::NoThread(cause.to_string()))?;
        Ok(Arc::new(Self { pool: Arc::new(pool), queue: Mutex::default() }))
    }

    pub(crate) fn push(self: &Arc<Self>, priority: Priority, kind: Kind, task: impl FnOnce() + Send + 'static) {
        let mut queue = self.queue.lock();
        queue.arrivals += 1;
        let place = (Reverse(priority), kind, queue.arrivals);
        queue.tasks.insert(place, Box::new(task));
        if queue.running < self.pool.current_num_threads() {
            queue.running += 1;
            self.run_next();
        }
    }

    fn chore<T: Send + 'static>(
        self: &Arc<Self>,
        priority: Priority,
        code: impl FnOnce() -> T + Send + 'static,
    ) -> Chore<T> {
        let (sender, receiver) = oneshot::channel();
        self.push(priority, Kind::Chore, move || {
            if !sender.is_closed() {
                let _ = sender.send(guarded(code));
            }
        });
        Chore::new(receiver)
    }

    /// The task is chosen only when a thread is free for it, so a later, more urgent one goes first.
    fn run_next(self: &Arc<Self>) {
        let lane = self.clone();
        self.pool.spawn(move || {
            let next = lane.queue.lock().tasks.pop_first();
            // rayon aborts the process on a panic, and even dropping a job's values may panic.
            let _ = next.map(|(_, task)| guarded(task));
            let mut queue = lane.queue.lock();
            if queue.tasks.is_empty() {
                queue.running -= 1;
            } else {
                lane.run_next();
            }
        });
    }
}
