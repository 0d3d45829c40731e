use serde_json::{Value, json};
use snarkmill_devkit::SampleOptions;
use snarkmill_filecoin::{Error, Priority, ProofKind, Request, Statement};
use snarkmill_witness::PackedWriter;

use crate::support::{assert_says, c1_of, refusal, sample, with_c1};

type Change<T> = fn(&mut T);

#[track_caller]
fn assert_refusals(original: &Request, cases: &[(Change<Request>, &str)]) {
    for (change, expected) in cases {
        let mut request = original.clone();
        change(&mut request);
        assert_says(refusal(&request), expected);
    }
}

#[test]
fn headers_follow_the_registered_proof() {
    use {Priority::*, ProofKind::*};
    for (kind, number, circuit, priority, partitions) in [
        (PoRep, 0, "porep-2k", Normal, 1),
        (PoRep, 8, "porep-32g", Normal, 10),
        (PoRep, 14, "porep-64g", Normal, 10),
        (PoRep, 16, "porep-8m", Normal, 13),
        (PoRep, 18, "porep-32g", Normal, 126),
        (Snap, 1, "snap-8m", Normal, 4),
        (Snap, 3, "snap-32g", Normal, 16),
        (WindowPost, 7, "wpost-512m", High, 1),
        (WindowPost, 13, "wpost-32g", High, 1),
        (WinningPost, 0, "winning-2k", Critical, 1),
    ] {
        let header = Request::new(kind, number).header().unwrap();
        assert_eq!((&*header.circuit.to_string(), header.priority, header.partitions), (circuit, priority, partitions));
        assert_eq!(header.aggregated, kind == PoRep && number >= 15);
    }
    for (kind, number) in
        [(PoRep, 20), (Snap, 8), (WindowPost, 3), (WindowPost, 15), (WinningPost, 13), (Snap, u64::MAX)]
    {
        assert_says(refusal(&Request::new(kind, number)), &format!("registered_proof is {number}"));
    }
    assert_says(refusal(&Request { sector_size: 2048, ..Request::new(PoRep, 8) }), "sector_size is 2048");
    assert_eq!(Request { priority: Some(Low), ..Request::new(WinningPost, 3) }.header().unwrap().priority, Low);
}

