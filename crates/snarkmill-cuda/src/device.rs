//! Finds GPUs, and opens one.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use snarkmill_pinned::PageLock;

use crate::CudaError;
use crate::compile::cubins;
use crate::driver::{Card, Context, Module, start_driver};
use crate::error::Result;
use crate::unit::Unit;
use crate::vram::Vram;

/// A GPU that the process can see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its number, after `CUDA_VISIBLE_DEVICES`.
    pub ordinal: u32,
    /// As `nvidia-smi -L` prints it.
    pub uuid: String,
    /// The model.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// Its compute capability, times ten.
    pub architecture: u32,
    card: Card,
}

/// The visible GPUs, without touching any. A machine with no NVIDIA GPU has none; one whose GPU
/// cannot be used is an error.
pub fn detect() -> Result<Vec<Gpu>, CudaError> {
    let cards = match start_driver() {
        // The toolkit's stub library, or a driver with no card under it.
        Err(CudaError::NoDriver | CudaError::DriverDoesNotStart(_)) if !has_nvidia_card() => return Ok(Vec::new()),
        cards => cards?,
    };
    if cards.is_empty() && has_nvidia_card() && std::env::var_os("CUDA_VISIBLE_DEVICES").is_none() {
        return Err(CudaError::DriverDoesNotStart("it sees no device".into()));
    }
    let describe = |(ordinal, card): (u32, Card)| {
        let hex = format!("{:032x}", u128::from_be_bytes(card.uuid()?));
        Ok(Gpu {
            ordinal,
            uuid: format!("GPU-{}", [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")),
            name: card.name()?,
            memory: card.memory()?,
            architecture: 10 * card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            card,
        })
    };
    (0..).zip(cards).map(describe).collect()
}

/// Whether the PCI bus has a display controller from NVIDIA, driver or not.
fn has_nvidia_card() -> bool {
    fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(|device| {
        let starts_with =
            |file, id| fs::read_to_string(device.path().join(file)).is_ok_and(|text| text.starts_with(id));
        starts_with("vendor", "0x10de") && starts_with("class", "0x03")
    })
}

/// How to open a GPU.
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    /// The most memory to allocate; by default, what is free. The driver's own share is on top.
    pub vram: Option<u64>,
    /// Where compiled kernels are kept; by default they are compiled at each start.
    pub cache_dir: Option<PathBuf>,
    /// Whether large MSMs add in batched affine form, which trades arithmetic for memory traffic.
    /// By default they do on cards with HBM.
    pub batched_affine: Option<bool>,
    /// The most shared memory for a block, 64 KiB or more; by default, all that the card has.
    pub shared_memory: Option<u32>,
}

/// A fresh context on a GPU, with the kernels loaded.
pub struct CudaDevice {
    pub(crate) gpu: Gpu,
    pub(crate) context: Arc<Context>,
    pub(crate) vram: Arc<Vram>,
    pub(crate) sm_count: usize,
    pub(crate) batched_affine: bool,
    pub(crate) shared_memory: usize,
    cache_dir: Option<PathBuf>,
    modules: HashMap<Unit, OnceLock<Module>>,
}

impl CudaDevice {
    /// Opens `gpu`, and compiles the kernels unless they are cached.
    pub fn open(gpu: &Gpu, options: &DeviceOptions) -> Result<Self, CudaError> {
        const HBM_BUS_BITS: u32 = 2048;
        if gpu.architecture < 75 {
            return Err(CudaError::CardTooOld { name: gpu.name.clone(), architecture: gpu.architecture });
        }
        let cubins =
            cubins(Unit::all().filter(|unit| unit.is_eager()), gpu.architecture, options.cache_dir.as_deref())?;
        let context = Arc::new(Context::new(gpu.card)?);
        let mut modules: HashMap<_, _> = Unit::all().map(|unit| (unit, OnceLock::new())).collect();
        for (unit, cubin) in cubins {
            modules.insert(unit, Module::load(&context, unit.name(), &cubin)?.into());
        }
        let bus_bits = gpu.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        let shared_memory = gpu.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(Self {
            shared_memory: shared_memory.min(options.shared_memory.unwrap_or(u32::MAX)) as usize,
            cache_dir: options.cache_dir.clone(),
            modules,
            vram: Vram::new(&context, options.vram)?,
            sm_count: gpu.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            batched_affine: options.batched_affine.unwrap_or(bus_bits >= HBM_BUS_BITS),
            gpu: gpu.clone(),
            context,
        })
    }

    /// Page-locks host memory for every GPU. It keeps this device's context alive.
    pub fn page_lock(&self) -> Arc<dyn PageLock> {
        self.context.clone()
    }

    /// A unit that is not eager is compiled and loaded at its first use.
    pub(crate) fn module(&self, unit: Unit) -> Result<&Module> {
        let slot = &self.modules[&unit];
        if let Some(module) = slot.get() {
            return Ok(module);
        }
        let cubin = unit.cubin(self.gpu.architecture, self.cache_dir.as_deref())?;
        Module::load(&self.context, unit.name(), &cubin).map(|module| slot.get_or_init(|| module))
    }
}
