use std::fs;
use std::path::{Path, PathBuf};

use blstrs::Scalar;
use ff::Field;
use snarkmill_pce::{Builder, Cache, CompiledCircuit, Order, PceError};
use snarkmill_store::Format;
use snarkmill_witness::VariableCounts;
use tempfile::tempdir;

use crate::reference::Sample;

fn noise(seed: u64) -> CompiledCircuit {
    CompiledCircuit::record(Sample::Noise { rows: 6, seed }).unwrap()
}

fn file_in(directory: &Path, extension: &str) -> PathBuf {
    let mut paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|found| found == extension)).unwrap()
}

/// Whether getting the circuit for `seed` took a recording.
fn records(cache: &Cache, id: &str, seed: u64) -> bool {
    let mut recorded = false;
    let circuit = cache.load_or_record(id, || {
        recorded = true;
        Ok::<_, PceError>(noise(seed))
    });
    assert_eq!(circuit.unwrap(), noise(seed));
    recorded
}

#[test]
fn a_circuit_is_recorded_once_for_each_id() {
    let directory = tempdir().unwrap();
    let cache = Cache::new(directory.path().join("circuits"));
    assert!(cache.load("one").unwrap_err().is_missing());
    let calls = [("one", 1), ("../two\n", 2), ("one", 1), ("../two\n", 2)];
    assert_eq!(calls.map(|(id, seed)| records(&cache, id, seed)), [true, true, false, false]);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn orders_of_both_widths_come_back() {
    let directory = tempdir().unwrap();
    let cache = Cache::new(directory.path());
    for shapes in [0x1_0000, 0x1_0001] {
        let mut builder = Builder::new(VariableCounts::default()).unwrap();
        (1..shapes).for_each(|row| builder.push_row(&[], &[], &[(Scalar::from(row), 0)]).unwrap());
        let circuit = builder.finish().unwrap();
        assert_eq!(matches!(circuit.order(), Order::Narrow(_)), shapes == 0x1_0000);
        cache.store("id", &circuit).unwrap();
        assert!(cache.load("id").unwrap() == circuit);
    }
}

#[test]
fn a_damaged_foreign_or_outdated_file_is_rebuilt() {
    let [ours, theirs] = [(); 2].map(|()| tempdir().unwrap());
    let cache = Cache::new(ours.path());
    cache.store("ours", &noise(1)).unwrap();
    Cache::new(theirs.path()).store("theirs", &noise(2)).unwrap();
    for extension in ["ref", "pce"] {
        let path = file_in(ours.path(), extension);
        let good = fs::read(&path).unwrap();
        let flipped = |index: usize| [&good[..index], &[good[index] ^ 2], &good[index + 1..]].concat();
        for (bytes, cause) in [
            (flipped(good.len() - 1), "damaged"),
            (flipped(8), "version"),
            (good[..good.len() / 2].to_vec(), "damaged"),
            (Vec::new(), "not a file of this kind"),
            (fs::read(file_in(theirs.path(), extension)).unwrap(), "another circuit"),
        ] {
            fs::write(&path, bytes).unwrap();
            let message = cache.load("ours").unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(path.to_str().unwrap()), "{message}");
            assert!(records(&cache, "ours", 1) && !records(&cache, "ours", 1));
        }
    }
}

#[test]
fn a_cache_that_cannot_be_written_still_gives_the_circuit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache::new(file.path());
    assert!(cache.store("id", &noise(1)).is_err());
    assert!(records(&cache, "id", 1));
}

/// With its checksums and name mended, only the checks on its contents stand between a file and the kernels.
#[test]
fn whatever_loads_has_every_index_in_range() {
    let directory = tempdir().unwrap();
    let cache = Cache::new(directory.path());
    cache.store("id", &noise(1)).unwrap();
    let [pointer, stored] = [*b"SMILLREF", *b"SMILLPCE"].map(|magic| Format { magic, version: 1 });
    let good = zstd::decode_all(&stored.read(&file_in(directory.path(), "pce")).unwrap()[..]).unwrap();
    let pointer_path = file_in(directory.path(), "ref");
    let write = |format: Format, path: &Path, payload: &[u8]| {
        fs::write(path, [&format.header(&blake3::hash(payload)), payload].concat()).unwrap();
    };
    let (mut loaded, mut refused) = (0, 0);
    for (index, flip) in (0..good.len()).flat_map(|index| [(index, 1), (index, 0x80)]) {
        let mut contents = good.clone();
        contents[index] ^= flip;
        let digest = blake3::hash(&contents);
        let compressed = zstd::bulk::compress(&contents, 1).unwrap();
        write(stored, &directory.path().join(format!("{digest}-v1.pce")), &compressed);
        write(pointer, &pointer_path, &[&digest.as_bytes()[..], b"id"].concat());
        let Ok(circuit) = cache.load("id") else {
            refused += 1;
            continue;
        };
        loaded += 1;
        let dimensions = circuit.dimensions();
        for matrix in [snarkmill_pce::Matrix::A, snarkmill_pce::Matrix::B, snarkmill_pce::Matrix::C] {
            let mut sums = vec![Scalar::ZERO; dimensions.variables.total()];
            circuit.add_transposed_product(matrix, &vec![Scalar::ONE; dimensions.rows], &mut sums);
        }
    }
    assert!(loaded > 0 && refused > good.len() / 2, "{loaded} loaded, {refused} refused");
}
