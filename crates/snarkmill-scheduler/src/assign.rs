//! Hands ready parts to devices.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::health::{Call, Seat};
use crate::state::{Flight, Held, PartId, Phase, Shared, State, Worker};
use crate::work::guarded;
use crate::{Failure, Health, Options, Priority, Stopped, Work};

/// How long an idle device waits for one more part to join a batch.
const BATCH_PATIENCE: Duration = Duration::from_millis(500);

impl<W: Work> State<W> {
    pub(crate) fn assign(&mut self, shared: &Arc<Shared<W>>) {
        let ready: Vec<PartId> = self.parts.iter().filter(|(_, part)| part.is_ready()).map(|(&id, _)| id).collect();
        for id in ready {
            // An earlier batch may have taken it, or its job may have failed.
            let Some(part) = self.parts.get_mut(&id).filter(|part| part.is_ready()) else { continue };
            let mut hopes = self.devices.iter().enumerate().filter(|(_, seat)| seat.health() != Health::Failed);
            if hopes.all(|(index, _)| part.history.unfit.contains(&index))
                && let Some(refusal) = part.history.refusal.take()
            {
                self.fail(id.job, refusal);
            } else if let Some(device) = self.device_for(id, &shared.options) {
                // While a batch fills, lesser work must not take its worker.
                let Some(batch) = self.batch_for(id, device) else { return };
                self.compute(device, &batch, shared);
            }
        }
        self.warm(shared);
    }

    fn device_for(&self, id: PartId, options: &Options) -> Option<usize> {
        let Flight { group, history, .. } = &self.parts[&id];
        let is_critical = id.job.is_critical();
        let seats = || self.devices.iter().enumerate();
        let able = || seats().filter(|(index, seat)| seat.crew.is_some() && !history.unfit.contains(index));
        let failures = |device: usize| history.failed_on.iter().filter(|&&failed| failed == device).count();
        let fewest_failures = able().map(|(index, _)| failures(index)).min()?;
        // Enough devices are being warmed for the group: loading it into one more gains nothing.
        let awaits_warming = !is_critical && seats().any(|(_, seat)| seat.is_warming(*group));
        // The last worker is kept for high parts while one is on its way, and beside a batch, which is
        // too long to wait for and gains nothing from overlap.
        let (is_lesser, is_staging_high) = (id.job.priority() < Priority::High, self.is_staging_high());
        let most_calls = |seat: &Seat<W>| {
            let keeps_one = is_lesser && (is_staging_high || seat.calls.iter().any(|call| call.parts.len() > 1));
            if keeps_one { (options.workers(false) - 1).max(1) } else { usize::MAX }
        };
        able()
            .filter(|(_, seat)| seat.calls.iter().filter(|call| call.is_ordinary_work()).count() < most_calls(seat))
            .filter(|(index, seat)| failures(*index) == fewest_failures && seat.has_free_worker(is_critical, options))
            .filter(|(_, seat)| !awaits_warming || (seat.group == Some(*group) && !seat.is_warming(*group)))
            .min_by_key(|(_, seat)| (seat.calls.len(), seat.group != Some(*group)))
            .map(|(index, _)| index)
    }

    fn is_staging_high(&self) -> bool {
        self.parts.iter().any(|(id, part)| id.job.priority() == Priority::High && part.is_staging())
    }

