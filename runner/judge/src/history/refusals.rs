//! What came of a request, and what a refusal says of the client.

use authstage_wire::{Effect, Exchange, SecretKind};
use serde_json::Value;
use url::Url;

use super::request::{Callback, Op, Outcome, Refusal, Request};
use super::told::Told;
use super::tolerated::was_given_a_scope;
use crate::departure::{Departure, Kind};
use crate::redirects::{is_safe, redirect_uris};
use crate::traffic::{arrived_whole, callback_of, client_id, refusal, reply_json};
use crate::words::gist;

/// The errors that ask the client to try again.
const PASSING: [&str; 5] = [
    "authorization_pending",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "use_dpop_nonce",
];
/// The errors that answer a correct request.
const BLAMELESS: [&str; 2] = ["access_denied", "expired_token"];

pub(super) fn outcome_of(exchange: &Exchange, request: &Request, told: &Told<'_>) -> Outcome {
    let is_mcp = matches!(request.op, Op::Call { .. } | Op::Stream);
    // A client hangs up on a stream, or on a refusal, once it has read what it needs.
    let Some(status) = exchange.status().filter(|_| exchange.delivered || is_mcp) else {
        return Outcome::Lost;
    };
    let own_error = refusal(exchange).map(|(error, _)| error.to_owned());
    if is_mcp && status < 300 {
        return Outcome::Ok;
    }
    let body = reply_json(exchange);
    let in_callback = || callback_of(exchange)?.remove("error");
    let error = (body["error"].as_str().map(String::from)).or_else(in_callback);
    let is_passing = (error.iter().chain(&own_error)).any(|code| PASSING.contains(&code.as_str()));
    let is_denied =
        matches!(&request.op, Op::Authorize(asked) if asked.callback == Callback::Denied);
    let is_final = match status {
        _ if is_passing => false,
        408 | 429 | 500.. => false,
        _ if own_error.is_some() || is_denied => true,
        // A 403 with no OAuth error comes from something in front of the token endpoint.
        403 if request.is_refresh() => error.is_some(),
        400.. => true,
        300.. if !matches!(request.op, Op::Authorize(_)) => false,
        _ => return success_of(exchange, request, &body),
    };
    if !is_final {
        return Outcome::Transient(error);
    }
    let mut refused = Refusal {
        status,
        error,
        own_error,
        blame: None,
    };
    refused.blame = blame(exchange, request, &refused, told);
    Outcome::Refused(refused)
}

/// A fault may have spoilt a reply that tells of success.
fn success_of(exchange: &Exchange, request: &Request, body: &Value) -> Outcome {
    let is_whole = match request.op {
        Op::Redeem { .. } | Op::Poll { .. } | Op::Refresh { .. } | Op::OtherGrant => {
            // A fault that answered in the server's place has cost the client nothing.
            if request.issued.access.is_none() && request.is_faulted {
                return Outcome::Transient(None);
            }
            arrived_whole(exchange)
        }
        Op::Discover { .. } | Op::Register => body.is_object() || !request.is_faulted,
        _ => true,
    };
    if is_whole { Outcome::Ok } else { Outcome::Lost }
}

