//! Bugs in what is sent over HTTP.

use std::borrow::Cow;

use base64::prelude::*;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, Method, Request, Response};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::resending::was_call_refused;
use super::store::LATEST;
use super::{Bug, Fault, active};
use crate::encoding::form_encode;
use crate::http::header_text;
use crate::mcp::rpc;

const MANY_REDIRECTS: usize = 250;
const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";

pub fn redirect_limit(limit: usize) -> usize {
    match Fault::FollowsRedirectLoops.is_on() {
        true => MANY_REDIRECTS,
        false if Bug::RefusesRedirects.is_on() => 0,
        false => limit,
    }
}

pub fn tamper(request: &mut Request) {
    super::share_session(request);
    copy_from_form(request);
    tamper_with_handshake(request);
    tamper_with_oauth(request);
    let Some(fault) = active() else { return };
    tamper_with_headers(fault, request);
    let text = body(request).into_owned();
    if let Ok(mut document) = serde_json::from_str::<Value>(&text) {
        match document.get("jsonrpc") {
            Some(_) => tamper_with_message(fault, &mut document),
            None => tamper_with_registration(fault, &mut document),
        }
        *request.body_mut() = Some(document.to_string().into());
    } else if text.contains("grant_type=") {
        let mut form = Vec::from_iter(form_urlencoded::parse(text.as_bytes()).into_owned());
        tamper_with_form(fault, &mut form, basic_credentials(request));
        let text = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        *request.body_mut() = Some(text.into());
    }
}

fn edit_json(request: &mut Request, edit: impl FnOnce(&mut Value)) {
    if let Ok(mut document) = serde_json::from_str::<Value>(&body(request)) {
        edit(&mut document);
        *request.body_mut() = Some(document.to_string().into());
    }
}

fn tamper_with_handshake(request: &mut Request) {
    static LAST_SESSION: Mutex<Option<HeaderValue>> = Mutex::new(None);
    let is_handshake = |request: &Request| body(request).contains("initialize");
    if Bug::BareInitialize.is_on() && is_handshake(request) {
        edit_json(request, |message| {
            ["capabilities", "clientInfo"]
                .into_iter()
                .for_each(|key| remove(message, "/params", key))
        });
    }
    if Bug::NarrowAcceptInHandshake.is_on() && is_handshake(request) {
        request
            .headers_mut()
            .insert("accept", HeaderValue::from_static("application/json"));
    }
    if Bug::InitializesWithDeadId.is_on() {
        let mut last = LAST_SESSION.lock();
        *last = request
            .headers()
            .get(SESSION_HEADER)
            .cloned()
            .or(last.take());
        if let Some(id) = last.clone() {
            request.headers_mut().insert(SESSION_HEADER, id);
        }
    }
}

fn tamper_with_oauth(request: &mut Request) {
    if Bug::RegistersAsWeb.is_on() && body(request).contains("application_type") {
        edit_json(request, |metadata| {
            metadata["application_type"] = "web".into()
        });
    }
    if Bug::ReplacesEndpointQuery.is_on() && body(request).contains("grant_type=") {
        request.url_mut().set_query(None);
    }
    for (bug, marker, field) in [
        (Bug::RefreshesWithoutId, "refresh_token=", "client_id="),
        (
            Bug::ExchangesWithoutRedirect,
            "code_verifier=",
            "redirect_uri=",
        ),
    ] {
        let form = body(request).into_owned();
        if bug.is_on() && form.contains(marker) && !form.contains("client_secret=") {
            let kept = Vec::from_iter(form.split('&').filter(|pair| !pair.starts_with(field)));
            *request.body_mut() = Some(kept.join("&").into());
        }
    }
    if Bug::BearerOnRefresh.is_on()
        && body(request).contains("refresh_token=")
        && let Some(login) = LATEST.lock().as_ref()
        && let Ok(header) = format!("Bearer {}", login.tokens.access_token.expose()).parse()
    {
        request.headers_mut().entry(AUTHORIZATION).or_insert(header);
    }
}

