//! Compiles the embedded kernels for a card, and caches the cubins.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Once};
use std::thread;

use parking_lot::Mutex;
use snarkmill_store::Format;

use crate::CudaError;
use crate::driver::nvrtc;
use crate::error::Result;

const CUBIN: Format = Format { magic: *b"SMILLCUB", version: 1 };

/// What this process has compiled, by file name, so that cards of one kind share the work.
static COMPILED: Mutex<BTreeMap<String, Arc<Mutex<Vec<u8>>>>> = Mutex::new(BTreeMap::new());

macro_rules! embed {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../cuda/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "buckets.cuh" "carry.cuh" "coordinate.cuh" "curve.cuh" "digits.cuh" "encoding.cuh" "field.cuh" "inverse.cuh"
    "modulus.cuh" "montgomery.cuh" "packed.cuh" "pairs.cuh" "roots.cuh" "summands.cuh" "warp.cuh"
    "glv.cuh" "prepare.cu" "msm.cu" "ntt.cu" "points.cu" "scalars.cu" "sort.cu" "spmv.cu"
];

/// What is compiled into one cubin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    MsmG1,
    MsmG2,
    PointsG1,
    PointsG2,
    Ntt,
    SmallNtt,
    Scalars,
    Sort,
    Spmv,
    Prepare,
}

impl Unit {
    /// In the order of the variants.
    pub(crate) const ALL: [Self; 10] = [
        Self::MsmG1,
        Self::MsmG2,
        Self::PointsG1,
        Self::PointsG2,
        Self::Ntt,
        Self::SmallNtt,
        Self::Scalars,
        Self::Sort,
        Self::Spmv,
        Self::Prepare,
    ];

    /// Its file, then any macro that selects a variant of it.
    pub(crate) fn name(self) -> &'static str {
        ["msm-g1", "msm-g2", "points-g1", "points-g2", "ntt", "ntt-small", "scalars", "sort", "spmv", "prepare"]
            [self as usize]
    }

    fn source(self) -> String {
        match self.name().split_once('-') {
            Some((file, variant)) => {
                format!("#define VARIANT_{}\n#include \"{file}.cu\"\n", variant.to_uppercase())
            }
            None => format!("#include \"{}.cu\"\n", self.name()),
        }
    }

    fn cubin(self, architecture: u32, cache_dir: Option<&Path>) -> Result<Vec<u8>> {
        let source = self.source();
        let options = [format!("--gpu-architecture=sm_{architecture}"), "--std=c++17".into()];
        let mut hasher = blake3::Hasher::new();
        hash_with_includes(hasher.update(options.concat().as_bytes()), &source);
        let name = format!("{}-sm_{architecture}-{}.cubin", self.name(), &hasher.finalize().to_hex()[..16]);
        let path = cache_dir.map(|directory| directory.join("kernels").join(&name));
        if let Some(Ok(cubin)) = path.as_deref().map(|path| CUBIN.read(path)) {
            return Ok(cubin);
        }

        let once = COMPILED.lock().entry(name).or_default().clone();
        let mut compiled = once.lock();
        if compiled.is_empty() {
            static NOTICE: Once = Once::new();
            NOTICE
                .call_once(|| tracing::warn!("compiling the GPU kernels, which takes a minute or more the first time"));
            let refusal = |log| CudaError::Compilation { unit: self.name(), architecture, log };
            *compiled = nvrtc::compile(&source, FILES, &options)?.map_err(refusal)?;
        }
        let cubin = compiled.clone();
        if let Some(path) = path
            && let Err(cause) = CUBIN.write(&path, &cubin)
        {
            tracing::warn!(?path, %cause, "cannot cache a kernel; it will be compiled again next time");
        }
        Ok(cubin)
    }
}

/// Hashes only what `text` includes, so that a change to one kernel leaves the others cached.
fn hash_with_includes(hasher: &mut blake3::Hasher, text: &str) {
    hasher.update(text.as_bytes());
    for (_, included) in FILES.iter().filter(|(name, _)| text.contains(&format!("#include \"{name}\""))) {
        hash_with_includes(hasher, included);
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