/// None if a correct client would have been refused too.
fn blame(
    exchange: &Exchange,
    request: &Request,
    refused: &Refusal,
    told: &Told<'_>,
) -> Option<Departure> {
    let is_blameless = (refused.error.iter().chain(&refused.own_error))
        .any(|code| BLAMELESS.contains(&code.as_str()));
    let body = reply_json(exchange);
    let reason = (refusal(exchange).map(|(_, detail)| detail))
        .or(body["error_description"].as_str())
        .or(body["error"]["message"].as_str());
    let refused_as = |kind| {
        let because = reason.map(|reason| format!(": {reason}"));
        let (title, answer) = (&request.title, &request.answer);
        let message = format!("the server refused {title} with {answer}");
        let departure = request.departure(kind, message + &because.unwrap_or_default());
        departure.signed(gist(reason.unwrap_or(answer)))
    };
    match &request.op {
        Op::Call { .. } => (missing_scheme(exchange, request, refused, told))
            .or_else(|| scope_left_out(exchange, told))
            .or_else(|| is_call_at_fault(request, refused).then(|| refused_as(Kind::CallRefused))),
        Op::Register if told.has_given_id() => Some(refused_as(Kind::GivenIdUnused)),
        Op::Register => Some(refused_as(Kind::LoginRefused)),
        _ if is_blameless => None,
        Op::Refresh { .. } if request.presented_dead_secret() => None,
        Op::Authorize(_) | Op::Redeem { .. } if is_forgotten(exchange, request, refused, told) => {
            Some(refused_as(Kind::ForgottenIdKept))
        }
        Op::Authorize(_) if refused.status == 400 => {
            let (kind, is_proved) =
                refused_redirect(exchange, refused, told).unwrap_or((Kind::LoginRefused, false));
            Some(refused_as(kind).proved_if(is_proved))
        }
        Op::Authorize(_)
        | Op::StartDevice { .. }
        | Op::Redeem { .. }
        | Op::Poll { .. }
        | Op::Refresh { .. }
        | Op::OtherGrant => other_client(exchange, request, refused, told).or_else(|| {
            let (kind, is_proved) = kind_by_error(exchange, request, refused, told);
            Some(refused_as(kind).proved_if(is_proved))
        }),
        Op::Discover { .. } | Op::Revoke | Op::Stream | Op::Stray { .. } | Op::Other => None,
    }
}

/// The kind of a refusal by the authorization server, and whether the refusal proves it.
fn kind_by_error(
    exchange: &Exchange,
    request: &Request,
    refused: &Refusal,
    told: &Told<'_>,
) -> (Kind, bool) {
    let has = |name| exchange.request.param(name).is_some();
    match (refused.own_error.as_deref(), request.is_refresh()) {
        (Some("invalid_scope"), true) if has("scope") => (Kind::RefreshTooWide, true),
        (Some("invalid_scope"), false) if has("scope") => {
            (Kind::ScopeInvented, !was_given_a_scope(exchange, told))
        }
        (Some("invalid_scope"), false) => (Kind::ScopeLeftOut, false),
        (Some("invalid_target"), _) if has("resource") => (Kind::ResourceAltered, false),
        (Some("invalid_target"), true) => (Kind::RefreshWithoutResource, true),
        (Some("invalid_target"), false) => (Kind::NoResource, true),
        (Some("invalid_client"), _) if withholds_secret(exchange, request, told) => {
            (Kind::SecretUnused, true)
        }
        (_, true) => (Kind::RefreshRefused, false),
        (_, false) => (Kind::LoginRefused, false),
    }
}

/// Whether the server no longer takes a registration that it gave to the client.
fn is_forgotten(
    exchange: &Exchange,
    request: &Request,
    refused: &Refusal,
    told: &Told<'_>,
) -> bool {
    let Some(id) = client_id(exchange) else {
        return false;
    };
    // The token endpoint says the same to a client that authenticates wrongly.
    let is_about_id = matches!(request.op, Op::Authorize(_)) || told.logged_in_as(&id);
    refused.own_error.as_deref() == Some("invalid_client")
        && told.registered.get(&id) == Some(&exchange.request.party)
        && is_about_id
}

fn withholds_secret(exchange: &Exchange, request: &Request, told: &Told<'_>) -> bool {
    let sent = &exchange.request;
    let was_issued = told.registration.as_ref().is_some_and(|(_, reply)| {
        let is_own = client_id(exchange).is_none_or(|id| reply["client_id"] == id);
        is_own && reply["client_secret"].is_string()
    });
    was_issued
        && !matches!(request.op, Op::Authorize(_))
        && sent.basic().is_none()
        && (sent.presented.iter()).all(|secret| secret.kind != SecretKind::ClientSecret)
}

