use std::fs;

use snarkmill_filecoin::{KeyDirectory, verify};

use crate::support::{assert_says, sample};

#[test]
fn only_an_insecure_directory_admits_an_unpublished_key() {
    let (params, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let keys = KeyDirectory { params: params.path().into(), cache: cache.path().into(), insecure: false };
    let insecure = KeyDirectory { insecure: true, ..keys.clone() };
    let circuit = "wpost-2k".parse().unwrap();
    assert_says(insecure.proving_key(circuit).unwrap_err(), ".params\": it is missing");

    let path = params.path().join(circuit.params_file_name());
    fs::write(&path, "").unwrap();
    assert_says(insecure.proving_key(circuit).unwrap_err(), "it is empty");
    fs::write(&path, "a development key").unwrap();
    assert_eq!(insecure.proving_key(circuit).unwrap(), path);
    for _ in ["computed", "remembered"] {
        assert_says(keys.proving_key(circuit).unwrap_err(), "only --insecure-params admits");
    }
    assert_eq!(fs::read_dir(params.path()).unwrap().count(), 1);
}

#[test]
fn verifying_without_a_usable_key_writes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let keys = KeyDirectory { params: root.path().join("params"), cache: root.path().join("cache"), insecure: true };
    let request = sample("wpost-2k");
    assert_says(verify(&request, &[0; 191], &keys).unwrap_err(), "it has 191 bytes, not 192");
    assert_says(verify(&request, &[0; 192], &keys).unwrap_err(), ".vk\": it is missing");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);

    fs::create_dir(&keys.params).unwrap();
    fs::write(keys.params.join(request.header().unwrap().circuit.vk_file_name()), "cut").unwrap();
    assert_says(verify(&request, &[0; 192], &keys).unwrap_err(), "it is not a verifying key");
}
