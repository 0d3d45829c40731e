//! Keeps development keys away from where real ones are looked for.
//!
//! Other software trusts any file with the right name, and anyone can forge proofs under a
//! development key.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use blstrs::{G1Affine, G2Affine};
use snarkmill_filecoin::{UPSTREAM_PARAMS, key_digest, published_digest};

use crate::DevkitError;

const CUZK_PARAMS: &str = "/data/zk/params";

/// What must not be touched.
pub(crate) struct Guard<'a> {
    defaults: &'a [&'a str],
    published: fn(&str) -> Option<&str>,
}

impl Guard<'_> {
    pub(crate) const FILECOIN: Guard<'static> =
        Guard { defaults: &[UPSTREAM_PARAMS, CUZK_PARAMS], published: published_digest };

    /// Requires that `files` can be made in `directory`, and that development keys belong there.
    pub(crate) fn check(&self, directory: &Path, files: &[&Path]) -> Result<(), DevkitError> {
        let resolved = resolve(directory).map_err(DevkitError::file(directory))?;
        if self.defaults.iter().any(|default| resolve(default.as_ref()).is_ok_and(|default| default == resolved)) {
            return Err(DevkitError::DefaultDirectory(directory.into()));
        }
        let entries = match fs::read_dir(&resolved) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries.map_err(DevkitError::file(directory))?,
        };
        for entry in entries {
            let path = entry.map_err(DevkitError::file(directory))?.path();
            if self.is_production_key(&path).map_err(DevkitError::file(&path))? {
                return Err(DevkitError::ProductionKey(path));
            }
        }
        match files.iter().find(|file| file.symlink_metadata().is_ok()) {
            Some(file) => Err(DevkitError::Exists(file.into())),
            None => Ok(()),
        }
    }

    /// A proving key is known by the verifying key that it starts with, which spares reading the rest.
    fn is_production_key(&self, path: &Path) -> io::Result<bool> {
        let is_proving_key = path.extension().is_some_and(|extension| extension == "params");
        let judged_as = if is_proving_key { path.with_extension("vk") } else { path.into() };
        let published = judged_as.file_name().and_then(|name| (self.published)(name.to_str()?));
        let Some(published) = published.filter(|_| path.is_file()) else { return Ok(false) };
        let mut file = File::open(path)?;
        let len = if is_proving_key { verifying_key_len(&mut file)? } else { u64::MAX };
        Ok(key_digest(file.take(len))? == published)
    }
}

/// Three points in each group, a count, and that many points in G1.
fn verifying_key_len(file: &mut File) -> io::Result<u64> {
    let (g1, g2) = (G1Affine::uncompressed_size() as u64, G2Affine::uncompressed_size() as u64);
    let mut count = Vec::new();
    file.seek(SeekFrom::Start(3 * (g1 + g2)))?;
    file.take(4).read_to_end(&mut count)?;
    file.rewind()?;
    Ok(3 * (g1 + g2) + 4 + g1 * u64::from(count.try_into().map_or(0, u32::from_be_bytes)))
}

/// Where a path leads, through links and `..`, even if its end does not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    #[test]
    fn a_default_directory_is_refused_by_any_path() {
        let root = tempfile::tempdir().unwrap();
        let default = root.path().join("real/params");
        let guard = Guard { defaults: &[default.to_str().unwrap()], published: |_| None };
        fs::create_dir(root.path().join("real")).unwrap();
        std::os::unix::fs::symlink("real", root.path().join("link")).unwrap();
        for exists in [false, true] {
            if exists {
                fs::create_dir(&default).unwrap();
            }
            for path in ["real/params", "real/./params/", "link/params", "missing/../link/params"] {
                let verdict = guard.check(&root.path().join(path), &[]);
                assert!(matches!(verdict, Err(DevkitError::DefaultDirectory(_))), "{path}");
            }
            guard.check(&root.path().join("link/other"), &[]).unwrap();
        }
    }

    /// Has the layout of a verifying key with two inputs.
    static PUBLISHED: LazyLock<Vec<u8>> = LazyLock::new(|| [&[7; 864][..], &[0, 0, 0, 2], &[9; 192]].concat());
    static DIGEST: LazyLock<String> = LazyLock::new(|| key_digest(&PUBLISHED[..]).unwrap());

    #[test]
    fn a_directory_with_a_published_key_is_refused() {
        let guard = Guard { defaults: &[], published: |name| (name == "key.vk").then_some(&**DIGEST) };
        let proving_key = [&PUBLISHED[..], b"points"].concat();
        for (name, contents, is_production) in [
            ("key.vk", &PUBLISHED[..], true),
            ("key.params", &proving_key, true),
            ("key.params", &proving_key[1..], false),
            ("key.params", b"", false),
            ("key.vk", b"a development key", false),
        ] {
            let directory = tempfile::tempdir().unwrap();
            fs::write(directory.path().join(name), contents).unwrap();
            match guard.check(directory.path(), &[]) {
                Err(DevkitError::ProductionKey(path)) => assert!(is_production && path.ends_with(name)),
                verdict => assert!(verdict.is_ok() && !is_production, "{name}"),
            }
        }
    }
}
