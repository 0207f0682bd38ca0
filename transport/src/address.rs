//! Where a host listens.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use alongside_protocol::{ErrorKind, Fault};

/// `unix:PATH`, `tcp://HOST:PORT` or `tls://HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A Unix socket.
    Unix(PathBuf),
    /// A TCP port.
    Tcp {
        /// A name or an IP address, without brackets.
        host: String,
        /// The port. A listener takes 0 to mean any that is free.
        port: u16,
        /// Whether the connection is TLS.
        tls: bool,
    },
}

impl FromStr for Address {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let refuse = |why: &str| {
            Fault::new(ErrorKind::InvalidArgument, format!("{text:?} is not an address: {why}"))
        };
        if text.contains(char::is_control) {
            return Err(refuse("it holds a control character"));
        }
        let (tls, rest) = match text.split_once(':') {
            Some(("unix", "")) => return Err(refuse("it has no path")),
            Some(("unix", path)) => {
                return Ok(Self::Unix(path.strip_prefix("//").unwrap_or(path).into()));
            }
            Some(("tcp", rest)) if rest.starts_with("//") => (false, &rest[2..]),
            Some(("tls", rest)) if rest.starts_with("//") => (true, &rest[2..]),
            _ => return Err(refuse("write unix:PATH, tcp://HOST:PORT or tls://HOST:PORT")),
        };
        let (host, port) = rest.rsplit_once(':').ok_or_else(|| refuse("it has no port"))?;
        let port = port.parse().map_err(|_| refuse("its port must be a number up to 65535"))?;
        match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            None if host.contains(':') => {
                Err(refuse("an IPv6 address goes in brackets, as in [::1]:7000"))
            }
            _ if host.is_empty() => Err(refuse("it has no host")),
            bare => Ok(Self::Tcp { host: bare.unwrap_or(host).to_owned(), port, tls }),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
            Self::Tcp { host, port, tls } => {
                let scheme = if *tls { "tls" } else { "tcp" };
                match host.contains(':') {
                    true => write!(f, "{scheme}://[{host}]:{port}"),
                    false => write!(f, "{scheme}://{host}:{port}"),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_as_it_was_written() {
        for text in
            ["unix:/run/a:b.sock", "unix:here.sock", "tcp://localhost:0", "tls://[::1]:7000"]
        {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_address_says_what_is_wrong_with_it() {
        for (text, why) in [
            ("localhost:7000", "write unix:PATH"),
            ("unix:", "no path"),
            ("tcp://localhost", "no port"),
            ("tcp://localhost:70000", "up to 65535"),
            ("tcp://:7000", "no host"),
            ("tls://::1:7000", "brackets"),
        ] {
            assert!(text.parse::<Address>().unwrap_err().message.contains(why), "{text}");
        }
    }
}
