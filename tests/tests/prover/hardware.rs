//! What a test proves on.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use snarkmill::backend::Backend;
use snarkmill::{Config, CustomDevice, Devices, GpuId};
use snarkmill_cuda::{CudaBackend, CudaDevice, DeviceOptions, PinnedKeys, detect};
use snarkmill_pinned::Pool;

static CARD: RwLock<()> = RwLock::new(());

/// Opening a context is slow and contexts take turns on the card, so most tests share this one.
static SHARED_GPU: LazyLock<Arc<dyn Backend>> = LazyLock::new(|| {
    let options = DeviceOptions { cache_dir: kernel_cache(), ..DeviceOptions::default() };
    let device = CudaDevice::open(detect().unwrap().first().expect("there is no GPU"), &options).unwrap();
    Arc::new(CudaBackend::new(device, PinnedKeys::new(Pool::new(0, None))).unwrap())
});

fn kernel_cache() -> Option<PathBuf> {
    std::env::var_os("SNARKMILL_CACHE").map(Into::into)
}

pub(crate) enum Hardware {
    Cpu,
    SharedGpu { _turn: RwLockReadGuard<'static, ()> },
    OwnContext { _turn: RwLockReadGuard<'static, ()> },
    WholeCard { _turn: RwLockWriteGuard<'static, ()> },
}

impl Hardware {
    pub(crate) fn gpu() -> Self {
        Self::SharedGpu { _turn: CARD.read() }
    }

    /// Each prover opens the GPU for itself.
    pub(crate) fn own_context() -> Self {
        Self::OwnContext { _turn: CARD.read() }
    }

    /// The same, while no other GPU test runs.
    pub(crate) fn whole_card() -> Self {
        Self::WholeCard { _turn: CARD.write() }
    }

    pub(crate) fn is_gpu(&self) -> bool {
        !matches!(self, Self::Cpu)
    }

    pub(crate) fn config(&self) -> Config {
        let (devices, cache_dir) = match self {
            Self::Cpu => (Devices::Cpu, None),
            Self::SharedGpu { .. } => {
                let backend = SHARED_GPU.clone();
                (Devices::Custom(vec![CustomDevice::new("cuda:0", move || Ok(backend.clone()))]), None)
            }
            _ => (Devices::Cuda(vec![GpuId::Ordinal(0)]), kernel_cache()),
        };
        let (threads, finalizer_threads) = (NonZeroUsize::new(2), NonZeroUsize::new(if self.is_gpu() { 4 } else { 1 }));
        let reopen_delay = Duration::from_millis(1);
        Config { devices, cache_dir, threads, finalizer_threads, reopen_delay, ..Config::default() }
    }
}

/// Declares the test `on_cpu` and its twin `on_gpu` for each function of a [`Hardware`].
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        on_both!(gpu: $($test),+);
    };
    ($gpu:ident: $($test:ident),+) => {$(
        mod $test {
            use crate::hardware::Hardware;

            #[test]
            fn on_cpu() {
                super::$test(&Hardware::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn on_gpu() {
                super::$test(&Hardware::$gpu());
            }
        }
    )+};
}
pub(crate) use on_both;
