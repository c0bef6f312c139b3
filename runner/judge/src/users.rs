//! Which user each grant belongs to: the one who was signed in where it was consented to.

use std::collections::HashMap;

use authstage_wire::{Effect, Exchange, GrantId, SecretId, user};

/// It is empty unless the client has the feature `users`.
#[derive(Default)]
pub struct Users {
    grants: HashMap<GrantId, String>,
    secrets: HashMap<SecretId, GrantId>,
}

impl Users {
    pub fn of(exchanges: &[Exchange]) -> Self {
        let mut users = Self::default();
        for exchange in exchanges {
            for effect in &exchange.effects {
                let Effect::Issued { secret, grant, .. } = effect else {
                    continue;
                };
                if let Some(name) = user::of(&exchange.request) {
                    users.grants.entry(*grant).or_insert(name.to_owned());
                }
                users.secrets.insert(*secret, *grant);
            }
        }
        users
    }

    pub(crate) fn of_secret(&self, secret: SecretId) -> Option<&str> {
        let name = self.grants.get(self.secrets.get(&secret)?)?;
        Some(name)
    }

    /// Whose code or token a request presented.
    pub(crate) fn of_request(&self, exchange: &Exchange) -> Option<&str> {
        (exchange.request.presented.iter()).find_map(|it| self.of_secret(*it))
    }

    pub fn grants_of(&self, names: &[String]) -> Vec<GrantId> {
        let own = self.grants.iter().filter(|(_, name)| names.contains(name));
        own.map(|(grant, _)| *grant).collect()
    }
}
