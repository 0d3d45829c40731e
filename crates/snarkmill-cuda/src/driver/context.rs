//! The driver, its cards, and a context on one of them.

use std::error::Error;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use parking_lot::Mutex;
use snarkmill_pinned::PageLock;

use super::stream::TimedLaunch;
use super::{Ptr, checked, driver};
use crate::CudaError;
use crate::error::Result;

/// Loads and starts the driver, and returns its cards.
pub(crate) fn start_driver() -> Result<Vec<Card>> {
    // SAFETY: the library is loaded before any of its functions is called, and they get valid pointers.
    unsafe {
        if !sys::is_culib_present() {
            return Err(CudaError::NoDriver);
        }
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_NO_DEVICE => return Ok(Vec::new()),
            CUresult::CUDA_SUCCESS => {}
            status => return Err(CudaError::DriverDoesNotStart(format!("{status:?}"))),
        }
        let (mut version, mut count) = (0, 0);
        driver!(cuDriverGetVersion(&mut version))?;
        if version < 12_000 {
            return Err(CudaError::DriverTooOld(version as u32 / 1000));
        }
        driver!(cuDeviceGetCount(&mut count))?;
        let card = |ordinal| {
            let mut handle = 0;
            driver!(cuDeviceGet(&mut handle, ordinal)).map(|()| Card(handle))
        };
        (0..count).map(card).collect()
    }
}

/// A visible GPU. Asking about it creates no context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Card(sys::CUdevice);

impl Card {
    pub(crate) fn attribute(self, attribute: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, self.0))? };
        Ok(value as u32)
    }

    pub(crate) fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: it writes at most the length given.
        unsafe { driver!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(crate) fn uuid(self) -> Result<[u8; 16]> {
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: it writes one UUID.
        unsafe { driver!(cuDeviceGetUuid_v2(&mut uuid, self.0))? };
        Ok(bytemuck::cast(uuid.bytes))
    }

    pub(crate) fn memory(self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: it writes one integer.
        unsafe { driver!(cuDeviceTotalMem_v2(&mut bytes, self.0))? };
        Ok(bytes as u64)
    }
}

/// A context of our own, so that other users of CUDA in the process keep theirs.
pub(crate) struct Context {
    handle: sys::CUcontext,
    pub(crate) allocations: AtomicU64,
    pub(crate) uploaded_bytes: AtomicU64,
    /// Every launch since the last report, while profiling.
    pub(super) launches: Mutex<Option<Vec<TimedLaunch>>>,
}

// SAFETY: the driver lets any thread use a context, and several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn new(card: Card) -> Result<Self> {
        let mut handle = null_mut();
        // Waiting threads sleep: the cores are needed for synthesis.
        let flags = sys::CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32;
        // SAFETY: creating pushes the context on this thread's stack, and popping undoes that.
        unsafe {
            driver!(cuCtxCreate_v2(&mut handle, flags, card.0))?;

            driver!(cuCtxPopCurrent_v2(&mut null_mut()))?;
        }
        Ok(Self { handle, allocations: 0.into(), uploaded_bytes: 0.into(), launches: Mutex::new(None) })
    }

    /// Runs driver calls in this context, and leaves the thread's own context as it was.
    pub(super) fn run<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { driver!(cuCtxPushCurrent_v2(self.handle))? };
        let result = calls();
        // SAFETY: it undoes the push.
        let popped = unsafe { driver!(cuCtxPopCurrent_v2(&mut null_mut())) };
        result.and_then(|value| popped.map(|()| value))
    }

    /// The card's memory that no process holds.
    pub(crate) fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two integers.
        self.run(|| unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut total)) })?;
        Ok(free as u64)
    }

    /// Where kernels can read `host` across the bus, if it is page-locked.
    pub(crate) fn mapped<T>(&self, host: &[T]) -> Option<Ptr<T>> {
        let mut address = 0;
        if !host.is_empty() {
            // SAFETY: it only looks the address up.
            let look_up = || unsafe { driver!(cuMemHostGetDevicePointer_v2(&mut address, host.as_ptr() as _, 0)) };
            self.run(look_up).ok()?;
        }
        Some(Ptr::at(address))
    }
}

impl PageLock for Context {
    fn lock(&self, region: &mut [u8]) -> Result<(), Box<dyn Error + Send + Sync>> {
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the region is mapped, and the pool unlocks it before it unmaps it.
        Ok(self.run(|| unsafe { driver!(cuMemHostRegister_v2(region.as_mut_ptr().cast(), region.len(), flags)) })?)
    }

    fn unlock(&self, region: &mut [u8]) {
        // SAFETY: an address that is not registered is only an error.
        let _ = self.run(|| unsafe { driver!(cuMemHostUnregister(region.as_mut_ptr().cast())) });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything made in the context holds a reference to it, and so is gone.
        let _ = checked("cuCtxDestroy", unsafe { sys::cuCtxDestroy_v2(self.handle) });
    }
}
