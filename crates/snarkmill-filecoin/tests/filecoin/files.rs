use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use snarkmill_filecoin::{Priority, Request, SectorIdentity, Statement};

use crate::support::{assert_says, c1_of, refusal, sample};

const UNSTATED: SectorIdentity = SectorIdentity { miner_id: None, sector_number: None };

fn parse(json: impl AsRef<[u8]>) -> Result<Request, snarkmill_filecoin::Error> {
    Request::from_json(json.as_ref(), &UNSTATED)
}

/// As an editor on Windows would save it.
fn as_edited(json: &[u8]) -> String {
    let value: Value = serde_json::from_slice(json).unwrap();
    format!("\u{feff}{value:#}\n").replace('\n', "\r\n")
}

#[test]
fn a_written_request_reads_back() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("request.json");
    for circuit in ["porep-2k", "snap-8m", "wpost-2k", "winning-2k"] {
        let request = Request { request_id: "a \"label\"\n".into(), priority: Some(Priority::Low), ..sample(circuit) };
        request.write(&path).unwrap();
        assert_eq!(Request::read(&path, &UNSTATED).unwrap(), request);
        assert_eq!(parse(as_edited(&std::fs::read(&path).unwrap())).unwrap(), request);
    }
}

#[test]
fn every_spelling_of_proto3_json_is_read() {
    let request = Request { request_id: String::new(), ..sample("wpost-2k") };
    let items = |encode: fn(&Vec<u8>) -> String| request.vanilla_proofs.iter().map(encode).collect::<Vec<_>>();
    let snake_case = json!({
        "proof_kind": 3, "registered_proof": 10, "sector_size": 2048, "miner_id": 1000, "priority": null,
        "randomness": URL_SAFE_NO_PAD.encode(&request.randomness),
        "vanilla_proofs": items(|item| URL_SAFE_NO_PAD.encode(item)),
    });
    let camel_case = json!({
        "proofKind": "WINDOW_POST_PARTITION", "registeredProof": "10", "sectorSize": "2048", "minerId": "1000",
        "priority": "PRIORITY_UNSPECIFIED", "randomness": STANDARD.encode(&request.randomness),
        "vanillaProofs": items(|item| STANDARD.encode(item)),
    });
    assert_eq!(parse(snake_case.to_string()).unwrap(), request);
    assert_eq!(parse(camel_case.to_string().replace('/', "\\/")).unwrap(), request);
}

#[test]
fn long_payloads_decode_in_pieces() {
    for len in [(3 << 18) - 1, 3 << 18, (3 << 18) + 1, (6 << 18) + 2] {
        let payload: Vec<u8> = (0..len).map(|index| (index % 251) as u8).collect();
        let json = json!({"proofKind": 1, "vanillaProof": STANDARD.encode(&payload)});
        assert!(parse(json.to_string()).unwrap().vanilla_proof == payload, "{len}");
    }
}

#[test]
fn lotus_bench_files_and_bare_c1_outputs_prove_the_same_statement() {
    let original = sample("porep-2k");
    let inputs = Statement::new(&original).unwrap().public_inputs(0).to_vec();
    let identity = SectorIdentity { miner_id: Some(1000), sector_number: Some(original.sector_number) };
    // Saving also sorts the keys, so their order is not the one that Rust writes.
    let (enveloped, bare) = (as_edited(&original.vanilla_proof), as_edited(&c1_of(&original)));
    for (json, identity, anonymous) in
        [(&enveloped, UNSTATED, false), (&bare, identity, false), (&bare, UNSTATED, true)]
    {
        let request = Request::from_json(json.as_bytes(), &identity).unwrap();
        assert_eq!((request.registered_proof, request.anonymous), (5, anonymous));
        assert_eq!(Statement::new(&request).unwrap().public_inputs(0), inputs);
    }
    let other_miner = SectorIdentity { miner_id: Some(7), sector_number: None };
    assert_says(refusal(&Request::from_json(enveloped.as_bytes(), &other_miner).unwrap()), "not that of miner 7");
    assert_says(Request::from_json(bare.as_bytes(), &other_miner).unwrap_err(), "give both, or neither");
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("request.json");
    let failure = || Request::read(&path, &UNSTATED).unwrap_err().to_string();
    assert_says(failure(), "request.json\": No such file");
    let long_name = format!(r#"{{"proofKind": 1, "\n{}": 1}}"#, "x".repeat(10_000));
    for (contents, cause) in [
        (&b" \r\n"[..], "it is empty"),
        (b"\xff\xfe{\0}\0", "it is UTF-16"),
        (b"[1]", "expected a JSON object"),
        (br#"{"minerId": 1, "minerId": 2}"#, "\"minerId\" twice"),
        (b"{\"proofKind\": 1", "EOF while parsing"),
        (b"{}", "it has no proof_kind"),
        (br#"{"proofKind": "SEAL"}"#, "proof_kind is \"SEAL\", not one of POREP_SEAL_COMMIT"),
        (br#"{"proofKind": 1, "priority": 9}"#, "priority is \"9\""),
        (br#"{"proofKind": 1, "minerId": -1}"#, "miner_id is \"-1\", not an unsigned integer"),
        (br#"{"proofKind": 1, "minerId": 1, "miner_id": 2}"#, "both miner_id and minerId"),
        (br#"{"proofKind": 1, "minorId": 1}"#, "no field \"minorId\""),
        (br#"{"proofKind": 1, "randomness": "A"}"#, "randomness is not base64"),
        (br#"{"Phase1Out": "e30="}"#, "missing field"),
        (long_name.as_bytes(), "xx…xx"),
    ] {
        std::fs::write(&path, contents).unwrap();
        assert_says(failure(), cause);
        assert!(failure().len() < 400 && !failure().contains('\n'));
    }
    std::fs::File::create(&path).unwrap().set_len(3 << 30).unwrap();
    assert_says(failure(), "over the limit of 2 GiB");
}
