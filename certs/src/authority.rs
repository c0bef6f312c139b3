//! The certificate authority.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DistinguishedName, DnType, GeneralSubtree,
    IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, RootCertStore};
use time::{Duration, OffsetDateTime};

use crate::{Error, Flaw, Leaf, new_key, provider, with_loopback};

const THROW_AWAY_LIFE: Duration = Duration::days(397);
const SAVED_LIFE: Duration = Duration::days(3650);

/// A root CA whose key lives in memory.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    der: CertificateDer<'static>,
    pem: String,
    savable: bool,
}

impl Authority {
    /// Makes a CA for one run. Its key cannot be read out.
    pub fn generate() -> Result<Self, Error> {
        Self::self_signed(None)
    }

    /// Makes a CA that can vouch only for loopback and `hostnames`, and whose key can be saved.
    pub fn constrained(hostnames: &[String]) -> Result<Self, Error> {
        let subtree = |name: String| match name.parse::<IpAddr>() {
            Ok(address) => {
                let bits = if address.is_ipv4() { 32 } else { 128 };
                GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits))
            }
            Err(_) => GeneralSubtree::DnsName(name),
        };
        Self::self_signed(Some(NameConstraints {
            permitted_subtrees: with_loopback(hostnames).into_iter().map(subtree).collect(),
            excluded_subtrees: Vec::new(),
        }))
    }

    /// Loads a root CA: one that was saved, or one that another tool made.
    pub fn from_pem(cert: &str, key: &str) -> Result<Self, Error> {
        let der = CertificateDer::from_pem_slice(cert.as_bytes())
            .map_err(|error| Error::Saved(format!("the certificate is not PEM ({error})")))?;
        let key = KeyPair::from_pem(key)
            .map_err(|error| Error::Saved(format!("the key is not a PEM private key ({error})")))?;
        let authority = Self {
            issuer: Issuer::from_ca_cert_der(&der, key).map_err(|error| {
                Error::Saved(format!("the certificate cannot be read ({error})"))
            })?,
            der,
            pem: cert.to_owned(),
            savable: true,
        };
        authority.check_covers("localhost").map_err(|error| {
            Error::Saved(format!(
                "the certificate and the key are not a pair, or {error}"
            ))
        })?;
        Ok(authority)
    }

    fn self_signed(name_constraints: Option<NameConstraints>) -> Result<Self, Error> {
        let key = new_key()?;
        let savable = name_constraints.is_some();
        let now = OffsetDateTime::now_utc();
        let mut params = root_params(&key);
        params.not_before = now - Duration::days(30);
        params.not_after = now + if savable { SAVED_LIFE } else { THROW_AWAY_LIFE };
        params.name_constraints = name_constraints;
        let certificate = params.self_signed(&key)?;
        Ok(Self {
            issuer: Issuer::new(params, key),
            der: certificate.der().clone(),
            pem: certificate.pem(),
            savable,
        })
    }

    /// The certificate that clients must trust.
    pub fn ca_pem(&self) -> &str {
        &self.pem
    }

    /// The same certificate, as DER.
    pub fn ca_der(&self) -> &CertificateDer<'static> {
        &self.der
    }

    /// The private key, unless this is a throw-away CA, which could vouch for any site.
    pub fn key_pem(&self) -> Option<String> {
        self.savable.then(|| self.issuer.key().serialize_pem())
    }

    /// Issues a server certificate for loopback and `hostnames`, with at most one flaw.
    pub fn leaf(&self, hostnames: &[String], flaw: Option<Flaw>) -> Result<Leaf, Error> {
        match flaw {
            Some(Flaw::Untrusted) => Self::generate()?.leaf(hostnames, None),
            _ => Leaf::issue(&self.issuer, hostnames, flaw),
        }
    }

    /// Fails if a client would refuse this CA's leaf for `name`, as a name constraint can make it.
    pub fn check_covers(&self, name: &str) -> Result<(), Error> {
        let refuse = |reason: &dyn fmt::Display| Error::NotCovered {
            name: name.to_owned(),
            reason: reason.to_string(),
        };
        let server = ServerName::try_from(name).map_err(|error| refuse(&error))?;
        let leaf = self.leaf(&[name.to_owned()], None)?;
        WebPkiServerVerifier::builder_with_provider(self.roots()?, provider())
            .build()
            .map_err(|error| refuse(&error))?
            .verify_server_cert(leaf.der(), &[], &server, &[], UnixTime::now())
            .map_err(|error| refuse(&error))?;
        Ok(())
    }

    /// A client config that trusts this CA and no other.
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        Ok(ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots()?)
            .with_no_client_auth())
    }

    fn roots(&self) -> Result<Arc<RootCertStore>, Error> {
        let mut roots = RootCertStore::empty();
        roots.add(self.der.clone())?;
        Ok(Arc::new(roots))
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// The name comes from the key, so that no two CAs share one.
fn root_params(key: &KeyPair) -> CertificateParams {
    let mut params = CertificateParams::default();
    let id = params.key_identifier(key);
    let tag: String = id.iter().take(6).map(|b| format!("{b:02x}")).collect();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, format!("Authstage test CA {tag}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}
