//! One request's way to its answer, the same for every kind of proof.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use blstrs::Scalar;
use snarkmill::witness::{PackedSize, PackedWriter, Witness};
use snarkmill::{BoxError, Job, Partitions};
use snarkmill_filecoin::{FilecoinCircuit, Header, Statement};
use tracing::{Span, info_span};

use crate::{Priority, ProofKind, Request, Service, ServiceError, Stage, Tracker, WitnessMode};

/// A verified answer.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The bytes that go on chain.
    pub proof: Vec<u8>,
    /// Where the time went.
    pub times: StageTimes,
}

/// For how long a job had work in each stage. Stages overlap, so they may add up to more than the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StageTimes {
    /// In no stage: waiting for other jobs, for memory or for a device.
    pub queue: Duration,
    /// Parsing the request and checking its vanilla proofs.
    pub parse: Duration,
    /// Checking the key, compiling the circuit, and sending both to a device.
    pub key: Duration,
    /// Making witnesses.
    pub synthesis: Duration,
    /// On a device.
    pub device: Duration,
    /// Finishing, verifying and aggregating.
    pub finalize: Duration,
    /// From the request to the answer.
    pub total: Duration,
}

impl StageTimes {
    /// The stages that do work, by name and in order.
    pub fn stages(&self) -> [(&'static str, Duration); 5] {
        let Self { parse, key, synthesis, device, finalize, .. } = *self;
        [("parse", parse), ("key", key), ("synthesis", synthesis), ("device", device), ("finalize", finalize)]
    }
}

/// The priority that a request runs at. What is critical takes reserved threads and memory and
/// keeps its key loaded, so WinningPoSt always is, and nothing else can be. Nor can sealing be high, or
/// a backlog of it would stand before a WindowPoSt.
pub fn priority_of(header: &Header) -> Priority {
    match header.circuit.kind {
        ProofKind::WinningPost => Priority::Critical,
        kind => header.priority.min(kind.default_priority()),
    }
}

pub(crate) fn engine_priority(priority: Priority) -> snarkmill::Priority {
    match priority {
        Priority::Low => snarkmill::Priority::Low,
        Priority::Normal => snarkmill::Priority::Normal,
        Priority::High => snarkmill::Priority::High,
        Priority::Critical => snarkmill::Priority::Critical,
    }
}

impl Service {
    /// Proves a request, on any async runtime. Dropping the future cancels the work in every stage.
    pub async fn prove(&self, request: Request, tracker: &Tracker) -> Result<Answer, ServiceError> {
        let (start, header) = (Instant::now(), request.header()?);
        let priority = engine_priority(priority_of(&header));
        // Shares go by kind, so that a WindowPoSt at a low priority is not crowded out by sealing.
        let share = engine_priority(header.circuit.kind.default_priority());
        let _reservation =
            self.prover().reserve(request.payload_len() as u64, share).map_err(ServiceError::QueueFull)?;
        tracker.expect(header.partitions);
        self.load_early(header.circuit);

        let (service, parsing) = (self.clone(), tracker.clone());
        let parse = timed(info_span!("parse", circuit = %header.circuit), move || {
            parsing.enter(Stage::Parsing);
            let statement = Statement::deferring_paths(&request)?;
            // The first answer for a circuit takes work, which must not fall to the caller's thread.
            statement.witness_size();
            statement.check_finish(service.keys()).map(|()| statement)
        });
        let (statement, parse) = self.prover().spawn(priority, parse).await??;

        let handle = self.prover().submit(self.job(statement.clone()).priority(priority).label(tracker.label()));
        tracker.follow(handle.control());
        let proved = handle.await?;

        tracker.enter(Stage::Finalizing);
        let (service, joined) = (self.clone(), proved.to_bytes());
        let finish = timed(info_span!("finish"), move || statement.finish(joined, service.keys()));
        // Without aggregation there is only a length to check, which is not worth a place in a queue.
        let (proof, finish) = if header.aggregated { self.prover().spawn(priority, finish).await?? } else { finish()? };

        let (engine, total) = (proved.timings, start.elapsed());
        let times = StageTimes {
            queue: engine.queued + total.saturating_sub(parse + engine.total + finish),
            parse,
            key: engine.load,
            synthesis: engine.synthesis,
            device: engine.device,
            finalize: engine.finalize + finish,
            total,
        };
        Ok(Answer { proof, times })
    }

    /// As [`prove`](Self::prove), on the calling thread.
    pub fn prove_blocking(&self, request: Request, tracker: &Tracker) -> Result<Answer, ServiceError> {
        pollster::block_on(self.prove(request, tracker))
    }

    /// Derives the prepared key of `check`'s circuit, keeps it if `check` proves with it, and returns
    /// its path. It blocks, for minutes on a large circuit, and tells `progress` what is done of how much.
    pub fn prepare(&self, check: &Request, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<PathBuf, ServiceError> {
        let statement = self.prover().install(|| Statement::new(check))?;
        Ok(self.prover().prepare(self.job(statement), progress)?)
    }

    fn job(&self, statement: Statement) -> Job {
        Job::new(statement.circuit_id().to_string(), StatementPartitions { statement, witness: self.witness })
    }
}

/// Has `work` run in `span`, and say how long that took.
fn timed<T, E>(span: Span, work: impl FnOnce() -> Result<T, E>) -> impl FnOnce() -> Result<(T, Duration), E> {
    move || {
        let start = Instant::now();
        Ok((span.in_scope(work)?, start.elapsed()))
    }
}

/// A statement as a [`Job`]'s partitions, for those who submit to the [prover](Service::prover) themselves.
#[derive(Clone, Debug)]
pub struct StatementPartitions {
    /// What is proved.
    pub statement: Statement,
    /// How its witnesses are made.
    pub witness: WitnessMode,
}

impl Partitions for StatementPartitions {
    type Circuit = FilecoinCircuit;

    fn count(&self) -> usize {
        self.statement.partitions()
    }

    fn circuit(&self, index: usize) -> Result<FilecoinCircuit, BoxError> {
        let _span = info_span!("upstream_circuit").entered();
        Ok(self.statement.circuit(index)?)
    }

    fn write_witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError> {
        Ok(match self.witness {
            WitnessMode::Direct => self.statement.write_witness(index, aux)?,
            WitnessMode::Generic => Witness::capture(self.circuit(index)?, aux)?,
        })
    }

    fn size_hint(&self) -> Option<PackedSize> {
        Some(self.statement.witness_size()).filter(|size| size.len > 0)
    }

    fn public_inputs(&self, index: usize) -> Option<Vec<Scalar>> {
        Some(self.statement.public_inputs(index).to_vec())
    }
}
