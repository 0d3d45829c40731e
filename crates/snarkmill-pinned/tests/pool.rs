//! The pool's limit, reuse, wiping and locking.

use std::assert_matches;
use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;

use parking_lot::Mutex;
use snarkmill_pinned::{PageLock, Pool, PoolError};

const PAGE: usize = 4096;

/// Knows which regions it has locked, and agrees to at most `quota` at once.
struct Locks {
    held: Mutex<HashSet<usize>>,
    quota: usize,
}

impl Locks {
    fn new(quota: usize) -> Arc<Self> {
        Arc::new(Self { held: Mutex::default(), quota })
    }

    fn count(&self) -> usize {
        self.held.lock().len()
    }
}

impl PageLock for Locks {
    fn lock(&self, region: &mut [u8]) -> Result<(), Box<dyn Error + Send + Sync>> {
        assert_eq!((region.as_ptr() as usize % PAGE, region.len() % PAGE), (0, 0));
        let mut held = self.held.lock();
        if held.len() < self.quota && held.insert(region.as_ptr() as usize) { Ok(()) } else { Err("refused".into()) }
    }

    fn unlock(&self, region: &mut [u8]) {
        assert!(region.iter().all(|&byte| byte == 0), "a region is wiped before it is released");
        assert!(self.held.lock().remove(&(region.as_ptr() as usize)));
    }
}

#[test]
fn a_returned_buffer_is_wiped_and_lent_again_without_locking_again() {
    let locks = Locks::new(9);
    let pool = Pool::new(1 << 20, Some(locks.clone()));
    let mut first = pool.take(16 * PAGE).unwrap();
    first.fill(0xa5);
    let address = first.as_ptr();
    drop(first);
    for len in [15 * PAGE - 1, 16 * PAGE] {
        let mut again = pool.take(len).unwrap();
        assert!(again.as_ptr() == address && again.len() == len && again.is_pinned());
        assert!(again.iter().all(|&byte| byte == 0));
        again.fill(0x5a);
    }
    assert_eq!((pool.stats().allocations, locks.count()), (1, 1));
    assert_ne!(pool.take(PAGE).unwrap().as_ptr(), address, "a small loan does not tie up a large region");
    drop(pool);
    assert_eq!(locks.count(), 0);
}

#[test]
fn a_large_buffer_that_is_being_wiped_is_waited_for() {
    const LEN: usize = 520 << 20;
    let pool = Pool::new(u64::MAX, Some(Locks::new(9)));
    let mut first = pool.take(LEN).unwrap();
    first.fill(0xa5);
    let (address, is_in_use) = (first.as_ptr(), || pool.stats().wiping == 0);
    std::thread::scope(|scope| {
        let dropping = scope.spawn(move || drop(first));
        while is_in_use() && !dropping.is_finished() {
            std::thread::yield_now();
        }
        let second = pool.take(LEN).unwrap();
        assert!(second.as_ptr() == address && second.chunks(PAGE).all(|page| page == [0; PAGE]));
    });
}

#[test]
fn idle_buffers_make_way_but_lent_ones_do_not() {
    let locks = Locks::new(9);
    let pool = Pool::new(10 * PAGE as u64, Some(locks.clone()));
    let lent = pool.take(4 * PAGE).unwrap();
    drop(pool.take(3 * PAGE).unwrap());
    let refusal = pool.take(6 * PAGE + 1).unwrap_err();
    assert_matches!(refusal, PoolError::OverBudget { needed: 28_672, available: 24_576 });

    let fitting = pool.take(6 * PAGE).unwrap();
    assert_eq!((pool.stats().lent, pool.stats().idle, locks.count()), (10 * PAGE as u64, 0, 2));
    drop((lent, fitting));
    pool.trim(6 * PAGE as u64);
    assert_eq!((pool.stats().lent, pool.stats().idle, locks.count()), (0, 6 * PAGE as u64, 1));
}

#[test]
fn a_refusal_to_lock_gives_ordinary_memory() {
    let pool = Pool::new(1 << 20, Some(Locks::new(1)));
    let buffers = [1, 0].map(|len| pool.take(len).unwrap());
    assert_eq!(buffers.each_ref().map(|buffer| (buffer.len(), buffer.is_pinned())), [(1, true), (0, false)]);
}

#[test]
fn each_region_is_unlocked_by_whatever_locked_it() {
    let (old, new) = (Locks::new(9), Locks::new(9));
    let pool = Pool::new(1 << 20, Some(old.clone()));
    let lent = pool.take(PAGE).unwrap();
    drop(pool.take(PAGE).unwrap());
    pool.set_page_lock(new.clone());
    let fresh = pool.take(PAGE).unwrap();
    assert_eq!((old.count(), new.count()), (1, 1));
    drop((lent, fresh));
    assert_eq!((old.count(), new.count(), pool.stats().idle), (0, 1, PAGE as u64));
}

#[test]
fn an_impossible_size_is_an_error_and_costs_nothing() {
    let pool = Pool::unpinned();
    assert_matches!(pool.take(usize::MAX), Err(PoolError::Allocation { .. }));
    assert_eq!(pool.stats().lent, 0);
}

#[test]
fn threads_never_share_a_buffer_or_pass_the_limit() {
    let pool = Pool::new(12 * PAGE as u64, None);
    let borrow = |mark: u8| {
        for round in 0..500 {
            let mut buffer = pool.take((1 + (round + mark as usize) % 3) * PAGE).unwrap();
            assert!(buffer.iter().all(|&byte| byte == 0));
            buffer.fill(mark);
            std::thread::yield_now();
            let stats = pool.stats();
            assert!(buffer.iter().all(|&byte| byte == mark) && stats.lent + stats.idle <= stats.limit);
        }
    };
    std::thread::scope(|scope| (1..=4).for_each(|mark| _ = scope.spawn(move || borrow(mark))));
    assert_eq!(pool.stats().lent, 0);
}
