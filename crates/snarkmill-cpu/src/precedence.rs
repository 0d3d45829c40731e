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
        self.give_way_for(LONGEST_PAUSE);
    }

    fn give_way_for(&self, longest: Duration) {
        let is_held = || self.urgent.load(Ordering::Relaxed) > 0;
        if is_held() {
            self.ended.wait_while_for(&mut self.lock.lock(), |()| is_held(), longest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn ordinary_work_is_held_until_urgent_work_ends() {
        let precedence = Precedence::default();
        let (report, events) = mpsc::channel();
        thread::scope(|scope| {
            precedence.overtake(|| {
                scope.spawn(|| {
                    precedence.give_way_for(Duration::from_secs(600));
                    report.send("ordinary").unwrap();
                });
                // Waking the thread early shows that it waits, and must not let it go on.
                while precedence.ended.notify_all() == 0 {
                    assert!(events.try_recv().is_err());
                    thread::yield_now();
                }
                report.send("urgent").unwrap();
            });
        });
        assert_eq!(Vec::from_iter(events.try_iter()), ["urgent", "ordinary"]);
    }
}