#[test]
fn the_prover_id_is_the_miner_in_leb128() {
    let start = |miner_id| Request { miner_id, ..Request::new(ProofKind::PoRep, 0) }.prover_id()[..11].to_vec();
    assert_eq!(start(127), [0x7f, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(start(1000), [0xe8, 0x07, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(start(u64::MAX), [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01, 0]);
}

#[test]
fn a_porep_must_agree_with_its_request() {
    assert_refusals(
        &sample("porep-2k"),
        &[
            (|request| request.miner_id = 1001, "not that of miner 1001"),
            (|request| request.miner_id = 0, "not that of miner 0"),
            (|request| request.sector_number = 0, "but sector_number is 0"),
            (|request| request.registered_proof = 0, "the C1 output is of type 5"),
            (|request| request.vanilla_proof.clear(), "vanilla_proof is empty"),
            (|request| request.vanilla_proof.truncate(1000), "cannot be read: EOF"),
            (|request| request.vanilla_proof[1000] = b'!', "Phase1Out is not base64"),
        ],
    );
}

#[test]
fn a_malformed_c1_output_is_refused_with_the_place_of_its_fault() {
    let request = sample("porep-2k");
    let c1: Value = serde_json::from_slice(&c1_of(&request)).unwrap();
    let refused = |text: &str| refusal(&with_c1(&request, text.as_bytes()));
    let with_challenges = |challenges: Value| {
        let mut c1 = c1.clone();
        c1["vanilla_proofs"]["StackedDrg2KiBV1"][0] = challenges;
        c1.to_string()
    };

    let pretty = format!("{c1:#}");
    let last_line = format!("at line {} column", pretty.lines().count());
    assert_says(refused(pretty.strip_suffix('}').unwrap()), &format!("EOF while parsing an object {last_line}"));
    assert_says(refused(&format!("{pretty}}}")), &format!("trailing characters {last_line}"));
    assert_says(refused(&pretty.replace("\"seed\"", "\"other\"")), &format!("missing field `seed` {last_line}"));
    assert_says(refused(&pretty.replacen("\"index\":", "\"index\"", 1)), "challenge 0: expected `:`");
    assert_says(refused(&format!("[{c1}]")), "it is not a JSON object");
    // What stands for a challenge while it is parsed cannot be supplied from outside.
    assert_says(refused(&with_challenges(json!(vec![json!({"At": [0, u64::MAX]}); 2]))), "challenge 0: missing field");
    assert_says(refused(&with_challenges(json!([[0, 9], [0, 9]]))), "the C1 output cannot be read");
    assert_says(refused(&with_challenges(json!(vec![json!({}); 100_000]))), "more than 65536 objects");
}

fn flip(node: &mut Value) {
    node[0] = json!(node[0].as_u64().unwrap() ^ 1);
}

fn shorten(list: &mut Value) {
    list.as_array_mut().unwrap().pop();
}

#[test]
fn a_bad_porep_is_blamed_on_its_partition_and_challenge() {
    let request = sample("porep-2k");
    let c1: Value = serde_json::from_slice(&c1_of(&request)).unwrap();
    let refused = |pointer: &str, change: Change<Value>| {
        let mut c1 = c1.clone();
        change(c1.pointer_mut(pointer).unwrap_or_else(|| panic!("no {pointer}")));
        refusal(&with_c1(&request, c1.to_string().as_bytes()))
    };
    let cases: [(&str, Change<Value>, &str); 16] = [
        ("comm_d_proofs/data/Single/path/path/3/hashes/0", flip, "the data's path does not hash"),
        ("comm_d_proofs/data/Single/leaf", flip, "the replica's node is not the data plus"),
        ("comm_d_proofs/data/Single/root", flip, "the data's path has another root"),
        ("comm_d_proofs/data/Single/path/path", shorten, "the data's path does not have the shape"),
        ("comm_d_proofs/data/Single/path/path/0/index", |index| *index = json!(2), "the data's path has the index 2"),
        ("comm_r_last_proof/data/Single/path/path/1/hashes/6", flip, "the replica's path does not hash"),
        ("comm_r_last_proof/data/Single/leaf", |leaf| *leaf = json!(vec![255; 32]), "a value is not a canonical"),
        ("replica_column_proofs/c_x/column/rows/1", flip, "the column's path does not start at the hash"),
        ("replica_column_proofs/c_x/column/rows", shorten, "the number of labels in a column is 1, not 2"),
        ("replica_column_proofs/c_x/inclusion_proof/data/Single/path/path/0/hashes/0", flip, "the column's path does"),
        ("replica_column_proofs/drg_parents", shorten, "the number of DRG parents is 5, not 6"),
        ("replica_column_proofs/exp_parents/7/inclusion_proof/data/Single/path/path/1/hashes/2", flip, "a parent"),
        ("replica_column_proofs/exp_parents", |all| all.as_array_mut().unwrap().reverse(), "a parent column's path op"),
        ("labeling_proofs/1/parents/36", flip, "the labeling proof of layer 2 disagrees"),
        ("labeling_proofs", shorten, "the number of labeling proofs is 1, not 2"),
        ("encoding_proof/parents/0", flip, "the encoding proof disagrees"),
    ];
    for (pointer, change, fault) in cases {
        let message = refused(&format!("/vanilla_proofs/StackedDrg2KiBV1/0/1/{pointer}"), change);
        assert_says(message, &format!("partition 0, challenge 1: {fault}"));
    }
    assert_says(refused("/vanilla_proofs/StackedDrg2KiBV1/0", shorten), "partition 0: the number of challenges is 1");
    assert_says(refused("/vanilla_proofs/StackedDrg2KiBV1", shorten), "the number of partitions is 0, not 1");
    assert_says(refused("/comm_r", flip), "comm_r is not the hash");
    assert_says(refused("/seed", flip), "which is not challenged");
    assert_says(refused("/seed", |seed| *seed = json!(vec![0; 32])), "seed is all zeros");
    assert_says(refused("/ticket", flip), "the replica id is not");
}

#[test]
fn labels_that_belong_to_another_replica_are_refused() {
    // One replica id in 63 happens to challenge the same node first, so only its labels can tell.
    let request = Request { anonymous: true, ..sample("porep-2k") };
    let mut c1: Value = serde_json::from_slice(&c1_of(&request)).unwrap();
    let mut messages = (0..=255).flat_map(|low| [0, 1, 2, 3].map(|high| [low, high])).map(|[low, high]| {
        c1["replica_id"] = json!([&[low, high][..], &[0; 30]].concat());
        refusal(&Request { vanilla_proof: c1.to_string().into(), ..request.clone() })
    });
    let message = messages.find(|message| !message.contains("not challenged")).unwrap();
    assert_says(message, "challenge 0: the label in layer 1 is not the hash of its parents");
}

#[test]
fn a_bad_snap_is_blamed_on_its_partition_and_challenge() {
    // An item is comm_c, 128 apex leaves and ten challenges. A path ends with siblings and an index.
    const APEX: usize = 32 + 8;
    const FIRST_OLD_LEAF: usize = APEX + 128 * 32 + 8 + 4 + 32;
    assert_refusals(
        &sample("snap-8m"),
        &[
            (
                |request| flip_from_end(&mut request.vanilla_proofs[2], 40),
                "2, challenge 9: the new replica's path does",
            ),
            (|request| request.vanilla_proofs[3][FIRST_OLD_LEAF] ^= 1, "3, challenge 0: the new replica's node is not"),
            (|request| request.vanilla_proofs[1][APEX + 77 * 32] ^= 1, "partition 1: its apex leaves"),
            (|request| request.vanilla_proofs[1].truncate(5000), "partition 1: it is cut short"),
            (|request| request.vanilla_proofs[1].push(0), "partition 1: it cannot be decoded"),
            (|request| request.vanilla_proofs.swap(1, 2), "partition 1, challenge 0: the old replica's path opens"),
            (|request| request.vanilla_proofs.truncate(3), "is 3, not 4"),
            (|request| request.comm_r_old[0] ^= 1, "does not open comm_r_old"),
            (|request| request.comm_r_new[0] ^= 1, "does not open comm_r_new"),
            (|request| request.comm_d_new[0] ^= 1, "the new data's path has another root"),
            (|request| request.comm_d_new = vec![0xff; 32], "comm_d_new is not a canonical field element"),
            (|request| request.comm_r_new.clear(), "comm_r_new has 0 bytes"),
        ],
    );
}

fn flip_from_end(item: &mut [u8], distance: usize) {
    item[item.len() - distance] ^= 1;
}

/// In a small sector's PoSt item, from the last sibling to the end: an index and two commitments.
const LAST_SIBLING: usize = 32 + 8 + 64;

#[test]
fn a_posts_fields_are_checked() {
    assert_refusals(
        &sample("wpost-2k"),
        &[
            (|request| request.vanilla_proofs.clear(), "there is no sector to prove"),
            (|request| request.vanilla_proofs.push(Vec::new()), "has 3 sectors, but wpost-2k takes at most 2"),
            (|request| request.vanilla_proofs.reverse(), "numbers must ascend"),
            (|request| request.vanilla_proofs[1] = request.vanilla_proofs[0].clone(), "numbers must ascend"),
            (|request| request.vanilla_proofs[1].clear(), "item 1 (it is cut short)"),
            (|request| request.vanilla_proofs[0][8] ^= 1, "comm_r is not the hash"),
            (|request| request.randomness[31] = 0xff, "randomness is not a canonical field element"),
            (|request| request.randomness[0] ^= 1, "which is not challenged"),
            (|request| (request.registered_proof, request.partition_index) = (5, 1), "partition_index is 1"),
        ],
    );
    assert_refusals(
        &sample("winning-2k"),
        &[
            (|request| flip_from_end(&mut request.vanilla_proofs[0], LAST_SIBLING), "challenge 65: the path does not"),
            (|request| request.vanilla_proofs.push(Vec::new()), "takes at most 1"),
            (|request| request.vanilla_proofs = sample("wpost-2k").vanilla_proofs.split_off(1), "is 10, not 66"),
        ],
    );
    Statement::new(&Request { partition_index: 3, ..sample("wpost-2k") }).unwrap();
}

#[test]
fn every_bad_sector_is_named() {
    let options = SampleOptions { seed: 1, sectors: Some(9) };
    let mut request = snarkmill_devkit::sample("wpost-32g".parse().unwrap(), &options).unwrap();
    let numbers = [1, 4, 8].map(|item| u64::from_le_bytes(*request.vanilla_proofs[item].first_chunk().unwrap()));
    // A 32 GiB path ends with its root and leaf.
    flip_from_end(&mut request.vanilla_proofs[1], LAST_SIBLING + 64);
    request.vanilla_proofs[4].truncate(100);
    flip_from_end(&mut request.vanilla_proofs[8], 64 + 32);
    for error in [Statement::new(&request), Statement::deferring_paths(&request)].map(Result::unwrap_err) {
        numbers.iter().for_each(|number| assert_says(&error, &format!("sector {number} (")));
        let Error::Sectors(bad) = error else { panic!("{error}") };
        assert_eq!(bad.iter().map(|sector| sector.item).collect::<Vec<_>>(), [1, 4, 8]);
    }
}

#[test]
fn deferred_paths_are_checked_on_either_way_to_a_witness() {
    for circuit in ["wpost-2k", "winning-2k"] {
        let mut request = sample(circuit);
        request.vanilla_proofs.iter_mut().for_each(|item| flip_from_end(item, LAST_SIBLING));
        let statement = Statement::deferring_paths(&request).unwrap();
        assert_eq!(statement.circuit(0).unwrap_err().to_string(), refusal(&request));
        assert_eq!(statement.write_witness(0, PackedWriter::new()).unwrap_err().to_string(), refusal(&request));
    }
}
