//! An MSM and a transform on data that stays on the GPU.

use blstrs::{G1Affine, Scalar};
use group::prime::PrimeCurveAffine;
use snarkmill_backend::Direction;
use snarkmill_cuda::{CudaBackend, CudaDevice, DeviceOptions, PinnedKeys, detect};
use snarkmill_pinned::Pool;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = detect()?.into_iter().next().ok_or("this machine has no GPU")?;
    let device = CudaDevice::open(&gpu, &DeviceOptions::default())?;
    let backend = CudaBackend::new(device, PinnedKeys::new(Pool::new(0, None)))?;

    let values: Vec<Scalar> = (0..1024).map(Scalar::from).collect();
    let points = backend.upload_points(&[G1Affine::generator(); 1024])?;
    let mut scalars = backend.upload_scalars(&values)?;
    let total: Scalar = values.iter().sum();
    assert_eq!(backend.msm_resident(&points, &scalars)?, G1Affine::generator() * total);

    backend.ntt_resident(&mut scalars, Direction::Forward)?;
    assert_eq!(backend.download_scalars(&scalars)?[0], total);
    println!("{} agrees with the CPU", gpu.name);
    Ok(())
}
