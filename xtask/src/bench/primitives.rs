//! MSM and NTT on data that is already on the GPU, beside sppark with the same input.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Result, ensure};
use blstrs::{G1Affine, G2Affine, Scalar};
use clap::{Parser, ValueEnum};
use ff::{Field, PrimeField};
use group::Curve;
use rayon::prelude::*;
use snarkmill::key::KeyPoint;
use snarkmill::witness::Limbs;
use snarkmill_cuda::{CudaBackend, CudaPoint, DeviceOptions};
use snarkmill_service::{ByteSize, KeyOptions};

use super::peers::{PeerOptions, next_result};
use super::{backend_on, fastest, first_gpu, open_first_gpu, timed};
use crate::report::Report;
use crate::tools::Running;

/// An MSM's points are this many random ones, repeated. Each copy is still read from its own place.
const DISTINCT_POINTS: usize = 1 << 16;

#[derive(Parser)]
pub(super) struct Primitives {
    /// What to time
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "g1,g2,ntt")]
    operations: Vec<Operation>,
    /// The sizes, as powers of two
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "16,20,24,27",
        value_parser = clap::value_parser!(u32).range(6..=28))]
    sizes: Vec<u32>,
    /// The fastest of this many runs counts, after one to warm up. Up to 2^20 it is ten times as many
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// Whether MSMs add in batched affine form [default: by the card]
    #[arg(long, value_name = "BOOL")]
    batched_affine: Option<bool>,
    /// The most memory to use on the GPU [default: what is free]
    #[arg(long, value_name = "SIZE")]
    vram: Option<ByteSize>,
    /// Where compiled kernels are [default: SNARKMILL_CACHE, else ~/.cache/snarkmill]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Those of the operations that sppark runs too
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "g1,ntt")]
    peer_operations: Vec<Operation>,
    /// Leave out sppark
    #[arg(long)]
    no_peers: bool,
    #[command(flatten)]
    peers: PeerOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Operation {
    G1,
    G2,
    Ntt,
}

/// One operation at one size, and its result as the CPU finds it.
struct Case {
    operation: Operation,
    log_len: u32,
    /// A compressed sum, or a transform's last value.
    expected: Vec<u8>,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of 2^{}", ["G1 MSM", "G2 MSM", "NTT"][self.operation as usize], self.log_len)
    }
}

impl Primitives {
    pub(super) fn run(self, report: &mut Report) -> Result<()> {
        first_gpu()?;
        let scalars: Vec<_> = (0..1 << self.sizes.iter().max().unwrap_or(&0)).into_par_iter().map(scalar).collect();
        let tiles = Tiles::new(DISTINCT_POINTS);
        let mut cases = Vec::new();
        for &operation in &self.operations {
            cases.extend(self.sizes.iter().map(|&log_len| tiles.case(operation, &scalars[..1 << log_len])));
        }

        // The back end is closed before sppark starts, so each has the whole card.
        report.attempt("snarkmill's primitives", |report| {
            let cache_dir = Some(KeyOptions { cache: self.cache.clone(), ..KeyOptions::default() }.directory()?.cache);
            let vram = self.vram.map(|size| size.as_u64());
            let options = DeviceOptions { vram, cache_dir, batched_affine: self.batched_affine, ..Default::default() };
            let backend = backend_on(open_first_gpu(&options)?)?;
            for case in &cases {
                let scalars = &scalars[..1 << case.log_len];
                let time = || match case.operation {
                    Operation::G1 => self.time_msm(&backend, &tiles.g1, scalars, case),
                    Operation::G2 => self.time_msm(&backend, &tiles.g2, scalars, case),
                    Operation::Ntt => self.time_ntt(&backend, scalars, case),
                };
                report.attempt(&case.to_string(), |report| report.ours(case.to_string(), time()?));
            }
            Ok(())
        });
        if self.no_peers {
            return Ok(());
        }

        let (program, scratch) = (self.peers.directory()?.join("peer-sppark"), tempfile::tempdir()?);
        fs::write(scratch.path().join("g1"), encode(&tiles.g1))?;
        fs::write(scratch.path().join("g2"), encode(&tiles.g2))?;
        println!("    sppark has its points and scalars on the device too; it allocates scratch space in each MSM");
        for case in cases.iter().filter(|case| self.peer_operations.contains(&case.operation)) {
            report.attempt(&format!("sppark's {case}"), |report| {
                report.add(case.to_string(), "sppark", self.time_sppark(&program, scratch.path(), case)?)
            });
        }
        Ok(())
    }

    fn time_msm<P: CudaPoint>(
        &self,
        backend: &CudaBackend,
        tile: &[P],
        scalars: &[Scalar],
        case: &Case,
    ) -> Result<Duration> {
        let points: Vec<_> = (0..scalars.len()).into_par_iter().map(|index| tile[index % tile.len()]).collect();
        let (points, scalars) = (backend.upload_points(&points)?, backend.upload_scalars(scalars)?);
        let run = || {
            let (sum, time) = timed(|| Ok(backend.msm_resident(&points, &scalars)?))?;
            ensure!(sum.to_affine().to_bytes().as_ref() == case.expected, "the sum is wrong");
            Ok(time)
        };
        run()?;
        fastest(self.runs(case), run)
    }

