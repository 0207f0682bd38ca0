//! The host's side of TLS.

use std::fmt;
use std::sync::Arc;

use alongside_protocol::Fault;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, crypto::ring};

use super::misconfigured;

/// A host's certificate chain and private key.
#[derive(Clone)]
pub struct Certificate(pub(super) TlsAcceptor);

impl Certificate {
    /// Reads a chain, with the host's own certificate first, and its key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Fault> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain
            .ok_or_else(|| misconfigured("the TLS certificate is not a certificate in PEM form"))?;
        // The parser's error is left out, as it may quote the key.
        let key = PrivateKeyDer::from_pem_slice(key);
        let key = key.map_err(|_| {
            misconfigured("the TLS key is not an unencrypted private key in PEM form")
        })?;
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let provider = Arc::new(ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| {
                misconfigured(format!(
                    "the TLS certificate and key cannot be used together: {error}"
                ))
            })?;
        Ok(Self(Arc::new(config).into()))
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}
