//! Names the devices to prove on.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use snarkmill_backend::Backend;

use crate::{BoxError, ParseSettingError};

/// The devices to prove on. As text: `auto`, `cpu`, or `cuda:` and a list of [`GpuId`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Devices {
    /// Every visible GPU, or the CPU on a machine with none. A GPU that cannot be used is an error.
    #[default]
    Auto,
    /// The host's cores.
    Cpu,
    /// These GPUs, and no other is touched. One that is named twice serves as two devices.
    Cuda(Vec<GpuId>),
    /// Back ends of your own.
    Custom(Vec<CustomDevice>),
}

/// Names a GPU, as `CUDA_VISIBLE_DEVICES` does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GpuId {
    /// Its number among the visible GPUs.
    Ordinal(u32),
    /// Its UUID, `GPU-…`, or enough of the start to tell it from the others.
    Uuid(String),
}

/// A back end of your own, and how to open it afresh after a quarantine.
#[derive(Clone)]
pub struct CustomDevice {
    pub(crate) name: String,
    pub(crate) open: Arc<dyn Fn() -> Result<Arc<dyn Backend>, BoxError> + Send + Sync>,
}

impl CustomDevice {
    /// `name` stands for the device in errors, logs and the status.
    pub fn new(
        name: impl Into<String>,
        open: impl Fn() -> Result<Arc<dyn Backend>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), open: Arc::new(open) }
    }
}

impl PartialEq for CustomDevice {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && Arc::ptr_eq(&self.open, &other.open)
    }
}

impl Eq for CustomDevice {}

impl fmt::Debug for CustomDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CustomDevice").field(&self.name).finish()
    }
}

impl FromStr for Devices {
    type Err = ParseSettingError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = |id: &str| match id.trim().trim_start_matches("cuda:") {
            uuid if uuid.starts_with("GPU-") => Some(GpuId::Uuid(uuid.into())),
            ordinal => ordinal.parse().ok().map(GpuId::Ordinal),
        };
        let devices = match text.trim() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            list if list.starts_with("cuda:") => list.split(',').map(id).collect::<Option<_>>().map(Self::Cuda),
            _ => None,
        };
        let expected = "auto, cpu, or cuda: and a list of ordinals or UUIDs, as in cuda:0,1";
        devices.ok_or(ParseSettingError { found: text.into(), expected })
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ids) => write!(f, "cuda:{}", ids.iter().map(GpuId::to_string).collect::<Vec<_>>().join(",")),
            Self::Custom(devices) => write!(f, "{devices:?}"),
        }
    }
}

impl fmt::Display for GpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ordinal(ordinal) => ordinal.fmt(f),
            Self::Uuid(uuid) => uuid.fmt(f),
        }
    }
}
