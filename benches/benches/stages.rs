//! Each stage of a proof, on the CPU.

use std::hint::black_box;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use blstrs::{G1Affine, G2Affine, Scalar};
use criterion::{BatchSize, Criterion, Throughput};
use ff::Field;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill_assembly::{Blinding, PendingProof, Verifier};
use snarkmill_backend::{Backend, Direction, KeyUse, Task};
use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_filecoin::Statement;
use snarkmill_gadgets::bits::Byte;
use snarkmill_gadgets::{Poseidon, sha256};
use snarkmill_key::KeyPoint;
use snarkmill_pce::CompiledCircuit;
use snarkmill_pinned::Pool;
use snarkmill_tests::backends::{Keys, cpu};
use snarkmill_tests::circuits::TestCircuit;
use snarkmill_witness::PackedWriter;

fn main() {
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion.measurement_time(Duration::from_secs(2)).configure_from_args();
    gadgets(&mut criterion);
    requests(&mut criterion);
    arithmetic(&mut criterion);
    stages(&mut criterion, "sha256", TestCircuit::sha256(100));
    stages(&mut criterion, "poseidon", TestCircuit::poseidon(200));
    criterion.final_summary();
}

fn scalars(count: usize) -> Vec<Scalar> {
    let mut rng = ChaCha8Rng::seed_from_u64(count as u64);
    (0..count).map(|_| Scalar::random(&mut rng)).collect()
}

fn gadgets(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("gadgets");
    let mut outs = [(); Poseidon::BATCH].map(|()| PackedWriter::new());
    let message: Vec<_> = scalars(39).iter().flat_map(Scalar::to_bytes_le).map(Byte::variable).collect();
    group.bench_function("sha256 of 20 blocks", |bencher| {
        bencher.iter(|| {
            outs[0].clear();
            sha256::write(black_box(&message), &mut outs[0])
        });
    });
    for hashes in [1, Poseidon::BATCH] {
        let preimages = scalars(8 * hashes);
        group.throughput(Throughput::Elements(hashes as u64));
        group.bench_function(format!("poseidon-8, {hashes} at once"), |bencher| {
            bencher.iter(|| {
                outs.iter_mut().for_each(PackedWriter::clear);
                Poseidon::merkle(8).write_each(black_box(&preimages), &mut outs[..hashes])
            });
        });
    }
}

/// Inputs are made lazily here and below, so that a filter skips their cost too.
fn requests(criterion: &mut Criterion) {
    let pool = Pool::unpinned();
    for circuit in ["porep-32g", "snap-32g", "winning-32g"] {
        let request = LazyLock::new(|| sample(circuit.parse().unwrap(), &SampleOptions::default()).unwrap());
        let mut group = criterion.benchmark_group(circuit);
        group.bench_function("parse and check", |bencher| {
            let request = &*request;
            bencher.iter(|| Statement::new(request).unwrap());
        });
        let statement = LazyLock::new(|| Statement::new(&request).unwrap());
        group.bench_function("direct witness of a partition", |bencher| {
            let statement = &*statement;
            let writer = || PackedWriter::in_pool(&pool, statement.witness_size()).unwrap();
            bencher.iter_batched(writer, |writer| statement.write_witness(0, writer).unwrap(), BatchSize::PerIteration);
        });
    }
}

fn arithmetic(criterion: &mut Criterion) {
    const LEN: usize = 1 << 16;
    fn points<P: KeyPoint>(fill: impl FnOnce(&[Scalar], &mut [u8])) -> Vec<P> {
        let mut encoded = vec![0; LEN * P::ENCODED_LEN];
        fill(&scalars(LEN + 1)[1..], &mut encoded);
        encoded.chunks(P::ENCODED_LEN).map(|bytes| P::decode(bytes).unwrap()).collect()
    }
    let g1 = LazyLock::new(|| points::<G1Affine>(|logs, out| cpu().generator_multiples_g1(logs, out).unwrap()));
    let g2 = LazyLock::new(|| points::<G2Affine>(|logs, out| cpu().generator_multiples_g2(logs, out).unwrap()));
    let mut values = scalars(LEN);

    let mut group = criterion.benchmark_group("2^16");
    group.throughput(Throughput::Elements(LEN as u64));
    group.bench_function("g1 msm", |bencher| {
        let points = &*g1;
        bencher.iter(|| cpu().msm_g1(points, &values).unwrap());
    });
    group.bench_function("g2 msm", |bencher| {
        let points = &*g2;
        bencher.iter(|| cpu().msm_g2(points, &values).unwrap());
    });
    group.bench_function("ntt", |bencher| bencher.iter(|| cpu().ntt(&mut values, Direction::Forward).unwrap()));
}

/// The pipeline's stages, for a circuit of just under 2^16 rows.
fn stages(criterion: &mut Criterion, name: &str, circuit: TestCircuit) {
    let (keys, witness) = (LazyLock::new(|| Keys::new(circuit)), Arc::new(circuit.witness()));
    let sums = |key, b_g2| {
        let tasks = [Task { witness: &witness, rows: None }];
        cpu().prove(key, KeyUse { urgent: false, b_g2 }, &tasks).unwrap()[0]
    };
    let mut group = criterion.benchmark_group(name);
    group.bench_function("capture", |bencher| bencher.iter(|| circuit.witness()));
    group.bench_function("record", |bencher| bencher.iter(|| CompiledCircuit::record(circuit).unwrap()));
    group.bench_function("evaluate", |bencher| {
        let compiled = &keys.circuit;
        bencher.iter(|| compiled.evaluate(&witness).unwrap());
    });
    group.bench_function("check the key", |bencher| {
        let key = keys.plain.key();
        bencher.iter(|| key.check_on_curve().unwrap());
    });
    for (form, is_prepared) in [("plain", false), ("prepared", true)] {
        group.bench_function(format!("sums with the {form} key"), |bencher| {
            let key = if is_prepared { &keys.prepared } else { &keys.plain };
            bencher.iter(|| sums(key, false));
        });
    }
    for (stage, has_b_g2) in [("assemble and verify", true), ("b_g2, assemble and verify", false)] {
        group.bench_function(stage, |bencher| {
            let (sums, verifier) = (sums(&keys.plain, has_b_g2), Verifier::new(keys.plain.key().verifying_key()));
            let blinding = Blinding::random(ChaCha8Rng::seed_from_u64(0));
            let pending = || PendingProof::new(keys.plain.clone(), witness.clone(), sums);
            bencher.iter(|| pending().finish(&verifier, &blinding).unwrap());
        });
    }
}
