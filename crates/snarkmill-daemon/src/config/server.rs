//! The `[server]` section.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use snarkmill_service::{ByteSize, CircuitId};

use crate::Address;

/// Loopback and the private ranges: a daemon told to listen on every interface stays off the internet.
const PRIVATE_NETWORKS: [&str; 6] =
    ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7"];

/// Where the daemon listens, whom it admits, and how much.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerOptions {
    /// Where to serve gRPC. Without it, [`Address::default`].
    pub listen: Option<Address>,
    /// `host:port` for `/metrics` and `/status`.
    pub http: Option<String>,
    /// The networks that TCP clients may come from, on both ports.
    #[serde(deserialize_with = "networks")]
    pub allow: Vec<IpNet>,
    /// The Unix socket's group, by name or number.
    pub socket_group: Option<String>,
    /// The Unix socket's permissions.
    pub socket_mode: SocketMode,
    /// The largest message that is read.
    pub max_message: ByteSize,
    /// The most PoRep and Snap jobs that may be unfinished at once.
    pub max_sealing_jobs: NonZeroUsize,
    /// The most that their requests may add up to.
    pub max_sealing_bytes: ByteSize,
    /// How long `AwaitProof` can collect a result.
    #[serde(deserialize_with = "duration", serialize_with = "duration_text")]
    pub keep_results: Duration,
    /// Circuits whose keys are loaded before the daemon reports ready.
    #[serde(with = "circuits")]
    pub preload: Vec<CircuitId>,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            listen: None,
            http: None,
            allow: PRIVATE_NETWORKS.map(|network| network.parse().expect("a network")).into(),
            socket_group: None,
            socket_mode: SocketMode(0o660),
            max_message: ByteSize::mib(256),
            max_sealing_jobs: NonZeroUsize::new(64).expect("not zero"),
            max_sealing_bytes: ByteSize::gib(2),
            keep_results: Duration::from_mins(30),
            preload: Vec::new(),
        }
    }
}

/// Permission bits, written in octal as a string, since TOML reads `660` as decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct SocketMode(pub u32);

impl TryFrom<String> for SocketMode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bits = u32::from_str_radix(&text, 8).ok().filter(|bits| *bits <= 0o777);
        bits.map(Self).ok_or(format!("{text:?} is not an octal mode such as \"660\""))
    }
}

impl From<SocketMode> for String {
    fn from(mode: SocketMode) -> Self {
        format!("{:03o}", mode.0)
    }
}

fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let network = |text: &String| {
        let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        parsed.map_err(|_| de::Error::custom(format!("{text:?} is not an IP address or a network such as 10.0.0.0/8")))
    };
    Vec::deserialize(deserializer)?.iter().map(network).collect()
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn duration_text<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*duration))
}

pub(super) mod circuits {
    use super::{CircuitId, Deserialize, Deserializer, Serializer, de};

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<CircuitId>, D::Error> {
        Vec::<String>::deserialize(deserializer)?.iter().map(|name| name.parse().map_err(de::Error::custom)).collect()
    }

    pub(crate) fn serialize<S: Serializer>(circuits: &[CircuitId], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(circuits.iter().map(CircuitId::to_string))
    }
}
