//! Has one prover let go of its devices before the next, or a peer, opens them.

use std::ops::Deref;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use snarkmill::Prover;
use snarkmill::backend::Backend;
use snarkmill_service::Service;

const PATIENCE: Duration = Duration::from_secs(10);

/// Dropped after its prover, it waits for that prover's threads and then closes the devices.
pub(super) struct Released(Vec<Arc<dyn Backend>>);

impl Released {
    pub(super) fn of(prover: &Prover) -> Self {
        Self(prover.backends())
    }
}

impl Drop for Released {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.iter().any(|backend| Arc::strong_count(backend) > 1) {
            if start.elapsed() > PATIENCE {
                return println!("    the last prover still holds its devices, so what follows may lack memory");
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

/// A service whose devices are closed by the time that it has been dropped.
pub(super) struct Exclusive {
    service: Service,
    _released: Released,
}

impl Exclusive {
    pub(super) fn new(service: Service) -> Self {
        Self { _released: Released::of(service.prover()), service }
    }
}

impl Deref for Exclusive {
    type Target = Service;

    fn deref(&self) -> &Service {
        &self.service
    }
}
