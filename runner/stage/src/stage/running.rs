//! A stage that is running.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use authstage_certs::Authority;
use authstage_fake_as::AuthServer;
use authstage_fake_mcp::McpServer;
use authstage_fake_model::Prompt;
use authstage_wire::{
    Actor, BROWSER_HEADER, Change, Clock, Endpoint, EventKind, Faults, GrantId, Journal, Ledger,
    Listening, Server, Wire, browser_key, header_value,
};
use reqwest::header::{HeaderMap, HeaderName};
use url::Url;

/// A running authorization server and MCP resource. Clones are the same stage, which stops when
/// the last one is dropped.
#[derive(Clone)]
pub struct Stage(pub(super) Arc<Parts>);

pub(super) struct Parts {
    pub wire: Wire,
    pub authority: Arc<Authority>,
    pub auth: Arc<AuthServer>,
    pub second_auth: Arc<AuthServer>,
    pub mcp: Arc<McpServer>,
    pub second_mcp: Option<Arc<McpServer>>,
    pub proxy_url: Option<String>,
    pub proxied_names: Vec<String>,
    pub model_url: Option<String>,
    pub public_key: Option<Vec<u8>>,
    pub client_metadata_url: String,
    pub credentials: BTreeMap<String, String>,
    pub origins: Vec<Url>,
    pub listening: Vec<Listening>,
    pub browser: OnceLock<reqwest::Client>,
}

impl Stage {
    /// The URL that a client is given.
    pub fn mcp_url(&self) -> &str {
        self.0.mcp.url()
    }

    /// The URL of the second resource, if the scenario has one.
    pub fn second_url(&self) -> Option<&str> {
        self.0.second_mcp.as_ref().map(|server| server.url())
    }

    /// The proxy that a client must go through, if the settings put one in front.
    pub fn proxy_url(&self) -> Option<&str> {
        self.0.proxy_url.as_deref()
    }

    /// The host names that only the proxy knows.
    pub fn proxied_names(&self) -> &[String] {
        &self.0.proxied_names
    }

    /// The origin of the scripted model, if the stage has one.
    pub fn model_url(&self) -> Option<&str> {
        self.0.model_url.as_deref()
    }

    /// What to ask an agent that knows the resource as `stage`, so that the model has it call the tool.
    pub fn prompt(&self) -> Option<String> {
        let prompt = Prompt {
            tool: self.0.mcp.tool().into(),
            server: "stage".into(),
            text: "hello".into(),
        };
        self.model_url().map(|_| prompt.to_string())
    }

    /// The SubjectPublicKeyInfo of the one certificate of this stage that has no flaw.
    pub fn public_key(&self) -> Option<&[u8]> {
        self.0.public_key.as_deref()
    }

    /// The authorization server's issuer identifier.
    pub fn issuer(&self) -> &str {
        self.0.auth.issuer()
    }

    /// The certificate that a client must trust.
    pub fn ca_pem(&self) -> &str {
        self.0.authority.ca_pem()
    }

    /// A client id for a server that takes client ID metadata documents.
    pub fn client_metadata_url(&self) -> &str {
        &self.0.client_metadata_url
    }

    /// The id of the pre-registered client, and its secret if it has one.
    pub fn pre_registered(&self) -> Option<(String, Option<String>)> {
        self.0.auth.pre_registered()
    }

    /// What the settings require a client to be given beforehand, under the names that the official
    /// conformance suite uses in `MCP_CONFORMANCE_CONTEXT`. Most of the values are secrets.
    pub fn credentials(&self) -> &BTreeMap<String, String> {
        &self.0.credentials
    }

    /// Whether a URL is on one of the stage's origins.
    pub fn owns(&self, url: &Url) -> bool {
        self.0
            .origins
            .iter()
            .any(|own| own.origin() == url.origin())
    }

    /// Whether a URL is a page at which an authorization server of this stage asks the user.
    pub fn is_authorization_url(&self, url: &Url) -> bool {
        [&self.0.auth, &self.0.second_auth]
            .into_iter()
            .any(|server| {
                Url::parse(server.issuer()).is_ok_and(|issuer| issuer.origin() == url.origin())
                    && server
                        .routes()
                        .contains(&(url.path().to_owned(), Endpoint::Authorize))
            })
    }

    /// The stage's own values for `{{placeholders}}`: `url`, `origin`, `resource`, `resource_metadata`,
    /// `issuer`, `issuer_origin`, `authorization_endpoint`, `token_endpoint`, `second_issuer`, `stranger`, and
    /// `plain_origin`, an HTTP origin of the authorization server's that serves nothing.
    pub fn placeholders(&self) -> BTreeMap<String, String> {
        self.0.wire.placeholders()
    }

