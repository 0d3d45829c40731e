//! Compiles the embedded kernels for a card, and caches the cubins.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use snarkmill_store::Format;

use crate::CudaError;
use crate::driver::nvrtc;
use crate::error::Result;
use crate::unit::{FILES, Unit};

const CUBIN: Format = Format { magic: *b"SMILLCUB", version: 1 };

/// What this process has compiled, by file name, so that cards of one kind share the work.
static COMPILED: Mutex<BTreeMap<String, Arc<Mutex<Vec<u8>>>>> = Mutex::new(BTreeMap::new());

impl Unit {
    /// From the cache if it is there whole.
    pub(crate) fn cubin(self, architecture: u32, cache_dir: Option<&Path>) -> Result<Vec<u8>> {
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
            NOTICE.call_once(|| tracing::warn!("compiling the GPU kernels, which the cache does not have yet"));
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

/// The cubins of `units`, in any order.
pub(crate) fn cubins(
    units: impl Iterator<Item = Unit> + Send,
    architecture: u32,
    cache_dir: Option<&Path>,
) -> Result<Vec<(Unit, Vec<u8>)>> {
    let _span = tracing::info_span!("compile_kernels", architecture).entered();
    let threads = ThreadPoolBuilder::new().thread_name(|index| format!("compile-{index}")).build()?;
    threads.install(|| units.par_bridge().map(|unit| Ok((unit, unit.cubin(architecture, cache_dir)?))).collect())
}

/// NVRTC's major and minor version, or why it cannot be loaded.
pub fn compiler_version() -> Result<(u32, u32), CudaError> {
    nvrtc::version()
}

/// Compiles the kernels for a compute capability (90 for 9.0) into `cache_dir`. It needs NVRTC but
/// no GPU, and a machine with that cache then needs no NVRTC.
pub fn compile_kernels(architecture: u32, cache_dir: &Path) -> Result<(), CudaError> {
    cubins(Unit::all(), architecture, Some(cache_dir)).map(drop)
}
