//! What can be done with a token once it is issued: use it, ask about it, revoke it.

use std::time::Duration;

use authstage_wire::{Access, Denial, Notes, Request, Response, Standing, TokenChecker};
use serde_json::{Value, json};

use crate::authenticate::named;
use crate::issue::USER;
use crate::metadata::drop_nulls;
use crate::params::{check_form, required};
use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::store::Issued;

impl TokenChecker for AuthServer {
    fn check(&self, request: &Request, notes: &mut Notes) -> Result<Access, Denial> {
        let proven = request.authorization("dpop");
        let Some(value) = proven.or(request.authorization("bearer")) else {
            return Err(match request.header("authorization") {
                Some(bare) if bare.eq_ignore_ascii_case("bearer") => {
                    Denial::Invalid("the access token is empty".into())
                }
                _ => Denial::Missing,
            });
        };
        if value.contains(' ') || request.headers.get_all("authorization").iter().count() > 1 {
            return Err(Denial::Malformed(
                "a request carries exactly one token".into(),
            ));
        }
        let found =
            (request.bearer).and_then(|id| Some((id, self.store.lock().access.get(&id)?.clone())));
        let Some((id, held)) = found else {
            return Err(Denial::Invalid(
                "the authorization server never issued that access token".into(),
            ));
        };
        let standing = held.present(id, self.wire.clock().now(), notes);
        if standing != Standing::Valid {
            return Err(Denial::Invalid(format!("the access token is {standing}")));
        }
        notes.act_for(held.grant.user_name.clone());
        let token = held.details;
        let mismatch = match (&token.key, proven) {
            (None, None) => None,
            (None, Some(_)) => Some("the access token is not bound to a DPoP key"),
            (Some(_), None) => {
                Some("the access token is bound to a key, so it needs the DPoP scheme")
            }
            (Some(key), Some(_)) => (*key != self.check_proof(request, Some(value))?)
                .then_some("the access token is bound to another DPoP key"),
        };
        match mismatch {
            Some(detail) => Err(Denial::Invalid(detail.into())),
            None => Ok(Access {
                scopes: token.scopes,
                audience: token.audience,
            }),
        }
    }
}

impl AuthServer {
    pub(crate) fn userinfo(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        let access = self.check(request, notes)?;
        if !access.scopes.iter().any(|scope| scope == "openid") {
            return Err(Refusal::new(
                "insufficient_scope",
                "the token lacks the scope openid",
            ));
        }
        Ok(Response::json(
            200,
            &json!({ "sub": notes.user().unwrap_or(USER) }),
        ))
    }

    /// RFC 7009. A refresh token takes its whole grant with it.
    pub(crate) fn revoke(&self, request: &Request, notes: &mut Notes) -> Result<Response, Refusal> {
        check_form(request)?;
        let client = self.authenticate(request, notes)?;
        let Some(id) = self.wire.ledger().find(required(request, "token")?) else {
            return Ok(Response::empty(200));
        };
        let store = &mut *self.store.lock();
        let access = store.access.get(&id).map(|held| &held.grant);
        let Some(grant) = access
            .or(store.refresh.get(&id).map(|held| &held.grant))
            .cloned()
        else {
            return Ok(Response::empty(200));
        };
        match client {
            None if grant.client.is_confidential() => {
                Err(Refusal::client("this client must authenticate"))
            }
            Some(client) if client.id != grant.client.id => {
                Err(Refusal::grant("the token was issued to another client"))
            }
            _ => {
                match store.access.get_mut(&id) {
                    Some(held) => held.retire(id, Standing::Revoked, notes),
                    None => {
                        store.revoke(|other| other.id == grant.id, "the client revoked it", notes)
                    }
                }
                Ok(Response::empty(200))
            }
        }
    }

    /// RFC 7662. Any known client may ask.
    pub(crate) fn introspect(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        check_form(request)?;
        named(self.authenticate(request, notes)?)?;
        let id = self.wire.ledger().find(required(request, "token")?);
        let (store, now) = (self.store.lock(), self.wire.clock().now());
        let access = id.and_then(|id| {
            let held = store.access.get(&id)?;
            let mut facts = self.facts(held, now)?;
            let left = held.expires.saturating_sub(now).as_secs();
            facts["exp"] = json!(self.wire.clock().unix_seconds().saturating_add(left));
            facts["scope"] = json!(held.details.scopes.join(" "));
            facts["aud"] = json!(held.details.audience);
            facts["cnf"] = json!(held.details.key.as_ref().map(|key| json!({ "jkt": key })));
            Some(facts)
        });
        let facts = access.or_else(|| self.facts(store.refresh.get(&id?)?, now));
        let mut facts = facts.unwrap_or_else(|| json!({ "active": false }));
        drop_nulls(&mut facts);
        Ok(Response::json(200, &facts))
    }

    fn facts<T>(&self, held: &Issued<T>, now: Duration) -> Option<Value> {
        (held.standing(now) == Standing::Valid).then(|| {
            json!({
                "active": true,
                "iss": self.issuer,
                "sub": held.grant.subject(),
                "client_id": held.grant.client.id,
                "scope": held.grant.scopes.join(" "),
            })
        })
    }
}
