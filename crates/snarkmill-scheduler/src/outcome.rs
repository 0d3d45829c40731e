//! What follows when a stage returns: the next stage, a retry, or the job's end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use crate::state::{Held, PartId, Phase, Shared, State, Worker};
use crate::threads::Kind;
use crate::work::guarded;
use crate::{Failure, Work};

/// Failed attempts after which a part gives up: enough to quarantine a lone device and try it afresh.
const ATTEMPTS: usize = 5;

impl<W: Work> State<W> {
    pub(crate) fn staged(&mut self, id: PartId, held: &Arc<Held<W>>) {
        if let Some(part) = self.parts.get_mut(&id) {
            (part.phase, part.since) = (Phase::Ready, Instant::now());
            part.held = Some(held.clone());
        }
    }

    pub(crate) fn computed(
        &mut self,
        worker: Worker,
        serial: u64,
        answer: Result<Vec<W::Computed>, Failure<W::Error>>,
        shared: &Arc<Shared<W>>,
    ) {
        let calls = &mut self.devices[worker.device].calls;
        // A quarantined device's parts have been given to others.
        let Some(position) = calls.iter().position(|call| call.serial == serial) else { return self.discard(answer) };
        let parts = calls.remove(position).parts;
        match answer {
            Ok(answers) => {
                parts.into_iter().zip(answers).for_each(|(part, answer)| self.finish(part, answer, worker, shared));
            }
            Err(failure) => {
                self.call_failed(&parts, worker, failure);
                self.discard(parts);
            }
        }
    }

    pub(crate) fn call_failed(&mut self, parts: &[(PartId, Arc<Held<W>>)], on: Worker, failure: Failure<W::Error>) {
        if let [(id, _)] = parts {
            return self.failed(*id, on, failure);
        }
        if let Failure::Device(error) = failure {
            self.blame(on, error.to_string());
        }
        // Any one of the parts may be the cause, so each tries again alone.
        parts.iter().for_each(|(id, _)| self.requeue(*id));
    }

    fn finish(&mut self, (id, held): (PartId, Arc<Held<W>>), answer: W::Computed, by: Worker, shared: &Arc<Shared<W>>) {
        let Some(part) = self.parts.get_mut(&id) else { return self.discard((answer, held)) };
        part.phase = Phase::Finishing;
        let (priority, owner) = (id.job.priority(), shared.clone());
        shared.threads.finishing(priority).push(priority, Kind::Part, move || {
            if owner.state.lock().parts.contains_key(&id) {
                let output = guarded(|| W::finish(held.part(), answer));
                owner.update(|state| match output {
                    Ok(Ok(output)) => state.finished(id, by, output),
                    Ok(Err(failure)) => state.failed(id, by, failure),
                    Err(panic) => state.fail(id.job, panic.into()),
                });
            }
            // Only now, with the result delivered: releasing a large part takes time.
            drop(held);
        });
    }

    fn finished(&mut self, id: PartId, by: Worker, output: W::Output) {
        let (Some(part), Some(job)) = (self.parts.remove(&id), self.jobs.get_mut(&id.job)) else {
            return self.discard(output);
        };
        job.outputs.insert(id.index, output);
        job.done.store(job.outputs.len(), Ordering::Relaxed);
        if job.outputs.len() == job.parts {
            self.complete(id.job);
        }
        self.devices[by.device].credit();
        // A right answer exists, so the wrong ones were their devices' doing.
        part.history.suspects.into_iter().for_each(|(suspect, cause)| self.blame(suspect, cause));
    }

    fn failed(&mut self, id: PartId, on: Worker, failure: Failure<W::Error>) {
        if let Failure::Device(error) = &failure {
            self.blame(on, error.to_string());
        }
        let Some(part) = self.parts.get_mut(&id) else { return };
        let history = &mut part.history;
        let error = match failure {
            Failure::Job(error) => return self.fail(id.job, error),
            Failure::Unfit(error) => {
                history.unfit.push(on.device);
                history.refusal = Some(error);
                // The part is sound, so it may still share a batch elsewhere.
                return self.make_ready_again(id);
            }
            Failure::Suspect(error) => {
                history.suspects.push((on, error.to_string()));
                error
            }
            Failure::Device(error) => error,
        };
        history.failed_on.push(on.device);
        if history.failed_on.len() < ATTEMPTS {
            tracing::warn!(part = id.index, %error, "trying again");
            return self.requeue(id);
        }
        let suspects = std::mem::take(&mut history.suspects);
        self.fail(id.job, error);
        suspects.into_iter().for_each(|(suspect, cause)| self.blame(suspect, cause));
    }

    /// For another attempt, alone.
    pub(crate) fn requeue(&mut self, id: PartId) {
        self.parts.entry(id).and_modify(|part| part.history.alone = true);
        self.make_ready_again(id);
    }

    fn make_ready_again(&mut self, id: PartId) {
        if let Some(part) = self.parts.get_mut(&id) {
            (part.phase, part.since) = (Phase::Ready, Instant::now());
            self.counters.retries += 1;
        }
    }
}
