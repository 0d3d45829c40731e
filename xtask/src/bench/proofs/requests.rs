//! From requests' bytes to verified proofs, as the daemon serves them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use snarkmill_service::{CircuitId, ProofKind, Request, Service, StageTimes, Tracker};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use super::{Counters, Proofs, print_keys, residencies};
use crate::bench::{between_answers, stages_of};
use crate::report::{Report, Value};

pub(super) fn alone(options: &Proofs, service: &Service, request: &Request, report: &mut Report) -> Result<()> {
    first_and_later(&format!("{}: request to proof", options.name()), options.repeats, service, request, report)
}

pub(super) fn steady(options: &Proofs, service: &Service, request: &Request, report: &mut Report) -> Result<()> {
    let name = format!("{}: {} requests, {} in flight", options.name(), options.requests, options.in_flight);
    let (before, start) = (Counters::read(service)?, Instant::now());
    let ends = Clients::start(service, request, options.in_flight, options.requests)?.wait()?;
    let (total, after) = (start.elapsed(), Counters::read(service)?);
    report.ours(format!("{name}, per proof"), total / options.requests)?;
    if let Some(spacing) = between_answers(&ends, options.in_flight) {
        report.ours(format!("{name}, between answers"), spacing)?;
    }
    let share = (after.busy - before.busy).div_duration_f64(total * after.devices);
    report.ours(format!("{name}, busy share"), Value::Share(share))
}

pub(super) fn winning_under_load(
    options: &Proofs,
    service: &Service,
    load: &Request,
    report: &mut Report,
) -> Result<()> {
    let (circuit, count) = (CircuitId { kind: ProofKind::WinningPost, ..options.circuit }, options.winning_posts);
    let request = options.sample(circuit.kind)?;
    service.preload(circuit)?;
    first_and_later(&format!("{circuit}: request to proof"), options.repeats, service, &request, report)?;

    let mut times = under_load(options, service, load, || {
        let prove = |index: u32| {
            // Uneven pauses land them in every phase of the other work.
            thread::sleep(Duration::from_millis((50 + index * 37 % 150).into()));
            prove(service, &request)
        };
        (0..count).map(prove).collect::<Result<Vec<_>>>()
    })?;
    times.sort_by_key(|times| times.total);
    let name = format!("{circuit}: under {} load", options.name());
    report.ours(format!("{name}, median of {count}"), times[times.len() / 2].total)?;
    report_with_stages(format!("{name}, slowest of {count}"), times[times.len() - 1], report)
}

pub(super) fn window_under_load(
    options: &Proofs,
    service: &Service,
    load: &Request,
    report: &mut Report,
) -> Result<()> {
    let circuit = CircuitId { kind: ProofKind::WindowPost, ..options.circuit };
    let request = options.sample(circuit.kind)?;
    service.keys().proving_key(circuit)?;
    service.prover().compile(&circuit.to_string(), || circuit.blank())?;
    // Its key is not loaded beforehand: the first time includes making room for it.
    let name = format!("{circuit}: under {} load", options.name());
    under_load(options, service, load, || first_and_later(&name, options.repeats, service, &request, report))
}

/// The first request also pins the buffers that later ones reuse.
fn first_and_later(name: &str, repeats: u32, service: &Service, request: &Request, report: &mut Report) -> Result<()> {
    for index in 0..=repeats {
        let suffix = match index {
            0 => ", first".into(),
            _ if index == repeats => String::new(),
            _ => format!(", number {}", index + 1),
        };
        report_with_stages(format!("{name}{suffix}"), prove(service, request)?, report)?;
        print_keys(service);
    }
    Ok(())
}

fn prove(service: &Service, request: &Request) -> Result<StageTimes> {
    Ok(service.prove_blocking(request.clone(), &Tracker::default())?.times)
}

fn report_with_stages(name: String, times: StageTimes, report: &mut Report) -> Result<()> {
    report.with_stages(name, times.total, stages_of(&times))
}

/// Runs `work` while copies of `load` keep the devices busy.
fn under_load<T>(options: &Proofs, service: &Service, load: &Request, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let idle = Counters::read(service)?.busy;
    let mut clients = Clients::start(service, load, options.in_flight, u32::MAX)?;
    while Counters::read(service)?.busy == idle {
        clients.check()?;
        thread::sleep(Duration::from_millis(10));
    }
    let output = work()?;
    clients.check().map(|()| output)
}

/// Callers that each send a request as soon as their last is answered. Dropping them cancels their work.
struct Clients {
    tasks: JoinSet<Result<()>>,
    runtime: Runtime,
    /// When each answer came.
    ends: Arc<Mutex<Vec<Duration>>>,
}

impl Clients {
    fn start(service: &Service, request: &Request, clients: u32, requests: u32) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).build()?;
        let (sent, start, mut tasks) = (Arc::new(AtomicU32::new(0)), Instant::now(), JoinSet::new());
        let (request, ends) = (Arc::new(request.clone()), Arc::<Mutex<Vec<Duration>>>::default());
        for _ in 0..clients {
            let (service, request, sent, ends) = (service.clone(), request.clone(), sent.clone(), ends.clone());
            let client = async move {
                while sent.fetch_add(1, Relaxed) < requests {
                    let answer = service.prove(Request::clone(&request), &Tracker::default()).await?;
                    let (end, mut ends) = (start.elapsed(), ends.lock().expect("no client has panicked"));
                    let (gap, keys) =
                        (end - ends.last().copied().unwrap_or_default(), residencies(&service).join("; "));
                    println!("    answered at {end:.3?} (+{gap:.3?}), after {:.3?}; {keys}", answer.times.total);
                    ends.push(end);
                }
                Ok(())
            };
            tasks.spawn_on(client, runtime.handle());
        }
        Ok(Self { tasks, runtime, ends })
    }

    fn wait(mut self) -> Result<Vec<Duration>> {
        while let Some(ended) = self.runtime.block_on(self.tasks.join_next()) {
            ended??;
        }
        Ok(self.ends.lock().expect("no client has panicked").clone())
    }

    /// Fails if any has stopped.
    fn check(&mut self) -> Result<()> {
        let Some(ended) = self.tasks.try_join_next() else { return Ok(()) };
        ended??;
        bail!("the load ran out")
    }
}
