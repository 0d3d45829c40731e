//! The pieces that upstream's JSON and bincode payloads are made of.
//!
//! Upstream's own types accept non-canonical field elements and paths of any shape, and panic on
//! them later. These refuse both, and never hold more elements than a valid proof could.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use bincode::Options;
use blstrs::Scalar;
use rayon::prelude::*;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::{one_line, require};
use crate::merkle::Tree;
use crate::vanilla::MerklePath;

/// A canonical field element, stored as 32 little-endian bytes.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(try_from = "[u8; 32]")]
pub(crate) struct Node(pub(crate) Scalar);

impl TryFrom<[u8; 32]> for Node {
    type Error = &'static str;

    fn try_from(bytes: [u8; 32]) -> Result<Self, Self::Error> {
        Option::from(Scalar::from_bytes_le(&bytes)).map(Self).ok_or("a value is not a canonical field element")
    }
}

/// The field element in the request's field `name`.
pub(crate) fn scalar(name: &str, bytes: &[u8]) -> Result<Scalar, String> {
    let bytes = <[u8; 32]>::try_from(bytes).map_err(|_| format!("{name} has {} bytes, not 32", bytes.len()))?;
    Node::try_from(bytes).map(|node| node.0).map_err(|_| format!("{name} is not a canonical field element"))
}

/// Requires that a list of `what` has the length that the circuit needs.
pub(crate) fn count(what: &str, found: usize, expected: usize) -> Result<(), String> {
    require!(found == expected, "the number of {what} is {found}, not {expected}");
    Ok(())
}

/// A list of at most `MAX` elements.
pub(crate) struct Short<T, const MAX: usize>(pub(crate) Vec<T>);

impl<const MAX: usize> Short<Node, MAX> {
    pub(crate) fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.0.iter().map(|node| node.0)
    }
}

impl<'de, T: Deserialize<'de>, const MAX: usize> Deserialize<'de> for Short<T, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ShortVisitor(PhantomData))
    }
}

struct ShortVisitor<T, const MAX: usize>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const MAX: usize> Visitor<'de> for ShortVisitor<T, MAX> {
    type Value = Short<T, MAX>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::with_capacity(list.size_hint().unwrap_or(8).min(MAX));
        while let Some(element) = list.next_element()? {
            if elements.len() == MAX {
                return Err(de::Error::custom(format_args!("a list is longer than {MAX}")));
            }
            elements.push(element);
        }
        Ok(Short(elements))
    }
}

/// Upstream's `MerkleProof`.
#[derive(Deserialize)]
pub(crate) struct MerkleProof {
    data: ProofData,
}

/// The order of the fields is bincode's.
#[derive(Deserialize)]
enum ProofData {
    Single { root: Node, leaf: Node, path: Levels },
    Sub { base_proof: Levels, sub_proof: Levels, root: Node, leaf: Node },
    Top { base_proof: Levels, sub_proof: Levels, top_proof: Levels, root: Node, leaf: Node },
}

#[derive(Deserialize)]
struct Levels {
    path: Short<Level, 64>,
}

#[derive(Deserialize)]
struct Level {
    hashes: Short<Node, 16>,
    index: u64,
}

impl MerkleProof {
    /// The root that the proof claims.
    pub(crate) fn root(&self) -> Scalar {
        let (ProofData::Single { root, .. } | ProofData::Sub { root, .. } | ProofData::Top { root, .. }) = &self.data;
        root.0
    }

    /// The path, if it has `tree`'s shape, claims `root` and opens the node that is `challenged`.
    /// Nothing is hashed here.
    pub(crate) fn open(&self, what: &str, tree: Tree, root: Scalar, challenged: Scalar) -> Result<MerklePath, String> {
        let (leaf, parts): (_, &[&Levels]) = match &self.data {
            ProofData::Single { leaf, path, .. } => (leaf, &[path]),
            ProofData::Sub { leaf, base_proof, sub_proof, .. } => (leaf, &[base_proof, sub_proof]),
            ProofData::Top { leaf, base_proof, sub_proof, top_proof, .. } => {
                (leaf, &[base_proof, sub_proof, top_proof])
            }
        };
        let levels = || parts.iter().flat_map(|part| &part.path.0);
        require!(
            levels().map(|level| level.hashes.0.len() + 1).eq(tree.arities()),
            "{what} does not have the shape of this sector size"
        );
        let siblings = Vec::with_capacity(tree.arities().map(|arity| arity - 1).sum());
        let (mut path, mut stride) = (MerklePath { leaf: leaf.0, position: 0, siblings }, 1);
        for (level, arity) in levels().zip(tree.arities()) {
            require!(level.index < arity as u64, "{what} has the index {} in a level of {arity}", level.index);
            path.position += level.index * stride;
            path.siblings.extend(level.hashes.scalars());
            stride *= arity as u64;
        }
        require!(
            Scalar::from(path.position) == challenged,
            "{what} opens node {}, which is not challenged",
            path.position
        );
        require!(self.root() == root, "{what} has another root than its commitment");
        Ok(path)
    }
}

/// Decodes an item as `bincode::deserialize` would, but refuses bytes after its end.
pub(crate) fn from_bincode<'a, T: Deserialize<'a>>(item: &'a [u8]) -> Result<T, String> {
    bincode::options().with_fixint_encoding().deserialize(item).map_err(|cause| match *cause {
        bincode::ErrorKind::Io(_) => "it is cut short".into(),
        cause => format!("it cannot be decoded: {}", one_line(cause)),
    })
}

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Bytes as JSON holds them: base64 in either alphabet, padded or not.
#[derive(Deserialize)]
pub(crate) struct Base64<'a>(#[serde(borrow)] Cow<'a, str>);

impl Base64<'_> {
    /// Decodes the field `name`, on the current rayon pool.
    pub(crate) fn decode(&self, name: &str) -> Result<Vec<u8>, String> {
        const GROUPS_PER_TASK: usize = 1 << 18;
        const UNPADDED: GeneralPurposeConfig =
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::RequireNone);
        const ALPHABETS: [GeneralPurpose; 2] =
            [GeneralPurpose::new(&alphabet::STANDARD, UNPADDED), GeneralPurpose::new(&alphabet::URL_SAFE, UNPADDED)];
        let text = self.0.trim_end_matches('=').as_bytes();
        let mut bytes = vec![0; text.len() * 3 / 4];
        let tasks = text.par_chunks(4 * GROUPS_PER_TASK).zip(bytes.par_chunks_mut(3 * GROUPS_PER_TASK));
        let decode =
            |(text, bytes): (&[u8], &mut [u8])| ALPHABETS.iter().any(|it| it.decode_slice(text, bytes).is_ok());
        require!(text.len() % 4 != 1 && tasks.all(decode), "{name} is not base64");
        Ok(bytes)
    }
}
