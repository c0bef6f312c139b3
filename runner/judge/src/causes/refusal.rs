//! A request that the server turned down, and that the client did not get past.

use authstage_wire::{Effect, Endpoint, Exchange, SecretKind};
use serde_json::Value;
use url::Url;

use super::cause::Cause;
use super::lost_login::{is_final, is_misaddressed, presents_dead_token};
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::redirects::{is_safe, redirect_uris};
use crate::traffic::{outcome, refusal, reply_json, titled, tries_refresh};

/// These answer a correct request.
const NO_COMPLAINT: [&str; 4] = [
    "access_denied",
    "authorization_pending",
    "expired_token",
    "slow_down",
];

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let last_to = |endpoint| {
        let mut here = symptom.in_step();
        here.rfind(|it| {
            it.request.endpoint == endpoint
                && (endpoint != Endpoint::Mcp || it.request.method == "POST")
        })
    };
    let oauth = [
        Endpoint::Register,
        Endpoint::Device,
        Endpoint::Authorize,
        Endpoint::Token,
    ];
    let refused_by_as = (oauth.into_iter().filter_map(last_to))
        .filter(|it| is_final(it) && !NO_COMPLAINT.iter().any(|error| is_error(it, error)));
    // There is nothing wrong with a refresh but that its token had died.
    let refused_by_as = refused_by_as.filter(|it| !(tries_refresh(it) && presents_dead_token(it)));
    let refused_by_resource = || {
        last_to(Endpoint::Mcp).filter(|it| {
            let is_refused = matches!(it.status(), Some(400 | 402..=499)) || is_misaddressed(it);
            is_refused && it.faults.is_empty() && !it.request.presented.is_empty()
        })
    };
    // A client that has given its login up sends no token in the steps that follow.
    let given_up_earlier = || {
        let last = symptom
            .before()
            .iter()
            .rfind(|it| it.request.endpoint == Endpoint::Token)?;
        let is_bare = symptom.in_step().all(|it| it.request.presented.is_empty());
        (is_bare && tries_refresh(last) && is_final(last) && !presents_dead_token(last))
            .then_some(last)
    };
    let refused = refused_by_as
        .max_by_key(|it| it.seq)
        .or_else(refused_by_resource)
        .or_else(given_up_earlier)?;

    let message = format!(
        "the server refused {} with {}",
        titled(refused),
        outcome(refused)
    );
    if let Some(cause) = scope_left_out(refused, symptom.before()) {
        return Some(cause);
    }
    let is_unknown_token = tries_refresh(refused) && is_error(refused, "invalid_grant");
    let cause = refused_redirect(refused, symptom, &message).unwrap_or_else(|| Cause {
        advice: is_unknown_token
            .then_some("Send the `refresh_token` of the last token reply, exactly as it came."),
        ..Cause::failure(rule_for(refused, symptom), refused, message)
    });
    Some(cause.quoting(reason(refused)))
}

fn is_error(exchange: &Exchange, code: &str) -> bool {
    let is_registration = exchange.request.endpoint == Endpoint::Register;
    let told = refusal(exchange).is_some_and(|(error, _)| error == code)
        || reply_json(exchange)["error"] == code;
    told && !is_registration
}

/// A 403 for a scope that the first challenge had named, and that the login did not ask for.
fn scope_left_out(refused: &Exchange, before: &[Exchange]) -> Option<Cause> {
    let scopes_in = |it: &Exchange| {
        let challenge = it
            .reply
            .as_ref()?
            .headers
            .get("www-authenticate")?
            .to_str()
            .ok()?;
        Some(
            challenge
                .split_once("scope=\"")?
                .1
                .split('"')
                .next()?
                .to_owned(),
        )
    };
    let scope = refused.effects.iter().find_map(|effect| match effect {
        Effect::Refused { missing_scope, .. } => missing_scope.as_deref(),
        _ => None,
    })?;
    let named = before
        .iter()
        .find(|it| it.status() == Some(401))
        .and_then(scopes_in)?;
    let login = before
        .iter()
        .find(|it| it.request.endpoint == Endpoint::Authorize)?;
    let asked = login.request.param("scope").unwrap_or_default();
    let lists_scope = |scopes: &str| scopes.split(' ').any(|listed| listed == scope);
    if !lists_scope(&named) || lists_scope(asked) {
        return None;
    }
    let message = format!("the login did not ask for the scope {scope}, which the challenge named");
    Some(Cause::bug(CauseRule::ScopeSelection, login, message))
}

