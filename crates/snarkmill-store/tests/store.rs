//! Stored files, and what becomes of them when something goes wrong.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;

use snarkmill_store::{Format, IfExists, StoreError, write_atomically};
use tempfile::tempdir;

const FORMAT: Format = Format { magic: *b"TESTTEST", version: 3 };

fn write(path: &Path, if_exists: IfExists, text: &str) -> io::Result<()> {
    write_atomically(path, if_exists, |file| file.write_all(text.as_bytes()))
}

fn names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn every_flipped_byte_and_every_truncation_is_noticed() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("new/nested/file");
    FORMAT.write(&path, b"payload").unwrap();
    assert_eq!(FORMAT.read(&path).unwrap(), b"payload");
    let good = fs::read(&path).unwrap();
    for index in 0..good.len() {
        let mut bad = good.clone();
        bad[index] ^= 1;
        fs::write(&path, bad).unwrap();
        match (index, FORMAT.read(&path).unwrap_err()) {
            (..8, StoreError::OtherKind) | (8..16, StoreError::OtherVersion { .. }) | (16.., StoreError::Damaged) => {}
            other => panic!("{other:?}"),
        }
        fs::write(&path, &good[..index]).unwrap();
        assert!(FORMAT.read(&path).is_err());
    }
}

#[test]
fn a_failed_write_keeps_the_old_file_and_leaves_nothing() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    write(&path, IfExists::Refuse, "old").unwrap();
    let failed: io::Result<()> = write_atomically(&path, IfExists::Replace, |file| {
        file.write_all(b"half")?;
        assert_eq!(fs::read(&path)?, b"old");
        Err(io::Error::other("disk full"))
    });
    assert_eq!(failed.unwrap_err().to_string(), "disk full");
    assert_eq!((fs::read(&path).unwrap(), names(directory.path())), (b"old".to_vec(), vec!["file".to_string()]));
}

#[test]
fn refusing_holds_even_for_a_file_that_appears_meanwhile() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("file");
    let late = write_atomically(&path, IfExists::Refuse, |_| fs::write(&path, "theirs"));
    assert_eq!(late.unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    assert_eq!(write(&path, IfExists::Refuse, "ours").unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
}

#[test]
fn links_are_followed_and_only_regular_files_replaced() {
    let directory = tempdir().unwrap();
    let [file, link, dangling] = ["file", "link", "dangling"].map(|name| directory.path().join(name));
    fs::write(&file, "old").unwrap();
    symlink(&file, &link).unwrap();
    symlink("nowhere", &dangling).unwrap();
    write(&link, IfExists::Replace, "new").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&file).unwrap(), b"new");
    for other in [&dangling, directory.path()] {
        assert_eq!(write(other, IfExists::Replace, "new").unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}

#[test]
fn an_abandoned_file_is_removed_but_not_one_in_progress() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join(".partial-snarkmill-killed"), "half").unwrap();
    fs::write(directory.path().join(".partial-download"), "another program's").unwrap();
    write_atomically(&directory.path().join("slow"), IfExists::Refuse, |file| {
        file.write_all(b"half")?;
        write(&directory.path().join("quick"), IfExists::Refuse, "whole")
    })
    .unwrap();
    assert_eq!(names(directory.path()), [".partial-download", "quick", "slow"]);
}
