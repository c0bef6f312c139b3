//! Which of two resources each request and each token belongs to.

use std::collections::HashMap;

use authstage_wire::{Effect, Endpoint, Exchange, GrantId, Request, RequestId, SecretId};

use crate::record::{Aim, StepRecord};
use crate::traffic::issued;

impl Aim {
    /// The resource that a request goes to, or asks a token for, if it says.
    pub(crate) fn named_in(&self, request: &Request) -> Option<&str> {
        let named = match request.endpoint {
            Endpoint::Mcp => request.url.as_str(),
            _ => request.param("resource")?,
        };
        let both = [self.url.as_str(), &self.other_url].into_iter();
        both.filter(|url| named.starts_with(url))
            .max_by_key(|url| url.len())
    }

    /// A client that has both in its config may turn to either in any step.
    pub(crate) fn is_about_other(&self, request: &Request) -> bool {
        self.named_in(request) == Some(&self.other_url)
    }
}

/// By URL. It is empty on a stage with one resource.
#[derive(Default)]
pub struct Owners<'a> {
    requests: HashMap<RequestId, &'a str>,
    secrets: HashMap<SecretId, &'a str>,
}

impl<'a> Owners<'a> {
    pub fn of(steps: &'a [StepRecord], exchanges: &[Exchange]) -> Self {
        let mut owners = Self::default();
        for (index, exchange) in exchanges.iter().enumerate() {
            let step = steps.iter().find(|it| Some(it.position) == exchange.step);
            let Some(aim) = step.and_then(|it| it.aim.as_ref()) else {
                continue;
            };
            let request = &exchange.request;
            // A client that names no resource shows what it meant by where it takes the token.
            let by_use = || {
                let mut later = exchanges[index..]
                    .iter()
                    .take_while(|it| it.step == exchange.step);
                let used =
                    later.find(|it| issued(exchange).any(|new| Some(new) == it.request.bearer))?;
                aim.named_in(&used.request)
            };
            let inherited = || {
                request
                    .presented
                    .iter()
                    .find_map(|it| owners.of_secret(*it))
            };
            let owner = aim.named_in(request).or_else(inherited).or_else(by_use);
            // A code for no named resource leaves it to its tokens to show which.
            if owner.is_some() || request.endpoint != Endpoint::Authorize {
                let owner = owner.unwrap_or(&aim.url);
                owners.requests.insert(request.id, owner);
                owners
                    .secrets
                    .extend(issued(exchange).map(|it| (it, owner)));
            }
        }
        owners
    }

    pub(crate) fn of_secret(&self, secret: SecretId) -> Option<&'a str> {
        self.secrets.get(&secret).copied()
    }

    pub(crate) fn of_request(&self, exchange: &Exchange) -> Option<&'a str> {
        self.requests.get(&exchange.request.id).copied()
    }

    /// The grants under which tokens were issued for one resource.
    pub fn grants_at(&self, url: &str, exchanges: &[Exchange]) -> Vec<GrantId> {
        let own = exchanges
            .iter()
            .filter(|it| self.of_request(it) == Some(url));
        let grant = |effect: &Effect| match effect {
            Effect::Issued { grant, .. } => Some(*grant),
            _ => None,
        };
        own.flat_map(|it| &it.effects).filter_map(grant).collect()
    }
}
