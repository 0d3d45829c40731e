#![doc = include_str!("../README.md")]
#![allow(unsafe_code, reason = "every call into the driver is foreign")]

mod arena;
mod backend;
mod compile;
mod device;
mod driver;
mod error;
mod generator;
mod kernels;
mod lane;
mod msm;
mod ntt;
mod partition;
mod pinned_keys;
mod point;
mod point_stream;
mod prepare;
mod quotient;
mod resident;
mod section;
mod shelf;
mod tables;
mod unit;
mod upload;
mod vram;
mod workspace;

pub use backend::CudaBackend;
pub use compile::{compile_kernels, compiler_version};
pub use device::{CudaDevice, DeviceOptions, Gpu, detect};
pub use driver::KernelTime;
pub use error::CudaError;
pub use pinned_keys::PinnedKeys;
pub use point::CudaPoint;
pub use resident::{ResidentPoints, ResidentScalars};
