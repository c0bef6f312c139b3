//! A view of the grants and their token families that holds no secret.

use std::collections::BTreeMap;
use std::time::Duration;

use authstage_wire::{GrantId, SecretId, Standing, Table};
use serde::Serialize;

use crate::server::AuthServer;
use crate::store::Issued;

/// The server's state at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The grants that have tokens, oldest first.
    pub grants: Vec<GrantView>,
    /// How many dynamic registrations are kept.
    pub clients: usize,
    /// For each table that has overflowed, how many of its oldest entries it dropped.
    pub dropped: BTreeMap<&'static str, u64>,
}

/// One login. The client's name, the scopes and the resource are the client's own text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GrantView {
    pub id: GrantId,
    pub client_id: String,
    pub client_name: Option<String>,
    pub scopes: Vec<String>,
    pub resource: Option<String>,
    pub revoked: bool,
    /// Access tokens and then refresh tokens, each oldest first.
    pub tokens: Vec<TokenView>,
}

/// One token of a family.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TokenView {
    pub id: SecretId,
    /// The code or refresh token that bought it.
    pub parent: Option<SecretId>,
    pub standing: Standing,
    /// The seconds that it really has left, if it is valid and has an end.
    pub expires_in: Option<u64>,
}

impl AuthServer {
    /// The grants and tokens as they stand now.
    pub fn snapshot(&self) -> Snapshot {
        let (store, now) = (self.store.lock(), self.wire.clock().now());
        let mut grants = BTreeMap::new();
        gather(&mut grants, &store.access, now);
        gather(&mut grants, &store.refresh, now);
        let dropped = [
            ("clients", store.clients.dropped()),
            ("codes", store.codes.dropped()),
            ("device_codes", store.devices.dropped()),
            ("access_tokens", store.access.dropped()),
            ("refresh_tokens", store.refresh.dropped()),
        ];
        Snapshot {
            grants: grants.into_values().collect(),
            clients: store.clients.iter().count(),
            dropped: dropped
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .collect(),
        }
    }

    /// The grants that have authorization or device codes, redeemed or not. Each view lists the codes
    /// as its `tokens`.
    pub fn codes(&self) -> Vec<GrantView> {
        let (store, now) = (self.store.lock(), self.wire.clock().now());
        let mut grants = BTreeMap::new();
        gather(&mut grants, &store.codes, now);
        gather(&mut grants, &store.devices, now);
        grants.into_values().collect()
    }
}

fn gather<T>(
    grants: &mut BTreeMap<GrantId, GrantView>,
    tokens: &Table<SecretId, Issued<T>>,
    now: Duration,
) {
    for (&id, issued) in tokens.iter() {
        let grant = &issued.grant;
        let view = grants.entry(grant.id).or_insert_with(|| GrantView {
            id: grant.id,
            client_id: grant.client.id.clone(),
            client_name: grant.client.name.clone(),
            scopes: grant.scopes.to_vec(),
            resource: grant.resource.as_deref().map(String::from),
            revoked: grant.is_revoked(),
            tokens: Vec::new(),
        });
        let standing = issued.standing(now);
        let has_end = standing == Standing::Valid && issued.expires < Duration::MAX;
        view.tokens.push(TokenView {
            id,
            parent: issued.parent,
            standing,
            expires_in: has_end.then(|| (issued.expires - now).as_secs()),
        });
    }
}
