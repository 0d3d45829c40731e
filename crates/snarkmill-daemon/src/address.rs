//! Where a daemon listens, written as Curio and cuzk write it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `unix:///path` or `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// A Unix socket.
    Unix(PathBuf),
    /// A host name or IP address, and a port.
    Tcp(String),
}

/// Text that is not an [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an address: write host:port or unix:///path")]
pub struct BadAddress(String);

impl Default for Address {
    /// Loopback, on the port that cuzk uses by custom.
    fn default() -> Self {
        Self::Tcp("127.0.0.1:9820".into())
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        if let Some(path) = text.strip_prefix("unix://").filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        let is_host = |host: &str| !host.is_empty() && !host.contains(['/', ' ']);
        let tcp = text.strip_prefix("http://").unwrap_or(text);
        match tcp.rsplit_once(':') {
            Some((host, port)) if is_host(host) && port.parse::<u16>().is_ok() => Ok(Self::Tcp(tcp.into())),
            _ => Err(BadAddress(text.into())),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
            Self::Tcp(address) => f.write_str(address),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, BadAddress> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_as_written() {
        for text in ["unix:///run/curio/cuzk.sock", "127.0.0.1:9820", "[::1]:9820", "localhost:1"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        for text in ["", "unix://", "/run/cuzk.sock", "9820", ":9820", "localhost:98200", "https://localhost:1"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
