//! What one request amounts to.

use std::collections::BTreeMap;

use authstage_wire::{
    Actor, Effect, Endpoint, Event, EventKind, Exchange, Party, SecretId, SecretKind,
};
use serde_json::Value;
use url::Url;

/// The codes and tokens that a request was given.
pub fn issued(exchange: &Exchange) -> impl Iterator<Item = SecretId> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::Issued { secret, .. } => Some(*secret),
        _ => None,
    })
}

pub fn issued_token(exchange: &Exchange) -> bool {
    exchange.actor != Actor::Runner
        && issued(exchange).any(|secret| secret.kind == SecretKind::AccessToken)
}

/// Whether the request completed a login that needs the user.
pub fn is_login(exchange: &Exchange) -> bool {
    issued_token(exchange)
        && exchange
            .request
            .presented
            .iter()
            .any(|secret| matches!(secret.kind, SecretKind::Code | SecretKind::DeviceCode))
}

pub fn is_refresh(exchange: &Exchange) -> bool {
    exchange.request.grant() == Some("refresh_token")
}

/// Whether it was meant as a refresh, even if the server cannot read it as one.
pub(crate) fn tries_refresh(exchange: &Exchange) -> bool {
    let in_json = |json: &Value| json["grant_type"] == "refresh_token";
    is_refresh(exchange) || exchange.request.json.as_ref().is_some_and(in_json)
}

/// The receipts of the tools that a request ran.
pub fn receipts(exchange: &Exchange) -> impl Iterator<Item = &str> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::ToolRan { receipt, .. } => Some(receipt.as_str()),
        _ => None,
    })
}

/// Whether a secret is one that a login is made of.
pub fn is_token(secret: SecretId) -> bool {
    matches!(
        secret.kind,
        SecretKind::AccessToken | SecretKind::RefreshToken
    )
}

/// Whether a token reply reached the client with nothing cut out of it.
pub fn arrived_whole(exchange: &Exchange) -> bool {
    let is_readable = |body: &[u8]| {
        exchange.faults.is_empty()
            || serde_json::from_slice::<Value>(body).is_ok_and(|json| {
                let has = |key: &str| json[key].is_string();
                let needs_both = issued(exchange).any(|it| it.kind == SecretKind::RefreshToken);
                has("access_token") && (has("refresh_token") || !needs_both)
            })
    };
    let reply = exchange.reply.as_ref().filter(|_| exchange.delivered);
    reply.is_some_and(|reply| reply.status == 200 && is_readable(&reply.body))
}

/// Whether the resource served the request to a holder of a token.
pub fn served(exchange: &Exchange, wanted: Option<&str>) -> bool {
    let is_wanted = |effect: &Effect| match effect {
        Effect::Served { rpc } => wanted.is_none_or(|wanted| wanted == rpc),
        _ => false,
    };
    !exchange.request.presented.is_empty() && exchange.effects.iter().any(is_wanted)
}

/// What the consent page posts is the user's doing.
pub fn is_consent(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    request.endpoint == Endpoint::Authorize
        && request.method == "POST"
        && request.param("ticket").is_some()
}

/// The query with which an authorization sent the browser back to the client.
pub fn callback_of(exchange: &Exchange) -> Option<BTreeMap<String, String>> {
    if exchange.request.endpoint != Endpoint::Authorize {
        return None;
    }
    let location = exchange.reply.as_ref()?.headers.get("location")?;
    let location = Url::parse(location.to_str().ok()?).ok()?;
    Some(location.query_pairs().into_owned().collect())
}

/// Whether a request rests on an earlier login.
pub fn uses_login(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    is_refresh(exchange) || (request.bearer.is_some() && request.method == "POST")
}

/// A healthy client is refused too, as it discovers the servers and probes for a revision.
pub fn went_badly(exchange: &Exchange) -> bool {
    let Some(status) = exchange.status() else {
        return true;
    };
    match exchange.request.endpoint {
        _ if !exchange.faults.is_empty() => status >= 400,
        Endpoint::Register | Endpoint::Authorize | Endpoint::Token => status >= 400,
        _ => uses_login(exchange) && matches!(status, 401 | 403 | 404),
    }
}

/// The error code and the reason with which the server itself turned a request down.
pub fn refusal(exchange: &Exchange) -> Option<(&str, &str)> {
    exchange.effects.iter().find_map(|effect| match effect {
        Effect::Refused { error, detail, .. } => Some((error.as_str(), detail.as_str())),
        _ => None,
    })
}

pub(crate) fn client_id(exchange: &Exchange) -> Option<String> {
    let in_body = exchange.request.param("client_id").map(str::to_owned);
    in_body.or_else(|| Some(exchange.request.basic()?.id))
}

/// Null unless the reply is JSON.
pub(crate) fn reply_json(exchange: &Exchange) -> Value {
    let parsed = (exchange.reply.as_ref()).map(|reply| serde_json::from_slice(&reply.body));
    parsed.and_then(Result::ok).unwrap_or_default()
}

/// What the client was answered, such as `400 invalid_grant` or `no reply`.
pub(crate) fn outcome(exchange: &Exchange) -> String {
    let json = reply_json(exchange);
    // A fault may have reworded the server's refusal.
    let error = json["error"]
        .as_str()
        .or(refusal(exchange).map(|(error, _)| error));
    match (exchange.status().filter(|_| exchange.delivered), error) {
        (None, _) => "no reply".into(),
        (Some(status), Some(error)) => format!("{status} {error}"),
        (Some(200), None) => "a reply that could not be read".into(),
        (Some(status), None) => status.to_string(),
    }
}

/// Such as `POST /token (refresh_token)`.
pub(crate) fn titled(exchange: &Exchange) -> String {
    let request = &exchange.request;
    let detail = request
        .rpc()
        .or(request.grant())
        .map(|detail| format!(" ({detail})"));
    format!(
        "{} {}{}",
        request.method,
        request.url.path(),
        detail.unwrap_or_default()
    )
}

/// Whether the client has so much as connected to one of the stage's servers.
pub fn was_reached(events: &[Event]) -> bool {
    events.iter().any(|event| match event.kind {
        EventKind::Arrived(ref sent) => event.actor == Actor::Client && sent.party != Party::Model,
        EventKind::HandshakeFailed { .. } => true,
        _ => false,
    })
}
