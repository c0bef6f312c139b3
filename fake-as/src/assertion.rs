//! Grants that trade another issuer's JWT for a token: RFC 7523 and RFC 8693.

use std::sync::Arc;

use authstage_wire::{Notes, SecretKind};
use serde_json::{Value, json};

use crate::authenticate::named;
use crate::clients::Client;
use crate::issue::{Tokens, USER};
use crate::keys::verify;
use crate::params::required;
use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::token::TokenRequest;

const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
const ID_JAG_SECONDS: u16 = 300;

impl AuthServer {
    /// Takes the JWTs that `provider` signs. Until this is called, a server takes only its own.
    pub fn trust(&self, provider: Arc<AuthServer>) {
        let _ = self.identity_provider.set(provider);
    }

    /// The server that was given to [`trust`](Self::trust).
    pub fn trusted(&self) -> Option<&AuthServer> {
        self.identity_provider.get().map(Arc::as_ref)
    }

    /// Signs a workload's assertion for `audience`. With a negative `life`, it has already expired.
    pub fn assertion(&self, audience: &str, life: i64) -> Result<String, String> {
        let claims = json!({ "sub": "test-workload", "aud": audience });
        let signed = self.sign(SecretKind::Assertion, "JWT", life, claims);
        signed
            .map(|secret| secret.value)
            .map_err(|refusal| refusal.detail)
    }

    /// Signs an ID token, as if the user had logged in to `client_id`.
    pub fn id_token(&self, client_id: &str) -> Result<String, String> {
        let client = Client {
            id: client_id.to_owned(),
            ..Client::default()
        };
        let signed = self.sign_id_token(&client, USER, None);
        signed
            .map(|secret| secret.value)
            .map_err(|refusal| refusal.detail)
    }

    /// The names by which a JWT may address this server.
    pub(crate) fn audiences(&self) -> [String; 3] {
        [
            self.issuer.clone(),
            format!("{}/", self.issuer),
            self.token_endpoint(),
        ]
    }

    fn check_assertion(&self, jwt: &str, audiences: &[String]) -> Result<Value, String> {
        let provider = self
            .identity_provider
            .get()
            .map_or(self, |provider| provider);
        let key = provider.signer.jwk().map_err(|refusal| refusal.detail)?;
        verify(jwt, std::slice::from_ref(key), &provider.issuer, audiences)
    }

    pub(crate) fn jwt_bearer(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let assertion = required(token_request.request, "assertion")?;
        let claims = self
            .check_assertion(assertion, &self.audiences())
            .map_err(|why| Refusal::grant(format!("the assertion {why}")))?;
        let (meant, client) = (claims["client_id"].as_str(), token_request.client.as_ref());
        if meant
            .zip(client)
            .is_some_and(|(meant, client)| meant != client.id)
        {
            return Err(Refusal::grant("the assertion is for another client"));
        }
        self.issue_for(&claims, token_request, notes)
    }

    pub(crate) fn exchange(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let request = token_request.request;
        let audiences = match required(request, "subject_token_type")? {
            ID_TOKEN => vec![named(token_request.client.clone())?.id.clone()],
            JWT => self.audiences().into(),
            _ => {
                return Err(Refusal::request(
                    "`subject_token_type` must be id_token or jwt",
                ));
            }
        };
        let claims = self
            .check_assertion(required(request, "subject_token")?, &audiences)
            .map_err(|why| Refusal::request(format!("the subject token {why}")))?;
        match request.param("requested_token_type") {
            None | Some(ACCESS_TOKEN) => Ok(Tokens {
                issued_token_type: Some(ACCESS_TOKEN),
                ..self.issue_for(&claims, token_request, notes)?
            }),
            Some(ID_JAG) => {
                let claims = json!({
                    "sub": claims["sub"],
                    "aud": required(request, "audience")?,
                    "client_id": self.place.id_jag_client_id,
                    "resource": self.resource(request, notes)?,
                    "scope": request.param("scope"),
                });
                let life = ID_JAG_SECONDS;
                let grant = self.sign(
                    SecretKind::Assertion,
                    "oauth-id-jag+jwt",
                    life.into(),
                    claims,
                )?;
                Ok(Tokens {
                    access_token: grant.value,
                    token_type: "N_A",
                    expires_in: life.into(),
                    refresh_token: None,
                    scope: String::new(),
                    id_token: None,
                    issued_token_type: Some(ID_JAG),
                })
            }
            Some(_) => Err(Refusal::request(
                "`requested_token_type` must be access_token or id-jag",
            )),
        }
    }

    /// An assertion speaks for itself, so the client need not be named (RFC 7523 §3.1).
    fn issue_for(
        &self,
        claims: &Value,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let client = token_request.client.unwrap_or_else(|| {
            Arc::new(Client {
                id: claims["sub"].as_str().unwrap_or_default().to_owned(),
                ..Client::default()
            })
        });
        let mut terms = self.machine_terms(token_request.request, notes)?;
        terms.has_user = claims["sub"] == USER;
        if let Some(scope) = claims["scope"].as_str().filter(|_| terms.scopes.is_empty()) {
            terms.scopes = scope.split(' ').map(String::from).collect();
        }
        let grant = self.new_grant(client, terms);
        let order = grant.order(None, token_request.key);
        Ok(self.issue(&mut self.store.lock(), order, notes)?.0)
    }
}
