//! A job that has been submitted.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use snarkmill_scheduler::{Control, Handle};

use crate::clock::Clock;
use crate::{Error, Progress, Proof, Timings};

/// A job's proofs, each of which has been verified.
#[derive(Clone, Debug)]
pub struct Proved {
    /// One for each partition, in order.
    pub proofs: Vec<Proof>,
    /// Where the time went.
    pub timings: Timings,
}

impl Proved {
    /// The proofs joined, 192 bytes each, as bellperson's `Proof::write` has them.
    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes =
            |Proof { a, b, c }: &Proof| [&a.to_compressed()[..], &b.to_compressed(), &c.to_compressed()].concat();
        self.proofs.iter().flat_map(bytes).collect()
    }
}

/// A job's result, to [wait](Self::wait) for or to await on any runtime. Dropping it cancels the job.
#[must_use = "dropping a handle cancels its job"]
pub struct JobHandle {
    handle: Handle<Proof, Error>,
    control: JobControl,
}

impl JobHandle {
    pub(crate) fn new(id: u64, clock: Arc<Clock>, handle: Handle<Proof, Error>) -> Self {
        Self { control: JobControl { id, clock, control: handle.control().clone() }, handle }
    }

    /// Watches or cancels the job, even while this handle is being waited on.
    pub fn control(&self) -> JobControl {
        self.control.clone()
    }

    /// Blocks until the job ends. Do not call it from a closure that runs on the prover's threads.
    pub fn wait(self) -> Result<Proved, Error> {
        Ok(self.control.proved(self.handle.wait()?))
    }
}

impl Future for JobHandle {
    type Output = Result<Proved, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.handle).poll(context).map_ok(|proofs| self.control.proved(proofs))
    }
}

/// Watches or cancels a job, from any thread. Dropping it does nothing.
#[derive(Clone)]
pub struct JobControl {
    id: u64,
    clock: Arc<Clock>,
    control: Control,
}

impl JobControl {
    /// The job's number in spans and in the status.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Ends the job at once, and says whether it was still running.
    pub fn cancel(&self) -> bool {
        self.control.cancel()
    }

    /// Where the partitions are.
    pub fn progress(&self) -> Progress {
        self.control.progress()
    }

    /// Where the time has gone so far.
    pub fn timings(&self) -> Timings {
        self.clock.running()
    }

    fn proved(&self, proofs: Vec<Proof>) -> Proved {
        Proved { proofs, timings: self.clock.stopped() }
    }
}
