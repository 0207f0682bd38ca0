//! The controller's side of TLS.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use alongside_transport::ByteStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::{Error, Result};

/// Whose word is taken for a host's certificate.
pub(crate) enum Trust {
    System,
    File(PathBuf),
    Pem(Vec<u8>),
}

impl Trust {
    pub(super) fn connector(&self) -> Result<TlsConnector> {
        let pinned = match self {
            Self::System => Vec::new(),
            Self::Pem(pem) => parse(pem).map_err(|error| error.prefixed("`tls_ca_pem`"))?,
            Self::File(path) => {
                let pem = fs::read(path).map_err(|error| Error::io("cannot read it", &error));
                pem.and_then(|pem| parse(&pem)).map_err(|error| error.prefixed(path.display()))?
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match self {
            Self::System => rustls_native_certs::load_native_certs().certs,
            _ => pinned.clone(),
        });
        let unusable = |error: &dyn std::fmt::Display| {
            Error::invalid(format!("there is no certificate to trust: {error}"))
        };
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let provider = Arc::new(ring::default_provider());
        let chains =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
        let verifier = Verifier { pinned, chains: chains.map_err(|error| unusable(&error))? };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| unusable(&error))?.dangerous();
        Ok(Arc::new(
            builder.with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth(),
        )
        .into())
    }
}

fn parse(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates =
        CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    Some(certificates)
        .filter(|found| !found.is_empty())
        .ok_or_else(|| Error::invalid("it holds no certificate in PEM form"))
}

pub(super) async fn secure(
    connector: &TlsConnector,
    host: &str,
    socket: impl ByteStream,
) -> io::Result<impl ByteStream> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
    connector.connect(name, socket).await.map_err(|error| {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) => io::Error::new(
                error.kind(),
                "the host does not speak TLS; its address may be tcp://",
            ),
            Some(rustls::Error::InvalidCertificate(why)) => io::Error::new(
                io::ErrorKind::PermissionDenied,
                format!("the host's certificate is not trusted: {}", explain(why)),
            ),
            _ => error,
        }
    })
}

fn explain(why: &CertificateError) -> String {
    let unknown = matches!(why, CertificateError::UnknownIssuer | CertificateError::BadSignature);
    let why = why.to_string();
    // That is how a certificate that is its own authority is refused. Rustls has no case for it.
    if unknown || why.contains("CaUsedAsEndEntity") {
        return "no known authority vouches for it; trust its authority's certificate, or its own"
            .into();
    }
    why
}

/// The usual checks, unless the host shows one of the very certificates that the user gave. That is
/// how a self-signed one is trusted, which the usual checks refuse where it is marked as an authority.
#[derive(Debug)]
struct Verifier {
    pinned: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.pinned.iter().any(|pinned| pinned == shown) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(shown, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, shown, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, shown, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
