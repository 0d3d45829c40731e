//! Finds key files, and checks them against the digests that Filecoin publishes.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bellperson::groth16::{PreparedVerifyingKey, VerifyingKey, prepare_verifying_key};
use blstrs::Bls12;
use snarkmill_store::Format;
use storage_proofs_core::parameter_cache::{get_parameter_data_from_id, get_srs_parameter_data_from_id};

use crate::{CircuitId, Error};

/// The environment variable that names upstream's directory of keys.
pub const PARAMS_VARIABLE: &str = "FIL_PROOFS_PARAMETER_CACHE";
/// Where upstream looks for keys without it.
pub const UPSTREAM_PARAMS: &str = "/var/tmp/filecoin-proof-parameters";
/// Upstream's name for the SnarkPack key's file.
pub const AGGREGATION_KEY_FILE_NAME: &str = "v28-fil-inner-product-v1.srs";

/// A file's [`fingerprint`], then its digest.
const REMEMBERED_DIGEST: Format = Format { magic: *b"SMDIGEST", version: 1 };

/// A directory of keys under upstream's names. Nothing is ever written to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyDirectory {
    /// Where the keys are.
    pub params: PathBuf,
    /// Where their digests are remembered.
    pub cache: PathBuf,
    /// Admits keys that are not Filecoin's, such as development keys.
    pub insecure: bool,
}

impl KeyDirectory {
    /// `FIL_PROOFS_PARAMETER_CACHE`, or else upstream's default.
    pub fn default_params() -> PathBuf {
        std::env::var_os(PARAMS_VARIABLE).filter(|path| !path.is_empty()).unwrap_or(UPSTREAM_PARAMS.into()).into()
    }

    /// The path of a circuit's proving key, which is there and is the published one.
    ///
    /// The first call reads the whole file. Its digest is then remembered until it changes.
    pub fn proving_key(&self, circuit: CircuitId) -> Result<PathBuf, Error> {
        self.checked(&circuit.params_file_name())
    }

    /// As [`proving_key`](Self::proving_key), for the verifying key.
    pub fn verifying_key(&self, circuit: CircuitId) -> Result<PathBuf, Error> {
        self.checked(&circuit.vk_file_name())
    }

    /// As [`proving_key`](Self::proving_key), for the SnarkPack key.
    pub fn aggregation_key(&self) -> Result<PathBuf, Error> {
        self.checked(AGGREGATION_KEY_FILE_NAME)
    }

    pub(crate) fn load_verifying_key(&self, circuit: CircuitId) -> Result<PreparedVerifyingKey<Bls12>, Error> {
        self.read_verifying_key(circuit).map(|key| prepare_verifying_key(&key))
    }

    pub(crate) fn read_verifying_key(&self, circuit: CircuitId) -> Result<VerifyingKey<Bls12>, Error> {
        let path = self.verifying_key(circuit)?;
        let key = File::open(&path).and_then(|file| VerifyingKey::read(BufReader::new(file)));
        key.map_err(|cause| Error::Key { path, cause: format!("it is not a verifying key: {cause}") })
    }

    fn checked(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.params.join(name);
        let published = published_digest(name).expect("upstream publishes a digest for each of its files");
        match self.check(&path, published) {
            Ok(()) => Ok(path),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(Error::Key {
                path,
                cause: "it is missing: fetch Filecoin's parameters, or name the directory that has them".into(),
            }),
            Err(cause) => Err(Error::Key { path, cause: cause.to_string() }),
        }
    }

    fn check(&self, path: &Path, published: &str) -> io::Result<()> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Err(io::Error::other(if metadata.is_file() { "it is empty" } else { "it is not a file" }));
        }
        if self.insecure {
            return Ok(());
        }
        match self.digest(path)? {
            digest if digest == published => Ok(()),
            digest => Err(io::Error::other(format!(
                "its digest is {digest}, not the published {published}: it is damaged, or it is a development key, \
                 which only --insecure-params admits"
            ))),
        }
    }

    fn digest(&self, path: &Path) -> io::Result<String> {
        let file = File::open(path)?;
        let before = fingerprint(&file.metadata()?);
        let name = blake2b_simd::blake2b(fs::canonicalize(path)?.as_os_str().as_encoded_bytes()).to_hex();
        let memo = self.cache.join("digests").join(&name[..32]);
        if let Ok(remembered) = REMEMBERED_DIGEST.read(&memo)
            && let Some(digest) = remembered.strip_prefix(before.as_bytes())
        {
            return Ok(String::from_utf8_lossy(digest).into_owned());
        }
        let _span = tracing::info_span!("digest_key").entered();
        tracing::info!(?path, "checking a key's digest, once");
        let digest = key_digest(&file)?;
        if fingerprint(&file.metadata()?) != before {
            return Err(io::Error::other("it changed while it was being read"));
        }
        if let Err(cause) = REMEMBERED_DIGEST.write(&memo, (before + &digest).as_bytes()) {
            tracing::warn!(?memo, %cause, "cannot remember the key's digest, so it will be computed again");
        }
        Ok(digest)
    }
}

/// What changes when a file does. The change time cannot be set back, as the modification time can.
fn fingerprint(file: &Metadata) -> String {
    format!("{:?}\n", (file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()))
}

/// The digest that Filecoin publishes for the key file of this name.
pub fn published_digest(file_name: &str) -> Option<&str> {
    let data = get_parameter_data_from_id(file_name).or_else(|| get_srs_parameter_data_from_id(file_name));
    data.map(|data| data.digest.as_str())
}

/// A key's digest as Filecoin publishes it: the first 32 hex digits of its BLAKE2b-512.
pub fn key_digest(key: impl Read) -> io::Result<String> {
    let mut hasher = blake2b_simd::State::new();
    io::copy(&mut BufReader::with_capacity(1 << 20, key), &mut hasher)?;
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 7693, appendix A.
    const DIGEST_OF_ABC: &str = "ba80a53f981c4d0d6a2797b69f12f6e9";

    #[test]
    fn a_digest_is_remembered_until_its_file_changes() {
        let directory = tempfile::tempdir().unwrap();
        let keys = KeyDirectory { params: directory.path().into(), cache: directory.path().join("c"), insecure: false };
        let path = directory.path().join("key");
        fs::write(&path, "abc").unwrap();
        keys.check(&path, DIGEST_OF_ABC).unwrap();

        // A digest planted in the memo shows that the file is not read again.
        let memo = fs::read_dir(keys.cache.join("digests")).unwrap().next().unwrap().unwrap().path();
        let planted = fingerprint(&fs::metadata(&path).unwrap()) + "planted";
        REMEMBERED_DIGEST.write(&memo, planted.as_bytes()).unwrap();
        assert_eq!(keys.digest(&path).unwrap(), "planted");

        fs::write(&memo, "damaged").unwrap();
        keys.check(&path, DIGEST_OF_ABC).unwrap();

        fs::write(&path, "abcd").unwrap();
        assert!(keys.check(&path, DIGEST_OF_ABC).unwrap_err().to_string().contains("not the published"));
    }
}
