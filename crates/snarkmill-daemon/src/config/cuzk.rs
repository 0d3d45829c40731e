//! cuzk's sections, and what each of their keys means here.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use snarkmill_service::{ByteSize, CircuitId, LogFormat, host_memory};

use super::{Cause, Config, File};
use crate::Address;

const DEFAULT_SOCKET: &str = "/run/curio/cuzk.sock";
const DEFAULT_PARAMS: &str = "/data/zk/params";

type Unused = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Daemon {
    listen: Option<Address>,
    status_listen: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Srs {
    param_cache: Option<PathBuf>,
    #[serde(default, with = "super::server::circuits")]
    preload: Vec<CircuitId>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Memory {
    total_budget: Option<Budget>,
    safety_margin: Option<ByteSize>,
    eviction_min_idle: Unused,
    pinned_budget: Unused,
    working_memory_budget: Unused,
}

/// A size, or `None` for "auto".
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Budget(Option<ByteSize>);

impl TryFrom<String> for Budget {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self(if text.eq_ignore_ascii_case("auto") { None } else { Some(text.parse()?) }))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Gpus {
    devices: Vec<u32>,
    gpu_threads: usize,
    gpu_workers_per_device: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Synthesis {
    threads: usize,
    partition_workers: Unused,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scheduler {
    max_batch_size: Unused,
    max_batch_wait_ms: Unused,
    sort_by_type: Unused,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pipeline {
    enabled: Unused,
    synthesis_lookahead: Unused,
    synthesis_concurrency: Unused,
    max_parallel_synthesis: Unused,
    slot_size: Unused,
    max_gpu_queue_depth: Unused,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Logging {
    level: Option<String>,
    format: Option<LogFormat>,
}

/// Adds cuzk's settings, and its defaults for the socket and the keys, to ours.
pub(super) fn translate(file: File, config: &mut Config) -> Result<(), Cause> {
    let Config { server, keys, engine, log, without_effect } = config;
    let (daemon, srs) = (file.daemon.unwrap_or_default(), file.srs.unwrap_or_default());
    let (memory, gpus) = (file.memory.unwrap_or_default(), file.gpus.unwrap_or_default());
    let (synthesis, logging) = (file.synthesis.unwrap_or_default(), file.logging.unwrap_or_default());
    let (scheduler, pipeline) = (file.scheduler.unwrap_or_default(), file.pipeline.unwrap_or_default());

    // As in cuzk, the margin only counts towards an automatic budget.
    let stated_budget = memory.total_budget.and_then(|budget| budget.0);
    let margin_counts = stated_budget.is_none() && engine.memory.is_none();
    let budget = match memory.safety_margin {
        Some(margin) if margin_counts => Some(all_memory_less(margin)?),
        _ => stated_budget,
    };
    let ordinals: Vec<_> = gpus.devices.iter().map(u32::to_string).collect();
    let devices = (!ordinals.is_empty()).then(|| format!("cuda:{}", ordinals.join(",")).parse().expect("ordinals"));

    macro_rules! set {
        ($($section:ident.$key:ident = $value:expr, from $cuzk:literal;)*) => {$(
            if let Some(value) = $value && $section.$key.replace(value).is_some() {
                return Err(Cause::SetTwice { cuzk: $cuzk, ours: concat!(stringify!($section), ".", stringify!($key)) });
            }
        )*};
    }
    set! {
        server.listen = daemon.listen, from "daemon.listen";
        server.http = daemon.status_listen.filter(|address| !address.is_empty()), from "daemon.status_listen";
        keys.params = srs.param_cache, from "srs.param_cache";
        engine.memory = budget, from "memory.total_budget";
        engine.device = devices, from "gpus.devices";
        engine.finalizer_threads = NonZeroUsize::new(gpus.gpu_threads), from "gpus.gpu_threads";
        engine.workers_per_device = NonZeroUsize::new(gpus.gpu_workers_per_device), from "gpus.gpu_workers_per_device";
        engine.threads = NonZeroUsize::new(synthesis.threads), from "synthesis.threads";
        log.level = logging.level, from "logging.level";
        log.format = logging.format, from "logging.format";
    }
    server.preload.extend(srs.preload);
    server.listen.get_or_insert(Address::Unix(DEFAULT_SOCKET.into()));
    keys.params.get_or_insert(DEFAULT_PARAMS.into());

    macro_rules! name {
        ($($section:ident: $($key:ident),*;)*) => {$($(
            without_effect.extend($section.$key.map(|_| concat!(stringify!($section), ".", stringify!($key))));
        )*)*};
    }
    if !margin_counts {
        name! { memory: safety_margin; }
    }
    name! {
        memory: eviction_min_idle, pinned_budget, working_memory_budget;
        synthesis: partition_workers;
        scheduler: max_batch_size, max_batch_wait_ms, sort_by_type;
        pipeline: enabled, synthesis_lookahead, synthesis_concurrency, max_parallel_synthesis, slot_size;
        pipeline: max_gpu_queue_depth;
    }
    Ok(())
}

fn all_memory_less(margin: ByteSize) -> Result<ByteSize, Cause> {
    let all = ByteSize(host_memory());
    if margin < all { Ok(all - margin) } else { Err(Cause::MarginTooLarge(all)) }
}
