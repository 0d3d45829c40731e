//! A proving key in bellperson's `.params` format.

use std::fmt;
use std::path::Path;

use bellperson::groth16::{Parameters, VerifyingKey};
use blstrs::{Bls12, G1Affine, G2Affine};
use memmap2::Mmap;
use rayon::prelude::*;
use snarkmill_store::IfExists;

use crate::layout::{FIXED_LEN, G1_LEN};
use crate::mapping::map_existing;
use crate::{Destination, KeyError, KeyPoint, KeyProblem, Lengths, Origin, Points, Section, SectionsMut};

/// A proving key whose layout and verifying key have been checked.
///
/// The points of its sections are checked as they are read, or by [`check_points`](Self::check_points).
pub struct Key {
    bytes: Mmap,
    origin: Origin,
    lengths: Lengths,
    verifying_key: VerifyingKey<Bls12>,
    digest: [u8; 32],
}

impl Key {
    /// Maps a `.params` file, reading only its verifying key and the sections' counts.
    ///
    /// The file may be removed or replaced while the key is in use, but not changed in place.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, KeyError> {
        let _span = tracing::debug_span!("open_key").entered();
        let origin = Origin::File(path.as_ref().into());
        let bytes = map_existing(path.as_ref()).map_err(|problem| origin.blame(problem))?;
        Self::parse(bytes, origin)
    }

    /// Copies bellperson's parameters, on the current rayon pool.
    pub fn from_parameters(parameters: &Parameters<Bls12>) -> Result<Self, KeyError> {
        let _span = tracing::debug_span!("copy_key").entered();
        let Parameters { vk, h, l, a, b_g1, b_g2 } = parameters;
        if b_g1.len() != b_g2.len() {
            return Err(Origin::Memory.blame(KeyProblem::Malformed("its two B sections differ in length".into())));
        }
        let lengths = Lengths { inputs: vk.ic.len(), h: h.len(), l: l.len(), a: a.len(), b: b_g2.len() };
        Self::create(Destination::Memory, lengths, |sections| {
            for (points, bytes) in [(h, sections.h), (l, sections.l), (a, sections.a), (b_g1, sections.b_g1)] {
                encode_all(points, bytes);
            }
            encode_all(b_g2, sections.b_g2);
            Ok(vk.clone())
        })
    }

    /// Makes a key: `fill` writes the sections, in any order and from any threads, and returns the
    /// verifying key. An existing file is never replaced.
    pub fn create<E: From<KeyError>>(
        destination: Destination<'_>,
        lengths: Lengths,
        fill: impl FnOnce(SectionsMut<'_>) -> Result<VerifyingKey<Bls12>, E>,
    ) -> Result<Self, E> {
        let origin = destination.origin();
        let bytes = destination.fill(lengths.file_len(), IfExists::Refuse, |bytes| {
            let (head, rest) = bytes.split_at_mut(lengths.verifying_key_len());
            let verifying_key = fill(lengths.frame(rest))?;
            assert_eq!(verifying_key.ic.len(), lengths.inputs, "the verifying key has a point for each input");
            verifying_key.write(head).map_err(|error| E::from(origin.blame(error)))
        })?;
        Ok(Self::parse(bytes, origin)?)
    }

    fn parse(bytes: Mmap, origin: Origin) -> Result<Self, KeyError> {
        let (verifying_key, lengths) = read_head(&bytes).map_err(|problem| origin.blame(problem))?;
        let digest = blake3::hash(&bytes[..lengths.verifying_key_len()]).into();
        Ok(Self { bytes, origin, lengths, verifying_key, digest })
    }

    /// Where the key came from, for error messages.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The verifying key.
    pub fn verifying_key(&self) -> &VerifyingKey<Bls12> {
        &self.verifying_key
    }

    /// The BLAKE3 digest of the encoded verifying key, which tells one setup from every other.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// How many points each part has.
    pub fn lengths(&self) -> Lengths {
        self.lengths
    }

    /// The whole file, with any transcript.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The encoded points of one section, in the file's order: in A and B, inputs come first.
    pub fn section(&self, section: Section) -> &[u8] {
        &self.bytes[self.lengths.range(section)]
    }

    /// Section H.
    pub fn h(&self) -> Points<'_, G1Affine> {
        Points::new(self.section(Section::H))
    }

    /// Section L.
    pub fn l(&self) -> Points<'_, G1Affine> {
        Points::new(self.section(Section::L))
    }

    /// Section A.
    pub fn a(&self) -> Points<'_, G1Affine> {
        Points::new(self.section(Section::A))
    }

    /// Section B in G1.
    pub fn b_g1(&self) -> Points<'_, G1Affine> {
        Points::new(self.section(Section::BG1))
    }

    /// Section B in G2.
    pub fn b_g2(&self) -> Points<'_, G2Affine> {
        Points::new(self.section(Section::BG2))
    }

    /// Checks, on the current rayon pool, that every point is on the curve.
    ///
    /// That finds accidental damage, hundreds of times faster than [`check_points`](Self::check_points).
    pub fn check_on_curve(&self) -> Result<(), KeyError> {
        self.find_bad_point(|_| true, |_| true)
    }

    /// Checks, on the current rayon pool, that every point is in the subgroup and not at infinity.
    pub fn check_points(&self) -> Result<(), KeyError> {
        self.check_on_curve()?;
        if let Some(index) = self.verifying_key.ic.par_iter().position_first(|point| !is_generator(point)) {
            return Err(self.origin.blame(bad_input_point(index)));
        }
        self.find_bad_point(is_generator, is_generator)
    }

    fn find_bad_point(&self, g1: fn(&G1Affine) -> bool, g2: fn(&G2Affine) -> bool) -> Result<(), KeyError> {
        let _span = tracing::info_span!("check_key").entered();
        Section::ALL.into_iter().try_for_each(|section| {
            let bad = match section {
                Section::BG2 => self.b_g2().first_rejected(g2),
                _ => Points::new(self.section(section)).first_rejected(g1),
            };
            bad.map_or(Ok(()), |index| Err(self.origin.blame(KeyProblem::BadPoint { section, index })))
        })
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("origin", &self.origin).field("lengths", &self.lengths).finish_non_exhaustive()
    }
}

