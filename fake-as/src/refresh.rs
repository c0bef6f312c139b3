//! The refresh grant: rotation, and what becomes of a token that is used twice.

use std::sync::Arc;
use std::time::Duration;

use authstage_wire::{Deviation, Notes, Request, Standing};

use crate::choices::{Refresh, Reuse};
use crate::issue::{Tokens, TokensToIssue};
use crate::params::requested_scopes;
use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::store::{Grant, Rotation, Store};
use crate::token::{TokenRequest, never_issued};

impl AuthServer {
    pub(crate) fn refresh(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let request = token_request.request;
        let id = self.secret_in(request, "refresh_token")?;
        let store = &mut *self.store.lock();
        let now = self.wire.clock().now();
        let held = store.refresh.get(&id).cloned();
        let held = held.ok_or_else(|| never_issued("refresh_token"))?;
        let standing = held.present(id, now, notes);
        let grant = &held.grant;
        match &token_request.client {
            None if grant.client.is_confidential() => {
                return Err(Refusal::client("this client must authenticate"));
            }
            Some(client) if client.id != grant.client.id => {
                let detail = "the client id is not the one that logged in";
                if grant.client.is_confidential() && !client.is_confidential() {
                    return Err(Refusal::grant(detail));
                }
                self.deviates(notes, Deviation::OtherClient, detail)?;
            }
            _ => {}
        }
        token_request.check_key(&held.details.key)?;
        let earlier = held.details.rotation;
        match earlier {
            _ if grant.is_revoked() => return Err(Refusal::grant("the grant is revoked")),
            Some(rotation) => self.forgive_reuse(store, grant, rotation, now, notes)?,
            None if standing == Standing::Valid => {}
            None => return Err(Refusal::grant(format!("the refresh token is {standing}"))),
        }

        let asked = self.resource(request, notes)?;
        self.check_bound(request, grant, held.details.audience.as_deref())?;
        let audience = asked.or(held.details.audience);
        let mut order = TokensToIssue {
            parent: Some(id),
            with_refresh: self.settings.refresh == Refresh::Rotate,
            ..grant.order(audience, token_request.key)
        };
        order.token.scopes = narrowed_scopes(request, grant)?;
        match (earlier, self.settings.reuse) {
            (Some(rotation), Reuse::GraceSame) => return self.same_pair(store, rotation),
            (Some(Rotation { successor, .. }), Reuse::UntilSuccessorUsed) => {
                if let Some(held) = store.refresh.get_mut(&successor) {
                    held.retire(successor, Standing::Revoked, notes);
                }
            }
            _ => {}
        }
        let (mut tokens, access, successor) = self.issue(store, order, notes)?;
        if let (Some(successor), Some(held)) = (successor, store.refresh.get_mut(&id)) {
            held.retire(id, Standing::Rotated, notes);
            let at = earlier.map_or(now, |rotation| rotation.at);
            held.details.rotation = Some(Rotation {
                at,
                access,
                successor,
            });
        }
        if let Some(used) = store.refresh.get_mut(&id).filter(|_| successor.is_none()) {
            used.expires = self.refresh_expiry(grant);
        }
        if self.settings.refresh == Refresh::Fixed {
            tokens.refresh_token = request.param("refresh_token").map(String::from);
        }
        Ok(tokens)
    }

    fn forgive_reuse(
        &self,
        store: &mut Store,
        grant: &Grant,
        rotation: Rotation,
        now: Duration,
        notes: &mut Notes,
    ) -> Result<(), Refusal> {
        let successor = store.refresh.get(&rotation.successor);
        let is_previous = successor.is_some_and(|token| token.mark == Standing::Valid);
        let in_grace = now.saturating_sub(rotation.at).as_secs() < self.settings.grace;
        match self.settings.reuse {
            Reuse::GraceSame | Reuse::GraceNew if is_previous && in_grace => Ok(()),
            Reuse::UntilSuccessorUsed if is_previous => Ok(()),
            Reuse::Refuse | Reuse::UntilSuccessorUsed => {
                Err(Refusal::grant("the refresh token was already used"))
            }
            Reuse::Revoke | Reuse::GraceSame | Reuse::GraceNew => {
                store.revoke(
                    |other| other.id == grant.id,
                    "a rotated refresh token was used again",
                    notes,
                );
                Err(Refusal::grant(
                    "the refresh token was already used, so the grant is revoked",
                ))
            }
        }
    }

    fn same_pair(&self, store: &Store, rotation: Rotation) -> Result<Tokens, Refusal> {
        let ledger = self.wire.ledger();
        let access = (ledger.value(rotation.access)).zip(store.access.get(&rotation.access));
        let (value, held) =
            access.ok_or_else(|| Refusal::grant("the earlier reply is forgotten"))?;
        Ok(Tokens {
            refresh_token: ledger.value(rotation.successor),
            ..self.reply_for(value, &held.details)
        })
    }
}

fn narrowed_scopes(request: &Request, grant: &Grant) -> Result<Arc<[String]>, Refusal> {
    let asked: Arc<[String]> = requested_scopes(request).map(String::from).collect();
    if let Some(wider) = asked.iter().find(|scope| !grant.scopes.contains(scope)) {
        let detail = format!("the grant does not include the scope {wider}");
        return Err(Refusal::new("invalid_scope", detail));
    }
    Ok(if asked.is_empty() {
        grant.scopes.clone()
    } else {
        asked
    })
}
