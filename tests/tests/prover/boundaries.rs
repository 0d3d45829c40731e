//! A project that depends on one stage does not get the others.

use std::process::Command;

/// The names of all that `package` pulls in for those who depend on it.
fn dependencies(package: &str) -> Vec<String> {
    let arguments = ["tree", "--offline", "--edges=normal,build", "--prefix=none", "--package", package];
    // Features are resolved as for a dependent, whatever the developer's own settings say.
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(arguments).env("CARGO_RESOLVER_FEATURE_UNIFICATION", "selected").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

#[test]
fn stages_pull_in_only_what_they_need() {
    let service = ["tokio", "tonic", "filecoin", "storage-proofs"];
    let rules: [(&str, &str, &[&str]); 8] = [
        ("snarkmill-pinned", "memmap2", &["cuda", "blst", "snarkmill"]),
        ("snarkmill-scheduler", "rayon", &["cuda", "blst", "snarkmill"]),
        ("snarkmill-witness", "snarkmill-pinned", &["cuda", "snarkmill-pce", "snarkmill-key"]),
        ("snarkmill-pce", "snarkmill-witness", &["cuda", "snarkmill-key"]),
        ("snarkmill-key", "memmap2", &["cuda", "snarkmill-pce"]),
        ("snarkmill-cpu", "snarkmill-backend", &["cuda", "snarkmill-scheduler"]),
        ("snarkmill-assembly", "snarkmill-cpu", &["cuda", "snarkmill-scheduler"]),
        ("snarkmill", "cudarc", &[]),
    ];
    for (package, needed, forbidden) in rules {
        let names = dependencies(package);
        assert!(names.iter().any(|name| name == needed), "{package} should depend on {needed}");
        let is_forbidden = |name: &&String| forbidden.iter().chain(&service).any(|word| name.contains(word));
        assert_eq!(names.iter().find(is_forbidden), None, "{package} pulls in too much");
    }
}
