//! The token endpoint, with the authorization code and client credentials grants.

use std::sync::Arc;

use authstage_wire::{Deviation, FORM, Notes, Request, Response, SecretId, Standing};
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::authenticate::named;
use crate::choices::{Dpop, GrantType, Refresh, TokenFormat};
use crate::clients::Client;
use crate::issue::{Tokens, TokensToIssue};
use crate::params::{check_form, required};
use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::store::Code;

/// A token request whose client and DPoP proof have been checked.
pub(crate) struct TokenRequest<'a> {
    pub request: &'a Request,
    pub client: Option<Arc<Client>>,
    /// The thumbprint of the DPoP key.
    pub key: Option<String>,
}

impl TokenRequest<'_> {
    /// Refuses a code or token that is bound to a key other than this request's.
    pub fn check_key(&self, bound: &Option<String>) -> Result<(), Refusal> {
        match bound.is_none() || *bound == self.key {
            true => Ok(()),
            false => Err(Refusal::grant("the grant is bound to another DPoP key")),
        }
    }
}

impl AuthServer {
    pub(crate) fn token(&self, request: &Request, notes: &mut Notes) -> Result<Response, Refusal> {
        check_form(request)?;
        let name = required(request, "grant_type")?;
        let grant_type = self
            .settings
            .grants
            .iter()
            .find(|grant| grant.wire_name() == name);
        if grant_type.is_none()
            && (name != "refresh_token" || self.settings.refresh == Refresh::None)
        {
            let detail = "this `grant_type` is not on offer";
            return Err(Refusal::new("unsupported_grant_type", detail));
        }
        // The proof comes first: a demand for a nonce must not use up a client assertion.
        let key = self.token_proof(request, notes)?;
        let client = self.authenticate(request, notes)?;
        if let Some(client) = &client {
            self.check_grant_type(client, name, notes)?;
        }
        let token_request = TokenRequest {
            request,
            client,
            key,
        };
        let tokens = match grant_type {
            None => self.refresh(token_request, notes),
            Some(GrantType::AuthorizationCode) => self.redeem_code(token_request, notes),
            Some(GrantType::ClientCredentials) => self.client_credentials(token_request, notes),
            Some(GrantType::JwtBearer) => self.jwt_bearer(token_request, notes),
            Some(GrantType::TokenExchange) => self.exchange(token_request, notes),
            Some(GrantType::Device) => self.poll_device(token_request, notes),
        }?;
        Ok(Response::json(200, &tokens))
    }

    /// The ledger's id for the value of a required parameter.
    pub(crate) fn secret_in(&self, request: &Request, name: &str) -> Result<SecretId, Refusal> {
        let secret = self.wire.ledger().find(required(request, name)?);
        secret.ok_or_else(|| never_issued(name))
    }

    fn redeem_code(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let request = token_request.request;
        let client = named(token_request.client.clone())?;
        let id = self.secret_in(request, "code")?;
        let store = &mut *self.store.lock();
        let held = store
            .codes
            .get_mut(&id)
            .ok_or_else(|| never_issued("code"))?;
        let (grant, code) = (held.grant.clone(), held.details.clone());
        let standing = held.present(id, self.wire.clock().now(), notes);
        if grant.client.id != client.id {
            return Err(Refusal::grant("the code was issued to another client"));
        }
        self.check_code(request, &code, notes)?;
        if self.settings.dpop != Dpop::Off {
            token_request.check_key(&code.key)?;
        }
        // Only a replay that is right in every other way may revoke: anyone can replay a bare code.
        if standing == Standing::Spent {
            store.revoke(
                |other| other.id == grant.id,
                "its code was redeemed twice",
                notes,
            );
        }
        if standing != Standing::Valid {
            return Err(Refusal::grant(format!("the code is {standing}")));
        }
        let audience = self.resource(request, notes)?;
        self.check_bound(request, &grant, None)?;
        if let Some(held) = store.codes.get_mut(&id) {
            held.mark = Standing::Spent;
        }
        if self.settings.single_login {
            store.revoke(
                |earlier| earlier.client.id == client.id,
                "the client logged in again",
                notes,
            );
        }
        let order = TokensToIssue {
            parent: Some(id),
            nonce: code.nonce.as_deref(),
            ..grant.order(audience, token_request.key)
        };
        Ok(self.issue(store, order, notes)?.0)
    }

    fn check_code(&self, request: &Request, code: &Code, notes: &mut Notes) -> Result<(), Refusal> {
        if (request.param("redirect_uri")).is_some_and(|uri| uri != code.redirect_uri) {
            return Err(Refusal::grant(
                "`redirect_uri` is not the one that the code was sent to",
            ));
        }
        let verifier = match (&code.challenge, request.param("code_verifier")) {
            (None, None) => return Ok(()),
            (Some(challenge), Some(verifier)) if challenge.is_met_by(verifier) => verifier,
            (Some(_), Some(_)) => {
                return Err(Refusal::grant(
                    "`code_verifier` does not match the challenge",
                ));
            }
            (Some(_), None) => return Err(Refusal::grant("`code_verifier` is missing")),
            (None, Some(_)) => {
                return Err(Refusal::grant(
                    "there was no challenge for this `code_verifier`",
                ));
            }
        };
        let is_unreserved = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        if !(43..=128).contains(&verifier.len()) || !verifier.chars().all(is_unreserved) {
            let detail = "`code_verifier` must be 43 to 128 of the characters A-Z a-z 0-9 - . _ ~";
            self.deviates(notes, Deviation::MalformedVerifier, detail)?;
        }
        Ok(())
    }

    fn client_credentials(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let client = named(token_request.client)?;
        if !client.is_confidential() {
            let detail = "only a client that authenticates may use this grant";
            return Err(Refusal::new("unauthorized_client", detail));
        }
        let grant = self.new_grant(client, self.machine_terms(token_request.request, notes)?);
        let order = grant.order(None, token_request.key);
        Ok(self.issue(&mut self.store.lock(), order, notes)?.0)
    }

    pub(crate) fn in_token_format(&self, request: &Request, mut response: Response) -> Response {
        let wants_json = || {
            request
                .header("accept")
                .is_some_and(|accept| accept.contains("application/json"))
        };
        if self.settings.token_format == TokenFormat::Json || wants_json() {
            return response;
        }
        let members: Map<_, _> = serde_json::from_slice(&response.body).unwrap_or_default();
        let mut form = form_urlencoded::Serializer::new(String::new());
        for (name, value) in members {
            match value {
                Value::String(text) => form.append_pair(&name, &text),
                other => form.append_pair(&name, &other.to_string()),
            };
        }
        response.body = form.finish().into();
        response.with_static("content-type", FORM)
    }
}

pub(crate) fn never_issued(name: &str) -> Refusal {
    Refusal::grant(format!("this server never issued that `{name}`"))
}
