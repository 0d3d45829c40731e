//! Times supraseal-c2: `peer-supraseal KEY DIRECTORY AUX INPUTS ROWS BATCH...`.
//!
//! `DIRECTORY` holds one partition as native words. Each of the vectors `witness`, `a` and `b` is three
//! files: the bit planes `.ones` and `.mask`, and the `.wide` values that the mask marks, in Montgomery
//! form. `a.density` and `b.density` have a bit for each variable. Inputs follow private variables.
//!
//! It prints the seconds that the key took to load. Then, for each batch of that many copies of the
//! partition, it prints the seconds and the proofs in hex.

use std::path::Path;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use blst::{
    blst_fr, blst_fr_from_uint64, blst_fr_mul, blst_p1_affine, blst_p1_affine_compress, blst_p2_affine,
    blst_p2_affine_compress,
};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use snarkmill_peers::wait_for_key;
use supraseal_c2::{Assignment, SRS, generate_groth16_proofs};

#[derive(Clone, Default)]
#[repr(C)]
struct Proof {
    a: blst_p1_affine,
    b: blst_p2_affine,
    c: blst_p1_affine,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [key, directory, numbers @ ..] = &arguments[..] else { bail!("too few arguments") };
    let numbers = numbers.iter().map(|number| number.parse()).collect::<Result<Vec<usize>, _>>()?;
    let &[aux, inputs, rows, ref batches @ ..] = &numbers[..] else { bail!("too few arguments") };
    let directory = Path::new(directory);

    let start = Instant::now();
    let srs = SRS::try_new(key.into(), false).map_err(|error| anyhow!(String::from(error)))?;
    // It decodes the key on half of the cores, which leaves the others for this.
    let spare = ThreadPoolBuilder::new().num_threads(thread::available_parallelism()?.get().div_ceil(2)).build()?;
    let vectors = || -> Result<_> {
        let (a, b) = (unpack(directory, "a", rows)?, unpack(directory, "b", rows)?);
        let c: Vec<_> = a.par_iter().zip(&b).map(|(a, b)| product(a, b)).collect();
        Ok([unpack(directory, "witness", aux + inputs)?, a, b, c])
    };
    let [witness, a, b, c] = thread::scope(|scope| {
        let unpacking = scope.spawn(|| spare.install(vectors));
        wait_for_key(key.as_ref())?;
        println!("{}", start.elapsed().as_secs_f64());
        unpacking.join().map_err(|_| anyhow!("unpacking panicked"))?
    })?;
    let (a_density, b_density) = (words(&directory.join("a.density"))?, words(&directory.join("b.density"))?);
    let (a_aux, b_aux) = (Density::cut(&a_density, 0, aux), Density::cut(&b_density, 0, aux));
    let b_inputs = Density::cut(&b_density, aux, inputs);
    let assignment = || Assignment {
        a_aux_density: a_aux.words.as_ptr(),
        a_aux_bit_len: aux,
        a_aux_popcount: a_aux.count,
        b_inp_density: b_inputs.words.as_ptr(),
        b_inp_bit_len: inputs,
        b_inp_popcount: b_inputs.count,
        b_aux_density: b_aux.words.as_ptr(),
        b_aux_bit_len: aux,
        b_aux_popcount: b_aux.count,
        a: a.as_ptr(),
        b: b.as_ptr(),
        c: c.as_ptr(),
        abc_size: rows,
        inp_assignment_data: witness[aux..].as_ptr(),
        inp_assignment_size: inputs,
        aux_assignment_data: witness.as_ptr(),
        aux_assignment_size: aux,
    };

    for &batch in batches {
        let assignments: Vec<_> = (0..batch).map(|_| assignment()).collect();
        // The time does not depend on the blinding, and these proofs hide nothing.
        let blinding: Vec<_> = (0..batch as u64).map(|index| scalar(index + 2)).collect();
        let mut proofs = vec![Proof::default(); batch];
        let start = Instant::now();
        generate_groth16_proofs(&assignments, &blinding, &blinding, &mut proofs, &srs);
        let seconds = start.elapsed().as_secs_f64();
        println!("{seconds} {}", hex::encode(proofs.iter().flat_map(compress).collect::<Vec<_>>()));
    }
    Ok(())
}

struct Density {
    words: Vec<usize>,
    count: usize,
}

impl Density {
    fn cut(bits: &[u64], start: usize, len: usize) -> Self {
        let mut words = vec![0usize; len.div_ceil(64)];
        for index in 0..len {
            words[index / 64] |= usize::from(is_set(bits, start + index)) << (index % 64);
        }
        Self { count: words.iter().map(|word| word.count_ones() as usize).sum(), words }
    }
}

fn is_set(bits: &[u64], index: usize) -> bool {
    bits[index / 64] >> (index % 64) & 1 == 1
}

fn words(path: &Path) -> Result<Vec<u64>> {
    Ok(bytemuck::pod_collect_to_vec(&fs::read(path).with_context(|| format!("cannot read {path:?}"))?))
}

fn unpack(directory: &Path, name: &str, len: usize) -> Result<Vec<blst_fr>> {
    let read = |extension| words(&directory.join(name).with_extension(extension));
    let (ones, mask, wide) = (read("ones")?, read("mask")?, read("wide")?);
    let mut ranks = vec![0];
    for word in &mask {
        ranks.push(ranks[ranks.len() - 1] + word.count_ones() as usize);
    }
    let fits = ones.len() == len.div_ceil(64) && mask.len() == ones.len() && wide.len() == 4 * ranks[mask.len()];
    ensure!(fits, "the files of {name} do not hold {len} values");
    let (bits, wide) = ([scalar(0), scalar(1)], wide.as_chunks().0);
    let value = |index: usize| {
        if !is_set(&mask, index) {
            return bits[usize::from(is_set(&ones, index))];
        }
        let before = mask[index / 64] & ((1 << (index % 64)) - 1);
        blst_fr { l: wide[ranks[index / 64] + before.count_ones() as usize] }
    };
    Ok((0..len).into_par_iter().map(value).collect())
}

fn scalar(value: u64) -> blst_fr {
    let mut scalar = blst_fr::default();
    // SAFETY: blst reads four limbs.
    unsafe { blst_fr_from_uint64(&mut scalar, [value, 0, 0, 0].as_ptr()) };
    scalar
}

fn product(left: &blst_fr, right: &blst_fr) -> blst_fr {
    let mut product = blst_fr::default();
    // SAFETY: all pointers come from references.
    unsafe { blst_fr_mul(&mut product, left, right) };
    product
}

fn compress(proof: &Proof) -> [u8; 192] {
    let mut bytes = [0; 192];
    // SAFETY: blst writes 48 bytes for a point in G1 and 96 for one in G2.
    unsafe {
        blst_p1_affine_compress(bytes[..48].as_mut_ptr(), &proof.a);
        blst_p2_affine_compress(bytes[48..144].as_mut_ptr(), &proof.b);
        blst_p1_affine_compress(bytes[144..].as_mut_ptr(), &proof.c);
    }
    bytes
}