    /// Later runs transform the first one's result again.
    fn time_ntt(&self, backend: &CudaBackend, scalars: &[Scalar], case: &Case) -> Result<Duration> {
        let mut values = backend.upload_scalars(scalars)?;
        backend.ntt_resident_to_bit_reversed(&mut values, 1)?;
        let last = backend.download_scalars(&values)?[scalars.len() - 1];
        ensure!(last.to_bytes_le()[..] == case.expected, "the transform is wrong");
        fastest(self.runs(case), || Ok(timed(|| Ok(backend.ntt_resident_to_bit_reversed(&mut values, 1)?))?.1))
    }

    fn time_sppark(&self, program: &Path, tiles: &Path, case: &Case) -> Result<Duration> {
        let operation = ["g1", "g2", "ntt"][case.operation as usize];
        let mut command = Command::new(program);
        command.args([operation, &case.log_len.to_string(), &(1 + self.runs(case)).to_string()]);
        command.args((!matches!(case.operation, Operation::Ntt)).then(|| tiles.join(operation)));
        let mut peer = Running::start(&mut command)?;
        let mut run = || {
            let (time, result) = next_result(&mut peer)?;
            ensure!(result == case.expected, "its result is wrong");
            Ok(time)
        };
        run()?;
        fastest(self.runs(case), run)
    }

    /// Short runs end before an idle card has raised its clocks.
    fn runs(&self, case: &Case) -> u32 {
        self.runs * if case.log_len <= 20 { 10 } else { 1 }
    }
}

/// SplitMix64's outputs as Montgomery limbs, cut to 254 bits. sppark's side makes the same on the GPU.
fn scalar(index: usize) -> Scalar {
    let mut limbs = [1, 2, 3, 4].map(|limb| {
        let z = (4 * index as u64 + limb).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    });
    limbs[3] >>= 2;
    Limbs(limbs).into()
}

/// The distinct points. Their logarithms give any sum over them for the cost of a dot product.
struct Tiles {
    logarithms: Vec<Scalar>,
    g1: Vec<G1Affine>,
    g2: Vec<G2Affine>,
}

impl Tiles {
    fn new(len: usize) -> Self {
        let logarithms: Vec<_> = (0..len).map(|index| scalar(index + (1 << 32))).collect();
        Self {
            g1: logarithms.par_iter().map(multiple).collect(),
            g2: logarithms.par_iter().map(multiple).collect(),
            logarithms,
        }
    }

    fn case(&self, operation: Operation, scalars: &[Scalar]) -> Case {
        let (chunks, log_len) = (scalars.par_chunks(self.logarithms.len()), scalars.len().ilog2());
        let dot = |chunk: &[Scalar]| chunk.iter().zip(&self.logarithms).map(|(x, y)| x * y).sum::<Scalar>();
        let expected = match operation {
            Operation::G1 => multiple::<G1Affine>(&chunks.map(dot).sum()).to_compressed().to_vec(),
            Operation::G2 => multiple::<G2Affine>(&chunks.map(dot).sum()).to_compressed().to_vec(),
            // In natural and in bit-reversed order alike, the last value is the polynomial at ω⁻¹.
            Operation::Ntt => {
                let point = Scalar::ROOT_OF_UNITY_INV.pow_vartime([1 << (Scalar::S - log_len)]);
                let parts: Vec<_> = chunks.map(|chunk| evaluate(chunk, point)).collect();
                evaluate(&parts, point.pow_vartime([self.logarithms.len() as u64])).to_bytes_le().to_vec()
            }
        };
        Case { operation, log_len, expected }
    }
}

fn multiple<P: KeyPoint>(logarithm: &Scalar) -> P {
    (P::generator() * logarithm).to_affine()
}

fn evaluate(coefficients: &[Scalar], point: Scalar) -> Scalar {
    coefficients.iter().rfold(Scalar::ZERO, |value, coefficient| value * point + coefficient)
}

fn encode<P: KeyPoint>(points: &[P]) -> Vec<u8> {
    let mut bytes = vec![0; points.len() * P::ENCODED_LEN];
    points.iter().zip(bytes.chunks_mut(P::ENCODED_LEN)).for_each(|(point, bytes)| point.encode(bytes));
    bytes
}

#[test]
fn the_expected_results_are_the_cpu_back_ends() {
    use snarkmill::backend::{Backend, Direction};

    let (tiles, cpu) = (Tiles::new(32), snarkmill_tests::backends::cpu());
    for len in [16, 128] {
        let mut scalars: Vec<_> = (0..len).map(scalar).collect();
        let [g1, g2, ntt] =
            [Operation::G1, Operation::G2, Operation::Ntt].map(|one| tiles.case(one, &scalars).expected);
        assert_eq!(g1, cpu.msm_g1(&tiles.g1.repeat(4)[..len], &scalars).unwrap().to_compressed());
        assert_eq!(g2, cpu.msm_g2(&tiles.g2.repeat(4)[..len], &scalars).unwrap().to_compressed());
        cpu.ntt(&mut scalars, Direction::Forward).unwrap();
        assert_eq!(ntt, scalars[len - 1].to_bytes_le());
    }
}
