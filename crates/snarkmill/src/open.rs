//! Finds the devices that were asked for, and opens each one.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use snarkmill_backend::Backend;
use snarkmill_cpu::CpuBackend;
use snarkmill_cuda::{CudaBackend, CudaDevice, DeviceOptions, Gpu, PinnedKeys};
use snarkmill_scheduler::{DeviceSpec, Threads};

use crate::device::{Device, Seated};
use crate::loaded::BG2Policy;
use crate::registry::Registry;
use crate::{BoxError, CustomDevice, Devices, Error, GpuId, Priority};

/// A device that has been found, but not opened.
pub(crate) enum Found {
    Cpu,
    Gpu(Gpu),
    Custom(CustomDevice),
}

pub(crate) fn find(devices: &Devices) -> Result<Vec<Found>, Error> {
    let detect = || snarkmill_cuda::detect().map_err(|error| Error::NoSuchDevice(error.to_string()));
    Ok(match devices {
        Devices::Cpu => vec![Found::Cpu],
        Devices::Custom(devices) => devices.iter().cloned().map(Found::Custom).collect(),
        Devices::Auto => match detect()? {
            gpus if gpus.is_empty() => vec![Found::Cpu],
            gpus => gpus.into_iter().map(Found::Gpu).collect(),
        },
        Devices::Cuda(ids) => {
            let gpus = detect()?;
            ids.iter().map(|id| select(&gpus, id).map(|gpu| Found::Gpu(gpu.clone()))).collect::<Result<_, _>>()?
        }
    })
}

fn select<'a>(gpus: &'a [Gpu], id: &GpuId) -> Result<&'a Gpu, Error> {
    let is_named = |gpu: &&Gpu| match id {
        GpuId::Ordinal(ordinal) => gpu.ordinal == *ordinal,
        GpuId::Uuid(start) => gpu.uuid.to_ascii_lowercase().starts_with(&start.to_ascii_lowercase()),
    };
    let problem = match gpus.iter().filter(is_named).collect::<Vec<_>>()[..] {
        [gpu] => return Ok(gpu),
        [] => "names no visible GPU",
        _ => "names more than one GPU",
    };
    let visible: Vec<_> = gpus.iter().map(|gpu| format!("{} ({}, {})", gpu.ordinal, gpu.name, gpu.uuid)).collect();
    Err(Error::NoSuchDevice(match &visible[..] {
        [] => format!("cuda:{id} {problem}: there is none; check nvidia-smi and CUDA_VISIBLE_DEVICES"),
        _ => format!("cuda:{id} {problem}: there are {}", visible.join(", ")),
    }))
}

/// The host memory that the devices pin for themselves.
pub(crate) fn staging_bytes(found: &[Found]) -> u64 {
    found.iter().filter(|device| matches!(device, Found::Gpu(_))).count() as u64 * CudaBackend::HOST_BYTES
}

pub(crate) fn specs(
    found: Vec<Found>,
    registry: &Arc<Registry>,
    threads: &Threads,
    tests_cpu: bool,
) -> Vec<DeviceSpec<Seated>> {
    let config = &registry.config;
    let finalizer_threads_per_device = config.effective_finalizer_threads().get() as f64 / found.len() as f64;
    let b_g2 = BG2Policy { placement: config.b_g2, finalizer_threads_per_device };
    let keys = PinnedKeys::new(registry.memory.keys.clone());
    let names = names(&found);
    let spec = |(index, (found, name)): (usize, (Found, String))| {
        let is_cpu = matches!(found, Found::Cpu);
        let (registry, keys, threads) = (registry.clone(), keys.clone(), threads.clone());
        let spec = DeviceSpec::new(name.clone(), move || -> Result<Seated, BoxError> {
            let backend = open(&found, index == 0, &registry, &keys, &threads)?;
            let device = Arc::new(Device::new(name.clone(), backend, b_g2));
            if tests_cpu || !is_cpu {
                device.self_test(false)?;
            }
            keep_warm(&device, &registry);
            Ok(Seated(device))
        });
        // The CPU cannot hang, and may take an hour over a large circuit.
        if is_cpu { spec } else { spec.stall_timeout(config.stall_timeout) }
    };
    found.into_iter().zip(names).enumerate().map(spec).collect()
}

/// A card that serves as several devices is `cuda:0`, then `cuda:0#2`.
fn names(found: &[Found]) -> Vec<String> {
    let name = |device: &Found| match device {
        Found::Cpu => "cpu".into(),
        Found::Gpu(gpu) => format!("cuda:{}", gpu.ordinal),
        Found::Custom(device) => device.name.clone(),
    };
    let numbered = |(index, device)| match found[..index].iter().filter(|other| name(other) == name(device)).count() {
        0 => name(device),
        earlier => format!("{}#{}", name(device), earlier + 1),
    };
    found.iter().enumerate().map(numbered).collect()
}

fn open(
    found: &Found,
    is_first: bool,
    registry: &Registry,
    keys: &PinnedKeys,
    threads: &Threads,
) -> Result<Arc<dyn Backend>, BoxError> {
    match found {
        // It computes on the synthesis threads, so that busy threads do not outnumber cores.
        Found::Cpu => Ok(Arc::new(CpuBackend::new(
            threads.pool(Priority::Normal).clone(),
            threads.pool(Priority::Critical).clone(),
        ))),
        Found::Custom(device) => (device.open)(),
        Found::Gpu(gpu) => {
            let (vram, cache_dir) = (registry.config.vram, registry.config.cache_dir.clone());
            let device = CudaDevice::open(gpu, &DeviceOptions { vram, cache_dir, ..DeviceOptions::default() })?;
            if is_first {
                registry.memory.pools().iter().for_each(|pool| pool.set_page_lock(device.page_lock()));
            }
            Ok(Arc::new(CudaBackend::new(device, keys.clone())?))
        }
    }
}

fn keep_warm(device: &Arc<Device>, registry: &Registry) {
    for slot in registry.slots().iter().filter(|slot| slot.is_kept_warm.load(Ordering::Relaxed)) {
        if let Some(Err(error)) = slot.peek().map(|loaded| loaded.place(device, true)) {
            tracing::warn!(device = device.name, circuit = slot.spec.id, %error, "cannot keep the key warm");
        }
    }
}
