//! Compiles the embedded kernels for a card, and caches the cubins.

use std::path::Path;
use std::thread;

use snarkmill_store::Format;

use crate::CudaError;
use crate::driver::nvrtc;
use crate::error::Result;

const CUBIN: Format = Format { magic: *b"SMILLCUB", version: 1 };

macro_rules! embed {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../cuda/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "buckets.cuh" "carry.cuh" "coordinate.cuh" "curve.cuh" "digits.cuh" "encoding.cuh" "field.cuh" "inverse.cuh"
    "karatsuba.cuh" "modulus.cuh" "montgomery.cuh" "packed.cuh" "pairs.cuh" "roots.cuh" "summands.cuh" "warp.cuh"
    "msm.cu" "ntt.cu" "points.cu" "scalars.cu" "sort.cu" "spmv.cu"
];

/// What is compiled into one cubin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    MsmG1,
    MsmG2,
    PointsG1,
    PointsG2,
    Ntt,
    Scalars,
    Sort,
    Spmv,
}

impl Unit {
    /// In the order of the variants.
    pub(crate) const ALL: [Self; 8] =
        [Self::MsmG1, Self::MsmG2, Self::PointsG1, Self::PointsG2, Self::Ntt, Self::Scalars, Self::Sort, Self::Spmv];

    pub(crate) fn name(self) -> &'static str {
        ["msm-g1", "msm-g2", "points-g1", "points-g2", "ntt", "scalars", "sort", "spmv"][self as usize]
    }

    fn source(self) -> String {
        let (file, group) = self.name().split_once('-').unwrap_or((self.name(), ""));
        let define = if group == "g2" { "#define GROUP_G2\n" } else { "" };
        let extra = std::env::var(format!("T_DEF_{}", self.name().replace('-', "_"))).unwrap_or_default();
        let extra: String =
            extra.split(',').filter(|d| !d.is_empty()).map(|d| format!("#define {}\n", d.replace('=', " "))).collect();
        format!("{extra}{define}#include \"{file}.cu\"\n")
    }

    fn cubin(self, architecture: u32, cache_dir: Option<&Path>) -> Result<Vec<u8>> {
        let source = self.source();
        let options = [format!("--gpu-architecture=sm_{architecture}"), "--std=c++17".into()];
        let mut hasher = blake3::Hasher::new();
        for text in [&source].into_iter().chain(&options).map(String::as_str).chain(FILES.iter().map(|(_, text)| *text))
        {
            hasher.update(text.as_bytes());
        }
        let name = format!("{}-sm_{architecture}-{}.cubin", self.name(), &hasher.finalize().to_hex()[..16]);
        let path = cache_dir.map(|directory| directory.join("kernels").join(name));
        if let Some(Ok(cubin)) = path.as_deref().map(|path| CUBIN.read(path)) {
            return Ok(cubin);
        }

        let cubin = nvrtc::compile(&source, FILES, &options)?.map_err(|log| CudaError::Compilation {
            unit: self.name(),
            architecture,
            log,
        })?;
        if let Some(path) = path
            && let Err(cause) = CUBIN.write(&path, &cubin)
        {
            tracing::warn!(?path, %cause, "cannot cache a kernel; it will be compiled again next time");
        }
        Ok(cubin)
    }
}

/// The cubins of [`Unit::ALL`], from the cache where it has them whole.
pub(crate) fn cubins(architecture: u32, cache_dir: Option<&Path>) -> Result<Vec<Vec<u8>>> {
    let _span = tracing::info_span!("compile_kernels", architecture).entered();
    thread::scope(|scope| {
        let threads = Unit::ALL.map(|unit| scope.spawn(move || unit.cubin(architecture, cache_dir)));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// NVRTC's major and minor version, or why it cannot be loaded.
pub fn compiler_version() -> Result<(u32, u32), CudaError> {
    nvrtc::version()
}

/// Compiles the kernels for a compute capability (90 for 9.0) into `cache_dir`. It needs NVRTC but
/// no GPU, and a machine with that cache then needs no NVRTC.
pub fn compile_kernels(architecture: u32, cache_dir: &Path) -> Result<(), CudaError> {
    cubins(architecture, Some(cache_dir)).map(drop)
}
