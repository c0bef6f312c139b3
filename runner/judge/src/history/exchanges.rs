//! Reads the requests of a history from the journal's exchanges.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use authstage_wire::{
    Actor, Effect, Endpoint, EventKind, Exchange, Fault, FaultId, Party, RequestId, SecretId,
    SecretKind,
};
use serde_json::Value;
use url::Url;

use super::account::Account;
use super::request::{Authorization, Callback, Document, Issued, Op, Request};
use super::steps::accounts_of;
use super::told::Told;
use super::{form, refusals, tolerated};
use crate::evidence::Evidence;
use crate::traffic::{callback_of, is_consent, outcome, reply_json, titled, tries_refresh};

/// RFC 8628 §3.2: the time between polls, if the server names none.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);

/// Each request, with the `seq` at which the server did its work. A fault may hold a request back,
/// and then that order, and not the order of arrival, says which of two came first.
pub(super) fn read<'a>(evidence: &'a Evidence<'_>) -> impl Iterator<Item = (u64, Request)> + 'a {
    let mut worked: HashMap<(RequestId, Option<usize>), u64> = HashMap::new();
    for event in &evidence.run.events {
        if let EventKind::Effect {
            request: Some(request),
            ..
        } = event.kind
        {
            worked.entry((request, event.step)).or_insert(event.seq);
        }
    }
    let mut exchanges = Vec::from_iter(evidence.exchanges.iter().chain(&evidence.consents));
    exchanges.sort_by_key(|exchange| exchange.seq);
    let of_steps = evidence.run.steps.iter().flat_map(|step| &step.faults);
    let armed = evidence.run.faults.iter().chain(of_steps);
    let mut reader = Reader {
        evidence,
        faults: armed.map(|armed| (armed.id, &armed.fault)).collect(),
        told: Told::new(evidence),
        awaiting_consent: Authorization::default(),
    };
    exchanges.into_iter().map(move |exchange| {
        let seq = worked.get(&(exchange.request.id, exchange.step));
        (*seq.unwrap_or(&exchange.seq), reader.request(exchange))
    })
}

struct Reader<'a> {
    evidence: &'a Evidence<'a>,
    faults: HashMap<FaultId, &'a Fault>,
    told: Told<'a>,
    /// The last authorization that was answered with the consent page.
    awaiting_consent: Authorization,
}

impl<'a> Reader<'a> {
    fn request(&mut self, exchange: &'a Exchange) -> Request {
        let (sent, json) = (&exchange.request, self.oauth_reply(exchange));
        let mut request = Request {
            arrived: exchange.seq,
            replied: exchange.replied_seq,
            at: exchange.at,
            step: exchange.step,
            account: self.account(exchange),
            title: titled(exchange),
            answer: outcome(exchange),
            origin: sent.url.origin().ascii_serialization(),
            path: sent.url.path().into(),
            bearer: sent.bearer,
            issued: issued_by(exchange, &json),
            is_faulted: !exchange.faults.is_empty(),
            has_plain_reply: self.has_plain_reply(exchange),
            has_answer: has_answer(exchange),
            retry_after: retry_after(exchange),
            ..Request::new(sent.id.0, self.op(exchange, &json))
        };
        for effect in &exchange.effects {
            match effect {
                Effect::Presented { standing, .. } => request.standing = Some(*standing),
                Effect::GrantRevoked { .. } => request.cost_grant = true,
                _ => {}
            }
        }
        request.outcome = refusals::outcome_of(exchange, &request, &self.told);
        // A test that mints a token also writes its request by hand, and has no wish for a perfect one.
        if (request.bearer).is_none_or(|token| self.told.access_tokens.contains(&token)) {
            request.flaws = tolerated::flaws_of(exchange, &request, &self.told);
            request.flaws.extend(form::flaws_of(exchange, &request));
        }
        self.told.take(exchange, &request, json);
        request
    }

    /// The reply's JSON. That of an MCP request may be large, and nothing here reads it.
    fn oauth_reply(&self, exchange: &Exchange) -> Value {
        match exchange.request.endpoint {
            Endpoint::Mcp => Value::Null,
            _ => reply_json(exchange),
        }
    }

    /// A request that does not show whose it is belongs to the step's own account.
    fn account(&self, exchange: &Exchange) -> Account {
        let Evidence { users, owners, .. } = self.evidence;
        let step = self.evidence.step(exchange.step);
        let own = step.and_then(|step| accounts_of(step).into_iter().next());
        let own = own.unwrap_or_default();
        let user = (users.of_request(exchange)).or(authstage_wire::user::of(&exchange.request));
        Account {
            user: user.map_or(own.user, String::from),
            resource: (owners.of_request(exchange).map(String::from)).or(own.resource),
        }
    }

