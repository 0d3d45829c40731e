//! Keys as bellperson writes them, whole and damaged.

use std::assert_matches;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use bellperson::groth16::{Parameters, VerifyingKey};
use blstrs::{Bls12, G1Affine, G1Projective, G2Affine, G2Projective};
use group::Group;
use group::prime::PrimeCurveAffine;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill_key::{Binding, Destination, Key, KeyError, KeyPoint, KeyProblem, Origin, Points, PreparedKey, Section};
use tempfile::TempDir;

/// Random points in the layout of a key with 2 inputs and 5 private variables.
fn parameters() -> Parameters<Bls12> {
    let g1 = |seed| G1Affine::from(G1Projective::random(ChaCha8Rng::seed_from_u64(seed)));
    let g2 = |seed| G2Affine::from(G2Projective::random(ChaCha8Rng::seed_from_u64(seed)));
    let [ic, h, l, a, b_g1] = [10..12, 20..27, 30..35, 40..46, 50..53].map(|seeds| Vec::from_iter(seeds.map(g1)));
    let [(alpha_g1, gamma_g2), (beta_g1, beta_g2), (delta_g1, delta_g2)] = [0, 1, 2].map(|seed| (g1(seed), g2(seed)));
    let vk = VerifyingKey { alpha_g1, beta_g1, beta_g2, gamma_g2, delta_g1, delta_g2, ic };
    Parameters {
        vk,
        h: h.into(),
        l: l.into(),
        a: a.into(),
        b_g1: b_g1.into(),
        b_g2: Arc::new((50..53).map(g2).collect()),
    }
}

fn encoded(parameters: &Parameters<Bls12>) -> Vec<u8> {
    let mut bytes = Vec::new();
    parameters.write(&mut bytes).unwrap();
    bytes
}

fn decoded<P: KeyPoint>(points: Points<'_, P>) -> Vec<P> {
    (0..points.len()).map(|index| points.get(index).unwrap()).collect()
}

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("the.params")
    }

    fn with(&self, bytes: &[u8]) -> PathBuf {
        let _ = fs::remove_file(self.path());
        fs::write(self.path(), bytes).unwrap();
        self.path()
    }
}

#[track_caller]
fn assert_names(error: KeyError, cause: &str) {
    let message = error.to_string();
    assert!(message.contains("the.params") && message.contains(cause), "{message}");
}

#[test]
fn reads_and_writes_what_bellperson_does() {
    let (parameters, scratch) = (parameters(), Scratch::new());
    let bytes = encoded(&parameters);
    let key = Key::open(scratch.with(&[&bytes[..], b"a ceremony's transcript"].concat())).unwrap();
    key.check_points().unwrap();
    assert!(*key.verifying_key() == parameters.vk);
    let Parameters { h, l, a, b_g1, b_g2, .. } = &parameters;
    assert_eq!([key.h(), key.l(), key.a(), key.b_g1()].map(decoded), [h, l, a, b_g1].map(|points| points.to_vec()));
    assert_eq!(decoded(key.b_g2()), **b_g2);

    let copy = Key::from_parameters(&parameters).unwrap();
    assert!(copy.bytes() == bytes);
    assert_eq!((copy.digest(), copy.origin()), (key.digest(), &Origin::Memory));
}

#[test]
fn rotated_points_read_and_slice_as_one_list() {
    let key = Key::from_parameters(&parameters()).unwrap();
    for count in 0..=6 {
        let (points, mut expected) = (Points::<G1Affine>::rotated(key.section(Section::A), count), decoded(key.a()));
        expected.rotate_left(count);
        for (start, end) in (0..=6).flat_map(|end| (0..=end).map(move |start| (start, end))) {
            assert_eq!(decoded(points.slice(start..end)), expected[start..end]);
        }
    }
}

#[test]
fn a_file_that_is_no_key_is_named_with_the_cause() {
    let (bytes, scratch) = (encoded(&parameters()), Scratch::new());
    assert_names(Key::open(scratch.path()).unwrap_err(), "does not exist");
    assert_names(Key::open(scratch.with(&[])).unwrap_err(), "empty");
    for len in (1..bytes.len()).step_by(31).chain([864, 868, bytes.len() - 1]) {
        assert_names(Key::open(scratch.with(&bytes[..len])).unwrap_err(), "truncated");
    }
    assert_names(Key::open(scratch.with(&b"<html>Not found</html>".repeat(99))).unwrap_err(), "not a Groth16 key");
    for kept in [0, 864, 1500, 2000] {
        let mut preallocated = bytes.clone();
        preallocated[kept..].fill(0);
        assert_names(Key::open(scratch.with(&preallocated)).unwrap_err(), "corrupted");
    }
    fs::remove_file(scratch.path()).unwrap();
    fs::create_dir(scratch.path()).unwrap();
    assert_names(Key::open(scratch.path()).unwrap_err(), "not a regular file");
}

