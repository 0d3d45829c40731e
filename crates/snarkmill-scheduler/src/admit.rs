//! Opens jobs, and lets their parts into the pipeline as room and memory allow.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use crate::scheduler::TICK;
use crate::state::{Flight, Held, History, JobId, PartId, Phase, Shared, State, Ticket};
use crate::threads::Kind;
use crate::work::guarded;
use crate::{Needs, Permit, Priority, Stopped, Work};

/// Parts that add up to more than this are staged one after another. Each is large enough to keep
/// all threads busy, and side by side they would only all be late.
const STAGING_BYTES: u64 = 4 << 30;

/// Bounds the parts of one priority that exist at once, so that memory does not grow with a job.
///
/// It starts just wide enough to keep the devices busy, and widens while slow staging starves them.
#[derive(Default)]
pub(crate) struct Window {
    /// Each part holds a clone until its memory is free.
    places: Arc<()>,
    extra: usize,
    /// Since when the devices have been waiting for staging, with threads to spare.
    starved_since: Option<Instant>,
}

impl Window {
    fn occupied(&self) -> usize {
        Arc::strong_count(&self.places) - 1
    }
}

impl<W: Work> State<W> {
    pub(crate) fn admit(&mut self, shared: &Arc<Shared<W>>) {
        let waiting = self.jobs.iter().filter(|(_, job)| job.admitted < job.parts.max(1));
        let waiting: Vec<JobId> = waiting.map(|(&id, _)| id).collect();
        let mut has_backlog = [false; 4];
        let mut is_short_of_memory = false;
        for id in waiting {
            let job = &self.jobs[&id];
            let Some(needs) = job.work.needs() else {
                self.open(id, shared);
                continue;
            };
            let (needed, available) = (needs.per_part.saturating_add(needs.shared), shared.budget.limit(id.priority()));
            if job.parts == 0 {
                self.complete(id);
            } else if needed > available {
                self.fail(id, Stopped::TooLarge { needed, available }.into());
            } else {
                // No part passes one that waits: a stream of small ones would starve a large one.
                let backlog = &mut has_backlog[id.priority() as usize];
                while !*backlog && self.jobs[&id].admitted < self.jobs[&id].parts {
                    *backlog = true;
                    if !is_short_of_memory && self.has_room(id, needs, shared) {
                        let permit = self.permit(id.priority(), needs, shared);
                        is_short_of_memory = permit.is_none();
                        *backlog = is_short_of_memory;
                        permit.into_iter().for_each(|permit| self.stage(id, permit, shared));
                    }
                }
            }
        }
        for (window, has_backlog) in self.windows.iter_mut().zip(has_backlog) {
            window.starved_since = window.starved_since.filter(|_| has_backlog);
            if window.occupied() == 0 && !has_backlog {
                window.extra = 0;
            }
        }
    }

    fn open(&mut self, id: JobId, shared: &Arc<Shared<W>>) {
        let job = &self.jobs[&id];
        let (work, group, shared) = (job.work.clone(), job.group, shared.clone());
        if !self.opening.insert(group) {
            return;
        }
        let spawned = thread::Builder::new().name("load".into()).spawn(move || {
            let opened = guarded(|| work.open()).unwrap_or_else(|panic| Err(panic.into()));
            shared.update(|state| {
                state.opening.remove(&group);
                opened.unwrap_or_else(|error| state.fail(id, error));
            });
        });
        if let Err(cause) = spawned {
            self.opening.remove(&group);
            self.fail(id, Stopped::NoThread(cause.to_string()).into());
        }
    }

    fn has_room(&mut self, id: JobId, needs: Needs, shared: &Shared<W>) -> bool {
        let priority = id.priority();
        let peers = || self.parts.iter().filter(|(id, _)| id.job.priority() == priority).map(|(_, part)| part);
        let staging = || peers().filter(|part| part.phase == Phase::Staging);
        let (staging, staging_bytes) = (staging().count(), staging().map(|part| part.bytes).sum::<u64>());
        if staging > 0 && staging_bytes.saturating_add(needs.per_part) > STAGING_BYTES {
            return false;
        }

        let workers = shared.options.workers(id.is_critical());
        let crews = self.devices.iter().filter_map(|seat| seat.crew.as_ref());
        let batches: usize = crews.map(|crew| self.jobs[&id].work.batch(&crew.device).max(1)).sum();
        // A batch for each worker, one batch that is ready, and a part that is being finished.
        let width = (workers + 1) * batches + 1;
        let threads = shared.threads.pool(priority).current_num_threads();
        let is_starved = (1..threads).contains(&staging)
            && !peers().any(|part| matches!(part.phase, Phase::Ready { .. }))
            && self.devices.iter().any(|seat| seat.has_free_worker(id.is_critical(), &shared.options));

        let window = &mut self.windows[priority as usize];
        if window.occupied() < width + window.extra {
            return true;
        }
        let since = window.starved_since.take().unwrap_or_else(Instant::now);
        let widens = is_starved && window.extra < threads && since.elapsed() >= TICK;
        window.starved_since = (is_starved && !widens).then_some(since);
        window.extra += usize::from(widens);
        widens
    }

    fn permit(&self, priority: Priority, needs: Needs, shared: &Shared<W>) -> Option<Permit> {
        let budget = &shared.budget;
        budget.try_take(needs.per_part, priority).or_else(|| {
            // What fills the budget is not parts, so it may be waiting for this very job.
            let nothing_will_return = self.windows.iter().all(|window| window.occupied() == 0);
            let has_reserve = priority == Priority::Critical
                && needs.per_part <= budget.reserve()
                && self.windows[priority as usize].occupied() == 0;
            (nothing_will_return || has_reserve).then(|| budget.take_anyway(needs.per_part))
        })
    }

    fn stage(&mut self, job_id: JobId, permit: Permit, shared: &Arc<Shared<W>>) {
        let Some(job) = self.jobs.get_mut(&job_id) else { return };
        let (id, priority) = (PartId { job: job_id, index: job.admitted }, job_id.priority());
        job.admitted += 1;
        let (group, bytes) = (job.group, permit.bytes());
        self.parts.insert(id, Flight { phase: Phase::Staging, group, bytes, held: None, history: History::default() });
        let place = Mutex::new(Some(self.windows[priority as usize].places.clone()));
        let ticket = Ticket { place, _permit: permit };

        let (work, owner) = (job.work.clone(), shared.clone());
        shared.threads.staging(priority).push(priority, Kind::Part, move || {
            if !owner.state.lock().parts.contains_key(&id) {
                return;
            }
            let staged = guarded(|| work.stage(id.index)).unwrap_or_else(|panic| Err(panic.into()));
            match staged {
                Ok(staged) => {
                    let held = Arc::new(Held { staged, index: id.index, work, ticket });
                    owner.update(|state| state.staged(id, &held));
                }
                Err(error) => owner.update(|state| state.fail(id.job, error)),
            }
        });
    }
}
