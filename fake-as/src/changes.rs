//! Changes of state that a scenario or a user asks for.

use std::sync::Arc;
use std::time::Duration;

use authstage_wire::{Actor, Change, GrantId, Notes, Standing, random_text};

use crate::server::AuthServer;
use crate::store::{Grant, Store};

const WITHDRAWN: &str = "the user withdrew consent";

impl AuthServer {
    pub(crate) fn change(&self, change: Change, notes: &mut Notes) {
        let store = &mut *self.store.lock();
        match change {
            Change::ExpireAccessToken => {
                *self.nonce.lock() = random_text(16);
                expire_access_tokens(store, notes);
            }
            Change::RevokeGrant => store.revoke(|_| true, WITHDRAWN, notes),
            Change::ForgetClient => {
                store
                    .clients
                    .retain(|_, client| client.registration.is_none());
                let reason = "the client's registration was forgotten";
                store.revoke(|grant| grant.client.registration.is_some(), reason, notes);
            }
            Change::ExpireClientSecret => {
                (store.clients).update(|_, client| {
                    Arc::make_mut(client).secret_expires = Some(Duration::ZERO)
                });
                expire_access_tokens(store, notes);
            }
            Change::EndSession | Change::MoveToSecondAs => {}
        }
    }

    /// Revokes some grants, and leaves the others alone.
    pub fn revoke_grants(&self, grants: &[GrantId]) {
        let mut notes = Notes::new(self.wire.journal(), Actor::Runner, None);
        let is_chosen = |grant: &Grant| grants.contains(&grant.id);
        self.store.lock().revoke(is_chosen, WITHDRAWN, &mut notes);
    }

    /// Expires the access tokens of some grants, and leaves the others alone.
    pub fn expire_grants(&self, grants: &[GrantId]) {
        let mut notes = Notes::new(self.wire.journal(), Actor::Runner, None);
        self.store.lock().access.update(|&secret, token| {
            if grants.contains(&token.grant.id) {
                token.retire(secret, Standing::Expired, &mut notes);
            }
        });
    }

    /// Forgets every registration, code and token. The pre-registered client stays.
    pub fn reset(&self) {
        *self.store.lock() = Store::default();
    }
}

fn expire_access_tokens(store: &mut Store, notes: &mut Notes) {
    (store.access).update(|&secret, token| token.retire(secret, Standing::Expired, notes));
}
