//! Proofs of possession (RFC 9449).

use std::collections::HashMap;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::*;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::{Origin, Url};

use crate::encoding::{random_text, sha256_base64url};
use crate::secret::Secret;
use crate::transport::{header_text, peer};
use crate::{Error, Result, clock};

/// The ES256 key of one login, as base64 of PKCS #8.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DpopKey(Secret);

impl DpopKey {
    pub fn generate() -> Result<Self> {
        let pkcs8 = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
            .and_then(|pair| pair.to_pkcs8v1())
            .map_err(|_| Error::Local("cannot generate a DPoP key".into()))?;
        Ok(Self(BASE64_STANDARD.encode(pkcs8).into()))
    }

    /// A proof that is good for one request.
    pub fn prove(
        &self,
        method: &Method,
        url: &Url,
        token: Option<&Secret>,
        nonces: &Nonces,
    ) -> Result<String> {
        let mut claims = json!({
            "jti": random_text(), "htm": method.as_str(), "htu": peer(url), "iat": clock::now_ms() / 1000,
        });
        if let Some(token) = token {
            claims["ath"] = sha256_base64url(token.expose()).into();
        }
        if let Some(nonce) = nonces.0.lock().get(&url.origin()) {
            claims["nonce"] = nonce.as_str().into();
        }
        let sign = || {
            let key = EncodingKey::from_ec_der(&BASE64_STANDARD.decode(self.0.expose()).ok()?);
            let mut header = Header::new(Algorithm::ES256);
            header.typ = Some("dpop+jwt".into());
            header.jwk = Some(Jwk::from_encoding_key(&key, Algorithm::ES256).ok()?);
            jsonwebtoken::encode(&header, &claims, &key).ok()
        };
        sign().ok_or(Error::LoginNeeded("the stored DPoP key is damaged"))
    }
}

/// The latest nonce of each server.
#[derive(Default)]
pub struct Nonces(Mutex<HashMap<Origin, String>>);

impl Nonces {
    pub fn remember(&self, url: &Url, headers: &HeaderMap) {
        if let Some(nonce) = header_text(headers, "dpop-nonce") {
            self.0.lock().insert(url.origin(), nonce.to_owned());
        }
    }
}
