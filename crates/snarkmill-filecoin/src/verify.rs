//! Verifies an answer with the functions that Filecoin's nodes call.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use bellperson::groth16::{Proof, verify_proofs_batch};
use filecoin_proofs_api::{PublicReplicaInfo, post as post_api, seal, update};
use rand_core::OsRng;
use storage_proofs_core::parameter_cache::parameter_cache_dir;

use crate::keys::PARAMS_VARIABLE;
use crate::{Error, Header, KeyDirectory, PARTITION_PROOF_LEN, ProofKind, Request};
use crate::{aggregate, c1, porep, post, registry, snap};

/// Has upstream check keys against their published digests.
const DIGESTS_VARIABLE: &str = "FIL_PROOFS_VERIFY_PRODUCTION_PARAMS";

impl KeyDirectory {
    /// Points upstream's verifiers at this directory, by restarting the program if it has to.
    ///
    /// They take their directory from the environment, which a running program cannot change
    /// safely. Unless it is already right, this replaces the process with a new run of the same
    /// command, and does not return. So call it before anything that must not happen twice.
    pub fn restart_for_upstream(&self) -> Result<(), Error> {
        let is_pointed = env::var_os(PARAMS_VARIABLE).is_some_and(|current| current == self.params.as_os_str());
        // Upstream's own check would refuse a key that we admit, and the proof would get the blame.
        let unset = (self.insecure && env::var_os(DIGESTS_VARIABLE).is_some()).then_some(DIGESTS_VARIABLE);
        if is_pointed && unset.is_none() {
            return Ok(());
        }
        let restart = |program| {
            let mut command = Command::new(program);
            if let Some(variable) = unset {
                command.env_remove(variable);
            }
            command.args(env::args_os().skip(1)).env(PARAMS_VARIABLE, &self.params).exec()
        };
        let cause = env::current_exe().map_or_else(|cause| cause, restart);
        Err(Error::Upstream(format!("cannot restart with {PARAMS_VARIABLE} set: {cause}")))
    }
}

/// Verifies the answer to a request with upstream's verifier for its kind. Vanilla proofs play no part.
///
/// `keys` has to be upstream's own directory: see [`KeyDirectory::restart_for_upstream`].
pub fn verify(request: &Request, proof: &[u8], keys: &KeyDirectory) -> Result<(), Error> {
    let header = request.header()?;
    let _span = tracing::info_span!("verify_upstream", circuit = %header.circuit).entered();
    let len =
        if header.aggregated { aggregate::len(header.partitions) } else { header.partitions * PARTITION_PROOF_LEN };
    check_len(proof, len)?;
    // Upstream answers a missing or unreadable key by trying to write one.
    keys.read_verifying_key(header.circuit)?;
    if header.aggregated {
        aggregate::Keys::load(keys, header)?;
    }
    catch_unwind(AssertUnwindSafe(|| {
        check_upstream_directory(&keys.params)?;
        match header.circuit.kind {
            ProofKind::PoRep => verify_porep(request, header, proof, keys),
            ProofKind::Snap => verify_snap(request, proof),
            ProofKind::WindowPost | ProofKind::WinningPost => verify_post(request, header, proof),
        }
    }))
    .unwrap_or_else(|_| Err(Error::upstream("it panicked: check the FIL_PROOFS_* variables")))
}

fn check_upstream_directory(ours: &Path) -> Result<(), Error> {
    let upstream = parameter_cache_dir();
    if fs::canonicalize(&upstream).ok() == fs::canonicalize(ours).ok() {
        return Ok(());
    }
    Err(Error::Upstream(format!("Filecoin's verifier reads keys from {upstream:?}: set {PARAMS_VARIABLE} to {ours:?}")))
}

fn verify_porep(request: &Request, header: Header, proof: &[u8], keys: &KeyDirectory) -> Result<(), Error> {
    let envelope = c1::Envelope::open(&request.vanilla_proof).map_err(Error::Request)?;
    let c1 = envelope.output_for(request).map_err(Error::Request)?;
    if !request.anonymous {
        let (comm_r, comm_d) = (c1.comm_r.0.to_bytes_le(), c1.comm_d.0.to_bytes_le());
        let (prover, sector) = (request.prover_id(), request.sector_number.into());
        return accepted(seal::verify_seal(
            c1.registered_proof,
            comm_r,
            comm_d,
            prover,
            sector,
            c1.ticket,
            c1.seed,
            proof,
        ));
    }
    // `verify_seal` derives the replica id from the miner and sector. This starts one step later.
    let inputs = porep::public_inputs(&c1, header.partitions)?;
    if header.aggregated {
        return aggregate::Keys::load(keys, header)?.verify(proof, &inputs);
    }
    let proofs = Proof::read_many(proof, header.partitions).map_err(|cause| Error::InvalidProof(cause.to_string()))?;
    let key = keys.load_verifying_key(header.circuit)?;
    accepted(verify_proofs_batch(&key, &mut OsRng, &proofs.iter().collect::<Vec<_>>(), &inputs))
}

fn verify_snap(request: &Request, proof: &[u8]) -> Result<(), Error> {
    let snap::Commitments { r_old, r_new, d_new } = snap::Commitments::of(request)?;
    let [r_old, r_new, d_new] = [r_old, r_new, d_new].map(|commitment| commitment.to_bytes_le());
    let kind = registry::update(request.registered_proof);
    accepted(update::verify_empty_sector_update_proof(kind, proof, r_old, r_new, d_new))
}

fn verify_post(request: &Request, header: Header, proof: &[u8]) -> Result<(), Error> {
    let randomness = post::check_fields(request, header.circuit).map_err(Error::Request)?.to_bytes_le();
    let kind = registry::post(request.registered_proof);
    let replicas = request.vanilla_proofs.iter().enumerate().map(|(index, item)| {
        let (number, comm_r) = post::public_sector(item).ok_or_else(|| format!("item {index} is cut short"))?;
        crate::wire::scalar("comm_r", &comm_r).map_err(|fault| format!("sector {number}: {fault}"))?;
        Ok((number.into(), PublicReplicaInfo::new(kind, comm_r)))
    });
    let replicas = replicas.collect::<Result<BTreeMap<_, _>, String>>().map_err(Error::Request)?;
    accepted(match header.circuit.kind {
        ProofKind::WinningPost => post_api::verify_winning_post(&randomness, proof, &replicas, request.prover_id()),
        _ => post_api::verify_window_post(&randomness, &[(kind, proof)], &replicas, request.prover_id()),
    })
}

pub(crate) fn check_len(proof: &[u8], expected: usize) -> Result<(), Error> {
    match proof.len() {
        len if len == expected => Ok(()),
        len => Err(Error::InvalidProof(format!("it has {len} bytes, not {expected}"))),
    }
}

pub(crate) fn accepted(verdict: Result<bool, impl Display>) -> Result<(), Error> {
    match verdict {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::InvalidProof("Filecoin's verifier rejects it".into())),
        Err(cause) => Err(Error::InvalidProof(format!("{cause:#}"))),
    }
}
