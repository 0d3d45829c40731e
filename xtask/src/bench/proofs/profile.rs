//! Each kernel's time for one partition.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use snarkmill::{Config, CustomDevice, Devices, Job};
use snarkmill_cuda::{DeviceOptions, KernelTime};
use snarkmill_filecoin::{KeyDirectory, Statement};
use snarkmill_service::Request;

use super::{Proofs, witnesses};
use crate::bench::{backend_on, open_first_gpu};
use crate::report::Report;

pub(super) fn measure(options: &Proofs, keys: &KeyDirectory, request: &Request, report: &mut Report) -> Result<()> {
    let (name, config) = (options.name(), options.engine.config(keys));
    let cache_dir = config.cache_dir.clone();
    let device = open_first_gpu(&DeviceOptions { vram: config.vram, cache_dir, ..DeviceOptions::default() })?;
    let (page_lock, backend) = (device.page_lock(), Arc::new(backend_on(device)?));
    let shared = backend.clone();
    let devices = Devices::Custom(vec![CustomDevice::new("cuda:0", move || Ok(shared.clone()))]);
    let service = options.start(Config { devices, ..config }, keys)?;
    service.prover().pool().set_page_lock(page_lock);

    let witness = witnesses::write(&service, &Statement::deferring_paths(request)?, 0)?;
    let prove = || service.prover().submit(Job::from_witnesses(options.circuit.to_string(), [witness.clone()])).wait();
    prove()?;
    let (proved, kernels) = backend.profile(prove)?;
    proved?;
    for &KernelTime { unit, kernel, launches, time } in &kernels {
        report.ours(format!("{name}: kernel {unit}/{kernel}, {launches} launches"), time)?;
    }
    report.ours(format!("{name}: all kernels"), kernels.iter().map(|kernel| kernel.time).sum::<Duration>())
}
