//! Times sppark: `peer-sppark ntt LOG_LEN RUNS` or `peer-sppark g1|g2 LOG_LEN RUNS POINTS`.
//!
//! `POINTS` is a file of a power of two of uncompressed points, which are repeated to the length.
//! Each run prints its seconds and, in hex, the compressed sum or the transform's last value.

use std::ffi::c_void;
use std::{env, fs};

use anyhow::{Result, anyhow, bail, ensure};
use blst::{
    BLST_ERROR, blst_fr, blst_p1, blst_p1_compress, blst_p1_deserialize, blst_p2, blst_p2_compress,
    blst_p2_deserialize, blst_scalar, blst_scalar_from_fr,
};
// The compiled `primitives.cu` comes with the library.
use snarkmill_peers as _;

type TimeMsm = unsafe extern "C" fn(*const c_void, usize, usize, usize, *mut f64, *mut c_void) -> sppark::Error;

unsafe extern "C" {
    fn time_msm_g1(_: *const c_void, _: usize, _: usize, _: usize, _: *mut f64, _: *mut c_void) -> sppark::Error;
    fn time_msm_g2(_: *const c_void, _: usize, _: usize, _: usize, _: *mut f64, _: *mut c_void) -> sppark::Error;
    fn time_ntt(log_len: u32, runs: usize, seconds: *mut f64, last_values: *mut blst_fr) -> sppark::Error;
}

/// blst's and sppark's functions for one group.
struct Group<Affine, Point> {
    compressed_len: usize,
    deserialize: unsafe extern "C" fn(*mut Affine, *const u8) -> BLST_ERROR,
    compress: unsafe extern "C" fn(*mut u8, *const Point),
    time: TimeMsm,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [operation, log_len, runs, rest @ ..] = &arguments[..] else { bail!("too few arguments") };
    let (log_len, mut seconds) = (log_len.parse()?, vec![0.0; runs.parse()?]);
    ensure!((6..=28).contains(&log_len), "the length must be from 2^6 to 2^28");
    let results = match (operation.as_str(), rest) {
        ("ntt", []) => ntt(log_len, &mut seconds)?,
        ("g1", [points]) => Group::<_, blst_p1> {
            compressed_len: 48,
            deserialize: blst_p1_deserialize,
            compress: blst_p1_compress,
            time: time_msm_g1,
        }
        .msm(&fs::read(points)?, log_len, &mut seconds)?,
        ("g2", [points]) => Group::<_, blst_p2> {
            compressed_len: 96,
            deserialize: blst_p2_deserialize,
            compress: blst_p2_compress,
            time: time_msm_g2,
        }
        .msm(&fs::read(points)?, log_len, &mut seconds)?,
        _ => bail!("unknown operation"),
    };
    for (seconds, result) in seconds.iter().zip(results) {
        println!("{seconds} {}", hex::encode(result));
    }
    Ok(())
}

impl<Affine: Default, Point: Default + Clone> Group<Affine, Point> {
    fn msm(&self, encoded: &[u8], log_len: u32, seconds: &mut [f64]) -> Result<Vec<Vec<u8>>> {
        let mut tile = Vec::new();
        for bytes in encoded.chunks_exact(2 * self.compressed_len) {
            let mut point = Affine::default();
            // SAFETY: `bytes` has the length of an uncompressed point.
            ensure!(unsafe { (self.deserialize)(&mut point, bytes.as_ptr()) } == BLST_ERROR::BLST_SUCCESS, "bad point");
            tile.push(point);
        }
        ensure!(tile.len().is_power_of_two(), "the number of points must be a power of two");

        let mut sums = vec![Point::default(); seconds.len()];
        let (points, runs, out) = (tile.as_ptr().cast(), sums.len(), sums.as_mut_ptr().cast());
        // SAFETY: sppark's points have blst's layout, and there is room for each run's time and sum.
        check(unsafe { (self.time)(points, tile.len(), 1 << log_len, runs, seconds.as_mut_ptr(), out) })?;
        let compress = |sum| {
            let mut bytes = vec![0; self.compressed_len];
            // SAFETY: `bytes` has the length of a compressed point.
            unsafe { (self.compress)(bytes.as_mut_ptr(), sum) };
            bytes
        };
        Ok(sums.iter().map(|sum| compress(sum)).collect())
    }
}

fn ntt(log_len: u32, seconds: &mut [f64]) -> Result<Vec<Vec<u8>>> {
    let mut last_values = vec![blst_fr::default(); seconds.len()];
    // SAFETY: there is room for each run's time and value.
    check(unsafe { time_ntt(log_len, seconds.len(), seconds.as_mut_ptr(), last_values.as_mut_ptr()) })?;
    let to_bytes = |value: &blst_fr| {
        let mut scalar = blst_scalar::default();
        // SAFETY: both pointers come from references.
        unsafe { blst_scalar_from_fr(&mut scalar, value) };
        scalar.b.to_vec()
    };
    Ok(last_values.iter().map(to_bytes).collect())
}

fn check(error: sppark::Error) -> Result<()> {
    if error.code == 0 { Ok(()) } else { Err(anyhow!(String::from(error))) }
}
