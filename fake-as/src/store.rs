//! The server's state. Every table is bounded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use authstage_wire::{Effect, GrantId, Notes, SECRETS_PER_KIND, SecretId, Standing, Table};

use crate::clients::Client;
use crate::pkce::Challenge;

const SMALL_TABLE: usize = 2000;

/// What a new grant allows.
pub(crate) struct GrantTerms {
    pub scopes: Arc<[String]>,
    pub resource: Option<Arc<str>>,
    pub resources: Vec<String>,
    pub has_user: bool,
    pub user_name: Option<String>,
    pub refreshable: bool,
}

/// A valid authorization request that the user has yet to answer.
pub(crate) struct Authorization {
    pub client: Arc<Client>,
    pub terms: GrantTerms,
    pub code: Code,
    pub state: Option<String>,
}

/// One login. Its tokens hold it, so it is forgotten with the last of them.
pub(crate) struct Grant {
    pub id: GrantId,
    pub client: Arc<Client>,
    pub scopes: Arc<[String]>,
    pub resource: Option<Arc<str>>,
    /// Every resource that was named when it was asked for.
    pub resources: Vec<String>,
    /// Whether a user logged in, or the client acts for itself.
    pub has_user: bool,
    /// Who the browser said that the user is.
    pub user_name: Option<String>,
    pub refreshable: bool,
    pub revoked: AtomicBool,
    /// When its refresh tokens stop working, however much they are used.
    pub ends: Duration,
}

/// What codes and tokens of every kind have in common.
#[derive(Clone)]
pub(crate) struct Issued<T> {
    pub grant: Arc<Grant>,
    pub parent: Option<SecretId>,
    pub expires: Duration,
    /// The standing that was last set on it; [`Issued::standing`] also looks at the clock and the grant.
    pub mark: Standing,
    /// What is particular to this kind of code or token.
    pub details: T,
}

#[derive(Clone)]
pub(crate) struct AccessToken {
    pub scopes: Arc<[String]>,
    pub audience: Option<Arc<str>>,
    /// The thumbprint of the DPoP key that it is bound to.
    pub key: Option<String>,
}

#[derive(Clone)]
pub(crate) struct RefreshToken {
    /// The audience of a refresh that names none.
    pub audience: Option<Arc<str>>,
    pub key: Option<String>,
    pub rotation: Option<Rotation>,
}

/// When a refresh token was first traded in, and the pair that it last bought.
#[derive(Clone, Copy)]
pub(crate) struct Rotation {
    pub at: Duration,
    pub access: SecretId,
    pub successor: SecretId,
}

#[derive(Clone)]
pub(crate) struct Code {
    pub redirect_uri: String,
    pub challenge: Option<Challenge>,
    pub nonce: Option<String>,
    pub key: Option<String>,
}

#[derive(Clone)]
pub(crate) struct DeviceCode {
    pub user_code: String,
    pub visited: bool,
    pub polls: u32,
    pub last_poll: Option<Duration>,
}

pub(crate) struct Store {
    pub clients: Table<String, Arc<Client>>,
    pub codes: Table<SecretId, Issued<Code>>,
    pub devices: Table<SecretId, Issued<DeviceCode>>,
    pub access: Table<SecretId, Issued<AccessToken>>,
    pub refresh: Table<SecretId, Issued<RefreshToken>>,
    /// Authorization requests that wait on the consent page, by ticket. None once answered.
    pub pending: Table<String, Option<Authorization>>,
    /// The hashed `jti` of every DPoP proof and client assertion that was taken.
    pub seen: Table<String, ()>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            clients: Table::new(SMALL_TABLE),
            codes: Table::new(SMALL_TABLE),
            devices: Table::new(SMALL_TABLE),
            access: Table::new(SECRETS_PER_KIND),
            refresh: Table::new(SECRETS_PER_KIND),
            pending: Table::new(100),
            seen: Table::new(SECRETS_PER_KIND),
        }
    }
}

impl<T> Issued<T> {
    pub fn new(
        grant: &Arc<Grant>,
        parent: Option<SecretId>,
        expires: Duration,
        details: T,
    ) -> Self {
        Self {
            grant: grant.clone(),
            parent,
            expires,
            mark: Standing::Valid,
            details,
        }
    }

    pub fn standing(&self, now: Duration) -> Standing {
        match self.mark {
            Standing::Valid if self.grant.is_revoked() => Standing::Revoked,
            Standing::Valid if now >= self.expires => Standing::Expired,
            mark => mark,
        }
    }

    /// Records that the secret was looked up, and returns how it stood.
    pub fn present(&self, secret: SecretId, now: Duration, notes: &mut Notes) -> Standing {
        let standing = self.standing(now);
        notes.effect(Effect::Presented { secret, standing });
        standing
    }

    /// Ends a secret that nothing has ended yet.
    pub fn retire(&mut self, secret: SecretId, standing: Standing, notes: &mut Notes) {
        if self.mark == Standing::Valid {
            self.mark = standing;
            notes.effect(Effect::Retired { secret, standing });
        }
    }
}

impl Grant {
    pub fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::Relaxed)
    }
}

impl Store {
    /// Revokes the chosen grants that have tokens, and those tokens.
    pub fn revoke(&mut self, chosen: impl Fn(&Grant) -> bool, reason: &str, notes: &mut Notes) {
        fn sweep<T>(
            tokens: &mut Table<SecretId, Issued<T>>,
            chosen: &impl Fn(&Grant) -> bool,
            reason: &str,
            notes: &mut Notes,
        ) {
            tokens.update(|&secret, token| {
                if !chosen(&token.grant) {
                    return;
                }
                if !token.grant.revoked.swap(true, Ordering::Relaxed) {
                    let (grant, reason) = (token.grant.id, reason.to_owned());
                    notes.effect(Effect::GrantRevoked { grant, reason });
                }
                token.retire(secret, Standing::Revoked, notes);
            });
        }
        sweep(&mut self.access, &chosen, reason, notes);
        sweep(&mut self.refresh, &chosen, reason, notes);
    }
}