/// Why the server says that it refused a request.
fn reason(refused: &Exchange) -> Option<String> {
    let body = reply_json(refused);
    let told = body["error_description"]
        .as_str()
        .or(body["error"]["message"].as_str());
    let detail = refusal(refused).map(|(_, detail)| detail).or(told);
    detail.map(str::to_owned)
}

fn rule_for(refused: &Exchange, symptom: Symptom<'_>) -> CauseRule {
    let request = &refused.request;
    let has = |name| request.param(name).is_some();
    let registration = registration_before(refused, symptom);
    let registered = registration.map(reply_json).unwrap_or_default();
    let withheld_secret = registered["client_secret"].is_string()
        && request.endpoint == Endpoint::Token
        && request.basic().is_none()
        && !request
            .presented
            .iter()
            .any(|it| it.kind == SecretKind::ClientSecret);
    match (
        refusal(refused).map(|(error, _)| error),
        tries_refresh(refused),
    ) {
        _ if request.endpoint == Endpoint::Mcp => CauseRule::CallRefused,
        _ if request.endpoint == Endpoint::Register && symptom.has_client_id() => {
            CauseRule::GivenIdUnused
        }
        (Some("invalid_scope"), true) => CauseRule::RefreshTooWide,
        (Some("invalid_scope"), false) if has("scope") => CauseRule::ScopeInvented,
        (Some("invalid_scope"), false) => CauseRule::ScopeSelection,
        (Some("invalid_target"), _) if has("resource") => CauseRule::ResourceAltered,
        (Some("invalid_target"), true) => CauseRule::RefreshWithoutResource,
        (Some("invalid_target"), false) => CauseRule::NoResource,
        (Some("invalid_client"), _) if withheld_secret => CauseRule::SecretUnused,
        (_, true) => CauseRule::RefreshRefused,
        (_, false) => CauseRule::LoginRefused,
    }
}

/// The cause, if the server would not send the browser back to where the client asked.
fn refused_redirect(refused: &Exchange, symptom: Symptom<'_>, message: &str) -> Option<Cause> {
    // Such a server shows a page in place of a redirect.
    let is_page = refused.request.endpoint == Endpoint::Authorize && refused.status() == Some(400);
    let uri = refused.request.param("redirect_uri").filter(|_| is_page)?;
    if !is_safe(uri) {
        return Some(Cause::bug(CauseRule::BadRedirect, refused, message.into()));
    }
    let (asked, registration) = (
        Url::parse(uri).ok()?,
        registration_before(refused, symptom)?,
    );
    let urls_in = |metadata: &Value| {
        Vec::from_iter(redirect_uris(metadata).filter_map(|it| Url::parse(it).ok()))
    };
    let listed = urls_in(&reply_json(registration));
    if listed.is_empty() || listed.contains(&asked) {
        return None;
    }
    let is_alike = |it: &Url| (it.host(), it.path()) == (asked.host(), asked.path());
    if listed.iter().any(is_alike) {
        return Some(Cause::failure(
            CauseRule::PortDiffers,
            refused,
            message.into(),
        ));
    }
    // A server may register less than it was asked to.
    let mut sent = registration.request.json.iter().flat_map(urls_in);
    Some(Cause {
        stands_alone: !sent.any(|it| is_alike(&it)),
        ..Cause::failure(CauseRule::BadRedirect, refused, message.into())
    })
}

fn registration_before<'a>(refused: &Exchange, symptom: Symptom<'a>) -> Option<&'a Exchange> {
    let mut before = symptom.before().iter();
    before.rfind(|it| it.request.endpoint == Endpoint::Register && it.seq < refused.seq)
}
