//! Bugs in what is sent over HTTP, and in how replies are read.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, ClientBuilder, Request, Response, StatusCode};
use serde_json::Value;
use url::form_urlencoded;

use super::{Fault, active, leaks};
use crate::http::{Reply, header_text};
use crate::mcp::{Tried, rpc};
use crate::oauth::{Authorizer, Challenge};

static RESENDS: AtomicU32 = AtomicU32::new(0);

pub fn weaken_http(builder: ClientBuilder) -> ClientBuilder {
    builder.tls_danger_accept_invalid_certs(Fault::TrustsAnyCertificate.is_on())
}

pub fn tamper(request: &mut Request) {
    let Some(fault) = active() else { return };
    let is_refresh = body(request).contains("grant_type=refresh_token");
    match fault {
        Fault::NoResource => set_param(request, "resource", None),
        Fault::NoResourceOnRefresh if is_refresh => set_param(request, "resource", None),
        Fault::NoPkce => set_param(request, "code_verifier", None),
        Fault::TokenInQuery => {
            let token = header_text(request.headers(), AUTHORIZATION)
                .and_then(|text| text.strip_prefix("Bearer "));
            if let Some(token) = token.map(str::to_owned) {
                request
                    .url_mut()
                    .query_pairs_mut()
                    .append_pair("access_token", &token);
            }
        }
        Fault::ResendLosesArguments
            if is_tool_call(request) && RESENDS.load(Ordering::Relaxed) > 0 =>
        {
            edit_json(request, |call| {
                call["params"]["arguments"]["text"] = "".into()
            });
        }
        _ => {}
    }
}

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
        Fault::FollowsRedirects => {
            let response = client.execute(copy()).await?;
            let Some(target) =
                header_text(response.headers(), LOCATION).and_then(|text| text.parse().ok())
            else {
                return Ok(response);
            };
            let mut repeated = copy();
            *repeated.url_mut() = target;
            return client.execute(repeated).await;
        }
        _ => {}
    }
    client.execute(request).await
}

pub fn misread(reply: Reply) -> Reply {
    leaks::spill_reply(&reply);
    reply
}

pub fn misread_challenge(challenge: Challenge, headers: &HeaderMap) -> Challenge {
    match active() {
        Some(Fault::IgnoresChallenge) => Challenge::default(),
        Some(Fault::NaiveChallengeParser) => {
            let header = header_text(headers, WWW_AUTHENTICATE)
                .and_then(|text| text.strip_prefix("Bearer "));
            let mut params = header.unwrap_or_default().split(", ");
            let url = params.find_map(|param| {
                param
                    .strip_prefix("resource_metadata=\"")?
                    .strip_suffix('"')
            });
            Challenge {
                resource_metadata: url.map(str::to_owned),
                ..challenge
            }
        }
        _ => challenge,
    }
}

pub fn misread_chunk(chunk: &[u8]) -> Cow<'_, [u8]> {
    match active() {
        Some(Fault::LfOnlyEvents) => chunk
            .iter()
            .map(|&byte| if byte == b'\r' { b' ' } else { byte })
            .collect(),
        _ => chunk.into(),
    }
}

pub fn misread_event(data: String) -> String {
    match active() {
        Some(Fault::FirstDataLineOnly) => data.lines().next().unwrap_or_default().to_owned(),
        _ => data,
    }
}

/// The status that decides whether a request is sent again.
pub async fn misjudge(
    response: &Response,
    message: Option<&Value>,
    authorizer: &Authorizer,
) -> StatusCode {
    let status = response.status();
    let has_login = || matches!(authorizer.stored(), Ok(Some(_)));
    let is_notification = message.is_some_and(|message| rpc::request_id(message).is_none());
    match (active(), status.as_u16()) {
        (Some(Fault::NoResend), 401) if has_login() => StatusCode::OK,
        (Some(Fault::DropsRefusedNotification), 401) if is_notification => StatusCode::OK,
        (Some(Fault::StreamErrorIsFatal), 401) if message.is_none() => std::process::exit(1),
        (Some(Fault::ErrorEndsLogin), 403 | 500) => {
            let _ = authorizer.log_out().await;
            status
        }
        (Some(Fault::RefreshesTwice), 401) => {
            if let Ok(Some(login)) = authorizer.stored()
                && let Ok(Some(renewed)) = authorizer.renew(&login).await
            {
                let _ = authorizer.renew(&renewed).await;
            }
            status
        }
        _ => status,
    }
}

pub fn before_resend(tried: &mut Tried) {
    let earlier = RESENDS.fetch_add(1, Ordering::Relaxed);
    if Fault::ResendsForever.is_on() || (Fault::ResendsTwice.is_on() && earlier.is_multiple_of(2)) {
        *tried = Tried::default();
    }
}

fn body(request: &Request) -> Cow<'_, str> {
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

fn edit_json(request: &mut Request, edit: impl FnOnce(&mut Value)) {
    if let Ok(mut document) = serde_json::from_str(&body(request)) {
        edit(&mut document);
        *request.body_mut() = Some(document.to_string().into());
    }
}

/// Sets or removes a parameter, if the request is for a token.
fn set_param(request: &mut Request, name: &str, value: Option<&str>) {
    let form = body(request).into_owned();
    if form.contains("grant_type=") {
        let others = form_urlencoded::parse(form.as_bytes()).filter(|(key, _)| key != name);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(others)
            .extend_pairs(value.map(|value| (name, value)));
        *request.body_mut() = Some(form.finish().into());
    }
}
