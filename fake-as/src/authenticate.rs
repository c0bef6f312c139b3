//! Client authentication.

use std::sync::Arc;

use authstage_wire::{Deviation, Notes, Request};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use serde_json::Value;

use crate::choices::AuthMethod;
use crate::clients::Client;
use crate::keys::{sha256, verify};
use crate::refusal::Refusal;
use crate::server::AuthServer;

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

impl AuthServer {
    /// The client that a request proves itself to be, or None if it names none.
    pub(crate) fn authenticate(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Option<Arc<Client>>, Refusal> {
        let (id, secret) = (request.param("client_id"), request.param("client_secret"));
        let has_basic = request.authorization("basic").is_some();
        let (client, method) = match (request.param("client_assertion"), id) {
            (Some(_), _) if has_basic || secret.is_some() => {
                return Err(Refusal::request(
                    "a client may authenticate in only one way",
                ));
            }
            (Some(assertion), _) => (
                self.by_assertion(request, assertion)?,
                AuthMethod::PrivateKeyJwt,
            ),
            (None, _) if has_basic => (self.by_basic(request, notes)?, AuthMethod::Basic),
            (None, Some(id)) => {
                let client = self.client(id)?;
                self.check_secret(&client, secret)?;
                (client, AuthMethod::Post)
            }
            (None, None) if secret.is_some() => {
                return Err(Refusal::client("`client_id` is missing"));
            }
            (None, None) => return Ok(None),
        };
        if id.is_some_and(|id| id != client.id) {
            return Err(Refusal::client(
                "`client_id` is not the client that authenticated",
            ));
        }
        if client.is_confidential() && !self.settings.auth_methods.contains(&method) {
            let detail = format!("{} is not on offer", method.wire_name());
            self.deviates(notes, Deviation::OtherAuthMethod, detail)?;
        }
        Ok(Some(client))
    }

    fn by_basic(&self, request: &Request, notes: &mut Notes) -> Result<Arc<Client>, Refusal> {
        let malformed = || Refusal::client("the Basic credentials are not base64 of id:secret");
        let basic = request.basic().ok_or_else(malformed)?;
        let log_in = |id: &str, secret: &str| {
            let client = self.client(id)?;
            self.check_secret(&client, Some(secret).filter(|secret| !secret.is_empty()))?;
            Ok::<_, Refusal>(client)
        };
        let client = match log_in(&basic.id, &basic.secret) {
            Ok(client) => client,
            Err(refusal) => {
                let client = log_in(&basic.raw_id, &basic.raw_secret).map_err(|_| refusal)?;
                let detail = "the id and secret were not form-encoded before base64";
                self.deviates(notes, Deviation::UnencodedBasic, detail)?;
                client
            }
        };
        if let Some(secret) = request.param("client_secret") {
            self.check_secret(&client, Some(secret))?;
            let detail = "the client secret is in both the header and the body";
            self.deviates(notes, Deviation::TwoAuthMethods, detail)?;
        } else if request.param("client_id").is_some() {
            let detail = "`client_id` is in the body as well as in the Basic header";
            self.deviates(notes, Deviation::RepeatedClientId, detail)?;
        }
        Ok(client)
    }

    fn check_secret(&self, client: &Client, given: Option<&str>) -> Result<(), Refusal> {
        let has_expired =
            || (client.secret_expires).is_some_and(|at| self.wire.clock().now() >= at);
        let is_equal =
            |a: &str, b: &str| verify_slices_are_equal(a.as_bytes(), b.as_bytes()).is_ok();
        Err(Refusal::client(match (&client.secret, given) {
            (_, None) if client.is_confidential() => "this client must authenticate",
            (_, None) => return Ok(()),
            (None, Some(_)) => "this client has no secret",
            (Some(secret), Some(given)) if !is_equal(secret, given) => "the client secret is wrong",
            _ if has_expired() => "the client secret has expired",
            _ => return Ok(()),
        }))
    }

    /// `private_key_jwt` (RFC 7523 §3).
    fn by_assertion(&self, request: &Request, assertion: &str) -> Result<Arc<Client>, Refusal> {
        if request.param("client_assertion_type") != Some(JWT_ASSERTION) {
            let detail = format!("`client_assertion_type` must be {JWT_ASSERTION}");
            return Err(Refusal::client(detail));
        }
        let unverified: Value = jsonwebtoken::dangerous::insecure_decode_claims(assertion)
            .map_err(|_| Refusal::client("the client assertion is not a JWT"))?;
        let client = self.client(unverified["sub"].as_str().unwrap_or_default())?;

        let claims = verify(assertion, &client.keys, &client.id, &self.audiences())
            .map_err(|why| Refusal::client(format!("the client assertion {why}")))?;
        if let Some(jti) = claims["jti"].as_str()
            && !self.store.lock().seen.insert(sha256(jti), ())
        {
            return Err(Refusal::client("the client assertion was used before"));
        }
        Ok(client)
    }
}

/// For a request that cannot do without a client.
pub(crate) fn named(client: Option<Arc<Client>>) -> Result<Arc<Client>, Refusal> {
    client.ok_or_else(|| Refusal::client("the request names no client"))
}