#[test]
fn a_flipped_bit_anywhere_is_found() {
    let (good, scratch) = (encoded(&parameters()), Scratch::new());
    for index in (0..good.len()).step_by(4) {
        let mut bad = good.clone();
        bad[index] ^= 1 << (index / 4 % 8);
        assert_names(Key::open(scratch.with(&bad)).and_then(|key| key.check_on_curve()).unwrap_err(), "");
    }
}

#[test]
fn points_outside_the_subgroup_or_at_infinity_fail_the_full_check() {
    let on_curve = |x: u8| {
        let compressed = std::array::from_fn(|index| [0x80, 0, x][usize::from(index > 0) + usize::from(index == 47)]);
        Option::<G1Affine>::from(G1Affine::from_compressed_unchecked(&compressed))
    };
    let outsider = (1..).find_map(on_curve).unwrap();
    for bad in [outsider, G1Affine::identity()] {
        let mut parameters = parameters();
        Arc::make_mut(&mut parameters.l)[3] = bad;
        let key = Key::from_parameters(&parameters).unwrap();
        key.check_on_curve().unwrap();
        let problem = key.check_points().unwrap_err().problem;
        assert_matches!(problem, KeyProblem::BadPoint { section: Section::L, index: 3 });

        parameters.vk.ic[1] = bad;
        let error = Key::from_parameters(&parameters).and_then(|key| key.check_points()).unwrap_err();
        assert!(error.to_string().contains("input 1"), "{error}");
        parameters.vk.delta_g1 = bad;
        assert!(Key::from_parameters(&parameters).unwrap_err().to_string().contains("delta"));
    }
}

#[test]
fn creating_never_replaces_a_file_or_leaves_a_part() {
    let (key, scratch) = (Key::from_parameters(&parameters()).unwrap(), Scratch::new());
    let path = scratch.path();
    let create =
        || Key::create(Destination::File(&path), key.lengths(), |_| Err(Origin::Memory.blame(KeyProblem::Empty)));
    assert_matches!(create().unwrap_err().problem, KeyProblem::Empty);
    assert_eq!(fs::read_dir(scratch.0.path()).unwrap().count(), 0);
    scratch.with(b"precious");
    assert_names(create().unwrap_err(), "already exists");
    assert_eq!(fs::read(&path).unwrap(), b"precious");
}

#[test]
fn a_key_too_large_for_a_tmpfs_is_refused_before_it_is_filled() {
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let binding = Binding { key: [1; 32], circuit: [2; 32], rows: 1 << 38, variables: 1 };
    let destination = Destination::File(&directory.path().join("the.params"));
    assert_names(PreparedKey::create(destination, binding, |_, _| unreachable!()).unwrap_err(), "No space");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn a_prepared_key_is_bound_and_checksummed() {
    let (key, scratch) = (Key::from_parameters(&parameters()).unwrap(), Scratch::new());
    let (path, binding) = (scratch.path(), Binding { key: [1; 32], circuit: [2; 32], rows: 7, variables: 5 });
    let made = PreparedKey::create::<KeyError>(Destination::File(&path), binding, |g, l| {
        g.copy_from_slice(key.section(Section::H));
        l.copy_from_slice(key.section(Section::L));
        Ok(())
    });
    let good = made.unwrap().bytes().to_vec();
    let opened = PreparedKey::open(&path, binding).unwrap();
    assert_eq!([opened.g(), opened.l()].map(decoded), [key.h(), key.l()].map(decoded));

    assert_names(PreparedKey::open(&path, Binding { key: [3; 32], ..binding }).unwrap_err(), "another key");
    assert_names(PreparedKey::open(&path, Binding { circuit: [3; 32], ..binding }).unwrap_err(), "another circuit");
    assert_names(PreparedKey::open(scratch.with(&good[..good.len() - 1]), binding).unwrap_err(), "truncated");
    for index in (0..good.len()).step_by(7) {
        let mut bad = good.clone();
        bad[index] ^= 1;
        assert_names(PreparedKey::open(scratch.with(&bad), binding).unwrap_err(), "");
    }
}
