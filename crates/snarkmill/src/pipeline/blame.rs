//! Decides whether the input, the key or the device is at fault.

use std::sync::atomic::Ordering::Relaxed;

use snarkmill_backend::{BackendError, PartialSums};
use snarkmill_scheduler::Failure;

use super::{Answer, Proving, Staged};
use crate::{Error, Fault};

impl Proving {
    pub(super) fn sort(&self, error: BackendError, device: &str) -> Failure<Error> {
        let error = Error::on_device(error, &self.loaded().key, device);
        match error.fault() {
            Fault::Key => self.blame_key(error),
            Fault::Memory => Failure::Unfit(error),
            Fault::Device => Failure::Device(error),
            _ => Failure::Job(error),
        }
    }

    /// Explains an invalid proof. The witness is checked first, so bad input never costs a device.
    pub(super) fn diagnose(&self, partition: usize, staged: &Staged, answer: Answer) -> Failure<Error> {
        let (loaded, earlier) = (self.loaded(), staged.wrong.lock().clone());
        if earlier.is_empty()
            && let Some(circuit) = loaded.key.circuit()
            && let Ok(Some(constraint)) = circuit.first_unsatisfied(&staged.assignment.witness)
        {
            self.doubt_circuit();
            return Failure::Job(Error::Unsatisfied { partition, constraint });
        }
        if earlier.iter().any(|sums| agree(sums, &answer.sums)) {
            if staged.assignment.is_foreign {
                self.doubt_dimensions();
                let cause = "it gives an invalid proof, repeatably, on a device that passes its self-test: the witness \
                             is unsatisfied, its rows are wrong, or the key is another circuit's";
                return Failure::Job(Error::in_partition(partition, cause));
            }
            let origin = loaded.key.prepared().map_or(loaded.key.key().origin(), |prepared| prepared.origin());
            return self.blame_key(Error::KeyMismatch { origin: origin.clone() });
        }
        staged.wrong.lock().push(answer.sums);
        answer.device.upgrade().inspect(|device| loaded.distrust(device));
        let cause = format!("it gave an invalid proof for partition {partition}");
        Failure::Suspect(Error::Device { device: answer.device_name, cause })
    }

    /// Until a proof vouches for it, what is known of the circuit may be a stray job's, and must not
    /// condemn every later one.
    fn doubt_circuit(&self) {
        if let (Ok(slot), true) = (&self.slot, self.loaded().is_unproven.load(Relaxed)) {
            slot.disown(self.loaded());
        }
    }

    /// The same for a circuit without matrices, whose dimensions are only what its first job said.
    pub(super) fn doubt_dimensions(&self) {
        if self.loaded().key.circuit().is_none() {
            self.doubt_circuit();
        }
    }

    /// Has the next job read the key again, since it may have been mended, and read the plain one.
    fn blame_key(&self, error: Error) -> Failure<Error> {
        if let Ok(slot) = &self.slot {
            slot.shuns_prepared.fetch_or(self.loaded().key.prepared().is_some(), Relaxed);
            slot.disown(self.loaded());
        }
        Failure::Job(error)
    }
}

/// Devices may differ in whether they leave the sum in G2 to the finalizer.
fn agree(one: &PartialSums, other: &PartialSums) -> bool {
    one.a == other.a && one.c == other.c && one.b_g2.zip(other.b_g2).is_none_or(|(one, other)| one == other)
}
