//! Requests as Curio would send them, from 2 KiB sectors that upstream's code seals.
//!
//! This calls `filecoin_proofs` for one tree shape: its API crate would compile all of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use filecoin_proofs::{self as fp, PieceInfo, PoRepConfig, SealPreCommitOutput, SectorShape2KiB as Tree};
use filecoin_proofs_api::seal::{SealCommitPhase1Output, VanillaSealProof};
use filecoin_proofs_api::{ApiFeature, SectorId};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill_filecoin::{POST_PROOFS, ProofKind, Request, SEAL_PROOFS};
use tempfile::TempDir;

const SIZE: u64 = 2048;
const MINER: u64 = 1234;
/// 1234 in LEB128.
const PROVER: [u8; 32] = {
    let mut id = [0; 32];
    (id[0], id[1]) = (0xd2, 0x09);
    id
};
/// Neither is a field element, nor need it be.
const TICKET: [u8; 32] = [0xfe; 32];
const SEED: [u8; 32] = [0xfd; 32];
const RANDOMNESS: [u8; 32] = [0x3c; 32];

pub(crate) struct Sector {
    form: u64,
    number: u64,
    config: PoRepConfig,
    /// Also upstream's cache directory for the sector.
    directory: TempDir,
    pieces: [PieceInfo; 1],
    commitments: SealPreCommitOutput,
}

/// Fills `path` with a sector's worth of random data.
fn stage(path: &Path, seed: u64) -> [PieceInfo; 1] {
    let mut data = [0; 2032];
    ChaCha8Rng::seed_from_u64(seed).fill(&mut data[..]);
    [fp::add_piece(&data[..], File::create(path).unwrap(), fp::UnpaddedBytesAmount(2032), &[]).unwrap().0]
}

impl Sector {
    /// Seals sector `number` with the PoRep whose `registered_proof` is `form`.
    pub(crate) fn seal(form: u64, number: u64) -> Self {
        crate::rig::keys();
        let (config, directory) = (SEAL_PROOFS[form as usize].as_v1_config(), tempfile::tempdir().unwrap());
        let (cache, [staged, replica]) =
            (directory.path(), ["staged", "replica"].map(|name| directory.path().join(name)));
        let pieces = stage(&staged, number);
        File::create(&replica).unwrap();
        let id = number.into();
        let labels =
            fp::seal_pre_commit_phase1::<_, _, _, Tree>(&config, cache, staged, &replica, PROVER, id, TICKET, &pieces);
        let commitments = fp::seal_pre_commit_phase2(&config, labels.unwrap(), cache, &replica).unwrap();
        if config.feature_enabled(ApiFeature::SyntheticPoRep) {
            fp::generate_synth_proofs::<_, Tree>(
                &config,
                cache,
                &replica,
                PROVER,
                id,
                TICKET,
                commitments.clone(),
                &pieces,
            )
            .unwrap();
        }
        Self { form, number, config, directory, pieces, commitments }
    }

    fn replica(&self) -> PathBuf {
        self.directory.path().join("replica")
    }

    pub(crate) fn c1(&self) -> Vec<u8> {
        let Self { config, pieces, .. } = self;
        let (cache, id, commitments) = (self.directory.path(), self.number.into(), self.commitments.clone());
        let output = fp::seal_commit_phase1::<_, Tree>(
            config,
            cache,
            &self.replica(),
            PROVER,
            id,
            TICKET,
            SEED,
            commitments,
            pieces,
        );
        let fp::SealCommitPhase1Output { vanilla_proofs, comm_r, comm_d, replica_id, seed, ticket } = output.unwrap();
        let (registered_proof, vanilla_proofs) =
            (SEAL_PROOFS[self.form as usize], VanillaSealProof::StackedDrg2KiBV1(vanilla_proofs));
        let output =
            SealCommitPhase1Output { registered_proof, vanilla_proofs, comm_r, comm_d, replica_id, seed, ticket };
        serde_json::to_vec(&output).unwrap()
    }

    pub(crate) fn porep_request(&self) -> Request {
        let envelope =
            serde_json::json!({"SectorNum": self.number, "Phase1Out": STANDARD.encode(self.c1()), "SectorSize": SIZE});
        Request {
            sector_size: SIZE,
            miner_id: MINER,
            sector_number: self.number,
            vanilla_proof: envelope.to_string().into(),
            ..Request::new(ProofKind::PoRep, self.form)
        }
    }

    /// Updates the sector with new data.
    pub(crate) fn snap_request(&self) -> Request {
        let (config, new) = (fp::SectorUpdateConfig::from_porep_config(&self.config), tempfile::tempdir().unwrap());
        let [staged, replica] = ["staged", "replica"].map(|name| new.path().join(name));
        let pieces = stage(&staged, !self.number);
        fs::write(&replica, [0; SIZE as usize]).unwrap();
        let (old_replica, old_cache, r_old) = (self.replica(), self.directory.path(), self.commitments.comm_r);
        let fp::EmptySectorUpdateEncoded { comm_r_new: r_new, comm_d_new: d_new, .. } =
            fp::encode_into::<Tree>(&config, &replica, new.path(), &old_replica, old_cache, &staged, &pieces).unwrap();
        let partitions = fp::generate_partition_proofs::<Tree>(
            config,
            r_old,
            r_new,
            d_new,
            &old_replica,
            old_cache,
            &replica,
            new.path(),
        );
        Request {
            vanilla_proofs: partitions.unwrap().iter().map(|proof| bincode::serialize(proof).unwrap()).collect(),
            comm_r_old: r_old.into(),
            comm_r_new: r_new.into(),
            comm_d_new: d_new.into(),
            ..Request::new(ProofKind::Snap, 0)
        }
    }
}

pub(crate) fn post_request(kind: ProofKind, registered_proof: u64, sectors: &[Sector]) -> Request {
    let config = POST_PROOFS[registered_proof as usize].as_v1_config();
    let ids: Vec<SectorId> = sectors.iter().map(|sector| sector.number.into()).collect();
    let challenges = fp::generate_fallback_sector_challenges::<Tree>(&config, &RANDOMNESS, &ids, PROVER).unwrap();
    let prove = |(sector, id): (&Sector, &SectorId)| {
        let replica =
            fp::PrivateReplicaInfo::new(sector.replica(), sector.commitments.comm_r, sector.directory.path().into());
        let proof = fp::generate_single_vanilla_proof::<Tree>(&config, *id, &replica.unwrap(), &challenges[id]);
        bincode::serialize(&proof.unwrap()).unwrap()
    };
    Request {
        sector_size: SIZE,
        miner_id: MINER,
        randomness: RANDOMNESS.into(),
        vanilla_proofs: sectors.iter().zip(&ids).map(prove).collect(),
        ..Request::new(kind, registered_proof)
    }
}
