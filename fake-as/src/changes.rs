//! Changes of state that a scenario or a user asks for.

use std::sync::Arc;
use std::time::Duration;

use authstage_wire::{Change, Notes, Standing};

use crate::AuthServer;
use crate::store::Store;

impl AuthServer {
    pub(crate) fn change(&self, change: Change, notes: &mut Notes) {
        let store = &mut *self.store.lock();
        match change {
            Change::ExpireAccessToken => expire_access_tokens(store, notes),
            Change::RevokeGrant => store.revoke(|_| true, "the user withdrew consent", notes),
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

    /// Forgets every registration, code and token. The pre-registered client stays.
    pub fn reset(&self) {
        *self.store.lock() = Store::default();
    }
}

fn expire_access_tokens(store: &mut Store, notes: &mut Notes) {
    (store.access).update(|&secret, token| token.retire(secret, Standing::Expired, notes));
}
