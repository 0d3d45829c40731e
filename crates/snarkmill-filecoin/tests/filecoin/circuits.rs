use bellperson::Circuit;
use bellperson::util_cs::bench_cs::BenchCS;
use bellperson::util_cs::test_cs::TestConstraintSystem;
use filecoin_proofs::{SectorShape2KiB, parameters};
use snarkmill_filecoin::{CircuitId, POST_PROOFS, Statement, published_digest};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_post::fallback::FallbackPoStCompound;

use crate::support::{assert_says, sample};

#[test]
fn every_circuit_has_a_name_and_published_files() {
    let hashes = [
        ["032d3138", "ecd68364", "6babf46c", "82a357d2", "96f1b4a0"],
        ["fb9e095b", "92180959", "61fa69f3", "3b7f44a9", "102e1444"],
        ["0170db1f", "5294475d", "0cfb4f17", "0377ded6", "2627e400"],
        ["3ea05428", "50c7368d", "7d739b8c", "559e581f", "b6209862"],
    ];
    assert_eq!(CircuitId::all().count(), 20);
    for (circuit, hash) in CircuitId::all().zip(hashes.as_flattened()) {
        assert_eq!(circuit.to_string().parse::<CircuitId>().unwrap(), circuit);
        for name in [circuit.params_file_name(), circuit.vk_file_name()] {
            assert!(name.contains(hash) && !name.contains("update-poseidon"), "{circuit}: {name}");
            assert!(published_digest(&name).is_some(), "{circuit}: {name}");
        }
    }
    assert_says("porep-16g".parse::<CircuitId>().unwrap_err(), "\"porep-16g\" is not a circuit");
}

#[test]
fn blank_circuits_have_the_published_counts() {
    for (circuit, constraints, inputs) in [
        ("snap-2k", 1_705_039, 4),
        ("wpost-2k", 21_866, 22),
        ("wpost-512m", 85_466, 22),
        ("winning-2k", 90_750, 132),
        ("winning-32g", 370_590, 132),
        ("winning-64g", 391_314, 132),
    ] {
        let mut counter = BenchCS::new();
        circuit.parse::<CircuitId>().unwrap().blank().synthesize(&mut counter).unwrap();
        assert_eq!((counter.num_constraints(), counter.num_inputs() - 1), (constraints, inputs), "{circuit}");
    }
}

/// The one circuit that is put together here, from upstream's sectors.
#[test]
fn a_short_window_post_satisfies_upstreams_whole_circuit() {
    let mut request = sample("wpost-2k");
    request.vanilla_proofs.truncate(1);
    let statement = Statement::new(&request).unwrap();
    let mut ours = TestConstraintSystem::new();
    statement.circuit(0).unwrap().synthesize(&mut ours).unwrap();
    assert!(ours.is_satisfied() && ours.verify(statement.public_inputs(0)));

    let params = parameters::window_post_public_params::<SectorShape2KiB>(&POST_PROOFS[10].as_v1_config()).unwrap();
    let upstream = FallbackPoStCompound::<SectorShape2KiB>::blank_circuit(&params);
    let record = |circuit| snarkmill_pce::CompiledCircuit::record(circuit).unwrap();
    assert!(record(statement.circuit_id().blank()) == snarkmill_pce::CompiledCircuit::record(upstream).unwrap());
}