    /// The parts that go with `first`, or `None` if it is worth waiting for more.
    fn batch_for(&self, first: PartId, device: usize) -> Option<Vec<PartId>> {
        let (part, seat, priority) = (&self.parts[&first], &self.devices[device], first.job.priority());
        let wanted = self.jobs[&first.job].work.batch(&seat.crew.as_ref()?.device);
        // A long batch would keep a job with a deadline waiting.
        let makes_way = priority < Priority::High && self.first_ordinary_job()?.0.priority() == Priority::High;
        if wanted <= 1 || part.history.alone || priority == Priority::Critical || makes_way {
            return Some(vec![first]);
        }
        let in_line = || {
            let peers =
                self.parts.iter().filter(|(id, peer)| id.job.priority() == priority && peer.group == part.group);
            let peers = peers.filter(|(_, peer)| !peer.history.alone && !peer.history.unfit.contains(&device));
            peers.filter(|&(&id, peer)| peer.is_staging() || peer.is_ready() && id >= first)
        };
        // Idle devices share what there is, if they can take it.
        let able = self.devices.iter().enumerate().filter(|(index, _)| !part.history.unfit.contains(index));
        let idle = able.filter(|(_, seat)| seat.crew.is_some() && !seat.calls.iter().any(Call::is_ordinary_work));
        let wanted = wanted.min(in_line().count().div_ceil(idle.count().max(1)));
        // Waiting for those at the front keeps a later job's parts from delaying an earlier job's answer.
        let is_complete = in_line().take(wanted).all(|(_, peer)| peer.is_ready());
        let can_wait = seat.calls.iter().any(|call| !call.is_critical)
            || in_line().take(wanted).any(|(_, peer)| peer.since.elapsed() < BATCH_PATIENCE);
        let ready = in_line().filter(|(_, peer)| peer.is_ready()).map(|(&id, _)| id);
        (is_complete || !can_wait).then(|| ready.take(wanted).collect())
    }

    fn compute(&mut self, device: usize, batch: &[PartId], shared: &Arc<Shared<W>>) {
        let mut parts = Vec::new();
        for id in batch {
            if let Some(part) = self.parts.get_mut(id) {
                part.phase = Phase::Computing;
                parts.extend(part.held.clone().map(|held| (*id, held)));
            }
        }
        let held: Vec<Arc<Held<W>>> = parts.iter().map(|(_, held)| held.clone()).collect();
        let (group, is_critical) = (self.parts[&batch[0]].group, batch[0].job.is_critical());
        let call = Call { serial: self.next_serial(), is_critical, group, since: Instant::now(), allowance: 1, parts };
        self.call(device, call, shared, move |device| {
            let parts: Vec<_> = held.iter().map(|held| held.part()).collect();
            let computed = W::compute(device, &parts)?;
            assert_eq!(computed.len(), parts.len(), "compute must give one answer for each part");
            Ok(computed)
        });
    }

    /// Lets idle devices load what the first job in line needs, but no more of them than it can use.
    /// For a high part, a free worker is idle enough.
    fn warm(&mut self, shared: &Arc<Shared<W>>) {
        let Some((_, job)) = self.first_ordinary_job().filter(|(_, job)| job.admitted > 0) else {
            return;
        };
        let (work, group, parts_left) = (job.work.clone(), job.group, job.parts - job.done.load(Ordering::Relaxed));
        let is_high = self.is_staging_high();
        let has_group = |seat: &Seat<W>| seat.group == Some(group) || seat.is_warming(group);
        for device in 0..self.devices.len() {
            let warmed = self.devices.iter().filter(|seat| has_group(seat)).count();
            let seat = &self.devices[device];
            let is_idle = seat.has_free_worker(false, &shared.options) && (seat.calls.is_empty() || is_high);
            if warmed < parts_left && is_idle && !has_group(seat) {
                let (serial, since, work) = (self.next_serial(), Instant::now(), work.clone());
                let call = Call { serial, is_critical: false, group, since, allowance: 1, parts: Vec::new() };
                self.call(device, call, shared, move |device| {
                    work.warm(device);
                    Ok(Vec::new())
                });
            }
        }
    }

    fn call(
        &mut self,
        device: usize,
        call: Call<W>,
        shared: &Arc<Shared<W>>,
        code: impl FnOnce(&W::Device) -> Result<Vec<W::Computed>, Failure<W::Error>> + Send + 'static,
    ) {
        let seat = &mut self.devices[device];
        let Some(crew) = &seat.crew else { return };
        let (worker, serial, shared) = (Worker { device, generation: seat.generation }, call.serial, shared.clone());
        crew.send(call.is_critical, move |device| {
            let answer = guarded(|| code(device)).unwrap_or_else(|panic: Stopped| Err(Failure::Job(panic.into())));
            shared.update(|state| state.computed(worker, serial, answer, &shared));
        });
        seat.push(call);
    }
}

impl<W: Work> Call<W> {
    fn is_ordinary_work(&self) -> bool {
        !self.is_critical && !self.parts.is_empty()
    }
}

impl<W: Work> Flight<W> {
    fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    fn is_staging(&self) -> bool {
        self.phase == Phase::Staging
    }
}
