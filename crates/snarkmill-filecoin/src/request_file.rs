//! Requests as files: proto3 JSON, what `lotus-bench` saves, or a bare C1 output.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rayon::prelude::*;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use snarkmill_store::{IfExists, write_atomically};

use crate::error::{one_line, require};
use crate::wire::{self, Base64, Short};
use crate::{Error, Priority, ProofKind, Request, c1};

/// The largest request, a non-interactive PoRep of 64 GiB, takes under half of this.
const MAX_FILE_LEN: u64 = 2 << 30;
/// Above the 2,349 sectors of a full WindowPoSt, so that a few too many get the clearer error.
const MAX_ITEMS: usize = 1 << 16;
const MAX_FIELDS: usize = 64;
const LOTUS_BENCH_MINER: u64 = 1000;

const KINDS: [&str; 5] =
    ["PROOF_KIND_UNSPECIFIED", "POREP_SEAL_COMMIT", "SNAP_DEALS_UPDATE", "WINDOW_POST_PARTITION", "WINNING_POST"];
const PRIORITIES: [&str; 5] = ["PRIORITY_UNSPECIFIED", "LOW", "NORMAL", "HIGH", "CRITICAL"];

/// Whose sector a request file is about. A C1 output does not say, and `lotus-bench` saves only the number.
///
/// What is given here replaces what a file says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SectorIdentity {
    /// The miner's actor id.
    pub miner_id: Option<u64>,
    /// The sector's number.
    pub sector_number: Option<u64>,
}

impl Request {
    /// Reads a request file in any of the forms that [`from_json`](Self::from_json) takes.
    pub fn read(path: &Path, identity: &SectorIdentity) -> Result<Self, Error> {
        let _span = tracing::info_span!("read_request").entered();
        let request = read_limited(path).map_err(|cause| cause.to_string()).and_then(|json| parse(&json, identity));
        request.map_err(|cause| Error::File { path: path.into(), cause })
    }

    /// Parses a `SubmitProofRequest` in proto3 JSON, a file saved by `lotus-bench`, or a C1 output.
    pub fn from_json(json: &[u8], identity: &SectorIdentity) -> Result<Self, Error> {
        parse(json, identity).map_err(Error::Request)
    }

    /// Writes the request as proto3 JSON, atomically.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let written = write_atomically(path, IfExists::Replace, |file| {
            if self.anonymous {
                return Err(io::Error::other("the request does not name its miner and sector"));
            }
            let mut file = BufWriter::new(file);
            serde_json::to_writer_pretty(&mut file, &self.to_json())?;
            file.write_all(b"\n")?;
            file.flush()
        });
        written.map_err(|cause| Error::File { path: path.into(), cause: cause.to_string() })
    }

    fn to_json(&self) -> Value {
        let mut json = json!({
            "requestId": self.request_id,
            "proofKind": KINDS[self.proof_kind as usize],
            "sectorSize": self.sector_size.to_string(),
            "registeredProof": self.registered_proof.to_string(),
            "priority": PRIORITIES[self.priority.map_or(0, |priority| priority as usize)],
            "sectorNumber": self.sector_number.to_string(),
            "minerId": self.miner_id.to_string(),
            "partitionIndex": self.partition_index,
        });
        for (name, bytes) in [
            ("vanillaProof", &self.vanilla_proof),
            ("randomness", &self.randomness),
            ("commROld", &self.comm_r_old),
            ("commRNew", &self.comm_r_new),
            ("commDNew", &self.comm_d_new),
        ] {
            if !bytes.is_empty() {
                json[name] = STANDARD.encode(bytes).into();
            }
        }
        if !self.vanilla_proofs.is_empty() {
            json["vanillaProofs"] = self.vanilla_proofs.iter().map(|item| STANDARD.encode(item)).collect();
        }
        json
    }
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let (len, mut bytes) = (file.metadata()?.len(), Vec::new());
    if len <= MAX_FILE_LEN {
        bytes.reserve(len as usize + 1);
        // A pipe has no length to go by.
        file.take(MAX_FILE_LEN + 1).read_to_end(&mut bytes)?;
    }
    if len.max(bytes.len() as u64) > MAX_FILE_LEN {
        return Err(io::Error::other("it is over the limit of 2 GiB"));
    }
    Ok(bytes)
}

fn parse(json: &[u8], identity: &SectorIdentity) -> Result<Request, String> {
    require!(!json.starts_with(b"\xff\xfe") && !json.starts_with(b"\xfe\xff"), "it is UTF-16: save it as UTF-8");
    let json = wire::without_bom(json);
    require!(!json.trim_ascii().is_empty(), "it is empty");
    let Fields(fields) =
        serde_json::from_slice(json).map_err(|cause| format!("it is not a request: {}", one_line(cause)))?;
    if fields.contains_key("Phase1Out") || fields.contains_key("replica_id") {
        return from_c1(json, identity);
    }
    let mut request = Fields(fields).into_request()?;
    request.miner_id = identity.miner_id.unwrap_or(request.miner_id);
    request.sector_number = identity.sector_number.unwrap_or(request.sector_number);
    Ok(request)
}

