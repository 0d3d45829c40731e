#![doc = include_str!("../README.md")]

mod buffer;
mod lock;
mod pages;
mod pool;

pub use buffer::Buffer;
pub use lock::PageLock;
pub use pool::{Pool, PoolError, PoolStats};
