//! Tests of the `snarkmill` binary. The gRPC client is Python's grpcio, which they install.

mod balancer;
mod commands;
mod contract;
mod lifecycle;
mod options;
mod overload;
mod support;
