//! Opens jobs, and lets their parts into the pipeline as room and memory allow.

use std::collections::BTreeSet;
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
    /// Open jobs that have parts still to be admitted.
    backlog: BTreeSet<JobId>,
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
        for group in self.unopened.keys().copied().collect::<Vec<_>>() {
            self.open_group(group, shared);
        }
        let mut is_short_of_memory = false;
        for priority in [Priority::Critical, Priority::High, Priority::Normal, Priority::Low] {
            // No part passes one that waits: a stream of small ones would starve a large one.
            while let Some(&id) = self.windows[priority as usize].backlog.first() {
                let Some(needs) = self.needs(id, shared) else {
                    self.windows[priority as usize].backlog.remove(&id);
                    continue;
                };
                if is_short_of_memory || !self.has_room(id, needs, shared) {
                    break;
                }
                match self.permit(priority, needs, shared) {
                    Some(permit) => self.stage(id, permit, shared),
                    None => is_short_of_memory = true,
                }
            }
            let window = &mut self.windows[priority as usize];
            if window.backlog.is_empty() {
                window.starved_since = None;
                window.extra = window.extra.min(window.occupied());
            }
        }
    }

    /// Moves the group's open jobs to their backlogs, and starts to open the next one.
    fn open_group(&mut self, group: u64, shared: &Arc<Shared<W>>) {
        let mut jobs = self.unopened.remove(&group).unwrap_or_default();
        while let Some(id) = jobs.pop_first() {
            let Some(job) = self.jobs.get(&id) else { continue };
            if job.work.needs().is_none() {
                jobs.insert(id);
                self.unopened.insert(group, jobs);
                return self.open(id, shared);
            } else if job.parts == 0 {
                self.complete(id);
            } else if self.needs(id, shared).is_some() {
                self.windows[id.priority() as usize].backlog.insert(id);
            }
        }
    }

    /// What the job's next part needs, if it has one. A job that can never fit fails here.
    fn needs(&mut self, id: JobId, shared: &Shared<W>) -> Option<Needs> {
        let needs = self.jobs.get(&id).filter(|job| job.admitted < job.parts)?.work.needs().unwrap_or_default();
        let (needed, available) = (needs.per_part.saturating_add(needs.shared), shared.budget.limit(id.priority()));
        if needed > available {
            self.fail(id, Stopped::TooLarge { needed, available }.into());
            return None;
        }
        Some(needs)
    }

    fn open(&mut self, id: JobId, shared: &Arc<Shared<W>>) {
        let group = self.jobs[&id].group;
        if !self.opening.insert(group) {
            return;
        }
        let (work, shared) = (self.jobs[&id].work.clone(), shared.clone());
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
        // A part for each worker and one that is ready. Batches leave the last worker free, so they need one fewer.
        let fill = |batch: usize| (workers + 1).max(workers.max(2) * batch);
        // One more part is being finished.
        let width = crews.map(|crew| fill(self.jobs[&id].work.batch(&crew.device))).sum::<usize>() + 1;
        let threads = shared.threads.pool(priority).current_num_threads();
        let is_starved = (1..threads).contains(&staging)
            && !peers().any(|part| part.phase == Phase::Ready)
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
        let (phase, since) = (Phase::Staging, Instant::now());
        self.parts.insert(id, Flight { phase, since, group, bytes, held: None, history: History::default() });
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
