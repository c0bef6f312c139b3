//! DPoP proofs (RFC 9449 §4.3).

use authstage_wire::{Denial, Deviation, Notes, Request};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::{Jwk, ThumbprintHash};
use serde_json::Value;
use url::{Position, Url};

use crate::choices::Dpop;
use crate::keys::{decode, sha256, validation_for};
use crate::refusal::Refusal;
use crate::server::AuthServer;

const MAX_AGE_SECONDS: f64 = 300.0;

impl AuthServer {
    /// The thumbprint of the key that a token request proves, if DPoP is on offer and in use.
    pub(crate) fn token_proof(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Option<String>, Refusal> {
        if self.settings.dpop == Dpop::Off {
            return Ok(None);
        }
        if !request.headers.contains_key("dpop") {
            self.deviates(notes, Deviation::NoDpop, "there is no DPoP proof")?;
            return Ok(None);
        }
        self.check_proof(request, None)
            .map(Some)
            .map_err(Refusal::from)
    }

    /// Returns the thumbprint of the proof's key. At a resource, the proof must be for `token`.
    pub(crate) fn check_proof(
        &self,
        request: &Request,
        token: Option<&str>,
    ) -> Result<String, Denial> {
        let (key, claims) = read_proof(request, token, self.wire.clock().unix_seconds() as f64)
            .map_err(|why| Denial::BadProof(format!("the DPoP proof {why}")))?;
        if self.settings.dpop == Dpop::Nonce {
            let nonce = format!("{}-{}", request.party, self.nonce.lock());
            if claims["nonce"] != nonce {
                return Err(Denial::UseNonce(nonce));
            }
        }
        match (self.store.lock().seen).insert(sha256(&claims["jti"].to_string()), ()) {
            true => Ok(key),
            false => Err(Denial::BadProof("the DPoP proof was used before".into())),
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Missing => Self::new("invalid_token", "there is no access token"),
            Denial::Invalid(detail) => Self::new("invalid_token", detail),
            Denial::Malformed(detail) => Self::request(detail),
            Denial::BadProof(detail) => Self::new("invalid_dpop_proof", detail),
            Denial::UseNonce(nonce) => Self {
                nonce: Some(nonce),
                ..Self::new(
                    "use_dpop_nonce",
                    "the DPoP proof must carry the server's nonce",
                )
            },
        }
    }
}

fn read_proof(request: &Request, token: Option<&str>, now: f64) -> Result<(String, Value), String> {
    let proof = request.header("dpop").ok_or("is missing")?;
    let mut validation = validation_for(proof)?;
    validation.required_spec_claims.clear();
    validation.validate_aud = false;
    // Read as plain JSON, because a parsed JWK would hide a private member.
    let header = BASE64_URL_SAFE_NO_PAD.decode(proof.split('.').next().unwrap_or_default());
    let header: Value = serde_json::from_slice(&header.unwrap_or_default()).unwrap_or_default();
    let jwk: Jwk = serde_json::from_value(header["jwk"].clone()).map_err(|_| "has no `jwk`")?;
    let claims = decode(proof, std::slice::from_ref(&jwk), &validation)?;

    let target = claims["htu"].as_str().and_then(|htu| Url::parse(htu).ok());
    let is_fresh = |iat: f64| (now - iat).abs() <= MAX_AGE_SECONDS;
    let checks = [
        (
            request.headers.get_all("dpop").iter().count() == 1,
            "is given twice",
        ),
        (header["typ"] == "dpop+jwt", "must have the `typ` dpop+jwt"),
        (header["jwk"]["d"].is_null(), "holds a private key"),
        (claims["jti"].is_string(), "has no `jti`"),
        (
            claims["htm"] == request.method.as_str(),
            "has the wrong `htm`",
        ),
        (
            target.is_some_and(|url| {
                url[..Position::AfterPath] == request.url[..Position::AfterPath]
            }),
            "has the wrong `htu`",
        ),
        (
            claims["iat"].as_f64().is_some_and(is_fresh),
            "has no recent `iat`",
        ),
        (
            token.is_none_or(|token| claims["ath"] == sha256(token)),
            "has the wrong `ath`",
        ),
    ];
    if let Some((_, why)) = checks.into_iter().find(|(holds, _)| !holds) {
        return Err(why.into());
    }
    let key = jwk.thumbprint(ThumbprintHash::SHA256);
    Ok((key.map_err(|_| "has a key with no thumbprint")?, claims))
}
