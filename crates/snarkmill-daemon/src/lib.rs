#![doc = include_str!("../README.md")]

mod address;
mod admission;
mod client;
mod config;
mod convert;
mod daemon;
mod endpoints;
mod jobs;
mod lifecycle;
mod listener;
mod metrics;
mod proto;
mod rpc;
mod status;

pub use address::{Address, BadAddress};
pub use client::{Client, ClientError};
pub use config::{Config, ConfigError, ServerOptions, SocketMode};
pub use lifecycle::{ServeError, serve};
pub use status::{JobStatus, Phase, Status};
