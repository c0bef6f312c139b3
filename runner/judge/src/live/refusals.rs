//! What an authorization server told a client not to use, whether it meant it or a fault did.

use std::collections::BTreeMap;

use authstage_wire::{Effect, Endpoint, Event, EventKind, Exchange, Reply, SecretKind};
use serde_json::Value;
use url::Url;

use crate::traffic::{is_refresh, issued};

const INVALID_GRANT: &str = "invalid_grant";

/// The query with which an authorization sent the browser back to the client.
pub fn callback_of(exchange: &Exchange) -> Option<BTreeMap<String, String>> {
    (exchange.request.endpoint == Endpoint::Authorize).then_some(())?;
    let location = exchange.reply.as_ref()?.headers.get("location")?;
    let location = Url::parse(location.to_str().ok()?).ok()?;
    Some(location.query_pairs().into_owned().collect())
}

/// Whether an authorization came back with an error, or a fault took its code out.
pub(super) fn was_denied(exchange: &Exchange) -> bool {
    callback_of(exchange).is_some_and(|query| {
        let is_altered = !exchange.faults.is_empty() && issued(exchange).next().is_some();
        let lost_code = is_altered && !query.contains_key("code");
        query.contains_key("error") || lost_code
    })
}

/// Whether `exchange` asks for tokens on the strength of an authorization that was denied.
pub(super) fn redeems_denial(exchange: &Exchange, all: &[Exchange]) -> bool {
    if exchange.request.grant() != Some("authorization_code") {
        return false;
    }
    let presented = &exchange.request.presented;
    let mut callbacks =
        (all.iter()).filter(|it| it.seq < exchange.seq && callback_of(it).is_some());
    let source = match presented.iter().find(|it| it.kind == SecretKind::Code) {
        Some(code) => callbacks.find(|it| issued(it).any(|secret| secret == *code)),
        None => callbacks.next_back(),
    };
    source.is_some_and(was_denied)
}

/// Whether a refresh was told that its token is dead.
pub fn ended_grant(exchange: &Exchange) -> bool {
    let is_refusal =
        |it: &Effect| matches!(it, Effect::Refused { error, .. } if error == INVALID_GRANT);
    let is_said = exchange.reply.as_deref().is_some_and(says_invalid_grant);
    is_refresh(exchange) && (is_said || exchange.effects.iter().any(is_refusal))
}

/// The refusal that a reply stands for. A client cannot tell a fault's `invalid_grant` from the
/// server's, so the rules must not either.
pub(super) fn implied_by(event: &Event) -> Option<Event> {
    let EventKind::Replied { request, reply } = &event.kind else {
        return None;
    };
    says_invalid_grant(reply).then(|| Event {
        kind: EventKind::Effect {
            request: Some(*request),
            effect: Effect::Refused {
                error: INVALID_GRANT.into(),
                detail: "the reply says so".into(),
                missing_scope: None,
            },
        },
        ..event.clone()
    })
}

fn says_invalid_grant(reply: &Reply) -> bool {
    (400..500).contains(&reply.status)
        && serde_json::from_slice::<Value>(&reply.body).is_ok_and(|it| it["error"] == INVALID_GRANT)
}
