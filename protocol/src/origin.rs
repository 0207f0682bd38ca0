//! A server that a guest may send HTTP requests to.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::InvalidOptions;

/// A scheme, a host and a port, such as `https://example.com`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    is_secure: bool,
    host: String,
    port: u16,
}

impl FromStr for Origin {
    type Err = InvalidOptions;

    fn from_str(text: &str) -> Result<Self, InvalidOptions> {
        parse(&text.to_ascii_lowercase()).ok_or_else(|| InvalidOptions::Origin(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Origin> {
    let (is_secure, usual_port, authority) = match text.split_once("://")? {
        ("http", rest) => (false, 80, rest),
        ("https", rest) => (true, 443, rest),
        _ => return None,
    };
    let authority = authority.strip_suffix('/').unwrap_or(authority);
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, usual_port),
    };
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let host = match host.strip_prefix('[') {
        Some(address) => format!("[{}]", address.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?),
        None if !host.is_empty() && host.chars().all(is_in_name) => host.to_owned(),
        None => return None,
    };
    Some(Origin { is_secure, host, port })
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_secure { "https" } else { "http" };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_origin_are_equal() {
        let origin = |text: &str| text.parse::<Origin>().unwrap();
        assert_eq!(origin("HTTPS://Example.com/"), origin("https://example.com:443"));
        assert_eq!(origin("http://[0:0::1]"), origin("http://[::1]:80"));
        assert_ne!(origin("http://example.com:443"), origin("https://example.com"));
    }

    #[test]
    fn anything_more_or_less_than_an_origin_is_refused() {
        for rest in ["", "a/path", "*.a", "user@a", "a:", "a:65536", "a?x", "[a]", "::1"] {
            assert!(format!("http://{rest}").parse::<Origin>().is_err(), "{rest}");
        }
        assert!("example.com".parse::<Origin>().is_err() && "ftp://a".parse::<Origin>().is_err());
    }
}