fn other_client(
    exchange: &Exchange,
    request: &Request,
    refused: &Refusal,
    told: &Told<'_>,
) -> Option<Departure> {
    let Op::Refresh { token, .. } = request.op else {
        return None;
    };
    let (now, then) = (client_id(exchange)?, told.clients.get(&token?)?);
    if now == *then || refused.own_error.is_none() {
        return None;
    }
    let message = "the refresh named another client id than the login had";
    let departure = request.departure(Kind::OtherClient, message);
    // Only the server that issued the token says how it stands.
    let departure = departure.proved_if(request.standing.is_some());
    Some(departure.actual(format!("{now}, in place of {then}")))
}

/// A 401 is how a server asks for a token, unless it answers one that is still good.
fn is_call_at_fault(request: &Request, refused: &Refusal) -> bool {
    let is_about_request = match refused.status {
        401 => refused.own_error.is_some() && !request.presented_dead_secret(),
        _ => true,
    };
    is_about_request && !request.is_faulted && request.bearer.is_some()
}

fn missing_scheme(
    exchange: &Exchange,
    request: &Request,
    refused: &Refusal,
    told: &Told<'_>,
) -> Option<Departure> {
    let sent = &exchange.request;
    let has_scheme = ["bearer", "dpop"].map(|scheme| sent.authorization(scheme).is_some());
    let is_challenged = refused.status == 401 && !request.is_faulted;
    let has_token = (sent.presented.iter()).any(|secret| secret.kind == SecretKind::AccessToken);
    if !is_challenged || !has_token || has_scheme.contains(&true) {
        return None;
    }
    let title = &request.title;
    let message = format!("the Authorization header of {title} does not start with `Bearer `");
    // A client may take its scheme from a `token_type` that a fault made up.
    let (scheme, _) = sent
        .header("authorization")?
        .split_once(' ')
        .unwrap_or_default();
    let was_told = !scheme.is_empty() && told.was_given(scheme);
    Some((request.departure(Kind::NoBearer, message)).proved_if(!was_told))
}

/// A 403 for a scope that the first challenge had named, and that the login did not ask for.
fn scope_left_out(exchange: &Exchange, told: &Told<'_>) -> Option<Departure> {
    let scope = exchange.effects.iter().find_map(|effect| match effect {
        Effect::Refused { missing_scope, .. } => missing_scope.as_deref(),
        _ => None,
    })?;
    let login = told.first_authorization?;
    let lists_scope = |scopes: &str| scopes.split(' ').any(|listed| listed == scope);
    let asked = login.request.param("scope").unwrap_or_default();
    if !lists_scope(told.challenged_scopes.as_deref()?) || lists_scope(asked) {
        return None;
    }
    let message = format!("the login did not ask for the scope {scope}, which the challenge named");
    Some(Departure {
        step: login.step,
        request: Some(login.request.id),
        ..Departure::new(Kind::ScopeLeftOut, message)
    })
}

/// Why the server would not send the browser back, and whether that is proved of the client.
fn refused_redirect(
    exchange: &Exchange,
    refused: &Refusal,
    told: &Told<'_>,
) -> Option<(Kind, bool)> {
    let uri = exchange.request.param("redirect_uri")?;
    if refused.own_error.as_deref() == Some("invalid_client") {
        return None;
    }
    if !is_safe(uri) {
        return Some((Kind::BadRedirect, true));
    }
    let (asked, (registration, reply)) = (Url::parse(uri).ok()?, told.registration.as_ref()?);
    let urls_in = |metadata: &Value| {
        Vec::from_iter(redirect_uris(metadata).filter_map(|uri| Url::parse(uri).ok()))
    };
    let listed = urls_in(reply);
    let is_own = client_id(exchange).is_none_or(|id| reply["client_id"] == id);
    if listed.is_empty() || listed.contains(&asked) || !is_own {
        return None;
    }
    let is_alike = |url: &Url| (url.host(), url.path()) == (asked.host(), asked.path());
    if listed.iter().any(is_alike) {
        return Some((Kind::PortDiffers, false));
    }
    // A server may register less than it was asked to.
    let mut sent = registration.request.json.iter().flat_map(urls_in);
    (!sent.any(|url| is_alike(&url))).then_some((Kind::BadRedirect, true))
}
