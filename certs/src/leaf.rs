//! Server certificates.

use std::sync::Arc;

use rcgen::{
    Certificate, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use time::{Duration, OffsetDateTime};

use crate::{Error, new_key, provider, with_loopback};

/// The one thing that is wrong with a bad leaf.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// Signed by a CA that nobody has been told of.
    Untrusted,
    /// Ran out a week ago.
    Expired,
    /// Valid only for a name that the server is not reached by.
    WrongName,
}

/// A server certificate and its key.
pub struct Leaf {
    certificate: Certificate,
    key: KeyPair,
}

impl Leaf {
    pub(crate) fn issue(
        issuer: &Issuer<'_, KeyPair>,
        hostnames: &[String],
        flaw: Option<Flaw>,
    ) -> Result<Self, Error> {
        let mut params = CertificateParams::new(match flaw {
            // Under `localhost`, so that a constrained CA's leaf has this flaw and no other.
            Some(Flaw::WrongName) => vec!["wrong-name.localhost".to_owned()],
            _ => with_loopback(hostnames),
        })?;
        let (from, to) = match flaw {
            Some(Flaw::Expired) => (-14, -7),
            // A scenario may let a year pass, and browsers take no longer life than this.
            _ => (-2, 395),
        };
        let now = OffsetDateTime::now_utc();
        params.not_before = now + Duration::days(from);
        params.not_after = now + Duration::days(to);
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::CommonName, "Authstage test server");
        // Strict verifiers want all of these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, issuer)?;
        Ok(Self { certificate, key })
    }

    /// The certificate, as DER.
    pub fn der(&self) -> &CertificateDer<'static> {
        self.certificate.der()
    }

    /// The certificate, as PEM.
    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    /// Its SubjectPublicKeyInfo, as DER. No two leaves share a key.
    pub fn public_key(&self) -> Vec<u8> {
        self.key.subject_public_key_info()
    }

    /// A config for an HTTP/1.1 server that presents this leaf.
    pub fn server_config(&self) -> Result<Arc<ServerConfig>, Error> {
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![self.der().clone()], key.into())?;
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}
