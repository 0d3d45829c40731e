//! A daemon whose only device dies. It runs in this process, since no flag can name such a device.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use snarkmill::backend::{
    Backend, BackendError, CircuitKey, DeviceInfo, Direction, KeyId, KeyUse, PartialSums, Progress, Residency, Task,
};
use snarkmill::pce::CompiledCircuit;
use snarkmill::{CustomDevice, Devices};
use snarkmill_cpu::CpuBackend;
use snarkmill_daemon::{Address, Client, Config, Phase, ServeError, serve};
use snarkmill_service::{CircuitId, KeyOptions};

static IS_DEAD: AtomicBool = AtomicBool::new(false);

struct Mortal(CpuBackend);

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$output, BackendError> {
            if IS_DEAD.load(SeqCst) {
                return Err(BackendError::Device("it has fallen off the bus".into()));
            }
            self.0.$name($($argument),*)
        }
    )*};
}

impl Backend for Mortal {
    fn info(&self) -> DeviceInfo {
        self.0.info()
    }

    fn evict(&self, key: KeyId) -> u64 {
        self.0.evict(key)
    }

    forward! {
        fn msm_g1(points: &[G1Affine], scalars: &[Scalar]) -> G1Projective;
        fn msm_g2(points: &[G2Affine], scalars: &[Scalar]) -> G2Projective;
        fn ntt(values: &mut [Scalar], direction: Direction) -> ();
        fn generator_multiples_g1(scalars: &[Scalar], encoded: &mut [u8]) -> ();
        fn generator_multiples_g2(scalars: &[Scalar], encoded: &mut [u8]) -> ();
        fn load(key: &Arc<CircuitKey>, usage: KeyUse) -> Residency;
        fn prove(key: &Arc<CircuitKey>, usage: KeyUse, tasks: &[Task<'_>]) -> Vec<PartialSums>;
        fn prepare(key: &CircuitKey, g: &mut [u8], l: &mut [u8], progress: Progress<'_>) -> ();
    }
}

fn cpu() -> CpuBackend {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().build().unwrap());
    CpuBackend::new(pool.clone(), pool)
}

/// Asks for up to five minutes.
fn eventually<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    (0..6000).find_map(|_| ask().ok_or_else(|| thread::sleep(Duration::from_millis(50))).ok()).expect("an answer")
}

#[test]
fn the_daemon_gives_up_when_no_healthy_device_is_left() {
    let directory = tempfile::tempdir().unwrap();
    let [params, cache, socket] = ["params", "cache", "socket"].map(|name| directory.path().join(name));
    let circuit: CircuitId = "wpost-2k".parse().unwrap();
    let compiled = CompiledCircuit::record(circuit.blank()).unwrap();
    snarkmill_devkit::setup(circuit, &compiled, &cpu(), &params, 0, &|_, _| ()).unwrap();

    let (address, mut config) = (Address::Unix(socket), Config::default());
    config.server.listen = Some(address.clone());
    config.keys = KeyOptions { params: Some(params), cache: Some(cache), insecure_params: true };
    let device = CustomDevice::new("mortal", || Ok(Arc::new(Mortal(cpu()))));
    config.engine.device = Some(Devices::Custom(vec![device]));
    let daemon = thread::spawn(move || serve(&config));
    let client =
        eventually(|| Client::connect(&address).ok().filter(|client| client.status().unwrap().phase == Phase::Ready));

    IS_DEAD.store(true, SeqCst);
    client.prove(snarkmill_devkit::sample(circuit, &Default::default()).unwrap()).unwrap_err();
    eventually(|| daemon.is_finished().then_some(()));
    assert_matches!(daemon.join().unwrap(), Err(ServeError::NoHealthyDevice));
}
