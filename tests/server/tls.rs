//! Hosts at `tls://` addresses.

use alongside::{Builder, ErrorKind};
use alongside_host::{Certificate, Config, ServerConfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::served::{Served, assert_works, controller};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn named(name: &str) -> CertificateParams {
    CertificateParams::new([name.to_owned()]).unwrap()
}

fn serve(certificate: &str, key: &KeyPair) -> Served {
    let certificate = Certificate::from_pem(certificate.as_bytes(), key.serialize_pem().as_bytes());
    let settings =
        ServerConfig { certificate: Some(certificate.unwrap()), ..ServerConfig::default() };
    Served::new(Config::new(2), settings)
}

/// A host with such a certificate, and its authority's.
fn signed(params: CertificateParams) -> (Served, String) {
    let (authority, key) = (authority("ours"), KeyPair::generate().unwrap());
    (serve(&params.signed_by(&key, &authority).unwrap().pem(), &key), authority.pem())
}

fn trusting(pem: &str) -> Builder {
    controller().tls_ca_pem(pem)
}

#[track_caller]
fn assert_refused(builder: Builder, address: String, kind: ErrorKind, why: &str) {
    let error = builder.connect([address]).unwrap_err();
    assert!(error.kind() == kind && error.message().contains(why), "{}: {error}", error.kind());
}

#[test]
fn a_host_whose_authority_is_trusted_serves_calls_and_arrays() {
    let (served, authority) = signed(named("127.0.0.1"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, authority).unwrap();
    assert_works(
        &controller().tls_ca_file(file.path()).connect([served.address()]).unwrap(),
        6 << 20,
    );
}

#[test]
fn a_self_signed_certificate_can_be_trusted_even_if_it_is_marked_as_an_authority() {
    for is_ca in [IsCa::NoCa, IsCa::Ca(BasicConstraints::Unconstrained)] {
        let (mut params, key) = (named("127.0.0.1"), KeyPair::generate().unwrap());
        params.is_ca = is_ca;
        let own = params.self_signed(&key).unwrap().pem();
        let served = serve(&own, &key);
        assert_works(&trusting(&own).connect([served.address()]).unwrap(), 3 << 20);
        let other = trusting(&authority("theirs").pem());
        assert_refused(other, served.address(), ErrorKind::Denied, "no known authority");
    }
}

#[test]
fn a_certificate_from_another_authority_is_denied_whatever_that_calls_itself() {
    let (served, _) = signed(named("127.0.0.1"));
    for name in ["theirs", "ours"] {
        let other = trusting(&authority(name).pem());
        assert_refused(other, served.address(), ErrorKind::Denied, "no known authority");
    }
}

#[test]
fn a_certificate_for_another_name_is_denied() {
    let (served, authority) = signed(named("elsewhere.invalid"));
    let why = "not valid for name \"127.0.0.1\"";
    assert_refused(trusting(&authority), served.address(), ErrorKind::Denied, why);
}

#[test]
fn an_expired_certificate_is_denied() {
    let mut params = named("127.0.0.1");
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let (served, authority) = signed(params);
    assert_refused(trusting(&authority), served.address(), ErrorKind::Denied, "expired");
}

#[test]
fn tls_does_not_stand_in_for_the_token() {
    let (served, authority) = signed(named("127.0.0.1"));
    let guessing = trusting(&authority).token("a guess");
    assert_refused(guessing, served.address(), ErrorKind::Denied, "the token is wrong");
}

#[test]
fn the_wrong_scheme_is_named_as_the_cause() {
    let ((secure, authority), plain) = (signed(named("127.0.0.1")), Served::tcp());
    let address = secure.address().replace("tls:", "tcp:");
    assert_refused(controller(), address, ErrorKind::HostLost, "the host speaks TLS");
    let address = plain.address().replace("tcp:", "tls:");
    assert_refused(trusting(&authority), address, ErrorKind::HostLost, "does not speak TLS");
    assert_works(&trusting(&authority).connect([secure.address()]).unwrap(), 8);
    plain.assert_unharmed();
}

#[test]
fn bad_pem_is_refused_on_either_side_and_no_key_is_quoted() {
    let (key, other) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap().serialize_pem());
    let (certificate, key) = (named("host").self_signed(&key).unwrap().pem(), key.serialize_pem());
    let hollow = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (chain, key, why) in [
        ("text", &*key, "not a certificate in PEM form"),
        (&key, &certificate, "not a certificate in PEM form"),
        (&certificate, &key[..100], "not an unencrypted private key"),
        (&certificate, &other, "cannot be used together"),
        (hollow, &key, "cannot be used together"),
    ] {
        let fault = Certificate::from_pem(chain.as_bytes(), key.as_bytes()).unwrap_err();
        assert!(fault.message.contains(why) && !fault.message.contains(&key[30..60]), "{fault}");
    }
    let (served, _) = signed(named("127.0.0.1"));
    let directory = tempfile::tempdir().unwrap();
    for (builder, why) in [
        (trusting("text"), "holds no certificate in PEM form"),
        (trusting(hollow), "no certificate to trust"),
        (controller().tls_ca_file(directory.path().join("absent.pem")), "absent.pem"),
    ] {
        assert_refused(builder, served.address(), ErrorKind::InvalidArgument, why);
    }
}
