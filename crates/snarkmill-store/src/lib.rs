#![doc = include_str!("../README.md")]

mod atomic;
mod format;

pub use atomic::{IfExists, write_atomically};
pub use format::{Format, StoreError};
