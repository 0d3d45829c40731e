//! A checked layer over cudarc's raw driver API: owned handles, typed pointers and `Result`s.

mod context;
mod memory;
mod module;
pub(crate) mod nvrtc;
mod stream;

pub(crate) use context::{Card, Context, start_driver};
pub(crate) use memory::{Memory, Ptr};
pub(crate) use module::{Grid, Module};
pub use stream::KernelTime;
pub(crate) use stream::{Event, Stream};

/// Calls a driver function, and names it in the error. The caller supplies the `unsafe` block.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::checked(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
use driver;

fn checked(call: &'static str, status: cudarc::driver::sys::CUresult) -> crate::error::Result<()> {
    status.result().map_err(|error| {
        let text = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        crate::CudaError::Driver { call, cause: format!("{text} ({status:?})") }
    })
}
