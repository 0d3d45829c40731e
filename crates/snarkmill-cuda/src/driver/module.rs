//! Compiled kernels, and their launches.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;

use super::stream::TimedLaunch;
use super::{Context, Event, Stream, checked, driver};
use crate::error::Result;

/// The shape of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) blocks: usize,
    pub(crate) rows: usize,
    pub(crate) block_threads: usize,
    /// Dynamic shared memory, per block.
    pub(crate) shared_bytes: usize,
}

impl Grid {
    /// One row of enough blocks for `threads`.
    pub(crate) fn covering(threads: usize, block_threads: usize) -> Self {
        Self::of(threads.div_ceil(block_threads), block_threads)
    }

    pub(crate) fn of(blocks: usize, block_threads: usize) -> Self {
        Self { blocks, rows: 1, block_threads, shared_bytes: 0 }
    }

    pub(crate) fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }
}

pub(crate) struct Module {
    context: Arc<Context>,
    handle: sys::CUmodule,
    name: &'static str,
}

// SAFETY: the driver lets any thread use a module, and several at once.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    pub(crate) fn load(context: &Arc<Context>, name: &'static str, cubin: &[u8]) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the cubin came from NVRTC, directly or through a checksummed file.
        context.run(|| unsafe { driver!(cuModuleLoadData(&mut handle, cubin.as_ptr().cast())) })?;
        Ok(Self { context: context.clone(), handle, name })
    }

    fn function(&self, kernel: &CStr) -> Result<sys::CUfunction> {
        let mut function = null_mut();
        // SAFETY: the handle is alive, and it writes one handle.
        unsafe { driver!(cuModuleGetFunction(&mut function, self.handle, kernel.as_ptr()))? };
        Ok(function)
    }

    /// How many of a kernel's blocks one SM runs at once.
    pub(crate) fn blocks_per_sm(&self, kernel: &CStr, block_threads: usize) -> Result<usize> {
        let mut blocks = 0;
        self.context.run(|| {
            let function = self.function(kernel)?;
            // SAFETY: it writes one integer.
            unsafe {
                driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, block_threads as _, 0))
            }
        })?;
        Ok(blocks as usize)
    }

    /// The shared memory that a kernel declares.
    pub(crate) fn static_shared_memory(&self, kernel: &CStr) -> Result<usize> {
        let mut bytes = 0;
        self.context.run(|| {
            let (function, size) =
                (self.function(kernel)?, sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
            // SAFETY: it writes one integer.
            unsafe { driver!(cuFuncGetAttribute(&mut bytes, size, function)) }
        })?;
        Ok(bytes as usize)
    }

    /// Lets a kernel have more dynamic shared memory than the default 48 KiB.
    pub(crate) fn allow_shared_memory(&self, kernel: &CStr, bytes: usize) -> Result<()> {
        self.context.run(|| {
            let (function, limit) =
                (self.function(kernel)?, sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
            // SAFETY: the function is alive.
            unsafe { driver!(cuFuncSetAttribute(function, limit, bytes as _)) }
        })
    }

    /// Queues a kernel. An empty grid does nothing.
    ///
    /// # Safety
    /// `arguments` must point to values with the layouts of the kernel's parameters.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        kernel: &'static CStr,
        grid: Grid,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        if grid.blocks == 0 {
            return Ok(());
        }
        let name = kernel.to_str().unwrap_or_default();
        let mut launch = || {
            self.context.run(|| {
                let function = self.function(kernel)?;
                let [blocks, rows, threads, shared] =
                    [grid.blocks, grid.rows, grid.block_threads, grid.shared_bytes].map(|count| count as u32);
                let arguments = arguments.as_mut_ptr();
                // SAFETY: the caller vouches for the arguments, which the driver copies at once.
                checked(name, unsafe {
                    sys::cuLaunchKernel(
                        function,
                        blocks,
                        rows,
                        1,
                        threads,
                        1,
                        1,
                        shared,
                        stream.handle,
                        arguments,
                        null_mut(),
                    )
                })
            })
        };
        if self.context.launches.lock().is_none() {
            return launch();
        }
        let (start, end) = (Event::new(&stream.context)?, Event::new(&stream.context)?);
        stream.record(&start)?;
        launch()?;
        stream.record(&end)?;
        if let Some(launches) = &mut *self.context.launches.lock() {
            launches.push(TimedLaunch { kernel: (self.name, name), start, end });
        }
        Ok(())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is unloaded once.
        let _ = self.context.run(|| unsafe { driver!(cuModuleUnload(self.handle)) });
    }
}
