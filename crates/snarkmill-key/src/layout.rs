//! Where the parts of a `.params` file lie.

use std::fmt;
use std::ops::Range;

use blstrs::{G1Affine, G2Affine};

use crate::{KeyPoint, KeyProblem};

pub(crate) const G1_LEN: usize = G1Affine::ENCODED_LEN;
pub(crate) const G2_LEN: usize = G2Affine::ENCODED_LEN;

/// α, β and δ in G1, and β, γ and δ in G2.
pub(crate) const FIXED_LEN: usize = 3 * G1_LEN + 3 * G2_LEN;

/// The lists of points that follow the verifying key, in the file's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    /// The quotient's points.
    H,
    /// The private variables' points.
    L,
    /// A, in G1.
    A,
    /// B, in G1. Proving never reads it.
    BG1,
    /// B, in G2.
    BG2,
}

impl Section {
    pub(crate) const ALL: [Self; 5] = [Self::H, Self::L, Self::A, Self::BG1, Self::BG2];

    fn point_len(self) -> usize {
        if self == Self::BG2 { G2_LEN } else { G1_LEN }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::H => "H",
            Self::L => "L",
            Self::A => "A",
            Self::BG1 => "B (G1)",
            Self::BG2 => "B (G2)",
        })
    }
}

/// How many points each part of a key has. They fix the whole layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// The verifying key's points for the inputs, the constant one included.
    pub inputs: usize,
    /// Section H.
    pub h: usize,
    /// Section L.
    pub l: usize,
    /// Section A.
    pub a: usize,
    /// Each of the two B sections.
    pub b: usize,
}

/// Room for a new key's encoded points. Inputs come before private variables in A and B.
pub struct SectionsMut<'a> {
    /// Section H.
    pub h: &'a mut [u8],
    /// Section L.
    pub l: &'a mut [u8],
    /// Section A.
    pub a: &'a mut [u8],
    /// Section B in G1.
    pub b_g1: &'a mut [u8],
    /// Section B in G2.
    pub b_g2: &'a mut [u8],
}

impl Lengths {
    /// The bytes of a key with these lengths.
    pub fn file_len(&self) -> usize {
        self.range(Section::BG2).end
    }

    /// The number of points in `section`.
    pub fn of(&self, section: Section) -> usize {
        match section {
            Section::H => self.h,
            Section::L => self.l,
            Section::A => self.a,
            Section::BG1 | Section::BG2 => self.b,
        }
    }

    pub(crate) fn verifying_key_len(&self) -> usize {
        FIXED_LEN + 4 + self.inputs * G1_LEN
    }

    pub(crate) fn range(&self, section: Section) -> Range<usize> {
        let bytes = |section: Section| self.of(section) * section.point_len();
        let before: usize = Section::ALL[..section as usize].iter().map(|&earlier| 4 + bytes(earlier)).sum();
        let start = self.verifying_key_len() + before + 4;
        start..start + bytes(section)
    }

    /// Walks the counts in `file`. Whatever follows the last section, such as a transcript, is ignored.
    pub(crate) fn read(file: &[u8]) -> Result<Self, KeyProblem> {
        let mut offset = FIXED_LEN;
        let mut count = |part: String, point_len: usize| {
            let header = file.get(offset..).and_then(|rest| rest.first_chunk());
            let count = header.map_or(0, |header| u32::from_be_bytes(*header) as usize);
            offset += 4 + count * point_len;
            if offset > file.len() {
                return Err(KeyProblem::Truncated { part, needed: offset as u64, len: file.len() as u64 });
            }
            Ok(count)
        };
        let inputs = count("the verifying key".into(), G1_LEN)?;
        let mut counts = [0; 5];
        for section in Section::ALL {
            counts[section as usize] = count(format!("section {section}"), section.point_len())?;
        }
        let [h, l, a, b, b_g2] = counts;
        // A download that stopped short in a preallocated file has zeroes for counts.
        let flaw = if inputs == 0 || a < inputs {
            format!("it has {inputs} inputs and {a} points in section A")
        } else if !(h + 1).is_power_of_two() {
            format!("section H has {h} points, which is not one less than a power of two")
        } else if b != b_g2 {
            format!("section B has {b} points in G1 but {b_g2} in G2")
        } else {
            return Ok(Self { inputs, h, l, a, b });
        };
        Err(KeyProblem::Malformed(flaw))
    }

    /// Writes the counts into what follows the verifying key, and splits it up.
    pub(crate) fn frame<'a>(&self, mut rest: &'a mut [u8]) -> SectionsMut<'a> {
        let [h, l, a, b_g1, b_g2] = Section::ALL.map(|section| {
            let (framed, after) = std::mem::take(&mut rest).split_at_mut(4 + self.range(section).len());
            rest = after;
            let (header, points) = framed.split_at_mut(4);
            header.copy_from_slice(&(self.of(section) as u32).to_be_bytes());
            points
        });
        SectionsMut { h, l, a, b_g1, b_g2 }
    }
}
