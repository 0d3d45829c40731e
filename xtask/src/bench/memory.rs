//! Watches the process's memory while something is measured.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use snarkmill_service::Service;

use crate::report::{Report, Value};

const INTERVAL: Duration = Duration::from_millis(20);

/// Runs `work`, then reports the most memory that was in use meanwhile.
pub(super) fn watch(
    name: &str,
    service: &Service,
    report: &mut Report,
    work: impl FnOnce(&mut Report) -> Result<()>,
) -> Result<()> {
    let [anonymous, pinned] = thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let watcher = scope.spawn(move || -> Result<_> {
            let mut peaks = [0, 0];
            loop {
                let has_ended = ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                peaks = [anonymous_bytes()?.max(peaks[0]), service.status().memory.pool.max(peaks[1])];
                if has_ended {
                    return Ok(peaks);
                }
            }
        });
        work(report)?;
        drop(running);
        watcher.join().map_err(|_| anyhow!("the memory watcher panicked"))?
    })?;
    report.ours(format!("{name}: peak anonymous memory, pinned included"), Value::Bytes(anonymous))?;
    report.ours(format!("{name}: peak pinned memory"), Value::Bytes(pinned))
}

/// The pool pins anonymous pages, so they count. Mapped files do not, even on tmpfs.
fn anonymous_bytes() -> Result<u64> {
    size_in("/proc/self/status", "RssAnon")
}

/// What a new process could have.
pub(super) fn available_bytes() -> Result<u64> {
    size_in("/proc/meminfo", "MemAvailable")
}

fn size_in(file: &str, name: &str) -> Result<u64> {
    let text = fs::read_to_string(file)?;
    let field = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let field = field.with_context(|| format!("the kernel gives no {name}"))?;
    Ok(field.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}
