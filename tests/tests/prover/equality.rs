//! Proofs are bellperson's, byte for byte, whichever way they are made.

use bellperson::groth16::{self, Proof};
use blstrs::{Bls12, Scalar};
use ff::Field;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill::key::Key;
use snarkmill::{BG2, CircuitSpec, Config, Devices, Job};
use snarkmill_cuda::CudaBackend;
use snarkmill_tests::circuits::{self, Style, TestCircuit};

use crate::fixtures::{Fixture, SMALL, fixed, prover, s, until};
use crate::hardware::{Hardware, on_both};

on_both!(fixed_blinding_gives_bellpersons_proofs, bellpersons_keys_work, default_blinding_changes_every_point);

fn fixed_blinding_gives_bellpersons_proofs(hardware: &Hardware) {
    let settings = [(BG2::Auto, true), (BG2::Cpu, true), (BG2::Gpu, true), (BG2::Auto, false)];
    let provers = settings.map(|(b_g2, pce)| prover(Config { b_g2, pce, ..hardware.config() }));
    for circuit in circuits::all() {
        let fixture = Fixture::new("any", circuit);
        // The first partition of a circuit with no shape comes from recording it, and the second does not.
        let count = if fixture.key.lengths().h < 10_000 { 2 } else { 1 };
        for prover in &provers {
            let job = Job::from_circuits(
                CircuitSpec::new("any", fixture.key.clone()),
                (0..count).map(|index| fixture.partition(index)),
            );
            fixture.assert_proves(prover.submit(fixed(job)), count);
        }
    }
}

fn bellpersons_keys_work(hardware: &Hardware) {
    let circuit = TestCircuit::poseidon(1);
    let parameters =
        groth16::generate_random_parameters::<Bls12, _, _>(circuit, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    parameters.write(file.as_file()).unwrap();
    let mut expected = Vec::new();
    groth16::create_proof(circuit, &parameters, Scalar::ZERO, s(0)).unwrap().write(&mut expected).unwrap();

    let prover = prover(hardware.config());
    for spec in
        [CircuitSpec::new("file", file.path()), CircuitSpec::new("memory", Key::from_parameters(&parameters).unwrap())]
    {
        assert_eq!(prover.submit(fixed(Job::from_circuits(spec, [circuit]))).wait().unwrap().to_bytes(), expected);
    }
}

fn default_blinding_changes_every_point(hardware: &Hardware) {
    let prover = prover(hardware.config());
    let prove =
        |count| prover.submit(Job::from_circuits(SMALL.id, vec![SMALL.circuit; count])).wait().unwrap().to_bytes();
    let proofs = Proof::<Bls12>::read_many(&[prove(2), prove(1)].concat(), 3).unwrap();
    let verifying_key = groth16::prepare_verifying_key(&SMALL.parameters.vk);
    for (index, one) in proofs.iter().enumerate() {
        assert!(groth16::verify_proof(&verifying_key, one, &SMALL.circuit.public_inputs()).unwrap());
        assert!(proofs[..index].iter().all(|other| one.a != other.a && one.b != other.b && one.c != other.c));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn capped_memory_streams_the_key_and_changes_no_byte() {
    let hardware = Hardware::own_context();
    // Its key has about 16 MiB, of which this cap leaves room for a part at most.
    let (fixture, vram) = (Fixture::new("long", TestCircuit::random(Style::Bits, 30_000, 5, 1)), Some(28 << 20));
    let settled_residency = |memory: Option<u64>| {
        let prover = prover(Config { vram, memory, b_g2: BG2::Gpu, ..hardware.config() });
        prover.register(fixture.spec());
        fixture.assert_proves(prover.submit(fixture.job(2)), 2);
        let residency = || prover.status().keys[0].residency[0].unwrap();
        // Pinned copies are made in the background.
        until(|| {
            let is_settled = memory.is_some() || residency().from_file == 0;
            fixture.assert_proves(prover.submit(fixture.job(2)), 2);
            is_settled
        });
        residency()
    };
    let from_pinned = settled_residency(None);
    assert!(from_pinned.pinned > 0 && from_pinned.from_file == 0, "{from_pinned:?}");
    let from_file = settled_residency(Some(CudaBackend::HOST_BYTES + (64 << 20)));
    assert!(from_file.pinned == 0 && from_file.from_file > 0, "{from_file:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn one_card_serves_as_two_devices() {
    let hardware = Hardware::own_context();
    let uuid = &snarkmill_cuda::detect().unwrap()[0].uuid;
    let devices: Devices = format!("cuda:0,{uuid}").parse().unwrap();
    let prover = prover(Config { devices, vram: Some(4 << 30), ..hardware.config() });
    let fixture = Fixture::new("sha", TestCircuit::sha256(20));
    prover.register(fixture.spec());
    prover.preload("sha", snarkmill::Priority::Normal).unwrap();
    let witnesses: Vec<_> = (0..4).map(|index| std::sync::Arc::new(fixture.partition(index).witness())).collect();
    let jobs: Vec<_> = (0..10).map(|_| prover.submit(fixed(Job::from_witnesses("sha", witnesses.clone())))).collect();
    until(|| {
        let status = prover.status();
        assert!(!status.jobs.is_empty(), "the devices never worked at the same time");
        status.devices.iter().all(|device| !device.jobs.is_empty())
    });
    jobs.into_iter().for_each(|job| fixture.assert_proves(job, 4));
    let devices = prover.status().devices;
    assert_eq!([&devices[0].name, &devices[1].name], ["cuda:0", "cuda:0#2"]);
    assert!(devices.iter().all(|device| device.partitions > 0 && device.faults == 0), "{devices:?}");
}