fn encode_all<P: KeyPoint>(points: &[P], bytes: &mut [u8]) {
    let slots = bytes.par_chunks_exact_mut(P::ENCODED_LEN).with_min_len(1024);
    slots.zip(points).for_each(|(bytes, point)| point.encode(bytes));
}

fn is_generator<P: KeyPoint>(point: &P) -> bool {
    point.is_in_subgroup() && !bool::from(point.is_identity())
}

fn bad_input_point(index: usize) -> KeyProblem {
    KeyProblem::Malformed(format!("the verifying key's point for input {index} is not a valid point"))
}

fn read_head(file: &[u8]) -> Result<(VerifyingKey<Bls12>, Lengths), KeyProblem> {
    fn next<P: KeyPoint>(rest: &mut &[u8], name: &str) -> Result<P, KeyProblem> {
        let point = rest.split_off(..P::ENCODED_LEN).and_then(P::decode).filter(is_generator);
        point.ok_or_else(|| KeyProblem::Malformed(format!("the verifying key's {name} is not a valid point")))
    }
    // The fixed points come before the counts, so that another kind of file is not called truncated.
    let (part, len) = ("the verifying key".into(), file.len() as u64);
    let fixed = &mut file.get(..FIXED_LEN).ok_or(KeyProblem::Truncated { part, needed: FIXED_LEN as u64, len })?;
    let mut verifying_key = VerifyingKey {
        alpha_g1: next(fixed, "alpha")?,
        beta_g1: next(fixed, "beta (G1)")?,
        beta_g2: next(fixed, "beta (G2)")?,
        gamma_g2: next(fixed, "gamma")?,
        delta_g1: next(fixed, "delta (G1)")?,
        delta_g2: next(fixed, "delta (G2)")?,
        ic: Vec::new(),
    };
    let lengths = Lengths::read(file)?;
    // No subgroup check here: for the 25,000 inputs of a WindowPoSt it would take over a second.
    let inputs = file[FIXED_LEN + 4..lengths.verifying_key_len()].as_chunks::<G1_LEN>().0.iter().enumerate();
    let decode = |(index, bytes): (_, &[u8; G1_LEN])| G1Affine::decode(bytes).ok_or_else(|| bad_input_point(index));
    verifying_key.ic = inputs.map(decode).collect::<Result<_, _>>()?;
    Ok((verifying_key, lengths))
}