    /// The record of everything that happened.
    pub fn journal(&self) -> &Journal {
        self.0.wire.journal()
    }

    /// Every path that one of the stage's servers answers at.
    pub fn paths(&self) -> Vec<String> {
        let stage = &self.0;
        let auth = [&stage.auth, &stage.second_auth].map(|server| server.routes());
        let resources = [&stage.mcp].into_iter().chain(&stage.second_mcp);
        let routes = auth
            .into_iter()
            .chain(resources.map(|server| server.routes()));
        routes.flatten().map(|(path, _)| path).collect()
    }

    /// Every secret so far.
    pub fn ledger(&self) -> &Ledger {
        self.0.wire.ledger()
    }

    /// The servers' clock.
    pub fn clock(&self) -> &Clock {
        self.0.wire.clock()
    }

    /// The armed faults.
    pub fn faults(&self) -> &Faults {
        self.0.wire.faults()
    }

    /// The authorization server: to mint a token, see the grants or draw the consent page.
    pub fn auth(&self) -> &AuthServer {
        &self.0.auth
    }

    /// Changes the state of the servers.
    pub fn apply(&self, change: Change) {
        self.0.wire.apply(change);
    }

    /// Lets time pass as it does while the machine is suspended: the date moves on, and every
    /// connection closes. The caller moves the client's clock.
    pub fn sleep(&self, seconds: u32) {
        self.clock().sleep(seconds);
        let servers = [&self.0.auth, &self.0.second_auth];
        let may_end_login = servers.iter().any(|server| server.has_outlived_a_login());
        self.journal().record(
            Actor::Runner,
            EventKind::Slept {
                seconds,
                may_end_login,
            },
        );
        self.0.wire.hang_up();
    }

    /// Lifts the time limits of connections and of held requests, for a client in a debugger.
    pub fn be_patient(&self) {
        self.0.wire.be_patient();
        self.faults().set_cap(authstage_wire::NO_LIMIT);
    }

    /// Revokes some grants or, for any other change, expires their access tokens. `owner` says in
    /// the trace whose grants they are.
    pub fn change_grants(&self, change: Change, grants: &[GrantId], owner: String) {
        let event = EventKind::GrantsChanged {
            change,
            grants: grants.to_vec(),
            owner,
        };
        self.journal().record(Actor::Runner, event);
        for server in [&self.0.auth, &self.0.second_auth] {
            match change {
                Change::RevokeGrant => server.revoke_grants(grants),
                _ => server.expire_grants(grants),
            }
        }
    }

    /// Forgets every fault, client, token, session and event. The ledger stays, so that old secrets
    /// are still redacted.
    pub fn reset(&self) {
        self.faults().clear();
        self.0.auth.reset();
        self.0.second_auth.reset();
        self.0.mcp.reset();
        self.0.second_mcp.iter().for_each(|server| server.reset());
        self.journal().clear();
    }

    /// Closes every port and connection, and lets go of the observer. The journal can still be read.
    pub fn shutdown(&self) {
        self.0.listening.iter().for_each(Listening::stop);
        self.0.wire.set_observer(None);
    }

    /// An HTTP client that trusts the stage's CA, uses no proxy but the stage's, and follows no redirect.
    pub fn client(&self) -> reqwest::Client {
        self.http_client(HeaderMap::new())
    }

    /// Like [`client`](Self::client), but the journal takes its requests for the browser's. No fault
    /// matches one that has the [`SECOND_TRY`](authstage_wire::SECOND_TRY) header.
    pub fn browser(&self) -> reqwest::Client {
        let mark = (
            HeaderName::from_static(BROWSER_HEADER),
            header_value(browser_key()),
        );
        let make = || self.http_client(HeaderMap::from_iter([mark]));
        self.0.browser.get_or_init(make).clone()
    }

    fn http_client(&self, headers: HeaderMap) -> reqwest::Client {
        let loopback = [
            SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            SocketAddr::from((Ipv6Addr::LOCALHOST, 0)),
        ];
        let (proxy, names) = (self.0.proxy_url.clone(), self.0.proxied_names.clone());
        let by_name = move |url: &Url| {
            proxy
                .clone()
                .filter(|_| names.iter().any(|name| url.host_str() == Some(name)))
        };
        let tls = self.0.authority.client_config();
        reqwest::Client::builder()
            .tls_backend_preconfigured(tls.expect("the CA was good enough to start the stage"))
            .resolve_to_addrs("localhost", &loopback)
            .no_proxy()
            .proxy(reqwest::Proxy::custom(by_name))
            .redirect(reqwest::redirect::Policy::none())
            .default_headers(headers)
            .build()
            .expect("a client with its TLS ready-made has nothing left to fail on")
    }
}
