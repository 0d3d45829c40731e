//! Spans as a timeline in the Trace Event format, with a group of rows for each stage and device.

use std::collections::HashMap;
use std::fmt::Debug;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tracing::Subscriber;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

const FIRST_EVENT: &str = r#"[{"ph":"M","name":"process_name","pid":0,"args":{"name":"snarkmill"}}"#;

/// Each event is written whole as it ends, so the file of a running, hung or killed process opens too.
#[derive(Clone)]
pub(crate) struct Timeline {
    origin: Instant,
    output: Arc<Mutex<Output>>,
}

struct Output {
    /// After the first failure, that failure.
    file: io::Result<File>,
    groups: HashMap<String, usize>,
    rows: HashMap<(usize, ThreadId), usize>,
}

/// A span's own fields and its ancestors', and when each thread that is in it came in.
struct Open {
    fields: Map<String, Value>,
    entries: Vec<(ThreadId, Instant)>,
}

impl Timeline {
    /// Replaces an earlier trace, and no other file: a slip could name a request or a key.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        if path.is_file() {
            let earlier = File::open(path)?;
            if let Err(TryLockError::WouldBlock) = earlier.try_lock() {
                return Err(io::Error::other("another process is writing it"));
            }
            earlier.take(FIRST_EVENT.len() as u64).read_to_end(&mut start)?;
        }
        if !FIRST_EVENT.as_bytes().starts_with(&start) {
            return Err(io::Error::other("it exists, and is not an earlier trace"));
        }
        let mut file = File::create(path)?;
        // A pipe, or a file system without locks, only goes unguarded.
        let _ = file.try_lock();
        file.write_all(FIRST_EVENT.as_bytes())?;
        let output = Output { file: Ok(file), groups: HashMap::new(), rows: HashMap::new() };
        Ok(Self { origin: Instant::now(), output: Arc::new(Mutex::new(output)) })
    }

    pub(crate) fn finish(&self) -> io::Result<()> {
        let mut file = std::mem::replace(&mut self.output.lock().file, Err(io::ErrorKind::BrokenPipe.into()))?;
        file.write_all(b"]\n")
    }
}

impl Output {
    fn write(&mut self, event: &Value) {
        if let Ok(file) = &mut self.file
            && let Err(cause) = file.write_all(format!(",\n{event}").as_bytes())
        {
            self.file = Err(cause);
        }
    }

    /// The format's "process" and "thread" numbers for this thread in `group`, named on first use.
    fn row(&mut self, group: &str) -> (usize, usize) {
        let (next_pid, next_tid, thread) = (self.groups.len() + 1, self.rows.len() + 1, thread::current());
        let pid = *self.groups.entry(group.into()).or_insert(next_pid);
        if pid == next_pid {
            self.write(&json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": group } }));
        }
        let tid = *self.rows.entry((pid, thread.id())).or_insert(next_tid);
        if tid == next_tid {
            let name = thread.name().unwrap_or("thread");
            self.write(&json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } }));
        }
        (pid, tid)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timeline {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let inherited = span.parent().and_then(|parent| Some(parent.extensions().get::<Open>()?.fields.clone()));
        let mut fields = inherited.unwrap_or_default();
        attributes.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name().into(), format!("{value:?}").trim_matches('"').into());
        });
        span.extensions_mut().insert(Open { fields, entries: Vec::new() });
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(open) = span.extensions_mut().get_mut::<Open>()
        {
            open.entries.push((thread::current().id(), Instant::now()));
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut extensions = span.extensions_mut();
        let Some(Open { fields, entries }) = extensions.get_mut::<Open>() else { return };
        let Some(entry) = entries.iter().rposition(|(thread, _)| *thread == thread::current().id()) else { return };
        let (_, start) = entries.remove(entry);
        let [ts, dur] = [start - self.origin, start.elapsed()].map(|time| time.as_secs_f64() * 1e6);

        let device = fields.get("device").and_then(Value::as_str).map(|device| format!("device {device}"));
        let mut output = self.output.lock();
        let (pid, tid) = output.row(device.as_deref().unwrap_or(span.name()));
        output.write(
            &json!({ "ph": "X", "name": span.name(), "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": fields }),
        );
    }
}
