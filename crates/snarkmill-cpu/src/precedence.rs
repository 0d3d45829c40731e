//! Lets urgent work have the cores, by holding ordinary work at its next pause.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Called about every 100 µs of long work. It returns when that work may go on.
pub(crate) type Pause<'a> = &'a (dyn Fn() + Sync);

/// For work that nothing overtakes.
pub(crate) const NEVER: Pause<'static> = &|| ();

/// Bounded, so that urgent work which needs a held thread is late and not stuck.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Precedence {
    urgent: AtomicUsize,
    lock: Mutex<()>,
    ended: Condvar,
}

impl Precedence {
    /// Runs `work`, and holds whoever calls [`give_way`](Self::give_way) meanwhile.
    pub(crate) fn overtake<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Running<'a>(&'a Precedence);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                let _lock = self.0.lock.lock();
                self.0.urgent.fetch_sub(1, Ordering::Relaxed);
                self.0.ended.notify_all();
            }
        }
        self.urgent.fetch_add(1, Ordering::Relaxed);
        let _running = Running(self);
        work()
    }

    pub(crate) fn give_way(&self) {
        let is_held = || self.urgent.load(Ordering::Relaxed) > 0;
        if is_held() {
            self.ended.wait_while_for(&mut self.lock.lock(), |()| is_held(), LONGEST_PAUSE);
        }
    }
}
