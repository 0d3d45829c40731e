//! The threads that serve one opening of a device.

use std::fmt::Display;
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Duration;

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};

use crate::state::{Shared, Worker};
use crate::work::guarded;
use crate::{Stopped, Work};

/// Something that computes parts, for several threads at once.
pub trait Device: Send + Sync + 'static {
    /// A counter that moves while the device does something long but legitimate, such as loading
    /// from a slow disk. Each move restarts the [stall timeout](DeviceSpec::stall_timeout).
    fn progress(&self) -> u64 {
        0
    }
}

/// How to open a device: once at the start, and afresh after each quarantine.
pub struct DeviceSpec<D> {
    pub(crate) name: String,
    pub(crate) stall_timeout: Option<Duration>,
    open: Box<dyn Fn() -> Result<D, String> + Send + Sync>,
}

impl<D: Device> DeviceSpec<D> {
    /// `open` should test the device, since its success admits it.
    pub fn new<E: Display>(name: impl Into<String>, open: impl Fn() -> Result<D, E> + Send + Sync + 'static) -> Self {
        let open = Box::new(move || open().map_err(|error| error.to_string()));
        Self { name: name.into(), stall_timeout: None, open }
    }

    /// Quarantines the device when a call takes this long, for each part of the largest batch on
    /// the device, without [progress](Device::progress).
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.stall_timeout = Some(timeout);
        self
    }
}

type Order<D> = Box<dyn FnOnce(&D) + Send>;

/// An open device and the way to its threads, which end once this is dropped and their calls return.
pub(crate) struct Crew<D> {
    pub(crate) device: Arc<D>,
    ordinary: Sender<Order<D>>,
    critical: Sender<Order<D>>,
    _employed: Sender<()>,
}

impl<D> Crew<D> {
    pub(crate) fn send(&self, is_critical: bool, order: impl FnOnce(&D) + Send + 'static) {
        let _ = if is_critical { &self.critical } else { &self.ordinary }.send(Box::new(order));
    }
}

/// Opens a device, serves it until its crew is dropped, and closes it.
pub(crate) fn keep<W: Work>(shared: &Arc<Shared<W>>, spec: &DeviceSpec<W::Device>, worker: Worker) {
    let device = match guarded(&spec.open).unwrap_or_else(|panic| Err(panic.to_string())) {
        Ok(device) => Arc::new(device),
        Err(cause) => return shared.update(|state| state.opened(worker, Err(cause), &shared.options)),
    };
    thread::scope(|scope| {
        let (employed, dismissal) = channel::bounded(0);
        let names = (0..shared.options.workers(false)).map(|index| format!("{} worker {index}", spec.name));
        let crew = hire(scope, &*device, names).and_then(|ordinary| {
            let critical = hire(scope, &*device, [format!("{} critical", spec.name)])?;
            Ok(Crew { device: device.clone(), ordinary, critical, _employed: employed })
        });
        shared.update(|state| state.opened(worker, crew, &shared.options));
        if let Some(timeout) = spec.stall_timeout {
            report_progress(shared, &device, worker, &dismissal, timeout / 4);
        }
    });
}

fn hire<'scope, D: Device>(
    scope: &'scope Scope<'scope, '_>,
    device: &'scope D,
    names: impl IntoIterator<Item = String>,
) -> Result<Sender<Order<D>>, String> {
    let (sender, orders) = channel::unbounded::<Order<D>>();
    for name in names {
        let orders = orders.clone();
        let serve = move || orders.iter().for_each(|order| drop(guarded(|| order(device))));
        let spawned = thread::Builder::new().name(name.replace('\0', "")).spawn_scoped(scope, serve);
        spawned.map_err(|cause| Stopped::NoThread(cause.to_string()).to_string())?;
    }
    Ok(sender)
}

/// Polls here rather than in the watchdog, which a hung driver must not be able to block.
fn report_progress<W: Work>(
    shared: &Shared<W>,
    device: &W::Device,
    worker: Worker,
    dismissal: &Receiver<()>,
    period: Duration,
) {
    let mut last = device.progress();
    while dismissal.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
        let now = device.progress();
        if std::mem::replace(&mut last, now) != now {
            shared.state.lock().progressed(worker);
        }
    }
}
