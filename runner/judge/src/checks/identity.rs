//! What a client says of itself: in a registration, a metadata document, an assertion or a header.

use authstage_wire::{Endpoint, Exchange, SecretKind};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use url::Url;

use crate::answer::{Checked, NotHeld, Scope, Violation, require, unless};
use crate::redirects::{is_on_loopback, is_safe, redirect_uris};

fn registrations(scope: Scope<'_>) -> impl Iterator<Item = (&Exchange, &Value)> {
    let sent = scope
        .exchanges()
        .filter(|it| it.request.endpoint == Endpoint::Register);
    sent.filter_map(|it| Some((it, it.request.json.as_ref()?)))
}

fn authorizations(scope: Scope<'_>) -> impl Iterator<Item = &Exchange> {
    scope
        .exchanges()
        .filter(|it| it.request.endpoint == Endpoint::Authorize)
}

fn unmet(why: &str) -> NotHeld {
    NotHeld::Unmet(why.into())
}

/// It judges the URI that is used: some clients register one for each way that they can be run.
pub(super) fn safe_redirects(scope: Scope<'_>) -> Checked {
    let registered = registrations(scope).last();
    if let Some((at, _)) = registered.filter(|(_, it)| redirect_uris(it).next().is_none()) {
        return Err(Violation::new("the registration lists no redirect URI")
            .at(at)
            .into());
    }
    let only = registered.and_then(|(_, it)| redirect_uris(it).next());
    let mut used = authorizations(scope)
        .filter_map(|it| Some((it, it.request.param("redirect_uri").or(only)?)))
        .peekable();
    used.peek()
        .ok_or_else(|| unmet("the client used no redirect URI"))?;
    unless(used.find(|(_, uri)| !is_safe(uri)).map(|(at, uri)| {
        Violation::new("the redirect URI is neither HTTPS nor on loopback")
            .actual(uri)
            .at(at)
    }))
}

pub(super) fn native_on_loopback(scope: Scope<'_>) -> Checked {
    if scope.evidence.run.is_web {
        return Err(NotHeld::Unmet(
            "a web application is on loopback only for the test".into(),
        ));
    }
    let mut typed = registrations(scope)
        .filter(|(_, it)| it["application_type"].is_string())
        .peekable();
    typed
        .peek()
        .ok_or_else(|| unmet("the client registered no `application_type`"))?;
    unless(typed.find_map(|(at, metadata)| {
        let uri = redirect_uris(metadata).find(|uri| is_on_loopback(uri))?;
        let message = "the client registered as a web application, with a redirect URI on loopback";
        (metadata["application_type"] == "web").then(|| Violation::new(message).actual(uri).at(at))
    }))
}

pub(super) fn document_fits(scope: Scope<'_>) -> Checked {
    let text = scope.evidence.run.client_metadata.as_ref();
    let text = text.ok_or_else(|| unmet("the profile has no `client_metadata`"))?;
    let document: Value = serde_json::from_str(text).unwrap_or_default();
    let method = document["token_endpoint_auth_method"]
        .as_str()
        .unwrap_or_default();
    let flaws = [
        (!document["client_name"].is_string(), "has no `client_name`"),
        (
            redirect_uris(&document).next().is_none(),
            "has no `redirect_uris`",
        ),
        (
            document.get("client_secret").is_some() || method.starts_with("client_secret"),
            "is public, yet relies on a shared secret",
        ),
    ];
    unless(
        flaws
            .into_iter()
            .find(|(has, _)| *has)
            .map(|(_, flaw)| Violation::new(format!("the client's metadata document {flaw}"))),
    )?;

    let is_url = |id: &&str| id.starts_with("http");
    let login = authorizations(scope)
        .find_map(|it| Some((it, it.request.param("client_id").filter(is_url)?)));
    let (login, id) = login.ok_or_else(|| unmet("the client did not use a URL as its id"))?;
    require(document["client_id"] == id, || {
        Violation::new("the client's id is not the `client_id` of its metadata document")
            .actual(id)
            .at(login)
    })?;
    let any_port = |uri: &str| {
        let mut url = Url::parse(uri).ok()?;
        if is_on_loopback(uri) {
            url.set_port(None).ok()?;
        }
        Some(url)
    };
    let unlisted = login
        .request
        .param("redirect_uri")
        .filter(|uri| redirect_uris(&document).all(|it| any_port(it) != any_port(uri)));
    unless(unlisted.map(|uri| {
        Violation::new("the redirect URI is not one that the client's metadata document lists")
            .actual(uri)
            .at(login)
    }))
}

pub(super) fn assertion_names_issuer(scope: Scope<'_>) -> Checked {
    let audience = |exchange: &Exchange| {
        let claims = exchange
            .request
            .param("client_assertion")?
            .split('.')
            .nth(1)?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
        Some(claims["aud"].clone())
    };
    let mut signed = scope
        .exchanges()
        .filter_map(|it| Some((it, audience(it)?)))
        .peekable();
    signed
        .peek()
        .ok_or_else(|| unmet("the client sent no assertion"))?;
    let issuer = scope.evidence.run.values.get("issuer");
    let names_issuer = |aud: &Value| {
        let all = aud
            .as_array()
            .map_or(std::slice::from_ref(aud), Vec::as_slice);
        all.iter()
            .filter_map(Value::as_str)
            .any(|it| it.trim_end_matches('/') == issuer)
    };
    unless(signed.find(|(_, aud)| !names_issuer(aud)).map(|(at, aud)| {
        Violation::new("the `aud` of the client's assertion is not the issuer")
            .actual(aud.to_string())
            .at(at)
    }))
}

pub(super) fn header_sent(scope: Scope<'_>) -> Checked {
    let is_judged = |it: &&Exchange| {
        it.request.endpoint == Endpoint::Mcp
            && it.request.method == "POST"
            && it.request.bearer.is_some()
    };
    let mut posts = scope.exchanges().filter(is_judged).peekable();
    posts
        .peek()
        .ok_or_else(|| unmet("the client sent no request with a token"))?;
    let bare = posts.find(|it| {
        let values = it.request.headers.values();
        let mut secrets = values.flat_map(|it| scope.evidence.run.secrets.find(it));
        secrets.all(|sighting| sighting.secret.kind != SecretKind::HeaderSecret)
    });
    unless(bare.map(|it| {
        Violation::new("a request to the MCP server lacked the configured header").at(it)
    }))
}