fn from_c1(json: &[u8], identity: &SectorIdentity) -> Result<Request, String> {
    let envelope = c1::Envelope::open(json)?;
    let output = envelope.output()?;
    let sector_number = identity.sector_number.or(envelope.sector_number);
    let mut request = Request {
        sector_size: output.registered_proof.sector_size().into(),
        vanilla_proof: json.to_vec(),
        sector_number: sector_number.unwrap_or(0),
        miner_id: identity.miner_id.unwrap_or(LOTUS_BENCH_MINER),
        ..Request::new(ProofKind::PoRep, output.number())
    };
    // What the user stated has to match; what was only guessed is dropped if it does not.
    let guessed = identity.miner_id.is_none() || sector_number.is_none();
    if guessed && !output.belongs_to(&request) {
        require!(
            *identity == SectorIdentity::default(),
            "a C1 output does not name its miner and sector number: give both, or neither"
        );
        request.miner_id = 0;
        request.anonymous = true;
    }
    Ok(request)
}

/// A message's fields, by the names that the file gives them.
#[derive(Default)]
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = object.next_entry::<String, _>()? {
            if self.0.contains_key(&name) {
                return Err(de::Error::custom(format_args!("it has {name:?} twice")));
            }
            if self.0.len() == MAX_FIELDS {
                return Err(de::Error::custom("it has too many keys"));
            }
            self.0.insert(name, value);
        }
        Ok(self)
    }
}

impl<'a> Fields<'a> {
    fn into_request(mut self) -> Result<Request, String> {
        let kind = self.variant("proof_kind", &KINDS)?;
        let items: Option<Short<Base64<'_>, MAX_ITEMS>> = self.take("vanilla_proofs")?;
        let items = items.map_or(Vec::new(), |items| items.0).into_par_iter().map(|item| item.decode("vanilla_proofs"));
        let request = Request {
            request_id: self.take("request_id")?.unwrap_or_default(),
            proof_kind: ProofKind::try_from(kind).map_err(|_| "it is not a request: it has no proof_kind")?,
            sector_size: self.integer("sector_size")?,
            registered_proof: self.integer("registered_proof")?,
            priority: Priority::from_number(self.variant("priority", &PRIORITIES)?).ok().flatten(),
            vanilla_proof: self.bytes("vanilla_proof")?,
            vanilla_proofs: items.collect::<Result<_, _>>()?,
            sector_number: self.integer("sector_number")?,
            miner_id: self.integer("miner_id")?,
            randomness: self.bytes("randomness")?,
            partition_index: self.integer("partition_index")?.try_into().map_err(|_| "partition_index is too large")?,
            comm_r_old: self.bytes("comm_r_old")?,
            comm_r_new: self.bytes("comm_r_new")?,
            comm_d_new: self.bytes("comm_d_new")?,
            anonymous: false,
        };
        match self.0.keys().next() {
            Some(name) => Err(format!("SubmitProofRequest has no field {:?}", one_line(name))),
            None => Ok(request),
        }
    }

    /// Removes the field, in either spelling. `null` counts as absent.
    fn take<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>, String> {
        let mut words = name.split('_');
        let mut camel_case = words.next().unwrap_or_default().to_owned();
        words.for_each(|word| camel_case.extend([&word[..1].to_uppercase(), &word[1..]]));
        match (self.0.remove(name), self.0.remove(&camel_case)) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(format!("it has both {name} and {camel_case}")),
            (Some(value), None) | (None, Some(value)) => {
                serde_json::from_str(value.get()).map_err(|cause| format!("{name}: {}", one_line(cause)))
            }
        }
    }

    fn bytes(&mut self, name: &str) -> Result<Vec<u8>, String> {
        self.take::<Base64<'_>>(name)?.map_or(Ok(Vec::new()), |text| text.decode(name))
    }

    /// A number or a name, with or without quotes.
    fn word(&mut self, name: &str) -> Result<&'a str, String> {
        Ok(self.take::<&RawValue>(name)?.map_or("0", |value| value.get().trim_matches('"')))
    }

    fn integer(&mut self, name: &str) -> Result<u64, String> {
        let word = self.word(name)?;
        word.parse().map_err(|_| format!("{name} is {:?}, not an unsigned integer", one_line(word)))
    }

    fn variant(&mut self, name: &str, names: &[&str]) -> Result<i32, String> {
        let word = self.word(name)?;
        let known = (0..).zip(names).find(|&(number, &name)| word == name || word.parse() == Ok(number));
        let unknown = || format!("{name} is {:?}, not one of {}", one_line(word), names[1..].join(", "));
        known.map(|(number, _)| number).ok_or_else(unknown)
    }
}