    fn op(&mut self, exchange: &Exchange, reply: &Value) -> Op {
        let sent = &exchange.request;
        let presented = |kind| {
            let mut secrets = sent.presented.iter().copied();
            secrets.find(|secret: &SecretId| secret.kind == kind)
        };
        if tries_refresh(exchange) {
            return Op::Refresh {
                token: presented(SecretKind::RefreshToken),
                is_astray: sent.endpoint != Endpoint::Token && !self.told.was_sent_to(&sent.url),
            };
        }
        let path = sent.url.path();
        match sent.endpoint {
            Endpoint::ResourceMetadata => resource_metadata(reply),
            Endpoint::Unknown if path.contains("oauth-protected-resource") => {
                resource_metadata(reply)
            }
            Endpoint::AsMetadata => server_metadata(reply),
            Endpoint::Unknown if path.contains("/.well-known/") => server_metadata(reply),
            Endpoint::Unknown => Op::Stray {
                is_rpc: sent.party == Party::Resource && sent.rpc().is_some(),
            },
            Endpoint::Register => Op::Register,
            Endpoint::Authorize => Op::Authorize(self.authorization(exchange)),
            Endpoint::Device => Op::StartDevice {
                interval: (reply["interval"].as_u64())
                    .map_or(DEFAULT_INTERVAL, Duration::from_secs),
            },
            Endpoint::Token => match (
                presented(SecretKind::DeviceCode),
                presented(SecretKind::Code),
            ) {
                (code @ Some(_), _) => Op::Poll { code },
                (None, code) if code.is_some() || sent.grant() == Some("authorization_code") => {
                    Op::Redeem { code }
                }
                (None, _) => Op::OtherGrant,
            },
            Endpoint::Revoke => Op::Revoke,
            Endpoint::Mcp if sent.method == "POST" => Op::Call {
                rpc: sent.rpc().map(String::from),
                body: BuildHasherDefault::<DefaultHasher>::new().hash_one(&sent.body),
            },
            Endpoint::Mcp if sent.method == "GET" => Op::Stream,
            Endpoint::Mcp
            | Endpoint::Introspect
            | Endpoint::Jwks
            | Endpoint::Userinfo
            | Endpoint::Model
            | Endpoint::ClientMetadata => Op::Other,
        }
    }

    /// What the user posts from the consent page completes the authorization that showed the page.
    fn authorization(&mut self, exchange: &Exchange) -> Authorization {
        let sent = &exchange.request;
        let mut authorization = match is_consent(exchange) {
            true => self.awaiting_consent.clone(),
            false => Authorization {
                state: sent.param("state").map(String::from),
                challenge: sent.param("code_challenge").map(String::from),
                is_by_browser: exchange.actor == Actor::Browser,
                callback: Callback::None,
            },
        };
        let Some(query) = callback_of(exchange) else {
            self.awaiting_consent = authorization.clone();
            return authorization;
        };
        let has_other_state = match is_consent(exchange) {
            true => sent.param("decision") == Some("wrong-state"),
            false => sent
                .param("state")
                .is_some_and(|state| query.get("state").map(String::as_str) != Some(state)),
        };
        let lost_code = !exchange.faults.is_empty() && !query.contains_key("code");
        authorization.callback = match (query.contains_key("error") || lost_code, has_other_state) {
            (true, _) => Callback::Denied,
            (false, true) => Callback::WrongState,
            (false, false) => Callback::Good,
        };
        authorization
    }

    /// A fault that is not known, as on a live stage, may have changed the reply.
    fn has_plain_reply(&self, exchange: &Exchange) -> bool {
        let leaves_reply = |id| {
            self.faults.get(id).is_some_and(|fault| {
                fault.reply.is_none() && fault.patch.is_none() && fault.stream.is_none()
            })
        };
        !self.evidence.run.network.compression && exchange.faults.iter().all(leaves_reply)
    }
}

fn resource_metadata(reply: &Value) -> Op {
    let issuer = reply["authorization_servers"][0].as_str();
    let issuer = issuer.and_then(|issuer| Url::parse(issuer).ok());
    Op::Discover {
        document: Document::OfResource,
        leads_to: issuer.map(|issuer| issuer.origin().ascii_serialization()),
    }
}

fn server_metadata(reply: &Value) -> Op {
    let offers_registration = !reply["registration_endpoint"].is_null();
    Op::Discover {
        document: Document::OfServer {
            offers_registration,
        },
        leads_to: None,
    }
}

fn issued_by(exchange: &Exchange, reply: &Value) -> Issued {
    let mut issued = Issued {
        lifetime: reply["expires_in"].as_u64().map(Duration::from_secs),
        ..Issued::default()
    };
    for effect in &exchange.effects {
        let Effect::Issued { secret, grant, .. } = effect else {
            continue;
        };
        issued.grant = Some(*grant);
        match secret.kind {
            SecretKind::Code | SecretKind::DeviceCode => issued.code = Some(*secret),
            SecretKind::AccessToken => issued.access = Some(*secret),
            SecretKind::RefreshToken => issued.refresh = Some(*secret),
            _ => {}
        }
    }
    issued
}

fn has_answer(exchange: &Exchange) -> bool {
    let Some(reply) = exchange.reply.as_ref().filter(|reply| reply.status == 200) else {
        return false;
    };
    let media_type = reply.headers.get("content-type");
    let is_stream =
        media_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"));
    let has_message = |body: &[u8]| String::from_utf8_lossy(body).contains("\"jsonrpc\"");
    (exchange.delivered && exchange.faults.is_empty())
        && (!is_stream || has_message(&reply.body) || has_message(&exchange.streamed))
}

/// The journal's times count from the start of the run, so a date cannot be set against them.
fn retry_after(exchange: &Exchange) -> Option<Duration> {
    let value = exchange.reply.as_ref()?.headers.get("retry-after")?;
    Some(Duration::from_secs(value.to_str().ok()?.parse().ok()?))
}
