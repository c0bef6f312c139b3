//! Authenticated form posts to an authorization server.

use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use url::Url;

use super::dpop::{DpopKey, Nonces};
use super::{AuthMethod, AuthServer, Client, Fields, Tokens};
use crate::encoding::{form_encode, random_text};
use crate::habits::{Habit, Habits};
use crate::http::Http;
use crate::secret::Secret;
use crate::settings::Credentials;
use crate::{Error, Result, clock};

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// The parameters of a form or a query.
pub type Params = Vec<(&'static str, String)>;

/// One client's dealings with one authorization server, about one resource.
pub struct TokenEndpoint<'a> {
    pub http: &'a Http,
    pub server: &'a AuthServer,
    pub client: &'a Client,
    pub credentials: &'a Credentials,
    pub resource: &'a str,
    pub dpop_key: Option<&'a DpopKey>,
    pub nonces: &'a Nonces,
    pub habits: Habits,
}

impl TokenEndpoint<'_> {
    /// The parameter that names the resource (RFC 8707).
    pub fn resource_param(&self) -> Option<(&'static str, String)> {
        (!self.habits.has(Habit::Only2025)).then(|| ("resource", self.resource.to_owned()))
    }

    /// Trades a grant for tokens. `request` names it in errors.
    pub async fn redeem(&self, request: &'static str, mut params: Params) -> Result<Tokens> {
        let url = self
            .http
            .check_url("the token endpoint", &self.server.token_endpoint)?;
        params.extend(self.resource_param());
        self.habits.pause(Habit::SlowToken).await;
        let fields = match self.post(request, &url, params.clone()).await {
            // This refusal came with the nonce that the next proof must hold (RFC 9449 §8).
            Err(Error::Refused(refusal)) if refusal.code == "use_dpop_nonce" => {
                self.habits.pause(Habit::SlowToken).await;
                self.post(request, &url, params).await
            }
            outcome => outcome,
        };
        Tokens::from_fields(&fields?)
    }

    pub async fn refresh(&self, token: &Secret, scope: Option<String>) -> Result<Tokens> {
        let mut params = vec![
            ("grant_type", "refresh_token".into()),
            ("refresh_token", token.expose().into()),
        ];
        params.extend(scope.map(|scope| ("scope", scope)));
        self.redeem("the refresh token", params).await
    }

    /// Revokes a token, if the server offers that (RFC 7009).
    pub async fn revoke(&self, token: &Secret, hint: &str) -> Result<()> {
        if let Some(endpoint) = &self.server.revocation_endpoint {
            let url = self.http.check_url("the revocation endpoint", endpoint)?;
            let params = vec![
                ("token", token.expose().into()),
                ("token_type_hint", hint.into()),
            ];
            self.post("the revocation", &url, params).await?;
        }
        Ok(())
    }

    pub async fn post(&self, request: &'static str, url: &Url, params: Params) -> Result<Fields> {
        let mut builder = self.authenticated_form(url, params)?;
        if let Some(key) = self.dpop_key {
            builder = builder.header("dpop", key.prove(&Method::POST, url, None, self.nonces)?);
        }
        let reply = self.http.fetch(builder).await?;
        self.nonces.remember(url, &reply.headers);
        Fields::of(request, &reply)
    }

    /// Uses exactly one way to authenticate: some servers refuse a `client_id` beside Basic.
    fn authenticated_form(&self, url: &Url, mut params: Params) -> Result<RequestBuilder> {
        let mut builder = self.http.request(Method::POST, url);
        let id = &self.client.id;
        match self.client.method {
            AuthMethod::None => params.push(("client_id", id.clone())),
            AuthMethod::ClientSecretBasic => {
                let pair = format!("{}:{}", form_encode(id), form_encode(self.secret()?));
                builder = builder.header(
                    AUTHORIZATION,
                    format!("Basic {}", BASE64_STANDARD.encode(pair)),
                );
            }
            AuthMethod::ClientSecretPost => {
                params.extend([
                    ("client_id", id.clone()),
                    ("client_secret", self.secret()?.into()),
                ]);
            }
            AuthMethod::PrivateKeyJwt => {
                let assertion = client_assertion(self.credentials, id, &self.server.issuer)?;
                params.extend([
                    ("client_id", id.clone()),
                    ("client_assertion_type", JWT_ASSERTION.into()),
                    ("client_assertion", assertion.expose().into()),
                ]);
            }
        }
        Ok(builder.form(&params))
    }

    fn secret(&self) -> Result<&str> {
        let secret = self
            .client
            .secret
            .as_ref()
            .or(self.credentials.client_secret.as_ref());
        let missing = || Error::Usage("this login needs AUTHSTAGE_REFERENCE_CLIENT_SECRET".into());
        secret.map(Secret::expose).ok_or_else(missing)
    }
}

/// A `private_key_jwt` assertion of the client `id` (RFC 7523 §2.2).
pub fn client_assertion(credentials: &Credentials, id: &str, audience: &str) -> Result<Secret> {
    let algorithm = credentials.signing_algorithm.unwrap_or(Algorithm::ES256);
    let now = clock::now_ms() / 1000;
    let claims = json!({
        "iss": id, "sub": id, "aud": audience,
        "iat": now, "exp": now + 300, "jti": random_text(),
    });
    let pem = credentials.private_key_pem.as_ref();
    let key = pem.and_then(|pem| signing_key(pem.expose()));
    key.and_then(|key| jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).ok())
        .map(Secret::from)
        .ok_or_else(|| {
            Error::Usage(format!(
                "`private_key_pem` holds no {algorithm:?} key (EC in PKCS #8, or RSA in PKCS #1)"
            ))
        })
}

fn signing_key(pem: &str) -> Option<EncodingKey> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => Some(EncodingKey::from_rsa_der(key.secret_pkcs1_der())),
        key => Some(EncodingKey::from_ec_der(key.secret_der())),
    }
}
