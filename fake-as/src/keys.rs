//! Signing keys, and checks on other people's signatures.

use std::fmt::Display;
use std::sync::OnceLock;

use authstage_wire::{Ledger, SecretKind};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde_json::Value;

use crate::choices::Signing;
use crate::refusal::Refusal;

/// What a client may sign with. No HMAC: a public key must never serve as a shared secret.
pub(crate) const ACCEPTED_ALGORITHMS: [Algorithm; 5] = [
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::RS256,
    Algorithm::PS256,
    Algorithm::EdDSA,
];

/// The PKCS#8 wrapping in front of a 2048-bit PKCS#1 key, which is what jsonwebtoken takes.
const RSA_PKCS8_HEADER: usize = 26;

/// Where the private scalar lies in the base64 of a PKCS#8 P-256 key.
const P256_SCALAR: std::ops::Range<usize> = 48..90;

/// Unpadded base64url of SHA-256, as PKCE and DPoP use it.
pub(crate) fn sha256(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}

fn broken(error: impl Display) -> Refusal {
    Refusal::new("server_error", format!("cannot make or use a key: {error}"))
}

/// The server's key. It is made on first use, since most runs never sign anything.
pub(crate) struct Signer {
    pub algorithm: Algorithm,
    key: OnceLock<Result<(EncodingKey, Jwk), String>>,
}

impl Signer {
    pub fn new(signing: Signing) -> Self {
        let algorithm = match signing {
            Signing::Es256 => Algorithm::ES256,
            Signing::Rs256 => Algorithm::RS256,
        };
        let key = OnceLock::new();
        Self { algorithm, key }
    }

    fn key(&self) -> Result<&(EncodingKey, Jwk), Refusal> {
        let make = || generate(self.algorithm).map_err(|refusal| refusal.detail);
        let key = self.key.get_or_init(make).as_ref();
        key.map_err(|detail| Refusal::new("server_error", detail))
    }

    pub fn jwk(&self) -> Result<&Jwk, Refusal> {
        Ok(&self.key()?.1)
    }

    /// None unless it has been needed.
    pub fn jwk_if_made(&self) -> Option<&Jwk> {
        Some(&self.key.get()?.as_ref().ok()?.1)
    }

    pub fn sign(&self, typ: &str, claims: &Value) -> Result<String, Refusal> {
        let (key, jwk) = self.key()?;
        let mut header = Header::new(self.algorithm);
        header.typ = Some(typ.to_owned());
        header.kid = jwk.common.key_id.clone();
        jsonwebtoken::encode(&header, claims, key).map_err(broken)
    }
}

fn generate(algorithm: Algorithm) -> Result<(EncodingKey, Jwk), Refusal> {
    let key = if algorithm == Algorithm::RS256 {
        let pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).map_err(broken)?;
        EncodingKey::from_rsa_der(&pair.as_der().map_err(broken)?.as_ref()[RSA_PKCS8_HEADER..])
    } else {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map_err(broken)?;
        EncodingKey::from_ec_der(pair.to_pkcs8v1().map_err(broken)?.as_ref())
    };
    let mut jwk = Jwk::from_encoding_key(&key, algorithm).map_err(broken)?;
    jwk.common.key_id = Some(jwk.thumbprint(ThumbprintHash::SHA256).map_err(broken)?);
    jwk.common.public_key_use = Some(PublicKeyUse::Signature);
    Ok((key, jwk))
}

/// Makes an ES256 key for a client: the public half, and the private half as PEM.
pub(crate) fn client_key(ledger: &Ledger) -> Result<(Jwk, String), Refusal> {
    let (key, jwk) = generate(Algorithm::ES256)?;
    let encoded = BASE64_STANDARD.encode(key.as_bytes());
    ledger.add(SecretKind::Assertion, encoded[P256_SCALAR].to_owned(), 0);
    let lines = encoded.as_bytes().chunks(64).map(String::from_utf8_lossy);
    let body = lines.collect::<Vec<_>>().join("\n");
    let label = "PRIVATE KEY";
    Ok((
        jwk,
        format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"),
    ))
}

/// Checks a JWT's signature, issuer, audience and times. An error completes "the JWT …".
pub(crate) fn verify(
    jwt: &str,
    keys: &[Jwk],
    issuer: &str,
    audiences: &[String],
) -> Result<Value, String> {
    let mut validation = validation_for(jwt)?;
    validation.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
    validation.set_issuer(&[issuer]);
    validation.set_audience(audiences);
    validation.validate_nbf = true;
    decode(jwt, keys, &validation)
}

pub(crate) fn validation_for(jwt: &str) -> Result<Validation, String> {
    match jsonwebtoken::decode_header(jwt) {
        Ok(header) if ACCEPTED_ALGORITHMS.contains(&header.alg) => Ok(Validation::new(header.alg)),
        Ok(_) => Err("is signed with an algorithm that is not on offer".into()),
        Err(_) => Err("is not a signed JWT".into()),
    }
}

pub(crate) fn decode(jwt: &str, keys: &[Jwk], validation: &Validation) -> Result<Value, String> {
    for key in keys
        .iter()
        .filter_map(|key| DecodingKey::from_jwk(key).ok())
    {
        return Err(
            match jsonwebtoken::decode(jwt, &key, validation).map_err(|error| error.into_kind()) {
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => "has expired".into(),
                Err(ErrorKind::ImmatureSignature) => "is not valid yet".into(),
                Err(ErrorKind::InvalidAudience) => "is for another audience".into(),
                Err(ErrorKind::InvalidIssuer) => "has the wrong `iss`".into(),
                Err(ErrorKind::MissingRequiredClaim(claim)) => format!("has no `{claim}`"),
                Err(_) => continue,
            },
        );
    }
    Err("has a signature that no known key made".into())
}
