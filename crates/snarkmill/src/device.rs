//! An open back end, as the pipeline uses it.

use std::sync::Arc;

use parking_lot::Mutex;
use snarkmill_backend::{Backend, BackendError, CircuitKey, DeviceKind, KeyUse, PartialSums, Residency, Task};

use crate::loaded::BG2Policy;
use crate::self_test;

pub(crate) struct Device {
    pub(crate) name: String,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) kind: DeviceKind,
    pub(crate) b_g2: BG2Policy,
    /// Cloned by each call that reads a key's file, and so goes at the disk's pace.
    readers: Arc<()>,
    uploaded: Mutex<u64>,
}

/// The scheduler's hold on a device, of which keys keep weak references.
pub(crate) struct Seated(pub(crate) Arc<Device>);

impl Device {
    pub(crate) fn new(name: String, backend: Arc<dyn Backend>, b_g2: BG2Policy) -> Self {
        let kind = backend.info().kind;
        Self { name, backend, kind, b_g2, readers: Arc::default(), uploaded: Mutex::default() }
    }

    pub(crate) fn self_test(&self, urgent: bool) -> Result<(), BackendError> {
        let _span = tracing::info_span!("self_test", device = self.name).entered();
        self_test::run(&*self.backend, urgent)
    }

    pub(crate) fn load(&self, key: &Arc<CircuitKey>, usage: KeyUse) -> Result<Residency, BackendError> {
        let _reading = self.readers.clone();
        self.backend.load(key, usage)
    }

    pub(crate) fn prove(
        &self,
        key: &Arc<CircuitKey>,
        usage: KeyUse,
        residency: Residency,
        tasks: &[Task<'_>],
    ) -> Result<Vec<PartialSums>, BackendError> {
        let _reading = (residency.from_file > 0).then(|| self.readers.clone());
        let sums = self.backend.prove(key, usage, tasks)?;
        let miscount =
            || BackendError::Device(format!("it gave {} answers for {} partitions", sums.len(), tasks.len()));
        if sums.len() == tasks.len() { Ok(sums) } else { Err(miscount()) }
    }
}

impl snarkmill_scheduler::Device for Seated {
    /// Uploads count only while a key's file is being read. Otherwise one worker's witnesses would
    /// hide that the other hangs.
    fn progress(&self) -> u64 {
        let mut uploaded = self.0.uploaded.lock();
        if Arc::strong_count(&self.0.readers) > 1 {
            *uploaded = self.0.backend.info().uploaded_bytes;
        }
        *uploaded
    }
}