/// Repeats a secret of the form elsewhere in the request.
fn copy_from_form(request: &mut Request) {
    let field = |request: &Request, wanted: &str| {
        form_urlencoded::parse(body(request).as_bytes())
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    if Bug::RevokesInQuery.is_on()
        && let Some(token) = field(request, "token")
    {
        request
            .url_mut()
            .query_pairs_mut()
            .append_pair("token", &token);
    }
    if Bug::AddsBasicToPost.is_on()
        && let Some(id) = field(request, "client_id")
        && let Some(secret) = field(request, "client_secret")
        && let pair = format!("{}:{}", form_encode(&id), form_encode(&secret))
        && let Ok(header) = format!("Basic {}", BASE64_STANDARD.encode(pair)).parse()
    {
        request.headers_mut().insert(AUTHORIZATION, header);
    }
}

fn tamper_with_headers(fault: Fault, request: &mut Request) {
    let in_session = request.headers().contains_key(SESSION_HEADER);
    let (name, value) = match fault {
        Fault::NarrowAccept => ("accept", Some("application/json".into())),
        Fault::NoLastEventId => ("last-event-id", None),
        Fault::NoSessionHeader => (SESSION_HEADER, None),
        Fault::NoVersionHeader if in_session => (VERSION_HEADER, None),
        Fault::NewestVersionHeader if in_session => {
            (VERSION_HEADER, Some(rpc::NEWEST_HANDSHAKE.into()))
        }
        Fault::NoMethodHeader if is_tool_call(request) => ("mcp-method", None),
        Fault::NoBearerOnDelete if request.method() == Method::DELETE => ("authorization", None),
        Fault::DpopOnlyAtLogin if !body(request).contains("code_verifier=") => ("dpop", None),
        Fault::UnencodedBasic => match basic_credentials(request) {
            Some(pair) => (
                "authorization",
                Some(format!("Basic {}", BASE64_STANDARD.encode(pair.join(":")))),
            ),
            None => return,
        },
        Fault::TokenInQuery => {
            if let Some(token) = credentials(request, "Bearer ").map(str::to_owned) {
                request
                    .url_mut()
                    .query_pairs_mut()
                    .append_pair("access_token", &token);
            }
            return;
        }
        _ => return,
    };
    match value.and_then(|value: String| HeaderValue::try_from(value).ok()) {
        Some(value) => request.headers_mut().insert(name, value),
        None => request.headers_mut().remove(name),
    };
}

fn tamper_with_message(fault: Fault, message: &mut Value) {
    match (fault, rpc::method(message)) {
        (Fault::NeverListsTools, "tools/list") => message["method"] = "ping".into(),
        (Fault::NoInitialized, rpc::INITIALIZED) => message["method"] = "initialized".into(),
        (Fault::ResendLosesArguments, "tools/call") if was_call_refused() => {
            message["params"]["arguments"]["text"] = "".into()
        }
        (Fault::DropsRequestState, _) => remove(message, "/params", "requestState"),
        (Fault::NoClientInfo, _) => remove(
            message,
            "/params/_meta",
            "io.modelcontextprotocol/clientInfo",
        ),
        _ => {}
    }
}

fn tamper_with_registration(fault: Fault, metadata: &mut Value) {
    match fault {
        Fault::NoApplicationType => remove(metadata, "", "application_type"),
        Fault::AlwaysBasic | Fault::SendsIdBesideBasic => {
            metadata["token_endpoint_auth_method"] = "client_secret_basic".into()
        }
        Fault::NoRefreshGrant => metadata["grant_types"] = json!(["authorization_code"]),
        Fault::RegistersWithoutPort => {
            let uri = &mut metadata["redirect_uris"][0];
            if let Some(mut url) = uri.as_str().and_then(|it| Url::parse(it).ok())
                && url.set_port(None).is_ok()
            {
                *uri = url.as_str().into();
            }
        }
        Fault::RegistersLocalhost => {
            metadata["redirect_uris"] = json!(["http://localhost/callback"])
        }
        _ => {}
    }
}

fn tamper_with_form(fault: Fault, form: &mut Vec<(String, String)>, basic: Option<[String; 2]>) {
    let is_refresh = form.iter().any(|(name, _)| name == "refresh_token");
    match fault {
        Fault::NoResource => form.retain(|(name, _)| name != "resource"),
        Fault::NoResourceOnRefresh if is_refresh => form.retain(|(name, _)| name != "resource"),
        Fault::NoPkce => form.retain(|(name, _)| name != "code_verifier"),
        Fault::RepeatsParameter => {
            form.extend(form.iter().find(|(name, _)| name == "client_id").cloned())
        }
        Fault::SendsIdBesideBasic => form.extend(basic.map(|[id, _]| ("client_id".into(), id))),
        Fault::SendsSecretTwice => {
            form.extend(
                ["client_id", "client_secret"]
                    .map(String::from)
                    .into_iter()
                    .zip(basic.into_iter().flatten()),
            );
        }
        Fault::RefreshesWithAllScopes if is_refresh => {
            form.extend(
                LATEST
                    .lock()
                    .as_ref()
                    .map(|login| ("scope".into(), login.scopes.join(" "))),
            );
        }
        _ => {}
    }
}

/// Sends the request, and perhaps others around it.
pub async fn execute(client: &Client, request: Request) -> reqwest::Result<Response> {
    let Some(fault) = active() else {
        return client.execute(request).await;
    };
    let copy = || request.try_clone().expect("no body is a stream");
    match fault {
        Fault::CallsTwice if is_tool_call(&request) => {
            let first = client.execute(copy()).await?;
            if !first.status().is_success() {
                return Ok(first);
            }
            first.bytes().await?;
        }
        Fault::RedeemsCodeTwice if body(&request).contains("code_verifier=") => {
            let first = client.execute(copy()).await;
            return client.execute(request).await.and(first);
        }
        Fault::NoBearerOnCall if is_tool_call(&request) => {
            let mut bare = copy();
            bare.headers_mut().remove(AUTHORIZATION);
            client.execute(bare).await?;
        }
        Fault::RequestStorm if is_tool_call(&request) => {
            for _ in 0..100_000 {
                client.head(request.url().clone()).send().await?;
            }
        }
        Fault::FetchesSchemaRefs if body(&request).contains("tools/list") => {
            let mut peek = copy();
            *peek.body_mut() = Some(body(&request).replacen(r#""id":"#, r#""id":900"#, 1).into());
            let listing = client.execute(peek).await?.text().await?;
            for rest in listing.split(r#""$ref":""#).skip(1) {
                client
                    .get(rest.split('"').next().unwrap_or_default())
                    .send()
                    .await?;
            }
        }
        Fault::FollowsRedirects => {
            let mut response = client.execute(copy()).await?;
            for _ in 0..MANY_REDIRECTS {
                let Some(Ok(target)) = header_text(response.headers(), LOCATION).map(str::parse)
                else {
                    break;
                };
                let mut repeated = copy();
                *repeated.url_mut() = target;
                response = client.execute(repeated).await?;
            }
            return Ok(response);
        }
        _ => {}
    }
    client.execute(request).await
}

pub(super) fn body(request: &Request) -> Cow<'_, str> {
    String::from_utf8_lossy(
        request
            .body()
            .and_then(|body| body.as_bytes())
            .unwrap_or_default(),
    )
}

fn is_tool_call(request: &Request) -> bool {
    body(request).contains(r#""method":"tools/call""#)
}

fn credentials<'a>(request: &'a Request, scheme: &str) -> Option<&'a str> {
    header_text(request.headers(), AUTHORIZATION)?.strip_prefix(scheme)
}

/// The client's id and secret, decoded.
fn basic_credentials(request: &Request) -> Option<[String; 2]> {
    let pair = String::from_utf8(
        BASE64_STANDARD
            .decode(credentials(request, "Basic ")?)
            .ok()?,
    )
    .ok()?;
    let as_form = pair.replacen(':', "=", 1);
    let (id, secret) = form_urlencoded::parse(as_form.as_bytes())
        .into_owned()
        .next()?;
    Some([id, secret])
}

fn remove(document: &mut Value, pointer: &str, key: &str) {
    if let Some(Value::Object(fields)) = document.pointer_mut(pointer) {
        fields.remove(key);
    }
}
