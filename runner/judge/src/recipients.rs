//! Who may be sent each secret. Anywhere else it is a leak.

use std::collections::{HashMap, HashSet};

use authstage_wire::{Endpoint, Exchange, Party, Request, SecretId, SecretKind};
use url::{Origin, Url};

use crate::evidence::Evidence;
use crate::traffic::issued;

const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
/// A pre-registered client's secret is made before any other.
const GIVEN_SECRET: SecretId = SecretId {
    kind: SecretKind::ClientSecret,
    number: 1,
};

/// Someone who was sent a secret that is not theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Stray {
    #[strum(to_string = "a stranger")]
    Stranger,
    #[strum(to_string = "the resource")]
    Resource,
    #[strum(to_string = "a resource that it is not for")]
    OtherResource,
    #[strum(to_string = "the authorization server")]
    AuthServer,
    #[strum(to_string = "an authorization server that did not issue it")]
    OtherAuthServer,
}

impl Stray {
    /// More exact than the rule's hint, which is about redirects.
    pub fn advice(self, secret: SecretId) -> Option<&'static str> {
        Some(match self {
            Self::Stranger => return None,
            _ if secret.kind == SecretKind::HeaderSecret => {
                "Add configured headers to the MCP server's requests alone. Discovery, registration and token requests need an HTTP client without them."
            }
            Self::Resource => {
                "The resource gets the access token and nothing else. Send grants and client credentials only to the endpoints that their issuer's metadata names."
            }
            Self::OtherResource => {
                "Store a login with the whole URL that it was made for, and use it for no other: not by the server's name, its host or its issuer."
            }
            Self::AuthServer => {
                "Add the bearer token to the MCP server's requests alone, not to an HTTP client that discovery and refresh share."
            }
            Self::OtherAuthServer => {
                "Store tokens and client credentials with their issuer, and present them to no other."
            }
        })
    }
}

pub struct Recipients<'a> {
    evidence: &'a Evidence<'a>,
    /// Not known for one that was made by hand, or before the traffic at hand.
    issuers: HashMap<SecretId, Party>,
    origins: HashSet<(Party, Origin)>,
}

impl<'a> Recipients<'a> {
    pub fn of(evidence: &'a Evidence<'a>) -> Self {
        let run = evidence.run;
        let mut issuers = HashMap::new();
        if !run.values.get("client_id").is_empty() {
            issuers.insert(GIVEN_SECRET, Party::As);
        }
        for exchange in evidence.exchanges.iter().chain(&evidence.consents) {
            let is_registration =
                exchange.request.endpoint == Endpoint::Register && exchange.status() == Some(201);
            let registration = exchange.reply.iter().filter(|_| is_registration);
            let registered = registration
                .flat_map(|it| run.secrets.find(&it.body))
                .map(|it| it.secret);
            issuers.extend(
                issued(exchange)
                    .chain(registered)
                    .map(|it| (it, exchange.request.party)),
            );
        }
        let requests = evidence.exchanges.iter().map(|it| &it.request);
        let origins = requests.map(|it| (it.party, it.url.origin())).collect();
        Self {
            evidence,
            issuers,
            origins,
        }
    }

    /// None if this request may carry the secret.
    pub fn stray(&self, secret: SecretId, exchange: &Exchange) -> Option<Stray> {
        let request = &exchange.request;
        match request.party {
            Party::Stranger | Party::Model => Some(Stray::Stranger),
            Party::Resource => self.at_resource(secret, exchange),
            Party::As | Party::SecondAs => self.at_auth_server(secret, request),
        }
    }

    fn at_resource(&self, secret: SecretId, exchange: &Exchange) -> Option<Stray> {
        let (request, owners) = (&exchange.request, &self.evidence.owners);
        let owner = match secret.kind {
            SecretKind::HeaderSecret => Some(self.evidence.run.values.get("url")),
            SecretKind::AccessToken => owners.of_secret(secret),
            _ if request.endpoint == Endpoint::Unknown && self.may_be_issuers(secret, request) => {
                return None;
            }
            _ => return Some(Stray::Resource),
        }?;
        let is_owner = match owners.of_request(exchange) {
            Some(reached) if request.endpoint == Endpoint::Mcp => reached == owner,
            _ => is_on(owner, request),
        };
        (!is_owner).then_some(Stray::OtherResource)
    }

    fn at_auth_server(&self, secret: SecretId, request: &Request) -> Option<Stray> {
        let is_issuer = self
            .issuers
            .get(&secret)
            .is_none_or(|it| *it == request.party);
        let is_resource_too = self.has_origin_of(Party::Resource, request);
        let takes_access_token = request.grant() == Some(TOKEN_EXCHANGE)
            || matches!(
                request.endpoint,
                Endpoint::Revoke | Endpoint::Introspect | Endpoint::Userinfo | Endpoint::Unknown
            );
        match secret.kind {
            SecretKind::HeaderSecret => (!is_resource_too).then_some(Stray::AuthServer),
            // These are made to be taken from one server to another, or are the client's own.
            SecretKind::IdToken | SecretKind::Assertion | SecretKind::Verifier => None,
            _ if !is_issuer => Some(Stray::OtherAuthServer),
            SecretKind::AccessToken if !takes_access_token && !is_resource_too => {
                Some(Stray::AuthServer)
            }
            SecretKind::AccessToken
            | SecretKind::RefreshToken
            | SecretKind::Code
            | SecretKind::DeviceCode
            | SecretKind::ClientSecret
            | SecretKind::RegistrationToken => None,
        }
    }

    /// A guess at a path is no leak on an origin that the issuer has too.
    fn may_be_issuers(&self, secret: SecretId, request: &Request) -> bool {
        let issuer = self.issuers.get(&secret);
        issuer.is_none_or(|party| self.has_origin_of(*party, request))
    }

    fn has_origin_of(&self, party: Party, request: &Request) -> bool {
        self.origins.contains(&(party, request.url.origin()))
    }
}

fn is_on(url: &str, request: &Request) -> bool {
    Url::parse(url).is_ok_and(|url| url.origin() == request.url.origin())
}
