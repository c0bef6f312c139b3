//! What the client has been told so far.
//!
//! The fakes record a deviation against their own settings. A fault may have told the client
//! something else, and a client that does as it was told has not departed from anything.

use std::collections::{HashMap, HashSet, VecDeque};

use authstage_wire::{Exchange, Party, SecretId};
use serde_json::Value;
use url::Url;

use super::request::{Document, Op, Request};
use crate::evidence::Evidence;
use crate::traffic::{client_id, issued};

/// How many replies that a fault changed are remembered.
const ALTERED_REPLIES: usize = 32;

pub(super) struct Told<'a> {
    pub evidence: &'a Evidence<'a>,
    /// The headers and bodies of the last replies that a fault changed.
    altered: VecDeque<String>,
    /// None until the client has looked for the resource's metadata.
    pub found_resource_metadata: Option<bool>,
    /// True once a request that named the resource has been refused.
    pub resource_was_refused: bool,
    /// True if a fault changed the last reply to `initialize`, or the server's metadata.
    pub handshake_was_altered: bool,
    pub server_metadata_was_altered: bool,
    /// True if the client sends `notifications/initialized` at any time in the run.
    pub sends_initialized: bool,
    /// The steps in which the client was given a session id.
    pub steps_with_session: HashSet<Option<usize>>,
    /// The ids of messages whose reply never reached the client, which it may therefore send again.
    pub unanswered_ids: HashSet<String>,
    /// The last registration, with its reply.
    pub registration: Option<(&'a Exchange, Value)>,
    /// The server that gave each client id, in a reply that no fault changed.
    pub registered: HashMap<String, Party>,
    /// The scopes that the first challenge named, and the first authorization.
    pub challenged_scopes: Option<String>,
    pub first_authorization: Option<&'a Exchange>,
    /// The access tokens that were issued to the client, and not minted by hand.
    pub access_tokens: HashSet<SecretId>,
    /// The client id under which each token was issued.
    pub clients: HashMap<SecretId, String>,
}

impl<'a> Told<'a> {
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        Self {
            evidence,
            altered: VecDeque::new(),
            found_resource_metadata: None,
            resource_was_refused: false,
            handshake_was_altered: false,
            server_metadata_was_altered: false,
            sends_initialized: (evidence.exchanges.iter())
                .any(|sent| sent.request.rpc() == Some("notifications/initialized")),
            steps_with_session: HashSet::new(),
            unanswered_ids: HashSet::new(),
            registration: None,
            registered: HashMap::new(),
            challenged_scopes: None,
            first_authorization: None,
            access_tokens: HashSet::new(),
            clients: HashMap::new(),
        }
    }

    /// Whether a reply that a fault changed had this value in it, and not as part of a longer one.
    pub fn was_given(&self, value: &str) -> bool {
        let ends_value = |next: char| next.is_whitespace() || "\",".contains(next);
        self.altered.iter().any(|reply| {
            let mut rests = reply.split(value).skip(1);
            rests.any(|rest| rest.starts_with(ends_value))
        })
    }

    pub fn logged_in_as(&self, client_id: &str) -> bool {
        self.clients.values().any(|id| id == client_id)
    }

    pub fn was_sent_to(&self, url: &Url) -> bool {
        self.was_given(url.as_str()) || self.was_given(url.path())
    }

    pub fn has_given_id(&self) -> bool {
        !self.evidence.run.values.get("client_id").is_empty()
    }

    pub fn take(&mut self, exchange: &'a Exchange, request: &Request, reply: Value) {
        let sent = &exchange.request;
        let is_altered = request.is_faulted && !request.has_plain_reply;
        if is_altered {
            self.remember_reply(exchange);
        }
        match &request.op {
            Op::Discover { document, .. } if *document == Document::OfResource => {
                let was_found = self.found_resource_metadata == Some(true);
                self.found_resource_metadata = Some(was_found || request.is_ok());
            }
            Op::Discover { .. } => self.server_metadata_was_altered |= is_altered,
            Op::Register if request.is_ok() => {
                let id = reply["client_id"].as_str().filter(|_| !request.is_faulted);
                (self.registered).extend(id.map(|id| (id.to_owned(), exchange.request.party)));
                self.registration = Some((exchange, reply));
            }
            Op::Authorize(_) => _ = self.first_authorization.get_or_insert(exchange),
            Op::Call { .. } => self.take_call(exchange, request, is_altered),
            _ => {}
        }
        if request.was_challenged() && self.challenged_scopes.is_none() {
            self.challenged_scopes = Some(challenged_scopes(exchange).unwrap_or_default());
        }
        self.access_tokens.extend(request.issued.access);
        self.resource_was_refused |=
            sent.param("resource").is_some() && request.refusal().is_some();
        if let Some(client) = client_id(exchange) {
            (self.clients).extend(issued(exchange).map(|secret| (secret, client.clone())));
        }
    }

    fn take_call(&mut self, exchange: &Exchange, request: &Request, is_altered: bool) {
        if request.rpc() == Some("initialize") && request.is_ok() {
            self.handshake_was_altered = is_altered;
            let mut replies = exchange.reply.iter();
            if replies.any(|reply| reply.headers.contains_key("mcp-session-id")) {
                self.steps_with_session.insert(request.step);
            }
        }
        if request.is_faulted || !exchange.delivered {
            self.unanswered_ids.extend(message_id(exchange));
        }
    }

    fn remember_reply(&mut self, exchange: &Exchange) {
        let Some(reply) = &exchange.reply else { return };
        let headers = reply.headers.values().map(|value| value.as_bytes());
        let parts = headers.chain([&reply.body[..]]);
        let text = String::from_iter(parts.map(|part| String::from_utf8_lossy(part) + "\n"));
        if !self.altered.contains(&text) {
            self.altered.push_front(text);
            self.altered.truncate(ALTERED_REPLIES);
        }
    }
}

pub(super) fn message_id(exchange: &Exchange) -> Option<String> {
    Some(exchange.request.json.as_ref()?.get("id")?.to_string())
}

fn challenged_scopes(exchange: &Exchange) -> Option<String> {
    let challenge = exchange.reply.as_ref()?.headers.get("www-authenticate")?;
    let (_, rest) = challenge.to_str().ok()?.split_once("scope=\"")?;
    Some(rest.split('"').next()?.to_owned())
}
